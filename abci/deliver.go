package abci

import (
	"slices"

	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Code is the result of a transaction. It is hashed into the next header, so the numbers never change.
type Code uint32

// The results.
const (
	CodeApplied    Code = 0
	CodeMalformed  Code = 1 // not a batch
	CodeUnsigned   Code = 2 // no node of the network signed it
	CodeOutOfTurn  Code = 3 // not its node's next batch
	CodeOverloaded Code = 4 // the block is over its bounds; the batch can be proposed again, and goes on where it stopped
	CodeBadEntries Code = 5 // signed and in turn, but unreadable; it uses up its number
)

// maxBlockWork is the steps of contracts after which a block takes no further batch: some tenths of a second.
const maxBlockWork = 32_000_000

// pauseWork is the steps after which a block stops even within a batch, and leaves its rest to the next.
const pauseWork = 4 * maxBlockWork

func (a *App) work() uint64 { return a.clerk.Work() - a.block.workBefore }

func (a *App) overworked() bool { return a.work() > maxBlockWork }

// DeliverTx applies one transaction of the present block; nil stands for one that is not a batch.
// Only a node's next batch is applied, so resending is always safe.
func (a *App) DeliverTx(batch *ledger.Batch) Code {
	if batch == nil {
		return CodeMalformed
	}
	node, known := a.clerk.Charter().Nodes[batch.Node]
	if !known {
		return CodeUnsigned
	}
	from := a.origin(node.Name)
	turn, due := from.turn.After(&batch.BatchHeader)
	if !due {
		return CodeOutOfTurn
	}
	// Counting comes first, so that it also bounds the signatures to check.
	if a.overworked() || !a.block.load.Add(&batch.BatchHeader) {
		return CodeOverloaded
	}
	if !batch.SignedBy(a.chainID, node.Key) {
		return CodeUnsigned
	}
	from.turn, from.silences = turn, nil
	if batch.Seq == 0 {
		from.done = 0
		a.sessions.EndEpoch(from.name)
	}
	var outcomes []ledger.Outcome
	if from.name == a.self {
		outcomes = a.outcomesOf(batch)
	}
	code := a.applyEntries(from, batch, outcomes)
	if code == CodeOverloaded {
		from.turn.Next = batch.Seq
	} else {
		from.done = 0
	}
	a.saveOrigin(from)
	if from.name == a.self {
		a.noteReceipt(ledger.Receipt{Batch: batch.ID, Outcomes: outcomes}, code != CodeOverloaded)
	}
	return code
}

// outcomesOf returns the outcomes so far of one of this node's batches.
func (a *App) outcomesOf(batch *ledger.Batch) []ledger.Outcome {
	outcomes := a.paused.Outcomes
	if a.paused.Batch != batch.ID {
		return slices.Repeat([]ledger.Outcome{{Status: ledger.Invalid}}, batch.Entries)
	}
	// The broker starts a local subscription at its outcome's index, and has already dispatched the blocks in between.
	for i := range outcomes {
		outcomes[i].Index = a.clerk.Size()
	}
	return outcomes
}

// noteReceipt holds a receipt back until its whole batch is applied.
func (a *App) noteReceipt(receipt ledger.Receipt, whole bool) {
	if a.paused = receipt; whole {
		a.paused, a.block.receipts = ledger.Receipt{}, append(a.block.receipts, receipt)
	}
}

// applyEntries stops at the first entry that cannot be read, or that the block has no room for. It fills outcomes unless that is nil.
func (a *App) applyEntries(from *origin, batch *ledger.Batch, outcomes []ledger.Outcome) Code {
	encoded, err := batch.Decompress()
	if err != nil {
		return CodeBadEntries
	}
	first := a.clerk.Size()
	defer func() { a.block.batches = append(a.block.batches, batchSpan{first, a.clerk.Size(), len(encoded)}) }()
	seed := new(batch.Seed)
	salts, r := seed.Salts(), wire.NewReader(encoded)
	var entry ledger.Entry
	for i := range batch.Entries {
		if entry.Read(r); r.Err() != nil {
			return CodeBadEntries
		}
		var outcome ledger.Outcome
		switch kind := entry.Kind; {
		case i < from.done:
			continue
		case from.turn.Next == 0: // an act in this very batch has removed the node or replaced its key
			outcome.Status = ledger.Void
		case a.work() > pauseWork:
			if batch.Seq == 0 { // an opening cannot be repeated, and no honest one is costly
				return CodeBadEntries
			}
			from.done = i
			return CodeOverloaded
		case kind == ledger.EntryPublish:
			a.draft.SaltSource = ledger.SaltSource{Seed: seed, N: uint32(i)}
			salts.Fill(&a.draft.Salt, uint32(i))
			outcome.Status, outcome.Record = a.publish(from, &entry)
		case kind == ledger.EntrySession:
			var salt ledger.Salt
			salts.Fill(&salt, uint32(i))
			outcome = a.sessionEvent(from, &entry, salt)
		case kind == ledger.EntrySilence:
			outcome.Status = a.reportSilence(from, &entry)
		case kind == ledger.EntryAct:
			outcome = a.enact(from, entry.Event)
		case kind == ledger.EntryHello:
			from.rules = entry.Rules
		}
		if outcomes != nil {
			outcomes[i] = outcome
		}
	}
	if r.Finish() != nil {
		return CodeBadEntries
	}
	return CodeApplied
}

// publish records an entry under the salt that is in the draft.
func (a *App) publish(from *origin, entry *ledger.Entry) (ledger.Status, *ledger.Record) {
	if ledger.CheckMessage(entry.Topic, &entry.Body) != nil {
		return ledger.Invalid, nil
	}
	key := a.sessionKey(entry.Member, entry.Body.Device)
	if entry.Conn != 0 {
		if status := a.sessions.Admit(key, from.conn(entry.Conn), entry.PacketID); status != ledger.Applied {
			return status, nil
		}
	}
	a.draft.Header, a.draft.Body = ledger.Header{Kind: ledger.KindPublish, Node: from.name, Member: entry.Member, Topic: entry.Topic}, entry.Body
	record := a.record(&a.draft)
	if record == nil {
		return ledger.Denied, nil
	}
	if entry.Conn != 0 && entry.PacketID != 0 {
		a.sessions.Hold(key, entry.PacketID, record.Verdict)
	}
	return ledger.Applied, record
}

func (a *App) record(draft *ledger.Record) *ledger.Record {
	a.sessions.Settle()
	return a.clerk.Publish(draft)
}

func (a *App) sessionEvent(from *origin, entry *ledger.Entry, salt ledger.Salt) ledger.Outcome {
	event, err := session.ParseEvent(entry.Event)
	if err != nil || (event.Open.Will != nil && event.Open.Will.Body.Device != event.Client) {
		return ledger.Outcome{Status: ledger.Invalid}
	}
	// A node that may no longer speak for a member can still close the connections that it has.
	charter, will := a.clerk.Charter(), event.Open.Will
	if (event.Kind != session.EventClose && !charter.SpeaksFor(from.name, event.Member)) || (will != nil && !charter.MayWrite(event.Member, will.Topic)) {
		return ledger.Outcome{Status: ledger.Denied}
	}
	return a.sessions.Apply(a.sessionKey(event.Member, event.Client), from.conn(event.Conn), event, salt)
}

func (a *App) sessionKey(member, client string) session.Key {
	if a.genesis.Open {
		return session.Key{Client: client}
	}
	return session.Key{Realm: member, Client: client}
}

func (o *origin) conn(number uint64) session.Conn {
	return session.Conn{Node: o.name, Epoch: o.turn.Epoch, N: number}
}

// sessionChain shows the session registry the block that is being applied.
type sessionChain struct{ app *App }

func (c sessionChain) Height() uint64   { return c.app.block.height }
func (c sessionChain) Now() ledger.Time { return c.app.block.now }
func (c sessionChain) Size() uint64     { return c.app.clerk.Size() }

func (c sessionChain) InEpoch(conn session.Conn) bool {
	n := c.app.origins[conn.Node]
	return n != nil && n.turn.Epoch == conn.Epoch && n.turn.Next != 0
}

func (c sessionChain) HasRealm(realm string) bool {
	charter := c.app.clerk.Charter()
	_, isMember := charter.Members[realm]
	return isMember || charter.Open
}

func (c sessionChain) PublishWill(node, member string, will *session.Will, salt ledger.Salt) {
	body := will.Body
	body.Received = c.Now() // its expiry counts from its publication
	c.app.record(&ledger.Record{Header: ledger.Header{Kind: ledger.KindWill, Node: node, Member: member, Topic: will.Topic}, Body: body, Salt: salt})
}
