package session_test

import (
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
)

func TestAHeldUpConnectLeavesALaterSessionAlone(t *testing.T) {
	for name, online := range map[string]bool{"online": true, "offline": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			apply := func(node string, conn uint64, e session.Event, want ledger.Status) {
				t.Helper()
				if got := w.registry.Apply(session.Key{Client: "c"}, session.Conn{Node: node, N: conn}, &e, ledger.Salt{}).Status; got != want {
					t.Fatalf("%+v got status %d, want %d", e, got, want)
				}
			}
			open := func(o session.Open) session.Event { return session.Event{Kind: session.EventOpen, Open: o} }
			apply("quick", 1, open(session.Open{At: 20, ExpirySeconds: session.KeepForever}), ledger.Applied)
			if !online {
				apply("quick", 1, session.Event{Kind: session.EventClose, Close: session.Close{ExpirySeconds: session.KeepForever}}, ledger.Applied)
			}
			apply("slow", 1, open(session.Open{At: 10, Clean: true, Force: true}), ledger.Stale)
			apply("slow", 2, open(session.Open{At: 30, Force: true}), ledger.Resumed)
		})
	}
}

func TestAnEndedLocalSubscriptionLeavesNothingBehind(t *testing.T) {
	w := newWorld(t, 1)
	c := w.newClient("c")
	c.connect()
	c.subscribe("$local/a", 1, 0)
	c.unsubscribe("$local/a")
	for key := range w.state {
		if strings.HasPrefix(key, "subscription/") {
			t.Errorf("%q is still stored", key)
		}
	}
}

func TestUnsubscribeCutsAReplayShort(t *testing.T) {
	w := newWorld(t, 1)
	for range 100 {
		w.publish("a", 1, false, ledger.Accepted)
	}
	c := w.newClient("c")
	c.connect()
	c.subscribe("$ledger/from/0/a", 1, 0)
	for len(c.received) == 0 {
		c.step()
	}
	c.unsubscribe("$ledger/from/0/a")
	if w.settle(); len(c.received) > 20 {
		t.Errorf("%d of 100 messages came", len(c.received))
	}
}
