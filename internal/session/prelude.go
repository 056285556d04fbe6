package session

import (
	"slices"

	"github.com/sealmq/sealmq/ledger/topic"
)

// preludeReader walks the indexes of one prelude.
type preludeReader struct {
	retained []uint64
	span     Span
}

func (p *preludeReader) next() (index uint64, ok bool) {
	if len(p.retained) > 0 {
		index, p.retained = p.retained[0], p.retained[1:]
		return index, true
	}
	p.span.From++
	return p.span.From - 1, p.span.From <= p.span.Until
}

func (s *Stream) addPrelude(sub *Subscription) {
	if sub.Prelude.isEmpty() || (!sub.isLocal() && !s.start.before(Position{Index: sub.Start, Step: sub.Serial + 1})) {
		return
	}
	at := len(s.preludes)
	for at > 0 && s.preludes[at-1].Start > sub.Start {
		at--
	}
	s.preludes = slices.Insert(s.preludes, at, sub)
	if !sub.Prelude.Retained {
		if s.cancelled == nil {
			s.cancelled = map[uint32]bool{}
		}
		s.cancelled[sub.Serial] = sub.Cancelled
	}
}

func (s *Stream) beginPrelude(sub *Subscription) error {
	var from uint64
	if s.start.Index == sub.Start && s.start.Step == sub.Serial {
		from = s.start.Item / 2
	}
	reader := &preludeReader{span: Span{max(from, sub.Prelude.From), sub.Prelude.Until}}
	if sub.Prelude.Retained && !IsNodeTopic(sub.Topics) {
		indexes, err := s.log.RetainedAt(sub.Topics, sub.Start)
		if err != nil {
			return err
		}
		first, _ := slices.BinarySearch(indexes, from)
		reader.retained = indexes[first:]
	}
	s.prelude = reader
	return nil
}

// preludePosition places an item of a prelude. Other nodes know nothing of a local
// subscription, so its prelude takes no room among the positions.
func (s *Stream) preludePosition(sub *Subscription, item uint64) Position {
	if sub.isLocal() {
		return s.at
	}
	return Position{sub.Start, sub.Serial, item}
}

func (s *Stream) stepPrelude() error {
	sub := s.preludes[0]
	if s.prelude == nil {
		if err := s.beginPrelude(sub); err != nil {
			return err
		}
	}
	index, ok := s.prelude.next()
	// UNSUBSCRIBE cuts a long replay short, but not a QoS 2 delivery that may have begun.
	if !ok || s.cancelled[sub.Serial] && (sub.QoS < 2 || !s.preludePosition(sub, item(index, false)).before(s.sent)) {
		if !sub.isLocal() {
			s.at = later(s.at, Position{Index: sub.Start, Step: sub.Serial + 1})
		}
		delete(s.cancelled, sub.Serial)
		s.preludes[0], s.preludes, s.prelude = nil, s.preludes[1:], nil
		return nil
	}
	r, err := s.record(index)
	if err != nil {
		return err
	}
	message, notice := Topics(r)
	for i, name := range [2]string{message, notice} {
		isNotice := i == 1
		if name == "" || (isNotice && sub.Prelude.Retained) || !topic.Match(sub.Topics, name) || !sub.hasShareOf(r) || s.isEcho(sub, r, isNotice) {
			continue
		}
		position := s.preludePosition(sub, item(index, isNotice))
		if _, skip := slices.BinarySearch(sub.Prelude.Skip, item(index, isNotice)); !skip && !position.before(s.start) {
			s.push(sub, Delivery{Position: position, Record: r, Topic: name, Notice: isNotice, Retain: sub.Prelude.Retained})
		}
	}
	s.at = later(s.at, s.preludePosition(sub, item(index+1, false)))
	return nil
}
