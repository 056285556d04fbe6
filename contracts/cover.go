package contracts

import (
	"slices"

	"github.com/sealmq/sealmq/ledger"
)

// A rule's budget of steps grows with the bytes that it may have to look at.
const (
	baseSteps    = 10_000
	stepsPerByte = 16
	maxSteps     = 2_000_000
)

// Cover is the contracts that apply to a topic.
type Cover struct {
	set          *Set
	contracts    []*Contract    // sorted by name
	passed       []ledger.Check // the result when no rule fails
	usesPrevious bool
}

// UsesPrevious reports whether any rule reads Message.Previous.
func (c *Cover) UsesPrevious() bool { return c.usesPrevious }

// Judge runs every rule and returns the worst verdict, with one check per
// contract in order of name. The checks stay valid, but may be shared and must not be changed.
func (c *Cover) Judge(m *Message) (ledger.Verdict, []ledger.Check) {
	c.set.view.show(m)
	verdict, checks := ledger.Accepted, c.passed
	for i, contract := range c.contracts {
		for j := range contract.rules {
			r := &contract.rules[j]
			if m.ClearsRetained() && r.readsPayload() {
				continue
			}
			reason, holds := c.set.check(r, m)
			if holds {
				continue
			}
			if verdict == ledger.Accepted {
				checks = slices.Clone(checks)
			}
			verdict = max(verdict, r.otherwise)
			checks[i].Failed = append(checks[i].Failed, ledger.Failure{Rule: r.name, Reason: reason})
		}
	}
	return verdict, checks
}

func (s *Set) check(r *rule, m *Message) (reason ledger.Reason, holds bool) {
	// Every node would meet the same fault in the same block, again at each
	// restart, so it must fail the rule and not stop the network.
	defer func() {
		if recover() != nil {
			reason, holds = ledger.NotEvaluable, false
		}
	}()
	size := len(m.Topic) + len(m.Payload)
	if m.HasPrevious && r.require.Reads(previousVariable) {
		size += len(m.Previous)
	}
	return s.machine.Check(r.require, &s.view, min(baseSteps+stepsPerByte*size, maxSteps))
}
