package contracts

import (
	"slices"

	"github.com/sealmq/sealmq/ledger"
)

// Cover is the contracts that apply to a topic.
type Cover struct {
	set          *Set
	contracts    []*running     // sorted by name
	passed       []ledger.Check // the result when no rule fails
	usesPrevious bool
	reserved     bool // a contract emits on the topic, and passed says which
}

// UsesPrevious reports whether any rule reads Message.Previous.
func (c *Cover) UsesPrevious() bool { return c.usesPrevious }

// Judgement is what contracts make of a message. Its slices must not be changed.
type Judgement struct {
	Verdict ledger.Verdict // the worst that any rule gave
	Checks  []ledger.Check // one for each contract, by name
	// Before are deadlines that the message came too late for, and After is what it made contracts emit.
	Before, After []Output
}

// keyRule is the name under which a message fails if it has no usable key.
const keyRule = "key"

// Judge runs every rule of every contract. Unless the message is rejected, it keeps their changes of state.
func (c *Cover) Judge(m *Message) Judgement {
	if c.reserved {
		return Judgement{Verdict: ledger.Rejected, Checks: c.passed}
	}
	j := Judgement{Verdict: ledger.Accepted, Checks: c.passed}
	c.set.view.show(m, c.set.machine.Work)
	for i, r := range c.contracts {
		s := &r.scope
		s.machine.Work += uint64(entrySteps + len(r.Contract.Name))
		fail := func(rule string, reason ledger.Reason, verdict ledger.Verdict) {
			if j.Verdict == ledger.Accepted {
				j.Checks = slices.Clone(j.Checks)
			}
			j.Verdict = max(j.Verdict, verdict)
			j.Checks[i].Failed = append(j.Checks[i].Failed, ledger.Failure{Rule: rule, Reason: reason})
			s.machine.Work += uint64(entrySteps + len(rule))
			if c.set.Explain != nil {
				c.set.Explain(r.Contract.Name, rule, s.explain(rule, reason))
			}
		}
		clears := m.ClearsRetained()
		if j.Before = r.begin(m, j.Before); s.key.Failed() && r.Contract.key != nil && !clears {
			fail(keyRule, s.key.Reason(), ledger.Flagged)
		}
		for k := range r.Contract.rules {
			rule := &r.Contract.rules[k]
			if clears && (rule.readsPayload || !rule.isTest()) {
				continue
			}
			if reason := s.run(rule); reason != 0 {
				fail(rule.name, reason, rule.otherwise)
			}
		}
		if !s.key.Failed() && !clears {
			s.timeDeadlines(true, func(name string, reason ledger.Reason) { fail(name, reason, ledger.Flagged) })
		}
	}
	if j.Verdict != ledger.Rejected && !m.ClearsRetained() {
		for _, r := range c.contracts {
			r.keep(m)
			j.After = r.takeEmitted(&r.scope, m.Salt, j.After)
		}
	}
	return j
}
