package contracts

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
)

// These keep a block short when many sensors fall silent at once.
const (
	maxDuePerBlock = 2000
	maxDueSteps    = 16_000_000
)

// missed stands in place of the due time of a deadline that has passed and has not started again.
const missed = agenda.Never

func isRunning(due ledger.Time) bool { return due != 0 && due != missed }

// timeDeadlines starts and stops deadlines by the scope's state. One whose condition cannot be evaluated stays as it is.
func (s *scope) timeDeadlines(onMessage bool, fail func(name string, reason ledger.Reason)) {
	for i := range s.contract.deadlines {
		d := &s.contract.deadlines[i]
		switch applies, reason := s.safelyHolds(d.while); {
		case reason != 0:
			fail(d.name, reason)
		case !applies:
			s.dues[i] = 0
		case s.dues[i] == 0 || (d.renewed && onMessage):
			s.dues[i] = min(s.view.message.Now.Add(d.limit), missed)
		}
	}
}

func (s *scope) safelyHolds(p *expr.Program) (holds bool, reason ledger.Reason) {
	defer contain(&reason)
	return s.holds(p)
}

// nextDeadline returns the position and time of the deadline that is due first.
func (i *instance) nextDeadline() (position int, due ledger.Time) {
	due = agenda.Never
	for n, at := range i.dues {
		if isRunning(at) && at < due {
			position, due = n, at
		}
	}
	return position, due
}

// expire appends the records of the instance's deadlines that have passed. It ends, since a deadline that it starts lies ahead.
func (i *instance) expire(now ledger.Time, outputs []Output) []Output {
	for position, due := i.nextDeadline(); due <= now && due != agenda.Never; position, due = i.nextDeadline() {
		r := i.owner
		d, s := &r.Contract.deadlines[position], &r.deadlineScope
		r.set.deadlineView.show(&Message{Topic: i.topic, Now: now}, r.set.machine.Work)
		s.begin(&r.set.deadlineView)
		s.key = s.store.String(i.key)
		s.load(i)
		s.dues[position] = missed

		failed := []ledger.Failure{{Rule: d.name, Reason: ledger.Missed}}
		fail := func(name string, reason ledger.Reason) {
			failed = append(failed, ledger.Failure{Rule: name, Reason: reason})
		}
		if reason := s.act(d.name, &d.actions); reason != 0 {
			fail(d.name, reason)
		}
		s.timeDeadlines(false, fail)
		i.update(s)
		outputs = r.takeEmitted(s, i.salt, append(outputs, Output{
			Kind: ledger.KindDeadline, Topic: ledger.MissedTopicPrefix + i.topic, Payload: i.describeMiss(d, due),
			Check: r.check(failed...), Rule: d.name, Cause: i.salt,
		}))
	}
	return outputs
}

func (i *instance) describeMiss(d *deadline, due ledger.Time) []byte {
	// Names and keys are UTF-8, and ledger times fit RFC 3339, so this cannot fail.
	payload, _ := json.Marshal(struct {
		Contract    string    `json:"contract"`
		Deadline    string    `json:"deadline"`
		Key         string    `json:"key"`
		Due         time.Time `json:"due"`
		LastMessage time.Time `json:"last_message"`
	}{i.owner.Contract.Name, d.name, i.key, due.UTC(), i.seen.UTC()})
	return payload
}

// NextDue returns when Expire will next have work, or agenda.Never.
func (s *Set) NextDue() ledger.Time {
	_, deadline := s.deadlines.Next()
	_, forgetting := s.forgetting.Next()
	return min(deadline, forgetting)
}

// Expire starts a block: it returns the records of deadlines that have passed, oldest first, and forgets old state.
func (s *Set) Expire(now ledger.Time) (outputs []Output) {
	for before := s.machine.Work; len(outputs) < maxDuePerBlock && s.machine.Work-before < maxDueSteps; {
		i, due := s.deadlines.Next()
		if i == nil || due > now {
			break
		}
		outputs = i.expire(now, outputs)
	}
	s.forgetDue(now, maxDuePerBlock)
	return outputs
}

// forgetDue makes no record, so an audit does not see when it ran. No verdict depends on that:
// a message finds its own key forgotten in time, and a full contract, like a change of contracts, forgets all that is due.
func (s *Set) forgetDue(now ledger.Time, limit int) {
	for range limit {
		i, due := s.forgetting.Next()
		if i == nil || due > now {
			return
		}
		i.forget()
	}
}
