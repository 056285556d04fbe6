package session

import (
	"slices"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
)

// Chain is what the registry needs of the block that is being applied.
type Chain interface {
	Height() uint64
	Now() ledger.Time
	// Size is the index that the next record will get.
	Size() uint64
	// InEpoch reports whether the connection's node is still in the connection's epoch.
	InEpoch(Conn) bool
	// HasRealm is false, for good, once the realm's member has been removed.
	HasRealm(realm string) bool
	// PublishWill appends a will to the log. It calls Registry.Settle first, as for any record.
	PublishWill(node, member string, will *Will, salt ledger.Salt)
}

// Registry holds every session of the network. It is deterministic, and for one goroutine.
type Registry struct {
	chain    Chain
	self     string
	sessions map[Key]*session
	byNode   map[string]map[*session]struct{} // online in the node's present epoch
	groups   map[groupKey]*group
	timers   *agenda.Agenda[*session]

	realmSizes  map[string]int
	maxSessions int // in one realm

	unsettled []*group
	writes    map[string]func() []byte // by state key; nil deletes
	changes   []Change
}

// NewRegistry returns an empty registry that reports Changes for the node named self.
func NewRegistry(chain Chain, self string) *Registry {
	return &Registry{
		chain: chain, self: self, timers: agenda.New(byKey), realmSizes: map[string]int{}, maxSessions: MaxSessions,
		sessions: map[Key]*session{}, byNode: map[string]map[*session]struct{}{},
		groups: map[groupKey]*group{}, writes: map[string]func() []byte{},
	}
}

// Apply carries out an event from conn. The salt is for the will that it may bring.
func (g *Registry) Apply(key Key, conn Conn, e *Event, salt ledger.Salt) ledger.Outcome {
	outcome := ledger.Outcome{Index: g.chain.Size()}
	switch s := g.owned(key, conn); {
	case e.Kind == EventOpen:
		outcome.Status = g.open(key, conn, e, salt)
	case e.Kind == EventMark:
	case s == nil:
		if outcome.Status = ledger.Stale; e.Kind == EventClose {
			g.closeParting(key, conn, e.Close.DropWill)
		}
	default:
		outcome.Status, outcome.Missing = g.change(s, e)
	}
	return outcome
}

func (g *Registry) change(s *session, e *Event) (status ledger.Status, missing []bool) {
	switch e.Kind {
	case EventClose:
		g.advance(s, e.Progress)
		s.expirySeconds = e.Close.ExpirySeconds
		if e.Close.DropWill {
			g.setWill(s, nil)
		}
		g.close(s, e.Close.Sent)
		return ledger.Applied, nil
	case EventSubscribe:
		if !g.hasRoom(s, e.Requests) {
			return ledger.OverLimit, nil
		}
		for _, request := range e.Requests {
			g.noteSubscriptions(s, s.subs.Subscribe(request, g.chain.Size()))
			g.updateMembership(s, request.Filter)
		}
	case EventUnsubscribe:
		for _, filter := range e.Filters {
			ended := s.subs.Unsubscribe(filter, g.chain.Size())
			missing = append(missing, len(ended) == 0)
			g.noteSubscriptions(s, ended)
			g.updateMembership(s, filter)
		}
	case EventProgress:
		g.advance(s, e.Progress)
	case EventRelease:
		if _, held := s.held[e.PacketID]; !held {
			return ledger.Duplicate, nil
		}
		delete(s.held, e.PacketID)
	}
	g.save(s)
	return ledger.Applied, missing
}

// owned returns the session if conn is its connection.
func (g *Registry) owned(key Key, conn Conn) *session {
	if s := g.sessions[key]; s != nil && s.online && s.conn == conn {
		return s
	}
	return nil
}

// Admit decides whether a stored session's publish is to be recorded. A superseded
// connection's is not: the client resends it, and this copy could come out of order.
func (g *Registry) Admit(key Key, conn Conn, packetID uint16) ledger.Status {
	s := g.owned(key, conn)
	if s == nil {
		return ledger.Stale
	}
	if _, held := s.held[packetID]; held {
		return ledger.Duplicate // [MQTT-4.3.3-10]
	}
	return ledger.Applied
}

// Hold keeps the packet id of an admitted QoS 2 publish until its PUBREL.
// An MQTT 5 client is told of a rejection, which frees the id [MQTT-4.3.3-9].
func (g *Registry) Hold(key Key, packetID uint16, verdict ledger.Verdict) {
	if s := g.sessions[key]; verdict != ledger.Rejected || !s.mqtt5 {
		s.hold(packetID)
		g.save(s)
	}
}

func (g *Registry) open(key Key, conn Conn, e *Event, salt ledger.Salt) ledger.Status {
	o, s := &e.Open, g.sessions[key]
	if s == nil && g.realmSizes[key.Realm] >= g.maxSessions {
		return ledger.OverLimit
	}
	if s != nil && s.user != o.User {
		return ledger.Denied
	}
	// A CONNECT that was held up must not take or wipe what a later one made, even if that has closed since.
	if s != nil && s.conn.Node != conn.Node && s.openedHeight > o.Seen && s.openedAt > o.At {
		return ledger.Stale
	}
	if s != nil && s.online {
		g.tell(s, Change{Evicted: true}) // [MQTT-3.1.4-3]
		elsewhere := s.conn.Node != conn.Node && g.chain.InEpoch(s.conn)
		if elsewhere && !o.Force {
			return ledger.Busy
		}
		if elsewhere && s.will != nil && !o.Stored() && o.Will == nil {
			g.setWillAside(s)
		}
		g.abandon(s)
	}
	if s = g.sessions[key]; s != nil {
		g.runTimers(s)
	}
	if s = g.sessions[key]; s != nil && o.Clean {
		g.end(s)
	}
	status := ledger.Resumed
	if s = g.sessions[key]; s == nil {
		status = ledger.Applied
		s = &session{key: key, progress: Progress{Cursor: Position{Index: g.chain.Size()}}}
		g.add(s)
	}
	s.member, s.user, s.conn, s.online, s.mqtt5 = e.Member, o.User, conn, true, o.MQTT5
	s.openedHeight, s.openedAt, s.expirySeconds, s.willSalt = g.chain.Height(), o.At, o.ExpirySeconds, salt
	g.setWill(s, o.Will) // a delayed will of the last connection is dropped [MQTT-3.1.3-9]
	g.attach(s)
	g.unsettleGroupsOf(s)
	g.save(s)
	if conn.Node == g.self {
		g.tell(s, Change{Snapshot: &Snapshot{Progress: s.progress, Sent: s.sent}, Subscriptions: s.subscriptions()})
	}
	return status
}

func (g *Registry) add(s *session) {
	g.sessions[s.key] = s
	g.realmSizes[s.key.Realm]++
}

func (g *Registry) attach(s *session) {
	if g.byNode[s.conn.Node] == nil {
		g.byNode[s.conn.Node] = map[*session]struct{}{}
	}
	g.byNode[s.conn.Node][s] = struct{}{}
}

// abandon closes a connection whose node has not said how far it got, so anything so far may have been sent.
func (g *Registry) abandon(s *session) {
	g.close(s, Position{Index: g.chain.Size(), Step: s.subs.lastSerial + 1})
}

func (g *Registry) close(s *session, sent Position) {
	delete(g.byNode[s.conn.Node], s)
	s.online, s.closedAt, s.sent = false, g.chain.Now(), later(s.sent, sent)
	g.unsettleGroupsOf(s)
	g.save(s)
	g.runTimers(s)
}

// end discards an offline session. Its will fires now at the latest [MQTT-3.1.2-8].
func (g *Registry) end(s *session) {
	g.leaveGroups(s)
	g.fireWill(s)
	for _, sub := range s.subscriptions() {
		g.writes[subscriptionKey(s.key, sub.Serial)] = nil
	}
	g.schedule(s, never)
	delete(g.sessions, s.key)
	g.realmSizes[s.key.Realm]--
	g.writes[sessionKey(s.key)] = nil
}

func (g *Registry) fireWill(s *session) {
	if will := s.will; will != nil {
		g.setWill(s, nil)
		g.chain.PublishWill(s.conn.Node, s.member, will, s.willSalt)
	}
}

// advance takes the client's progress, and forgets the subscriptions that it has left behind.
func (g *Registry) advance(s *session, p Progress) {
	if p.Cursor.before(s.progress.Cursor) { // the connection never got as far as the session
		return
	}
	s.progress = p
	s.ended = slices.DeleteFunc(s.ended, func(sub *Subscription) bool {
		finished := sub.finishedAt(p.Cursor)
		if finished {
			g.writes[subscriptionKey(s.key, sub.Serial)] = nil
		}
		return finished
	})
}

func (g *Registry) hasRoom(s *session, requests []Request) bool {
	for _, request := range requests {
		if gr := g.groups[groupKey{s.key.Realm, request.Filter}]; gr != nil && len(gr.members) >= MaxGroupMembers && !gr.has(s) {
			return false
		}
	}
	return s.subscriptionCount()+len(requests) <= MaxSubscriptions && s.subs.lastSerial < firstLocalSerial/2
}

// noteSubscriptions stores subscriptions that were made or ended, and tells the client's node.
func (g *Registry) noteSubscriptions(s *session, changed []*Subscription) {
	for _, sub := range changed {
		key := subscriptionKey(s.key, sub.Serial)
		if sub.finishedAt(s.progress.Cursor) {
			g.writes[key] = nil
			continue
		}
		g.writes[key] = func() []byte { return sub.append(nil) }
		if sub.End != Unending {
			s.ended = append(s.ended, sub)
		}
	}
	if s.online && len(changed) > 0 {
		g.tell(s, Change{Subscriptions: changed})
	}
}

func (g *Registry) tell(s *session, change Change) {
	if s.conn.Node == g.self && g.chain.InEpoch(s.conn) {
		change.Conn = s.conn.N
		g.changes = append(g.changes, change)
	}
}
