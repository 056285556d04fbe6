package session

import (
	"cmp"
	"slices"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Log is where a stream finds its records.
type Log interface {
	// Read returns a non-empty run of records that starts at index.
	Read(index uint64) ([]ledger.Record, error)
	// RetainedAt returns, in ascending order, the indexes of the messages under
	// filter that were retained when the log had the given size.
	RetainedAt(filter string, size uint64) ([]uint64, error)
}

// Delivery is one PUBLISH that a session is to receive.
type Delivery struct {
	Position Position
	Record   *ledger.Record
	Topic    string
	Notice   bool // it tells of the record's verdict and does not carry its message
	QoS      byte
	Retain   bool
	Annotate bool
	IDs      []int // subscription identifiers
	// Replicated is set if the network keeps track of it, so that Position counts.
	Replicated bool
	Shared     bool // it is for a shared subscription, so no other member of the group gets it
}

// Add merges in a subscription that takes the delivery [MQTT-3.3.4-2, -3].
func (d *Delivery) Add(sub *Subscription) {
	qos := d.Record.QoS
	if d.Notice {
		qos = max(qos, 1) // a breach should reach its watcher however the message was sent
	}
	d.QoS = max(d.QoS, min(qos, sub.QoS))
	d.Retain = d.Retain || (sub.RetainAsPublished && d.Record.Retain && !d.Notice)
	d.Annotate = d.Annotate || sub.Annotate
	d.Replicated = d.Replicated || !sub.isLocal()
	d.Shared = d.Shared || sub.Shared
	if sub.ID != 0 {
		d.IDs = append(d.IDs, int(sub.ID))
	}
}

// Span is the stretch of the log [From, Until).
type Span struct{ From, Until uint64 }

// Spans says where in the log a session may find messages, in ascending order.
type Spans []Span

// maxSpans bounds the memory of a subscriber that falls behind.
// Past it the last span grows, and the subscriber searches that stretch itself.
const maxSpans = 4096

// With returns the spans with one more, which must not start before the last.
func (s Spans) With(span Span) Spans {
	if n := len(s); n > 0 && (s[n-1].Until >= span.From || n >= maxSpans) {
		s[n-1].Until = max(s[n-1].Until, span.Until)
		return s
	}
	return append(s, span)
}

// Stream yields a session's deliveries in order. The log is its queue: it keeps
// only its place, so a slow client costs no copy of its backlog.
type Stream struct {
	log  Log
	key  Key
	sent Position

	filters  topic.Tree[[]*Subscription] // each list by serial
	ended    []*Subscription             // by end, unless unsorted
	unsorted bool
	preludes []*Subscription // by start
	prelude  *preludeReader  // of preludes[0], once begun
	// cancelled has the serial of each waiting replay, and says whether UNSUBSCRIBE has ended it.
	cancelled map[uint32]bool

	spans Spans
	head  uint64   // spans are known up to here
	start Position // what lies before it was delivered by earlier connections
	at    Position // all before it has been popped, or is in ready
	run   []ledger.Record
	ready []Delivery
	next  int // in ready
}

// NewStream returns a stream that carries on from a snapshot.
func NewStream(log Log, key Key, from Snapshot) *Stream {
	cursor := from.Progress.Cursor
	return &Stream{log: log, key: key, sent: from.Sent, start: cursor, at: cursor}
}

// Update adds a subscription, or replaces the one with its serial.
func (s *Stream) Update(sub *Subscription) {
	subs, _ := s.filters.Get(sub.Topics)
	if i, found := slices.BinarySearchFunc(subs, sub, bySerial); found {
		subs[i] = sub
		if _, waiting := s.cancelled[sub.Serial]; waiting {
			s.cancelled[sub.Serial] = sub.Cancelled
		}
	} else {
		s.filters.Set(sub.Topics, slices.Insert(subs, i, sub))
		s.addPrelude(sub)
	}
	if sub.End != Unending {
		s.unsorted = s.unsorted || (len(s.ended) > 0 && s.ended[len(s.ended)-1].End > sub.End)
		s.ended = append(s.ended, sub)
	}
}

// Extend says that the log has reached head, and where the new records of interest are.
func (s *Stream) Extend(spans Spans, head uint64) {
	for _, span := range spans {
		s.spans = s.spans.With(span)
	}
	s.head = max(s.head, head)
}

// Clogged reports whether more ended subscriptions wait to be delivered than a session may hold.
func (s *Stream) Clogged() bool { return len(s.ended) > 2*MaxSubscriptions }

// Position returns the position before which everything has been popped.
func (s *Stream) Position() Position {
	if s.next < len(s.ready) {
		return s.ready[s.next].Position
	}
	return s.at
}

// searchBudget bounds the records that one Peek looks at, so that its caller stays responsive.
const searchBudget = 4096

// Peek returns the next delivery, which is valid until Pop. If it has none,
// more says whether calling again may find one without any new input.
func (s *Stream) Peek() (d *Delivery, more bool, err error) {
	for range searchBudget {
		if s.next < len(s.ready) {
			return &s.ready[s.next], true, nil
		}
		clear(s.ready)
		s.ready, s.next = s.ready[:0], 0
		index := s.head
		if len(s.spans) > 0 {
			index = s.spans[0].From
		}
		switch {
		case len(s.preludes) > 0 && s.preludes[0].Start <= index:
			err = s.stepPrelude()
		case len(s.spans) > 0:
			err = s.stepLive(index)
		default:
			s.at, s.run = later(s.at, Position{Index: s.head}), nil
			s.forgetEnded()
			return nil, false, nil
		}
		if err != nil {
			return nil, false, err
		}
	}
	return nil, true, nil
}

// Pop moves past the delivery that Peek returned.
func (s *Stream) Pop() { s.next++ }

func (s *Stream) record(index uint64) (*ledger.Record, error) {
	if len(s.run) == 0 || index < s.run[0].Index || index-s.run[0].Index >= uint64(len(s.run)) {
		run, err := s.log.Read(index)
		if err != nil {
			return nil, err
		}
		s.run = run
		s.forgetEnded()
	}
	return &s.run[index-s.run[0].Index], nil
}

func (s *Stream) stepLive(index uint64) error {
	r, err := s.record(index)
	if err != nil {
		return err
	}
	if s.spans[0].From++; s.spans[0].From >= s.spans[0].Until {
		s.spans = s.spans[1:]
	}
	message, notice := Topics(r)
	s.match(r, message, false)
	s.match(r, notice, true)
	if len(s.ready) > 1 {
		slices.SortFunc(s.ready, func(a, b Delivery) int { return cmp.Compare(a.Position.Item, b.Position.Item) })
	}
	for s.next < len(s.ready) && s.ready[s.next].Position.before(s.start) {
		s.next++
	}
	s.at = later(s.at, Position{Index: index + 1})
	return nil
}

// match readies one delivery for all ordinary subscriptions that take the record, and one for each shared one.
func (s *Stream) match(r *ledger.Record, name string, notice bool) {
	if name == "" {
		return
	}
	ordinary := -1
	s.filters.Covering(name, func(subs []*Subscription) {
		for _, sub := range subs {
			if !sub.Takes(r) || s.isEcho(sub, r, notice) {
				continue
			}
			if !sub.Shared && ordinary >= 0 {
				s.ready[ordinary].Add(sub)
				continue
			}
			number := uint64(sub.Serial)
			if !sub.Shared {
				number, ordinary = 0, len(s.ready)
			}
			s.push(sub, Delivery{Position: Position{r.Index, stepLive, item(number, notice)}, Record: r, Topic: name, Notice: notice})
		}
	})
}

func (s *Stream) push(sub *Subscription, d Delivery) {
	s.ready = append(s.ready, d)
	s.ready[len(s.ready)-1].Add(sub)
}

// isEcho reports whether No Local holds the client's own message back [MQTT-3.8.3-3].
func (s *Stream) isEcho(sub *Subscription, r *ledger.Record, notice bool) bool {
	return sub.NoLocal && !notice && s.key.Sent(r)
}

// forgetEnded drops the subscriptions that the stream has left behind. It runs often, so it looks at no others.
func (s *Stream) forgetEnded() {
	if s.unsorted {
		slices.SortFunc(s.ended, func(a, b *Subscription) int { return cmp.Compare(a.End, b.End) })
		s.unsorted = false
	}
	passed := func(sub *Subscription) bool { return sub.End <= s.at.Index }
	for ; len(s.ended) > 0 && passed(s.ended[0]); s.ended[0], s.ended = nil, s.ended[1:] {
		filter := s.ended[0].Topics
		subs, _ := s.filters.Get(filter)
		if subs = slices.DeleteFunc(subs, passed); len(subs) == 0 {
			s.filters.Delete(filter)
		} else {
			s.filters.Set(filter, subs)
		}
	}
}

// Sent reports whether a record is a message from the client with this key.
func (k Key) Sent(r *ledger.Record) bool {
	return r.Device == k.Client && (k.Realm == "" || k.Realm == r.Member)
}
