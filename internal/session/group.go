package session

import (
	"slices"
	"strings"
)

type groupKey struct{ realm, filter string }

// group is a shared subscription. It derives from its members' subscriptions and is not stored.
type group struct {
	key       groupKey
	members   []*session // by key
	unsettled bool
	orphans   []Subscription // preludes of what departed members left unacknowledged
}

func (gr *group) has(s *session) bool {
	_, found := slices.BinarySearchFunc(gr.members, s, byKey)
	return found
}

// updateMembership makes the group of a filter agree with whether s subscribes to it.
func (g *Registry) updateMembership(s *session, filter string) {
	if !strings.HasPrefix(filter, sharePrefix) {
		return
	}
	key := groupKey{s.key.Realm, filter}
	gr := g.groups[key]
	if gr == nil {
		gr = &group{key: key}
		g.groups[key] = gr
	}
	at, found := slices.BinarySearchFunc(gr.members, s, byKey)
	if subscribed := s.subs.inForce[filter] != nil; subscribed && !found {
		gr.members = slices.Insert(gr.members, at, s)
	} else if !subscribed && found {
		gr.members = slices.Delete(gr.members, at, at+1)
	}
	g.unsettle(gr)
}

func (g *Registry) unsettle(gr *group) {
	if !gr.unsettled {
		gr.unsettled = true
		g.unsettled = append(g.unsettled, gr)
	}
}

func (s *session) sharedFilters() []string {
	var filters []string
	for filter, sub := range s.subs.inForce {
		if sub.Shared {
			filters = append(filters, filter)
		}
	}
	slices.Sort(filters)
	return filters
}

func (g *Registry) unsettleGroupsOf(s *session) {
	for _, filter := range s.sharedFilters() {
		g.updateMembership(s, filter)
	}
}

// leaveGroups takes an ending session out of its groups, and leaves them all that it has not acknowledged.
func (g *Registry) leaveGroups(s *session) {
	for _, filter := range s.sharedFilters() {
		g.noteSubscriptions(s, s.subs.end(filter, g.chain.Size()))
		g.updateMembership(s, filter)
	}
	slices.SortFunc(s.ended, bySerial)
	for _, sub := range s.ended {
		if gr := g.groups[groupKey{s.key.Realm, sub.Filter}]; gr != nil {
			gr.orphans = append(gr.orphans, s.unacknowledged(sub))
			g.unsettle(gr)
		}
	}
}

// Settle deals out the shares of the groups whose members have changed. It must run
// before each record is appended, so that every record has exactly one taker.
func (g *Registry) Settle() {
	if len(g.unsettled) == 0 {
		return
	}
	for _, gr := range g.unsettled {
		if len(gr.members) == 0 {
			delete(g.groups, gr.key)
		} else {
			g.deal(gr)
		}
		gr.unsettled, gr.orphans = false, nil
	}
	g.unsettled = nil
}

func (g *Registry) deal(gr *group) {
	takers, index := gr.takers(), g.chain.Size()
	slot := 0
	for _, s := range gr.members {
		sub := *s.subs.inForce[gr.key.filter]
		share := Subscription{Request: sub.Request, Topics: sub.Topics, Shared: true, Start: index}
		takes := slot < len(takers) && takers[slot] == s
		if takes {
			share.Slot, share.Slots = uint32(slot), uint32(len(takers))
			slot++
		}
		// A member that goes offline starts a new share, so that its backlog can be reclaimed.
		if share.Slot != sub.Slot || share.Slots != sub.Slots || (takes && !s.online && s.mayHaveBeenSent(&sub)) {
			g.noteSubscriptions(s, s.subs.replace(share, index))
			g.save(s)
		}
		if !takes && !s.online {
			g.reclaim(s, gr)
		}
	}
	for i, orphan := range gr.orphans {
		s := takers[i%len(takers)]
		orphan.Request, orphan.Serial = s.subs.inForce[gr.key.filter].Request, s.subs.nextSerial()
		orphan.Start, orphan.End = index, index
		g.noteSubscriptions(s, []*Subscription{&orphan})
		g.save(s)
	}
}

// takers are the members that get new messages: those online, unless they are clogged.
// If there are none, one member collects the backlog, which keeps it in order.
func (gr *group) takers() []*session {
	takers := slices.DeleteFunc(slices.Clone(gr.members), func(s *session) bool {
		return !s.online || s.subscriptionCount() >= MaxSubscriptions
	})
	if len(takers) == 0 {
		return gr.members[:1]
	}
	return takers
}

// reclaim takes back what an offline member has not acknowledged. It keeps QoS 2 messages
// that it may have been sent, which only it can complete [MQTT-4.8.2-4].
func (g *Registry) reclaim(s *session, gr *group) {
	slices.SortFunc(s.ended, bySerial)
	s.ended = slices.DeleteFunc(s.ended, func(sub *Subscription) bool {
		if sub.Filter != gr.key.filter {
			return false
		}
		if sub.QoS == 2 && s.mayHaveBeenSent(sub) {
			return false
		}
		gr.orphans = append(gr.orphans, s.unacknowledged(sub))
		g.writes[subscriptionKey(s.key, sub.Serial)] = nil
		return true
	})
}

func (s *session) mayHaveBeenSent(sub *Subscription) bool {
	return Position{Index: sub.Start, Step: sub.Serial}.before(s.sent)
}

// unacknowledged returns what is left of an ended share, as a prelude for another member.
func (s *session) unacknowledged(sub *Subscription) Subscription {
	cursor := s.progress.Cursor
	rest := sub.Prelude
	rest.Skip = slices.Clone(rest.Skip)
	if rest.isEmpty() {
		rest = Prelude{From: max(sub.Start, cursor.Index), Until: sub.End}
		if cursor.Step == stepLive && cursor.Item > item(uint64(sub.Serial), false) {
			rest.Skip = append(rest.Skip, item(cursor.Index, false))
			if cursor.Item > item(uint64(sub.Serial), true) {
				rest.Skip = append(rest.Skip, item(cursor.Index, true))
			}
		}
	} else if cursor.Index == sub.Start && cursor.Step == sub.Serial {
		rest.From = max(rest.From, cursor.Item/2)
		if cursor.Item%2 == 1 {
			rest.Skip = append(rest.Skip, cursor.Item-1)
		}
	}
	for _, done := range s.progress.Done {
		if done.Step == sub.Serial {
			rest.Skip = append(rest.Skip, done.Item)
		} else if done.Step == stepLive && done.Item/2 == uint64(sub.Serial) {
			rest.Skip = append(rest.Skip, item(done.Index, done.Item%2 == 1))
		}
	}
	slices.Sort(rest.Skip)
	return Subscription{Topics: sub.Topics, Shared: true, Slot: sub.Slot, Slots: sub.Slots, Prelude: rest}
}
