package session

import (
	"hash/crc32"
	"math"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Request is one filter of a SUBSCRIBE, with its options.
type Request struct {
	Filter            string // as the client wrote it
	QoS               byte
	RetainHandling    byte
	NoLocal           bool
	RetainAsPublished bool
	Annotate          bool   // add the ledger.* user properties
	ID                uint32 // the subscription identifier, or 0
	From              uint64 // the first index of a replay
}

const maxSubscriptionID = 268_435_455

func (q *Request) append(b []byte) []byte {
	b = append(wire.AppendBytes(b, q.Filter), q.QoS, q.RetainHandling)
	b = wire.AppendFlags(b, q.NoLocal, q.RetainAsPublished, q.Annotate)
	return wire.AppendUint(wire.AppendUint(b, q.ID), q.From)
}

func (q *Request) read(r *wire.Reader) {
	q.Filter, q.QoS, q.RetainHandling = strings.Clone(r.Text()), byte(r.UintUpTo(2)), byte(r.UintUpTo(2))
	r.Flags(&q.NoLocal, &q.RetainAsPublished, &q.Annotate)
	q.ID, q.From = uint32(r.UintUpTo(maxSubscriptionID)), r.UintUpTo(math.MaxInt64)
	if _, err := ParseFilter(q.Filter); err != nil {
		r.Fail()
	}
}

// Unending is the End of a subscription that is still in force.
const Unending = math.MaxUint64

// Subscription is a request in force over a stretch of the log. It is never changed
// once made, so goroutines share it; a new one with the same Serial replaces it.
type Subscription struct {
	Request
	Topics     string // the plain filter inside Request.Filter
	Serial     uint32
	Start, End uint64 // it takes the records in [Start, End)
	Cancelled  bool   // ended by UNSUBSCRIBE
	Prelude    Prelude
	// A shared subscription takes share number Slot out of Slots. With no slots it takes nothing.
	Shared      bool
	Slot, Slots uint32
}

// Prelude is what a subscription delivers at its start, before any later record.
type Prelude struct {
	Retained    bool     // the messages that were retained at Start
	From, Until uint64   // or the records in [From, Until)
	Skip        []uint64 // but not these items, in ascending order
}

func (p *Prelude) isEmpty() bool { return !p.Retained && p.From >= p.Until }

// Takes reports whether a record whose topic matches goes to this subscription as a live message.
func (s *Subscription) Takes(r *ledger.Record) bool {
	return s.Start <= r.Index && r.Index < s.End && s.hasShareOf(r)
}

// hasShareOf deals each topic's records to a group's members in turn.
func (s *Subscription) hasShareOf(r *ledger.Record) bool {
	if !s.Shared || s.Slots == 1 {
		return true
	}
	return s.Slots > 0 && SlotOf(r, s.Slots) == s.Slot
}

// SlotOf returns the share that a record belongs to, in a group with that many.
func SlotOf(r *ledger.Record, slots uint32) uint32 {
	return uint32((uint64(crc32.ChecksumIEEE([]byte(r.Topic))) + r.Seq) % uint64(slots))
}

// finishedAt reports whether the subscription has nothing to deliver from p on.
func (s *Subscription) finishedAt(p Position) bool {
	if s.End == Unending {
		return false
	}
	if IsNodeTopic(s.Topics) { // it has no backlog, and no cursor moves for it
		return true
	}
	liveDone := s.End <= max(p.Index, s.Start) || (s.Shared && s.Slots == 0)
	return liveDone && (s.Prelude.isEmpty() || !p.before(Position{Index: s.Start, Step: s.Serial + 1}))
}

func (s *Subscription) append(b []byte) []byte {
	b = wire.AppendUint(wire.AppendUint(wire.AppendUint(s.Request.append(b), s.Serial), s.Start), s.End+1)
	b = wire.AppendFlags(b, s.Cancelled, s.Prelude.Retained)
	b = wire.AppendUint(wire.AppendUint(b, s.Prelude.From), s.Prelude.Until)
	b = wire.AppendList(b, s.Prelude.Skip, func(item *uint64, b []byte) []byte { return wire.AppendUint(b, *item) })
	return wire.AppendUint(wire.AppendUint(b, s.Slot), s.Slots)
}

func (s *Subscription) read(r *wire.Reader) {
	s.Request.read(r)
	s.parseFilter()
	s.Serial, s.Start, s.End = readUint32(r), r.Uint(), r.Uint()-1
	r.Flags(&s.Cancelled, &s.Prelude.Retained)
	s.Prelude.From, s.Prelude.Until = r.Uint(), r.Uint()
	s.Prelude.Skip = wire.ReadList(r, math.MaxInt, func(item *uint64, r *wire.Reader) { *item = r.Uint() })
	s.Slot, s.Slots = readUint32(r), readUint32(r)
}

// parseFilter fills in what derives from the filter, which was checked on its way in.
func (s *Subscription) parseFilter() Filter {
	f, _ := ParseFilter(s.Filter)
	s.Topics, s.Shared = f.Topics, f.Group != ""
	return f
}

// Subscriptions are the subscriptions of one session that are in force, by filter.
// The zero value is empty. Each method returns those that it made or replaced.
type Subscriptions struct {
	inForce    map[string]*Subscription
	lastSerial uint32
}

// firstLocalSerial sets the subscriptions that only the client's node knows apart from replicated ones.
const firstLocalSerial = 1 << 31

// LocalSubscriptions returns an empty set for subscriptions that stay on one node.
func LocalSubscriptions() Subscriptions { return Subscriptions{lastSerial: firstLocalSerial} }

func (s *Subscription) isLocal() bool { return s.Serial > firstLocalSerial }

// Len returns the number of subscriptions.
func (set *Subscriptions) Len() int { return len(set.inForce) }

// Subscribe puts a request in force at index. It takes over from any subscription with
// the same filter without a gap [MQTT-3.8.4-3, -4].
func (set *Subscriptions) Subscribe(request Request, index uint64) []*Subscription {
	old := set.inForce[request.Filter]
	sub := Subscription{Request: request, Start: index}
	filter := sub.parseFilter()
	switch {
	case sub.Shared && old != nil:
		sub.Slot, sub.Slots = old.Slot, old.Slots
	case sub.Shared: // it gets no retained messages, and its share is dealt later
	case filter.From == "":
		sub.Prelude.Retained = request.RetainHandling == 0 || (request.RetainHandling == 1 && old == nil)
	case request.From >= index:
		sub.Start = request.From
	case old == nil: // clients repeat their SUBSCRIBE at each reconnect, which must not repeat history
		sub.Prelude.From, sub.Prelude.Until = request.From, index
	}
	return set.replace(sub, index)
}

// Unsubscribe ends the subscription with this filter at index, if there is one.
func (set *Subscriptions) Unsubscribe(filter string, index uint64) []*Subscription {
	ended := set.end(filter, index)
	for _, sub := range ended {
		sub.Cancelled = !sub.Shared
	}
	return ended
}

func (set *Subscriptions) end(filter string, index uint64) []*Subscription {
	old := set.inForce[filter]
	if old == nil {
		return nil
	}
	delete(set.inForce, filter)
	ended := *old
	ended.End = index
	return []*Subscription{&ended}
}

func (set *Subscriptions) replace(sub Subscription, index uint64) []*Subscription {
	changed := set.end(sub.Filter, index)
	sub.Serial, sub.End = set.nextSerial(), Unending
	set.keep(&sub)
	return append(changed, &sub)
}

func (set *Subscriptions) keep(sub *Subscription) {
	if set.inForce == nil {
		set.inForce = map[string]*Subscription{}
	}
	set.inForce[sub.Filter] = sub
}

func (set *Subscriptions) nextSerial() uint32 {
	set.lastSerial++
	return set.lastSerial
}
