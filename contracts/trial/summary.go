package trial

import (
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// Summary counts the records of a run. Accepted, Flagged, Rejected and Uncovered add up to Messages.
type Summary struct {
	Messages  int            `json:"messages"`
	First     time.Time      `json:"first,omitzero"`
	Last      time.Time      `json:"last,omitzero"`
	Accepted  int            `json:"accepted"`
	Flagged   int            `json:"flagged"`
	Rejected  int            `json:"rejected"`
	Uncovered int            `json:"uncovered"`
	Missed    int            `json:"missed"`
	Emitted   int            `json:"emitted"`
	Failures  map[string]int `json:"failures"` // by rule or deadline

	UncoveredTopic string `json:"uncovered_topic,omitzero"` // the first
}

// Count is an Observer.
func (s *Summary) Count(r *ledger.Record, failed []Explanation) {
	for _, f := range failed {
		if s.Failures == nil {
			s.Failures = map[string]int{}
		}
		s.Failures[f.Rule]++
	}
	switch r.Kind {
	case ledger.KindEmit:
		s.Emitted++
	case ledger.KindDeadline:
		s.Missed++
	default:
		s.countMessage(r)
	}
}

func (s *Summary) countMessage(r *ledger.Record) {
	s.Last = r.Time.UTC()
	if s.Messages++; s.Messages == 1 {
		s.First = s.Last
	}
	switch {
	case len(r.Checks) == 0:
		if s.Uncovered++; s.Uncovered == 1 {
			s.UncoveredTopic = r.Topic
		}
	case r.Verdict == ledger.Accepted:
		s.Accepted++
	case r.Verdict == ledger.Flagged:
		s.Flagged++
	default:
		s.Rejected++
	}
}
