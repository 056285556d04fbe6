package abci

import (
	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// size is the index that the next record will get.
func (a *App) size() uint64 { return a.block.first + uint64(len(a.block.records)) }

// appendRecord judges a message and adds it to the block. The header needs only
// kind, node, member and topic. The caller sets the salt before anything else is appended.
func (a *App) appendRecord(header ledger.Header, body *ledger.Body) *ledger.Record {
	a.sessions.Settle()
	t := a.topic(header.Topic)
	t.seq++
	header.Index, header.Height, header.Time = a.size(), a.block.height, a.block.now
	header.Topic, header.Seq, header.Verdict = t.name, t.seq, ledger.Accepted
	message := &a.message
	*message = contracts.Message{Topic: t.name, Payload: body.Payload, Retain: body.Retain, HasPrevious: t.previous != 0}
	if t.cover != nil {
		if message.HasPrevious && t.cover.UsesPrevious() {
			message.Previous = a.previousPayload(t)
		}
		header.Verdict, header.Checks = t.cover.Judge(message)
	}
	if header.Verdict != ledger.Rejected {
		// Clearing passes every rule, so it must not let a writer reset previous.
		if !message.ClearsRetained() {
			a.topics.setPrevious(t, header.Index, body.Payload)
		}
		if body.Retain {
			header.Replaces = a.retain(t, header.Index, message.ClearsRetained())
		}
	}
	a.block.records = append(a.block.records, ledger.Record{Header: header, Body: *body})
	return &a.block.records[len(a.block.records)-1]
}

// retain sets or clears a topic's retained message, and returns the index of the one it had.
func (a *App) retain(t *topicState, index uint64, clears bool) (replaced uint64) {
	replaced, t.retained = t.retained, index
	if clears { // [MQTT-3.3.1-6]
		t.retained = 0
		a.store.Delete(retainedPrefix + t.name)
	} else {
		a.store.Set(retainedPrefix+t.name, wire.AppendUint(nil, index))
	}
	return replaced
}

// Retained visits each retained message's topic and index. Call it before consensus starts.
func (a *App) Retained(visit func(topic string, index uint64)) error {
	return a.scan(retainedPrefix, func(name string, r *wire.Reader) error {
		visit(name, r.Uint())
		return nil
	})
}
