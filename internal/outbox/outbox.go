// Package outbox gathers a node's entries into signed batches, keeps them in
// order until they are committed, and tells each entry's waiter the outcome.
package outbox

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sealmq/sealmq/ledger"
)

const (
	// capacity bounds the bytes that await a commit. When it is reached, Submit blocks,
	// which stops the node reading from its publishers.
	capacity = 16 << 20
	// minWeight makes the capacity a bound on the number of entries too.
	minWeight = 512

	maxInFlight = 8
	// A draft this full leaves without waiting for the next block.
	fullBytes   = 512 << 10
	fullEntries = 8192
)

// Config says who signs the batches.
type Config struct {
	ChainID string
	Node    string
	Key     ed25519.PrivateKey
	Turn    ledger.Turn // the node's, as last committed
	// Greeting, if set, goes in each batch that opens an epoch.
	Greeting *ledger.Entry
}

// Outbox is safe for concurrent use.
type Outbox struct {
	cfg  Config
	room *semaphore.Weighted
	wake chan struct{}

	mu       sync.Mutex
	waiting  []*draft // the last one is being filled
	inFlight []*draft
	turn     ledger.Turn // for the next batch; Next is 0 until our own opening is committed
	hurry    bool
	spare    []byte // the last sealed draft's buffer, which saves the next from growing its own
}

// draft is a batch from its first entry to its commit.
type draft struct {
	entries []byte
	tickets []ticket
	weight  int64
	since   time.Time
	header  ledger.BatchHeader
	id      ledger.Hash
}

type ticket struct {
	waiter ledger.Waiter
	token  uint32
}

func (d *draft) full() bool { return len(d.entries) >= fullBytes || len(d.tickets) >= fullEntries }

// New returns an outbox. It sends nothing until Run.
func New(cfg Config) *Outbox {
	return &Outbox{cfg: cfg, room: semaphore.NewWeighted(capacity), wake: make(chan struct{}, 1), turn: ledger.Turn{Epoch: cfg.Turn.Epoch}}
}

// Submit queues an entry, waiting for room first. Unless it fails, the waiter is
// told the outcome exactly once, and entries are settled in the order of submission.
func (o *Outbox) Submit(ctx context.Context, entry *ledger.Entry, waiter ledger.Waiter, token uint32) error {
	size := len(entry.Topic) + len(entry.Body.Device) + len(entry.Body.Payload) + len(entry.Event)
	if entry.Body.Properties != nil {
		size += len(entry.Body.Properties.Append(nil))
	}
	weight := int64(max(size, minWeight))
	if err := o.room.Acquire(ctx, weight); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// Checked under the lock, so that no entry of a closed connection follows its voided ones.
	if err := ctx.Err(); err != nil {
		o.room.Release(weight)
		return err
	}
	o.add(entry, ticket{waiter, token}, weight)
	return nil
}

// SubmitNow is Submit for entries whose number the caller bounds. It never waits.
func (o *Outbox) SubmitNow(entry *ledger.Entry, waiter ledger.Waiter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.add(entry, ticket{waiter: waiter}, 0)
}

func (o *Outbox) add(entry *ledger.Entry, t ticket, weight int64) {
	if n := len(o.waiting); n == 0 || o.waiting[n-1].full() {
		o.waiting, o.spare = append(o.waiting, &draft{since: time.Now(), entries: o.spare}), nil
	}
	d := o.waiting[len(o.waiting)-1]
	d.entries, d.tickets, d.weight = entry.Append(d.entries), append(d.tickets, t), d.weight+weight
	if len(o.inFlight) == 0 || d.full() {
		o.signal()
	}
}

// Hurry sends what has gathered, because a block is about to be proposed. It never blocks for long.
func (o *Outbox) Hurry() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) > 0 {
		o.hurry = true
		o.signal()
	}
}

func (o *Outbox) signal() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Run opens an epoch, then seals batches and passes them to send until ctx ends.
func (o *Outbox) Run(ctx context.Context, send func(*ledger.Batch)) {
	for {
		for d := o.nextDraft(); d != nil; d = o.nextDraft() {
			batch := ledger.SealBatch(o.cfg.ChainID, o.cfg.Key, d.header, d.entries)
			o.mu.Lock()
			d.id, d.entries, o.spare = batch.ID, nil, d.entries[:0]
			o.mu.Unlock()
			send(batch)
		}
		select {
		case <-o.wake:
		case <-ctx.Done():
			return
		}
	}
}

// nextDraft puts the next batch in flight, if one is due. A batch leaves at once when
// none is in flight, so a quiet network adds no wait and a busy one fills its batches.
func (o *Outbox) nextDraft() *draft {
	o.mu.Lock()
	defer o.mu.Unlock()
	var d *draft
	switch {
	case o.turn.Next == 0 && len(o.inFlight) == 0:
		d = &draft{since: time.Now()}
		if greeting := o.cfg.Greeting; greeting != nil {
			d.entries, d.tickets = greeting.Append(nil), []ticket{{waiter: ledger.WaiterFunc(func(ledger.Outcome) {})}}
		}
	case o.turn.Next == 0 || len(o.waiting) == 0 || len(o.inFlight) >= maxInFlight:
		return nil
	case len(o.inFlight) == 0 || o.hurry || o.waiting[0].full():
		d, o.waiting[0] = o.waiting[0], nil
		o.waiting = o.waiting[1:]
		o.hurry = o.hurry && len(o.waiting) > 0
	default:
		return nil
	}
	d.header = ledger.BatchHeader{Node: o.cfg.Node, Epoch: o.turn.Epoch, Seq: o.turn.Next, Entries: len(d.tickets)}
	_, _ = rand.Read(d.header.Seed[:]) // it never fails
	if o.turn.Next > 0 {
		o.turn.Next++
	}
	o.inFlight = append(o.inFlight, d)
	return d
}

// Settle takes the node's receipts and turn after a block, and tells the waiters.
// If the network has ended the node's epoch, Settle calls epochLost, voids every
// entry, and opens a new one. One goroutine must call it, for every block in order.
func (o *Outbox) Settle(turn ledger.Turn, receipts []ledger.Receipt, epochLost func()) {
	for _, receipt := range receipts {
		// Matching by hash keeps a node that was restored from a backup from taking an old batch for its own.
		if d := o.land(receipt.Batch); d != nil {
			for i, t := range d.tickets {
				t.waiter.Settled(t.token, receipt.Outcomes[i])
			}
		}
	}
	if !o.keepsEpoch(turn) {
		epochLost()
		o.void(turn)
	}
}

func (o *Outbox) land(id ledger.Hash) *draft {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.inFlight) == 0 || o.inFlight[0].id != id {
		return nil
	}
	d := o.inFlight[0]
	o.inFlight[0], o.inFlight = nil, o.inFlight[1:]
	if d.header.Seq == 0 {
		o.turn = ledger.Turn{Epoch: d.header.Epoch + 1, Next: 1}
	}
	o.room.Release(d.weight)
	o.signal()
	return d
}

// keepsEpoch reports whether the node's entries can still be committed.
func (o *Outbox) keepsEpoch(turn ledger.Turn) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.turn.Next == 0 {
		if turn.Epoch > o.turn.Epoch { // the opening named an epoch that is past
			o.turn.Epoch, o.inFlight = turn.Epoch, nil
			o.signal()
		}
		return true
	}
	return turn == ledger.Turn{Epoch: o.turn.Epoch, Next: o.turn.Next - uint64(len(o.inFlight))}
}

func (o *Outbox) void(turn ledger.Turn) {
	o.mu.Lock()
	voided := slices.Concat(o.inFlight, o.waiting)
	o.inFlight, o.waiting, o.turn = nil, nil, ledger.Turn{Epoch: turn.Epoch}
	o.signal()
	o.mu.Unlock()
	for _, d := range voided {
		o.room.Release(d.weight)
		for _, t := range d.tickets {
			t.waiter.Settled(t.token, ledger.Outcome{Status: ledger.Void})
		}
	}
}

// Status reports whether the node's epoch is open, and how long its oldest entry has waited.
func (o *Outbox) Status() (open bool, waited time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.inFlight) > 0 {
		waited = time.Since(o.inFlight[0].since)
	}
	return o.turn.Next > 0, waited
}
