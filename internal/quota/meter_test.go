package quota

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
)

// network is the meters of some nodes, and a chain that commits every 50 ms.
type network struct {
	charter atomic.Pointer[governance.Charter]
	meters  []*Meter
	mu      sync.Mutex
	pending []ledger.Record
}

func newNetwork(t *testing.T, nodes int, quota governance.Quota) *network {
	n := &network{}
	n.set(quota)
	for range nodes {
		n.meters = append(n.meters, New(n.charter.Load))
	}
	go func() {
		for {
			select {
			case <-time.After(50 * time.Millisecond):
				n.commit()
			case <-t.Context().Done():
				return
			}
		}
	}()
	return n
}

func (n *network) set(quota governance.Quota) {
	n.charter.Store(&governance.Charter{Members: map[string]governance.Member{"acme": {Quota: quota}, "free": {}}})
}

func (n *network) commit() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i := range n.pending {
		n.pending[i].Time = ledger.TimeOf(time.Now())
	}
	for _, m := range n.meters {
		m.Follow(n.pending)
	}
	n.pending = nil
}

func record(node int, client string, size int, at time.Time) ledger.Record {
	return ledger.Record{
		Header: ledger.Header{Kind: ledger.KindPublish, Verdict: ledger.Rejected, Node: fmt.Sprint(node), Member: "acme", Time: ledger.TimeOf(at)},
		Body:   ledger.Body{Device: client, Received: ledger.TimeOf(at), Payload: make([]byte, size)},
	}
}

func (n *network) order(records ...ledger.Record) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending = append(n.pending, records...)
}

// publish connects anew for each message.
func (n *network) publish(t *testing.T, node int, client string, count, size int) {
	for range count {
		if err := n.meters[node].Client("acme", client).Wait(t.Context(), size); err != nil {
			t.Error(err)
		}
		n.order(record(node, client, size, time.Now()))
	}
}

func timed(f func()) float64 {
	start := time.Now()
	f()
	return time.Since(start).Seconds()
}

func TestRates(t *testing.T) {
	for name, c := range map[string]struct {
		quota                       governance.Quota
		nodes, clients, count, size int // clients on each node, and messages from each
		least, most                 float64
	}{
		"no quota":                {governance.Quota{}, 1, 1, 1000, 10, 0, 0},
		"within a second's worth": {governance.Quota{Messages: 100}, 1, 1, 100, 10, 0, 0},
		"messages":                {governance.Quota{Messages: 100}, 1, 1, 2000, 10, 18.9, 19.2},
		"bytes":                   {governance.Quota{Messages: 1000, Bytes: 1000}, 1, 2, 1000, 10, 18.9, 19.2},
		"three nodes":             {governance.Quota{Messages: 100}, 3, 1, 1000, 10, 28, 30},
		"crowds on two nodes":     {governance.Quota{Messages: 100}, 2, 500, 3, 10, 28, 30},
		"each client's messages":  {governance.Quota{ClientMessages: 10}, 2, 5, 100, 10, 8.8, 9.2},
		"each client's bytes":     {governance.Quota{ClientBytes: 100}, 1, 5, 100, 10, 8.8, 9.2},
		"clients within a member": {governance.Quota{Messages: 20, ClientMessages: 10}, 1, 4, 100, 10, 18.8, 19.5},
		"oversized messages":      {governance.Quota{Bytes: 100}, 1, 1, 3, 1000, 19, 19.2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newNetwork(t, c.nodes, c.quota)
				var senders sync.WaitGroup
				for i := range c.nodes * c.clients {
					senders.Go(func() { n.publish(t, i%c.nodes, fmt.Sprint(i), c.count, c.size) })
				}
				if took := timed(senders.Wait); took < c.least || took > c.most {
					t.Errorf("sending took %.2f s, want %.1f to %.1f", took, c.least, c.most)
				}
				if n.meters[0].Hold("0") {
					t.Error("an honest node is held")
				}
			})
		})
	}
}

func TestMovingToAnotherNodeRefillsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t, 2, governance.Quota{ClientBytes: 100})
		n.publish(t, 0, "c", 1, 1100)
		n.commit()
		if took := timed(func() { n.publish(t, 1, "c", 1, 1) }); took != 10 {
			t.Errorf("the client waited %.2f s, want 10", took)
		}
	})
}

func TestAChangeAppliesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t, 1, governance.Quota{})
		n.commit()
		n.publish(t, 0, "c", 10_000, 1) // in flight when the quota comes
		n.set(governance.Quota{Bytes: 1})
		if took := timed(func() { n.publish(t, 0, "c", 5, 1) }); took != 3 {
			t.Errorf("under a new quota, 5 bytes took %.2f s, want 3", took)
		}

		n.publish(t, 0, "c", 1, 10_000)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := errors.Join(n.meters[0].Client("free", "c").Wait(ctx, 1), ctx.Err()); err != nil {
			t.Errorf("another member's client waited: %v", err)
		}
		n.set(governance.Quota{Bytes: 1}) // an act on another subject
		if err := n.meters[0].Client("acme", "c").Wait(ctx, 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a client in debt got %v", err)
		}
		time.AfterFunc(time.Second, func() { n.set(governance.Quota{Bytes: 1000}) })
		if took := timed(func() { n.publish(t, 0, "c", 1, 1) }); took > 1.1 {
			t.Errorf("a waiting client took %.2f s to see a quota that was raised after 1", took)
		}
	})
}

func TestOldBlocksIncurNoDebt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t, 1, governance.Quota{Messages: 1, ClientMessages: 1})
		n.meters[0].Follow(slices.Repeat([]ledger.Record{record(0, "c", 1, time.Now().Add(-time.Second))}, 2*holdMessages))
		time.Sleep(time.Hour)
		n.meters[0].Follow(slices.Repeat([]ledger.Record{record(0, "c", 1, time.Now().Add(-time.Minute))}, 60))
		if took := timed(func() { n.publish(t, 0, "c", 1, 1) }); took > 0 || n.meters[0].Hold("0") {
			t.Errorf("after old blocks a client waited %.2f s, and Hold is %t", took, n.meters[0].Hold("0"))
		}
	})
}

func TestHold(t *testing.T) {
	for name, c := range map[string]struct{ count, size int }{"messages": {holdMessages / 2, 0}, "bytes": {16, 1 << 20}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newNetwork(t, 1, governance.Quota{Messages: 1000, Bytes: 1 << 19})
				backdated := record(1, "c", c.size, time.Now().Add(-time.Hour))
				for outboxes, want := range []bool{false, false, true} {
					n.order(slices.Repeat([]ledger.Record{backdated}, c.count)...)
					if n.commit(); n.meters[0].Hold("1") != want || n.meters[0].Hold("0") {
						t.Fatalf("after %d full outboxes, Hold of their node is not %t, or another is held", outboxes+1, want)
					}
				}
				if time.Sleep(30 * time.Second); n.meters[0].Hold("1") {
					t.Error("the node is held after time has paid off the excess")
				}
			})
		})
	}
}

func TestMemoryIsBounded(t *testing.T) {
	n := newNetwork(t, 1, governance.Quota{ClientMessages: 1})
	for i := range maxClients + 10 {
		if err := n.meters[0].Client("acme", fmt.Sprint(i)).Wait(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
	}
	if kept := n.meters[0].clients.Len(); kept != maxClients {
		t.Errorf("%d clients are remembered", kept)
	}
}

func BenchmarkWaitWithNoQuota(b *testing.B) {
	n := &network{}
	n.set(governance.Quota{})
	client := New(n.charter.Load).Client("acme", "c")
	for b.Loop() {
		_ = client.Wait(b.Context(), 100)
	}
}
