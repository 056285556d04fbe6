package ledger

import (
	"slices"

	"github.com/sealmq/sealmq/ledger/topic"
)

// Query selects those of the records [From, Until) that meet all of its conditions.
type Query struct {
	Filter      string    // an MQTT topic filter; if empty, every topic, those under $ too
	Member      string    // if empty, every member
	Verdicts    []Verdict // if empty, every verdict
	From, Until uint64
	Reverse     bool // newest first
}

// Empty reports whether no index lies in the query's range.
func (q Query) Empty() bool { return q.From >= q.Until }

// Matches reports whether the query selects the record with this header.
func (q Query) Matches(h *Header) bool {
	return q.From <= h.Index && h.Index < q.Until &&
		(q.Member == "" || q.Member == h.Member) &&
		(len(q.Verdicts) == 0 || slices.Contains(q.Verdicts, h.Verdict)) &&
		(q.Filter == "" || topic.Match(q.Filter, h.Topic))
}
