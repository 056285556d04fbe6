package session_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
)

func (w *world) expectStatus(realm, client string, e session.Event, want ledger.Status) {
	w.t.Helper()
	if got := w.registry.Apply(session.Key{Realm: realm, Client: client}, session.Conn{Node: "node", N: 1}, &e, ledger.Salt{}).Status; got != want {
		w.t.Fatalf("event %d of %s/%s got status %d, want %d", e.Kind, realm, client, got, want)
	}
}

func (w *world) stored(prefix string) (keys int) {
	for key := range w.state {
		if strings.HasPrefix(key, prefix) {
			keys++
		}
	}
	return keys
}

func opening() session.Event {
	return session.Event{Kind: session.EventOpen, Open: session.Open{ExpirySeconds: session.KeepForever}}
}

func closing(expiry uint32) session.Event {
	return session.Event{Kind: session.EventClose, Close: session.Close{ExpirySeconds: expiry}}
}

func subscribing(filter string) session.Event {
	return session.Event{Kind: session.EventSubscribe, Requests: []session.Request{{Filter: filter, QoS: 1}}}
}

func TestEachRealmHasItsOwnLimitOfSessions(t *testing.T) {
	for name, restarts := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.expectStatus("greedy", "a", opening(), ledger.Applied)
			w.expectStatus("greedy", "a", subscribing("t"), ledger.Applied)
			w.expectStatus("greedy", "b", opening(), ledger.Applied)
			if w.registry.Flush(w.state); restarts {
				w.restart()
			}
			w.registry.SetMaxSessions(2)
			w.expectStatus("greedy", "c", opening(), ledger.OverLimit)
			w.expectStatus("modest", "c", opening(), ledger.Applied)
			w.expectStatus("greedy", "a", opening(), ledger.Resumed)
			w.expectStatus("greedy", "b", closing(0), ledger.Applied)
			w.expectStatus("greedy", "c", opening(), ledger.Applied)
			w.expectStatus("greedy", "d", opening(), ledger.OverLimit)
		})
	}
}

func TestARemovedRealmDrainsOverSeveralBlocks(t *testing.T) {
	const rest = 10
	for name, restarts := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.expectStatus("stays", "c", opening(), ledger.Applied)
			for i := range session.MaxTimersPerBlock + rest {
				client := strconv.Itoa(i)
				w.expectStatus("goes", client, opening(), ledger.Applied)
				w.expectStatus("goes", client, subscribing("$share/"+strconv.Itoa(i%3)+"/t"), ledger.Applied)
				if i%2 == 0 {
					w.expectStatus("goes", client, closing(session.KeepForever), ledger.Applied)
				}
			}
			w.removed = []string{"goes"}
			w.registry.EndRealm("goes")
			w.registry.Flush(w.state)
			for _, want := range []int{1 + rest, 1} {
				if restarts {
					w.restart()
				}
				w.registry.RunTimers()
				if w.registry.Flush(w.state); w.stored("session/") != want {
					t.Fatalf("%d sessions are stored, want %d", w.stored("session/"), want)
				}
			}
			if len(w.state) != 1 || w.registry.NextDue() != agenda.Never {
				t.Errorf("%d keys are stored for one session, and a timer is due at %d", len(w.state), w.registry.NextDue())
			}
		})
	}
}
