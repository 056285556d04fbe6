// Package notary turns messages into the records of a ledger: it numbers them, has the
// contracts judge them, and adds the records that contracts make themselves.
//
// Nodes, dry runs and audits all use it, so they cannot disagree. It has no clock and does no I/O of its own.
package notary

import (
	"crypto/sha256"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Notary writes one ledger, a block at a time: Begin, Record for each message, End. It is for one goroutine.
type Notary struct {
	state     ledger.State
	contracts *contracts.Set
	topics    topicCache

	block   ledger.Block
	records []ledger.Record
	message contracts.Message // reused, to spare an allocation
	fault   error
}

// New returns a notary that carries on from state, with the given contracts in force.
func New(state ledger.State, inForce []contracts.InForce) (*Notary, error) {
	set, err := contracts.NewSet(inForce)
	if err != nil {
		return nil, err
	}
	return &Notary{state: state, contracts: set}, set.Load(state)
}

// Enact replaces the contracts in force from the next record on, as Set.Enact does.
func (n *Notary) Enact(inForce []contracts.InForce) error {
	if err := n.contracts.Enact(inForce, n.block.Time); err != nil {
		return err
	}
	n.flush()
	n.topics = topicCache{}
	return nil
}

// Contracts returns the contracts in force, with their state.
func (n *Notary) Contracts() *contracts.Set { return n.contracts }

// Begin starts a block, of which it needs the height, time and first index, and records the
// deadlines that have passed. Expected is about how many records will follow.
func (n *Notary) Begin(block ledger.Block, expected int) {
	n.block, n.records = block, make([]ledger.Record, 0, expected)
	n.recordOutputs(n.contracts.Expire(block.Time))
}

// Size is the index that the next record will get.
func (n *Notary) Size() uint64 { return n.block.First + uint64(len(n.records)) }

// Record judges a message and adds it to the block, with any records that follow from it. Of the header
// it needs kind, node, member and topic. The block keeps what the body points to.
func (n *Notary) Record(draft *ledger.Record) *ledger.Record { return n.judge(draft, false) }

// RecordSigned is Record for a message whose device's signature has been verified.
func (n *Notary) RecordSigned(draft *ledger.Record) *ledger.Record { return n.judge(draft, true) }

// Reject records a message as rejected by a check that comes before all contracts.
func (n *Notary) Reject(draft *ledger.Record, check ledger.Check) *ledger.Record {
	n.add(n.topic(draft.Topic), draft, ledger.Rejected, []ledger.Check{check})
	return &n.records[len(n.records)-1]
}

func (n *Notary) judge(draft *ledger.Record, signed bool) *ledger.Record {
	t := n.topic(draft.Topic)
	n.message = contracts.Message{
		Topic: t.name, Payload: draft.Payload, Retain: draft.Retain, Previous: t.previous, Member: draft.Member,
		Device: draft.Device, Now: n.block.Time, Received: draft.Received, Salt: draft.Salt, Signed: signed,
	}
	judgement := contracts.Judgement{Verdict: ledger.Accepted}
	if t.cover != nil {
		judgement = t.cover.Judge(&n.message)
	}
	// Clearing a retained message passes every rule on payloads, so it must not let a writer reset previous.
	if judgement.Verdict != ledger.Rejected && !n.message.ClearsRetained() {
		n.topics.setPrevious(t, draft.Payload)
	}
	n.recordOutputs(judgement.Before)
	at := len(n.records)
	n.add(t, draft, judgement.Verdict, judgement.Checks)
	n.recordOutputs(judgement.After)
	return &n.records[at]
}

// add fills in what a record's place in the ledger decides.
func (n *Notary) add(t *topicState, draft *ledger.Record, verdict ledger.Verdict, checks []ledger.Check) {
	index := n.Size()
	n.records = append(n.records, *draft)
	r := &n.records[len(n.records)-1]
	t.seq++
	r.Index, r.Height, r.Time, r.Topic, r.Seq = index, n.block.Height, n.block.Time, t.name, t.seq
	r.Verdict, r.Checks, r.Replaces = verdict, checks, 0
	if r.Retain && verdict != ledger.Rejected {
		if r.Replaces, t.retained = t.retained, index; len(r.Payload) == 0 { // [MQTT-3.3.1-6]
			t.retained = 0
		}
	}
}

// recordOutputs adds records that contracts made. No contract judges them, so they cannot set each other off.
func (n *Notary) recordOutputs(outputs []contracts.Output) {
	for _, o := range outputs {
		verdict := ledger.Accepted
		if o.Kind == ledger.KindDeadline {
			verdict = ledger.Flagged
		}
		// The salt is as hard to guess as that of the message that caused the record.
		digest := sha256.Sum256(wire.AppendUint(append([]byte("sealmq/output"), o.Cause[:]...), n.Size()))
		n.add(n.topic(o.Topic), &ledger.Record{
			Header: ledger.Header{Kind: o.Kind},
			Body:   ledger.Body{Received: n.block.Time, QoS: 2, Retain: o.Retain, Payload: o.Payload},
			Salt:   ledger.Salt(digest[:]),
		}, verdict, []ledger.Check{o.Check})
	}
}

// End writes the block's changes to the state, and returns its records. An error is the state's, and voids the notary.
func (n *Notary) End() ([]ledger.Record, error) {
	n.flush()
	records := n.records
	n.block.First, n.records, n.message = n.Size(), nil, contracts.Message{}
	return records, n.fault
}

func (n *Notary) flush() {
	n.contracts.Flush(n.state)
	n.flushTopics()
}
