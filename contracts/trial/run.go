// Package trial tries contracts out away from any network: on a stream of messages,
// or on the cases of a test file. It uses the notary that nodes use, on a clock of its own.
package trial

import (
	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/notary"
	"github.com/sealmq/sealmq/ledger"
)

// DefaultMember sends the messages that name no member. It is the first member of a development network.
const DefaultMember = "org0"

// Explanation says in words why a rule failed.
type Explanation struct {
	Rule string `json:"rule"`
	Why  string `json:"why"`
}

// Observer is told of each record. Neither argument is valid after it returns.
type Observer func(record *ledger.Record, failed []Explanation)

// Run is a ledger under one contract, which keeps its state and none of its records.
type Run struct {
	notary  *notary.Notary
	observe Observer
	block   ledger.Block
	failed  []Explanation
}

// NewRun starts a run with no state.
func NewRun(contract *contracts.Contract, observe Observer) (*Run, error) {
	n, err := notary.New(ledger.MemoryState{}, []contracts.InForce{{Contract: contract, Version: 1}})
	if err != nil {
		return nil, err
	}
	r := &Run{notary: n, observe: observe, block: ledger.Block{First: 1}}
	n.Contracts().Explain = func(_, rule, why string) { r.failed = append(r.failed, Explanation{rule, why}) }
	return r, nil
}

// Covers reports whether the contract judges the messages of a topic.
func (r *Run) Covers(topic string) bool { return r.notary.Contracts().Cover(topic) != nil }

// AdvanceTo moves the clock on, stopping at each deadline so that a miss is recorded at its true time.
func (r *Run) AdvanceTo(now ledger.Time) error {
	for due := r.notary.Contracts().NextDue(); due <= now; due = r.notary.Contracts().NextDue() {
		r.block.Time = max(r.block.Time, due)
		if err := r.commit(nil); err != nil {
			return err
		}
	}
	r.block.Time = max(r.block.Time, now)
	return nil
}

// Publish advances to the message's Time and judges it. It needs what Notary.Record needs.
func (r *Run) Publish(message *ledger.Record) error {
	if err := r.AdvanceTo(message.Time); err != nil {
		return err
	}
	return r.commit(message)
}

func (r *Run) commit(message *ledger.Record) error {
	r.block.Height++
	r.failed = r.failed[:0]
	r.notary.Begin(r.block, 1)
	if message != nil {
		r.notary.Record(message)
	}
	records, err := r.notary.End()
	r.block.First += uint64(len(records))
	for i := range records {
		r.observe(&records[i], r.explain(&records[i]))
	}
	return err
}

func (r *Run) explain(record *ledger.Record) []Explanation {
	if record.Kind == ledger.KindEmit || len(record.Checks) == 0 {
		return nil
	}
	if record.Kind != ledger.KindDeadline && len(r.failed) > 0 {
		return r.failed
	}
	var failed []Explanation
	for _, failure := range record.Checks[0].Failed {
		why := "what it sets or emits cannot be worked out (" + failure.Reason.String() + ")"
		switch failure.Reason {
		case ledger.Missed:
			why = "the deadline passed"
		case ledger.Reserved:
			why = "only the contract may publish on this topic"
		}
		failed = append(failed, Explanation{failure.Rule, why})
	}
	return failed
}

// State returns what the contract keeps for a key, if anything.
func (r *Run) State(contract, key string) (ledger.ContractState, bool) {
	if states := r.notary.Contracts().States(contract, key, 1); len(states) == 1 && states[0].Key == key {
		return states[0], true
	}
	return ledger.ContractState{}, false
}
