package outbox_test

import (
	"context"
	"crypto/ed25519"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealmq/sealmq/internal/outbox"
	"github.com/sealmq/sealmq/ledger"
)

type harness struct {
	*outbox.Outbox
	t        *testing.T
	sent     chan *ledger.Batch
	turn     ledger.Turn
	tokens   []uint32
	statuses []ledger.Status
	lost     int
}

func (h *harness) Settled(token uint32, outcome ledger.Outcome) {
	h.tokens, h.statuses = append(h.tokens, token), append(h.statuses, outcome.Status)
}

func start(t *testing.T) *harness {
	h := &harness{t: t, sent: make(chan *ledger.Batch, 100), turn: ledger.Turn{Epoch: 4, Next: 9}}
	h.Outbox = outbox.New(outbox.Config{ChainID: "chain", Node: "node0", Key: ed25519.NewKeyFromSeed(make([]byte, 32)), Turn: h.turn})
	go h.Run(t.Context(), func(b *ledger.Batch) { h.sent <- b })
	return h
}

func (h *harness) submit(ctx context.Context, token uint32, bytes int) error {
	return h.Submit(ctx, &ledger.Entry{Kind: ledger.EntryPublish, Topic: "t", Body: ledger.Body{Payload: make([]byte, bytes)}}, h, token)
}

func (h *harness) publish(tokens ...uint32) {
	for _, token := range tokens {
		if err := h.submit(h.t.Context(), token, 10); err != nil {
			h.t.Fatal(err)
		}
	}
}

// take returns the batches that have left, which must hold these numbers of entries.
func (h *harness) take(entries ...int) []*ledger.Batch {
	h.t.Helper()
	synctest.Wait()
	var batches []*ledger.Batch
	var got []int
	for len(h.sent) > 0 {
		b := <-h.sent
		batches, got = append(batches, b), append(got, b.Entries)
	}
	if !slices.Equal(got, entries) {
		h.t.Fatalf("batches of %v entries left, want %v", got, entries)
	}
	return batches
}

func (h *harness) commit(batches ...*ledger.Batch) {
	h.t.Helper()
	var receipts []ledger.Receipt
	for _, b := range batches {
		var due bool
		if h.turn, due = h.turn.After(&b.BatchHeader); !due {
			h.t.Fatalf("batch %d/%d is out of turn at %+v", b.Epoch, b.Seq, h.turn)
		}
		receipts = append(receipts, ledger.Receipt{Batch: b.ID, Outcomes: make([]ledger.Outcome, b.Entries)})
	}
	h.Settle(h.turn, receipts, func() { h.lost++ })
}

func TestAQuietOutboxSendsAtOnceAndABusyOneGathers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t)
		h.commit(h.take(0)...)
		h.publish(1)
		first := h.take(1)
		h.publish(2, 3)
		h.take()
		h.Hurry()
		second := h.take(2)
		h.publish(4)
		if len(h.tokens) > 0 {
			t.Fatal("an entry was settled before its commit")
		}
		h.commit(first[0], second[0])
		h.commit(h.take(1)...)
		if !slices.Equal(h.tokens, []uint32{1, 2, 3, 4}) || h.lost != 0 {
			t.Fatalf("settled %v, and lost the epoch %d times", h.tokens, h.lost)
		}
	})
}

func TestARestoredNodeDoesNotTakeOldBatchesForItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t)
		h.publish(1)
		h.take(0)
		h.commit(&ledger.Batch{BatchHeader: ledger.BatchHeader{Epoch: 4}}, &ledger.Batch{BatchHeader: ledger.BatchHeader{Epoch: 5, Seq: 1, Entries: 1}})
		if open, _ := h.Status(); open || len(h.tokens) > 0 {
			t.Fatalf("open: %v; settled: %v", open, h.tokens)
		}
		h.commit(h.take(0)...)
		h.commit(h.take(1)...)
		if h.turn != (ledger.Turn{Epoch: 6, Next: 2}) || len(h.tokens) != 1 {
			t.Fatalf("turn %+v; settled: %v", h.turn, h.tokens)
		}
	})
}

func TestAClosedEpochVoidsEverythingAndReopens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t)
		h.commit(h.take(0)...)
		h.publish(1)
		h.take(1)
		h.publish(2)
		h.turn.Next = 0
		h.commit()
		if !slices.Equal(h.statuses, []ledger.Status{ledger.Void, ledger.Void}) || h.lost != 1 {
			t.Fatalf("statuses %v, and lost the epoch %d times", h.statuses, h.lost)
		}
		h.commit(h.take(0)...)
		h.take()
	})
}

func TestAFullOutboxBlocksUntilACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t)
		h.commit(h.take(0)...)
		fill := func() (taken int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			for taken < 100 && h.submit(ctx, 0, 1<<20-1) == nil {
				taken++
			}
			return taken
		}
		if taken := fill(); taken != 16 {
			t.Fatalf("it took %d MiB", taken)
		}
		h.commit(h.take(1, 1, 1, 1, 1, 1, 1, 1)[:3]...)
		if taken := fill(); taken != 3 {
			t.Fatalf("after 3 MiB were committed it took %d", taken)
		}
	})
}

// TestMain makes the shared compressor outside any synctest bubble, so that every bubble may use it.
func TestMain(m *testing.M) {
	ledger.SealBatch("", ed25519.NewKeyFromSeed(make([]byte, 32)), ledger.BatchHeader{}, []byte{0})
	m.Run()
}
