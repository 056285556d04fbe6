package store

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// field is a part of the header that is indexed. A term is one value of it.
type field byte

const (
	verdictField field = iota
	memberField
	topicField
	fieldCount
)

// maxTermBytes bounds the memory of a page whatever the topics are.
const maxTermBytes = 160

// termOf cuts a long value short and ends it with a checksum. Two values may then
// share a term, which does no harm: Find checks each record that the index offers.
func termOf(value string) string {
	if len(value) <= maxTermBytes {
		return value
	}
	return string(binary.BigEndian.AppendUint32([]byte(value[:maxTermBytes]), checksum([]byte(value))))
}

func verdictTerm(v ledger.Verdict) string { return string([]byte{byte(v)}) }

// condition is what a query asks of one field.
type condition struct {
	field   field
	prefix  string                 // of every term that meets it
	accepts func(term string) bool // nil if only prefix itself does
}

func hasWildcard(filter string) bool { return strings.ContainsAny(filter, "+#") }

// conditionsOf puts the cheap ones first, since any may rule out a page.
func conditionsOf(q ledger.Query) (conditions []condition) {
	if len(q.Verdicts) > 0 {
		conditions = append(conditions, condition{field: verdictField, accepts: func(term string) bool {
			return slices.ContainsFunc(q.Verdicts, func(v ledger.Verdict) bool { return verdictTerm(v) == term })
		}})
	}
	if q.Member != "" {
		conditions = append(conditions, condition{field: memberField, prefix: termOf(q.Member)})
	}
	if hasWildcard(q.Filter) {
		// The slash goes too, because a/# covers a.
		prefix := strings.TrimSuffix(q.Filter[:strings.IndexAny(q.Filter, "+#")], "/")
		prefix = prefix[:min(len(prefix), maxTermBytes)]
		conditions = append(conditions, condition{field: topicField, prefix: prefix, accepts: func(term string) bool {
			return len(term) > maxTermBytes || topic.Match(q.Filter, term)
		}})
	} else if q.Filter != "" {
		conditions = append(conditions, condition{field: topicField, prefix: termOf(q.Filter)})
	}
	return conditions
}

func (c *condition) meets(term string) bool {
	if c.accepts == nil {
		return term == c.prefix
	}
	return strings.HasPrefix(term, c.prefix) && c.accepts(term)
}

// passed reports whether no term that sorts after this one can meet the condition.
func (c *condition) passed(term string) bool {
	return term >= c.prefix && (c.accepts == nil || !strings.HasPrefix(term, c.prefix))
}
