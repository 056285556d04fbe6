package session

import (
	"errors"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	sharePrefix   = "$share/"
	replayPrefix  = "$ledger/from/"
	flaggedPrefix = "$ledger/flagged/"
	rejectPrefix  = "$ledger/rejected/"
)

// Filter is a SUBSCRIBE's topic filter, taken apart.
type Filter struct {
	Topics string // the plain filter that topics are matched against
	Group  string // the name in $share/<name>/…
	From   string // the index or time in $ledger/from/<from>/…
}

// ParseFilter takes a filter apart, or says what is wrong with it.
func ParseFilter(text string) (Filter, error) {
	f := Filter{Topics: text}
	if rest, ok := strings.CutPrefix(text, sharePrefix); ok {
		f.Group, f.Topics, _ = strings.Cut(rest, "/")
		if f.Group == "" || f.Topics == "" || strings.ContainsAny(f.Group, "+#") { // [MQTT-4.8.2-1, -2]
			return f, errors.New("write a shared subscription as $share/<name>/<filter>, with no wildcard in the name")
		}
		if strings.HasPrefix(f.Topics, replayPrefix) || IsNodeTopic(f.Topics) {
			return f, errors.New("replays, $local and $SYS cannot be shared")
		}
	} else if rest, ok := strings.CutPrefix(text, replayPrefix); ok {
		f.From, f.Topics, _ = strings.Cut(rest, "/")
		if f.From == "" || f.Topics == "" || IsNodeTopic(f.Topics) {
			return f, errors.New("write a replay as $ledger/from/<index or time>/<filter>, over topics in the ledger")
		}
	}
	return f, errors.Join(topic.CheckText(text), topic.CheckFilter(f.Topics))
}

// IsNodeTopic reports whether a topic or filter lies in $local or $SYS, which
// stay on one node and outside the ledger.
func IsNodeTopic(name string) bool {
	return topic.IsSystem(name) && (topic.Root(name) == "$local" || topic.Root(name) == "$SYS")
}

// Topics returns the topics under which a record reaches subscribers: its own
// unless it was rejected, and that of its notice unless it was accepted.
// An empty one does not apply.
func Topics(r *ledger.Record) (message, notice string) {
	switch r.Verdict {
	case ledger.Flagged:
		return r.Topic, flaggedPrefix + r.Subject()
	case ledger.Rejected:
		return "", rejectPrefix + r.Topic
	}
	return r.Topic, ""
}
