package session_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

func eachSeed(t *testing.T, run func(*world)) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { run(newWorld(t, seed)) })
	}
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// exercise runs a session through random life, and returns what a broker with one plain queue would have delivered.
func exercise(w *world, c *client, qos byte) (want []message) {
	filters := map[string]bool{}
	c.connect()
	for range 1500 {
		switch choice, filter := w.random.IntN(100), pick(w, "a/#", "a/+", "b", "#", "$ledger/+/a/#"); {
		case choice < 10:
			r := w.publish(pick(w, "a", "a/1", "a/2", "a/", "b"), qos, w.random.IntN(3) == 0, pick(w, ledger.Accepted, ledger.Flagged, ledger.Rejected))
			own, notice := session.Topics(r)
			for _, name := range []string{own, notice} {
				for filter := range filters {
					if name != "" && topic.Match(filter, name) {
						want = append(want, message{r.Index, name, false})
						break
					}
				}
			}
		case choice < 12 || c.conn == nil && choice < 16:
			c.connect()
		case c.conn == nil:
		case choice < 13:
			c.disconnect(session.KeepForever)
		case choice < 15:
			c.subscribe(filter, qos, 0)
			filters[filter] = true
			retained, _ := w.RetainedAt(filter, w.Size())
			for _, index := range retained {
				want = append(want, message{index, w.log[index].Topic, true})
			}
		case choice < 16:
			c.unsubscribe(filter)
			delete(filters, filter)
		default:
			c.step()
		}
	}
	c.connect()
	w.settle()
	return want
}

func TestQoS2ArrivesExactlyOnceAndInOrder(t *testing.T) {
	eachSeed(t, func(w *world) {
		c := w.newClient("c")
		if want := exercise(w, c, 2); !slices.Equal(c.received, want) || len(want) == 0 {
			w.t.Fatalf("\n got %v\nwant %v", c.received, want)
		}
		if len(c.held) > 0 {
			w.t.Fatalf("the client still holds the ids %v", c.held)
		}
	})
}

func isSubsequence(part, whole []message) bool {
	for _, m := range whole {
		if len(part) > 0 && part[0] == m {
			part = part[1:]
		}
	}
	return len(part) == 0
}

func TestQoS1ArrivesAtLeastOnceAndInOrder(t *testing.T) {
	eachSeed(t, func(w *world) {
		c := w.newClient("c")
		want := exercise(w, c, 1)
		if !isSubsequence(want, c.received) || slices.ContainsFunc(c.received, func(m message) bool { return !slices.Contains(want, m) }) {
			w.t.Fatalf("\n got %v\nwant %v", c.received, want)
		}
	})
}

func TestQoS0ArrivesAtMostOnceAndInOrder(t *testing.T) {
	eachSeed(t, func(w *world) {
		c := w.newClient("c")
		if want := exercise(w, c, 0); !isSubsequence(c.received, want) {
			w.t.Fatalf("\n got %v\nwant part of %v", c.received, want)
		}
	})
}

func TestAReplayJoinsTheLiveStreamThroughFailovers(t *testing.T) {
	eachSeed(t, func(w *world) {
		c := w.newClient("c")
		var want []message
		for i := range 1000 {
			switch {
			case i%5 == 0:
				if r := w.publish(pick(w, "a", "b"), 2, false, ledger.Accepted); r.Index >= 10 && r.Topic == "a" {
					want = append(want, message{r.Index, "a", false})
				}
			case i > 400 && (c.conn == nil || w.random.IntN(40) == 0):
				c.connect()
				c.subscribe("$ledger/from/10/a", 2, 10)
			case c.conn != nil:
				c.step()
			}
		}
		if w.settle(); !slices.Equal(c.received, want) {
			w.t.Fatalf("\n got %v\nwant %v", c.received, want)
		}
	})
}

func (w *world) takers() map[uint64][]string {
	takers := map[uint64][]string{}
	for _, c := range w.clients {
		for _, m := range c.received {
			takers[m.index] = append(takers[m.index], c.id)
		}
	}
	return takers
}

// churn has a group's members come and go while messages flow. With final set, some leave for good.
func churn(w *world, qos byte, final bool) {
	const filter = "$share/g/#"
	for _, id := range []string{"a", "b", "c"} {
		c := w.newClient(id)
		c.connect()
		c.subscribe(filter, qos, 0)
	}
	for range 3000 {
		switch c, choice := pick(w, w.clients...), w.random.IntN(100); {
		case choice < 8:
			w.publish(pick(w, "x", "y"), qos, false, ledger.Accepted)
		case choice < 10:
			c.connect()
			c.subscribe(filter, qos, 0)
		case c.conn == nil:
		case choice < 12:
			c.disconnect(session.KeepForever)
		case choice < 13 && c.id != "a":
			c.unsubscribe(filter)
		case choice < 14 && c.id != "a" && final:
			c.disconnect(0)
			clear(c.held)
		default:
			c.step()
		}
	}
	for _, c := range w.clients {
		c.connect()
	}
	w.settle()
}

func TestAGroupLosesNothingAsMembersLeave(t *testing.T) {
	for _, qos := range []byte{1, 2} {
		eachSeed(t, func(w *world) {
			churn(w, qos, true)
			if takers := w.takers(); len(takers) != len(w.log)-1 {
				w.t.Fatalf("QoS %d: %d of %d messages arrived", qos, len(takers), len(w.log)-1)
			}
			// Once all is delivered, only the subscriptions in force may be left in the state.
			stored := 0
			for key := range w.state {
				if strings.HasPrefix(key, "subscription/") {
					stored++
				}
			}
			if stored > len(w.clients) {
				w.t.Fatalf("%d subscriptions are still stored", stored)
			}
		})
	}
}

func TestAGroupGetsQoS2ExactlyOnceWhileItsSessionsLast(t *testing.T) {
	eachSeed(t, func(w *world) {
		churn(w, 2, false)
		takers := w.takers()
		for index := uint64(1); index < w.Size(); index++ {
			if len(takers[index]) != 1 {
				w.t.Fatalf("record %d went to %v", index, takers[index])
			}
		}
	})
}

func TestAGroupTakesTurns(t *testing.T) {
	w := newWorld(t, 1)
	for _, id := range []string{"a", "b", "c", "offline"} {
		c := w.newClient(id)
		c.connect()
		c.subscribe("$share/g/t", 1, 0)
	}
	w.clients[3].disconnect(session.KeepForever)
	for range 30 {
		w.publish("t", 1, false, ledger.Accepted)
	}
	w.settle()
	for i, want := range []int{10, 10, 10, 0} {
		if c := w.clients[i]; len(c.received) != want {
			t.Errorf("%s got %d messages, want %d", c.id, len(c.received), want)
		}
	}
}
