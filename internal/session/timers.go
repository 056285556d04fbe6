package session

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// maxTimersPerBlock keeps a block short when a node's many clients all vanish at once.
const maxTimersPerBlock = 2000

// EndEpoch marks the connections of a node's past epoch as lost. RunTimers closes them.
func (g *Registry) EndEpoch(node string) {
	for s := range g.byNode[node] {
		g.reschedule(s)
	}
	delete(g.byNode, node)
}

// NextDue returns when RunTimers will next have work.
func (g *Registry) NextDue() (ledger.Time, bool) {
	if len(g.timers) == 0 {
		return 0, false
	}
	return g.timers[0].due, true
}

// RunTimers closes lost connections, fires delayed wills and ends expired sessions, oldest first.
func (g *Registry) RunTimers() {
	for range maxTimersPerBlock {
		if due, ok := g.NextDue(); !ok || due > g.chain.Now() {
			return
		}
		if s := g.timers[0]; s.online {
			g.abandon(s)
		} else {
			g.runTimers(s)
		}
	}
}

// runTimers does what is due for one offline session.
func (g *Registry) runTimers(s *session) {
	if s.expiresAt() <= g.chain.Now() {
		g.end(s)
		return
	}
	if s.willAt() <= g.chain.Now() {
		g.fireWill(s)
		g.save(s)
	}
}

func (s *session) afterClose(seconds uint32) ledger.Time {
	return min(s.closedAt.Add(time.Duration(seconds)*time.Second), never)
}

func (s *session) expiresAt() ledger.Time {
	if s.expirySeconds == KeepForever {
		return never
	}
	return s.afterClose(s.expirySeconds)
}

func (s *session) willAt() ledger.Time {
	if s.will == nil {
		return never
	}
	return s.afterClose(s.will.DelaySeconds)
}

// reschedule derives the session's timer from its state, so timers need no storage of their own.
func (g *Registry) reschedule(s *session) {
	switch {
	case !s.online:
		g.schedule(s, min(s.expiresAt(), s.willAt()))
	case g.chain.InEpoch(s.conn):
		g.schedule(s, never)
	default:
		g.schedule(s, 0)
	}
}

func (g *Registry) schedule(s *session, due ledger.Time) {
	if due == s.due {
		return
	}
	if s.due != never {
		heap.Remove(&g.timers, s.heapIndex)
	}
	if s.due = due; due != never {
		heap.Push(&g.timers, s)
	}
}

// timerHeap breaks ties by key, so its order does not depend on how it was filled.
type timerHeap []*session

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].due, h[j].due), byKey(h[i], h[j])) < 0
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *timerHeap) Push(x any) {
	s := x.(*session)
	s.heapIndex = len(*h)
	*h = append(*h, s)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return s
}

func byKey(a, b *session) int {
	return cmp.Or(cmp.Compare(a.key.Realm, b.key.Realm), cmp.Compare(a.key.Client, b.key.Client))
}
