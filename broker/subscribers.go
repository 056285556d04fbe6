package broker

import (
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger/topic"
)

type subscriber struct {
	conn *conn
	sub  *session.Subscription
	slot int // in its filter's list
}

// subscriberIndex finds the subscriptions of a node's clients by topic. It does no locking.
type subscriberIndex struct {
	filters topic.Tree[*[]*subscriber]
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
	list, ok := x.filters.Get(sub.Topics)
	if !ok {
		list = new([]*subscriber)
		x.filters.Set(sub.Topics, list)
	}
	if x.byConn == nil {
		x.byConn = map[*conn]map[uint32]*subscriber{}
	}
	if x.byConn[c] == nil {
		x.byConn[c] = map[uint32]*subscriber{}
	}
	s := &subscriber{conn: c, sub: sub, slot: len(*list)}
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
	list, _ := x.filters.Get(s.sub.Topics)
	last := len(*list) - 1
	moved := (*list)[last]
	moved.slot, (*list)[s.slot] = s.slot, moved
	(*list)[last], *list = nil, (*list)[:last]
	if last == 0 {
		x.filters.Delete(s.sub.Topics)
	}
	delete(x.byConn[s.conn], s.sub.Serial)
	x.count--
}
