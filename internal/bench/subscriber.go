package bench

import (
	"context"
	"fmt"
	"time"
)

// maxGaps bounds the gaps that all streams together remember, and maxStreamGaps those of one.
const (
	maxGaps       = 2 * maxStreams
	maxStreamGaps = 1 << 14
)

// subscriber checks the streams of one site's publishers.
type subscriber struct {
	*conn
	run        *run
	site       int
	streams    []stream
	gapsEach   int
	unreleased map[uint16]bool // ids of QoS 2 messages that await their PUBREL

	// Since the last flush.
	acks      []byte
	counts    counts
	sendTimes []time.Duration // of the messages that were new
}

func newSubscriber(r *run, number int, c *conn) *subscriber {
	return &subscriber{
		conn: c, run: r, site: number % r.sites(), unreleased: map[uint16]bool{},
		gapsEach: min(maxStreamGaps, maxGaps/(r.Publishers*r.copies())),
	}
}

func (s *subscriber) subscribe(ctx context.Context) error {
	r := s.run
	filter := r.site(s.site) + "+" + topicSuffix
	body, err := s.request(ctx, r.Timeout, subscribePacket(filter, byte(r.QoS), s.v5), suback)
	if err != nil {
		return fmt.Errorf("no SUBACK: %w", err)
	}
	if body.take(2); s.v5 {
		body.properties()
	}
	switch code := byte(body.number(1)); {
	case body.short:
		return errMalformed
	case code >= firstFailure:
		return fmt.Errorf("the broker refused a subscription to %s (%v)", filter, answer{code: code})
	case int(code) < r.QoS:
		return fmt.Errorf("the broker granted only QoS %d: ask for no more", code)
	}
	return nil
}

func (s *subscriber) receive() error { return s.serve(s.handle, s.flush) }

func (s *subscriber) handle(first byte, body fields) error {
	if first == pubrel {
		id := uint16(body.number(2))
		delete(s.unreleased, id)
		s.acks = appendAck(s.acks, pubcomp, id)
		return nil
	}
	qos := first >> 1 & 3
	if first&0xf0 != publish || qos == 3 {
		return errUnexpected(first)
	}
	body.text() // the topic
	var id uint16
	if qos > 0 {
		id = uint16(body.number(2))
	}
	if s.v5 {
		body.properties()
	}
	if body.short {
		return errMalformed
	}
	switch qos {
	case 1:
		s.acks = appendAck(s.acks, puback, id)
	case 2:
		s.acks = appendAck(s.acks, pubrec, id)
		if s.unreleased[id] {
			return nil // the receiver must hide this repeat [MQTT-4.3.3-10]
		}
		s.unreleased[id] = true
	}
	s.check(body.rest)
	return nil
}

// check counts a message. One that was cut, or that no publisher sent to this site, is foreign.
func (s *subscriber) check(payload []byte) {
	r := s.run
	stamp, ok := readStamp(payload, r.payloadPrefix)
	if !ok || len(payload) != r.Size || stamp.publisher >= uint64(r.Publishers) {
		s.counts.Foreign++
		return
	}
	from := r.publishers[stamp.publisher]
	if from.site != s.site || stamp.seq >= from.sent.Load() {
		s.counts.Foreign++
		return
	}
	switch s.streams[from.numberInSite].observe(stamp.seq, s.gapsEach) {
	case doubled:
		s.counts.Doubled++
		return
	case outOfOrder:
		s.counts.OutOfOrder++
	}
	s.sendTimes = append(s.sendTimes, stamp.sent)
}

func (s *subscriber) flush() error {
	s.run.tally.add(s.counts, s.sendTimes, s.run.now())
	err := s.write(s.acks)
	s.acks, s.counts, s.sendTimes = s.acks[:0], counts{}, s.sendTimes[:0]
	return err
}
