package session

import (
	"cmp"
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

// EndRealm marks the sessions of a realm that the chain no longer has as expired. RunTimers ends them.
func (g *Registry) EndRealm(realm string) {
	for key, s := range g.sessions {
		if key.Realm == realm {
			g.reschedule(s)
		}
	}
}

// NextDue returns when RunTimers will next have work, or agenda.Never.
func (g *Registry) NextDue() ledger.Time {
	_, due := g.timers.Next()
	return due
}

// RunTimers closes lost connections, fires delayed wills and ends expired sessions, oldest first.
func (g *Registry) RunTimers() {
	for range maxTimersPerBlock {
		s, due := g.timers.Next()
		if s == nil || due > g.chain.Now() {
			return
		}
		if s.online {
			g.abandon(s)
		} else {
			g.runTimers(s)
		}
	}
}

// runTimers does what is due for one offline session.
func (g *Registry) runTimers(s *session) {
	if s.expiresAt() <= g.chain.Now() || !g.chain.HasRealm(s.key.Realm) {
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
	case !g.chain.HasRealm(s.key.Realm):
		g.schedule(s, 0)
	case !s.online:
		g.schedule(s, min(s.expiresAt(), s.willAt()))
	case g.chain.InEpoch(s.conn):
		g.schedule(s, never)
	default:
		g.schedule(s, 0)
	}
}

func (g *Registry) schedule(s *session, due ledger.Time) { g.timers.Schedule(s, &s.timer, due) }

func byKey(a, b *session) int {
	return cmp.Or(cmp.Compare(a.key.Realm, b.key.Realm), cmp.Compare(a.key.Client, b.key.Client))
}
