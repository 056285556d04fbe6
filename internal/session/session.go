package session

import (
	"maps"
	"slices"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
)

// Key identifies a session. Each member is a realm, except on an open network, which has only one.
type Key struct{ Realm, Client string }

// Conn identifies a connection in the whole network, for all time.
type Conn struct {
	Node     string
	Epoch, N uint64
}

// session is the replicated state of one client id.
type session struct {
	key    Key
	member string
	user   string

	conn         Conn // the present or last connection
	online       bool
	mqtt5        bool
	openedHeight uint64
	openedAt     ledger.Time

	expirySeconds uint32
	closedAt      ledger.Time
	will          *Will
	willSalt      ledger.Salt

	subs     Subscriptions
	ended    []*Subscription // they still have messages to deliver; their order differs from node to node
	progress Progress
	sent     Position            // earlier connections have sent nothing from here on
	held     map[uint16]struct{} // the client's QoS 2 packet ids that await PUBREL

	timer agenda.Slot
}

func (s *session) subscriptionCount() int { return len(s.subs.inForce) + len(s.ended) }

// subscriptions returns those in force and those ended, by serial.
func (s *session) subscriptions() []*Subscription {
	all := slices.AppendSeq(slices.Clone(s.ended), maps.Values(s.subs.inForce))
	slices.SortFunc(all, bySerial)
	return all
}

func bySerial(a, b *Subscription) int { return int(int64(a.Serial) - int64(b.Serial)) }

func (s *session) heldIDs() []uint16 { return slices.Sorted(maps.Keys(s.held)) }

func (s *session) hold(id uint16) {
	if s.held == nil {
		s.held = map[uint16]struct{}{}
	}
	s.held[id] = struct{}{}
}

// Snapshot is what a connection needs to carry a session on.
type Snapshot struct {
	Progress Progress
	Sent     Position
}

// Change tells a node what a block did to the session of one of its connections.
type Change struct {
	Conn          uint64
	Evicted       bool      // another connection has the session, or waits for it
	Snapshot      *Snapshot // set when the connection gets the session
	Subscriptions []*Subscription
}

// Update tells a node what a committed block means for it.
type Update struct {
	Block    ledger.Block
	Records  []ledger.Record
	Turn     ledger.Turn      // the node's own, after the block
	Receipts []ledger.Receipt // for its own batches
	Changes  []Change
}
