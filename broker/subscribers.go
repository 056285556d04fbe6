package broker

import (
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

type subscriber struct {
	conn  *conn
	sub   *session.Subscription
	place int // in its list
}

// shareTable has one filter's shared subscriptions by number of slots and by slot,
// so that a record costs the same however many members a group has.
type shareTable map[uint32]map[uint32]*[]*subscriber

// subscriberIndex finds the subscriptions of a node's clients by topic. It does no locking.
type subscriberIndex struct {
	filters topic.Tree[*[]*subscriber]
	shares  topic.Tree[shareTable]           // the shared subscriptions, which are not in filters
	byConn  map[*conn]map[uint32]*subscriber // by serial
	count   int
}

func (x *subscriberIndex) len() int { return x.count }

// put adds a subscription or replaces the one with its serial, and reports whether it is new.
func (x *subscriberIndex) put(c *conn, sub *session.Subscription) bool {
	if s := x.byConn[c][sub.Serial]; s != nil {
		s.sub = sub
		return false
	}
	list := x.listOf(sub)
	if x.byConn == nil {
		x.byConn = map[*conn]map[uint32]*subscriber{}
	}
	if x.byConn[c] == nil {
		x.byConn[c] = map[uint32]*subscriber{}
	}
	s := &subscriber{conn: c, sub: sub, place: len(*list)}
	*list, x.byConn[c][sub.Serial] = append(*list, s), s
	x.count++
	return true
}

func (x *subscriberIndex) removeEnded(c *conn, subs []*session.Subscription) {
	for _, sub := range subs {
		if s := x.byConn[c][sub.Serial]; s != nil && sub.End != session.Unending {
			x.remove(s)
		}
	}
}

func (x *subscriberIndex) removeConn(c *conn) {
	for _, s := range x.byConn[c] {
		x.remove(s)
	}
	delete(x.byConn, c)
}

func (x *subscriberIndex) remove(s *subscriber) {
	list := x.listOf(s.sub)
	last := len(*list) - 1
	moved := (*list)[last]
	moved.place, (*list)[s.place] = s.place, moved
	(*list)[last], *list = nil, (*list)[:last]
	if last == 0 {
		x.dropListOf(s.sub)
	}
	delete(x.byConn[s.conn], s.sub.Serial)
	x.count--
}

// listOf returns the list in which a subscription belongs, and makes it if need be.
func (x *subscriberIndex) listOf(sub *session.Subscription) *[]*subscriber {
	if !sub.Shared {
		list, ok := x.filters.Get(sub.Topics)
		if !ok {
			list = new([]*subscriber)
			x.filters.Set(sub.Topics, list)
		}
		return list
	}
	table, ok := x.shares.Get(sub.Topics)
	if !ok {
		table = shareTable{}
		x.shares.Set(sub.Topics, table)
	}
	if table[sub.Slots] == nil {
		table[sub.Slots] = map[uint32]*[]*subscriber{}
	}
	if table[sub.Slots][sub.Slot] == nil {
		table[sub.Slots][sub.Slot] = new([]*subscriber)
	}
	return table[sub.Slots][sub.Slot]
}

func (x *subscriberIndex) dropListOf(sub *session.Subscription) {
	if !sub.Shared {
		x.filters.Delete(sub.Topics)
		return
	}
	table, _ := x.shares.Get(sub.Topics)
	if delete(table[sub.Slots], sub.Slot); len(table[sub.Slots]) == 0 {
		delete(table, sub.Slots)
	}
	if len(table) == 0 {
		x.shares.Delete(sub.Topics)
	}
}

// candidates visits the lists of subscriptions that may take a record under the given topic.
func (x *subscriberIndex) candidates(name string, r *ledger.Record, visit func(*[]*subscriber)) {
	x.filters.Covering(name, visit)
	x.shares.Covering(name, func(table shareTable) {
		for slots, bySlot := range table {
			if slots == 0 {
				continue
			}
			if list := bySlot[session.SlotOf(r, slots)]; list != nil {
				visit(list)
			}
		}
	})
}
