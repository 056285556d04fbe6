package session

import (
	"math"
	"slices"
)

// A stored session's packet ids derive from the record's index, so any node resends a
// message under the same id without the id ever being stored [MQTT-4.4.0-1]. A delivery
// whose id is taken waits for it. Each QoS has its own range, since only a QoS 2 id must
// stay unused until the end of its last exchange is committed. The range is a prime,
// so that messages at a regular distance do not collide.
const (
	derivedIDs   = 30011
	firstSpareID = 2*derivedIDs + 1
)

func derivedID(d *Delivery) uint16 {
	variant := d.Position.Item
	if d.Position.Step != stepLive {
		variant = item(uint64(d.Position.Step), d.Notice)
	}
	return uint16(1 + (d.Record.Index+variant*7919)%derivedIDs + uint64(d.QoS-1)*derivedIDs)
}

// phase is how far a delivery has come. The later ones are QoS 2's.
type phase uint8

const (
	awaitingPuback phase = iota
	awaitingPubrec
	received   // PUBREC came; PUBREL waits until the network knows
	reported   // … and that report is on its way
	released   // PUBREL was sent
	completed  // PUBCOMP came; the id is free once the network knows
	forgetting // … and that report is on its way
	finished
)

type flight struct {
	position   Position
	id         uint16
	phase      phase
	replicated bool
}

// Window tracks the QoS 1 and 2 deliveries that a client has not finished.
// Its packet ids have nothing to do with those of the client's own publishes.
type Window struct {
	stored  bool
	quota   int // how many more deliveries the client's Receive Maximum allows
	sent    Position
	done    []Position // acknowledged on earlier connections, and not yet passed
	flights []*flight  // from the oldest unacknowledged delivery on
	closing []*flight  // a stored session's QoS 2 deliveries past PUBREC
	byID    map[uint16]*flight
	lastID  uint16

	releases []uint16
	urgent   bool
}

// NewWindow returns a window that carries on from a snapshot.
func NewWindow(stored bool, receiveMaximum int, from Snapshot) *Window {
	w := &Window{stored: stored, quota: receiveMaximum, sent: from.Sent, done: from.Progress.Done, byID: map[uint16]*flight{}}
	for _, id := range from.Progress.Releasing {
		f := &flight{id: id}
		w.byID[id], w.closing = f, append(w.closing, f)
		w.quota--
		w.release(f)
	}
	return w
}

// Action is what to do with a delivery.
type Action uint8

// The actions.
const (
	Wait   Action = iota // offer it again after an acknowledgement or a confirmation
	Drop                 // it is dealt with; send nothing
	Send                 // send it
	Resend               // send it with the DUP flag
)

// Offer decides on the next delivery. One that is not deliverable has expired or is too large for the client.
func (w *Window) Offer(d *Delivery, deliverable bool) (Action, uint16) {
	maybeSent := d.Replicated && d.Position.before(w.sent)
	if d.QoS == 0 {
		if maybeSent || !deliverable { // at most once
			return Drop, 0
		}
		return Send, 0
	}
	if len(w.flights) >= MaxWindow {
		return Wait, 0
	}
	if d.Replicated && w.passDone(d.Position) {
		w.add(&flight{position: d.Position, phase: finished, replicated: true})
		return Drop, 0
	}
	guarded := w.stored && d.QoS == 2
	if !deliverable && !guarded {
		return Drop, 0
	}
	id, free := w.pickID(d)
	if !free || w.quota <= 0 {
		return Wait, 0
	}
	f := &flight{position: d.Position, id: id, phase: awaitingPuback + phase(d.QoS-1), replicated: d.Replicated}
	w.byID[id] = f
	w.quota--
	w.add(f)
	switch {
	case !deliverable:
		// A client that has it from an earlier connection holds its id, and would
		// take the next message with that id for a duplicate. So it gets a PUBREL.
		w.Pubrec(id, maybeSent)
		return Drop, 0
	case maybeSent:
		return Resend, id
	}
	return Send, id
}

func (w *Window) passDone(p Position) bool {
	for len(w.done) > 0 && w.done[0].before(p) {
		w.done = w.done[1:]
	}
	found := len(w.done) > 0 && w.done[0] == p
	if found {
		w.done = w.done[1:]
	}
	return found
}

func (w *Window) pickID(d *Delivery) (id uint16, free bool) {
	if w.stored && d.Replicated {
		id = derivedID(d)
		return id, w.byID[id] == nil
	}
	first := uint16(1)
	if w.stored {
		first = firstSpareID
	}
	if w.lastID++; w.lastID < first {
		w.lastID = first
	}
	if w.byID[w.lastID] != nil { // ids are taken in turn, so this is the oldest
		w.lastID--
		return 0, false
	}
	return w.lastID, true
}

func (w *Window) add(f *flight) {
	w.flights = append(w.flights, f)
	w.trim()
}

func (w *Window) trim() {
	for len(w.flights) > 0 && w.flights[0].phase >= received {
		w.flights[0], w.flights = nil, w.flights[1:]
	}
}

func (w *Window) finish(f *flight) {
	f.phase = finished
	delete(w.byID, f.id)
}

func (w *Window) release(f *flight) {
	f.phase = released
	w.releases = append(w.releases, f.id)
}

// complete ends a QoS 2 exchange.
func (w *Window) complete(f *flight) {
	w.quota++
	if w.stored {
		f.phase, w.urgent = completed, true
	} else {
		w.finish(f)
	}
}

// Puback takes the client's PUBACK.
func (w *Window) Puback(id uint16) {
	if f := w.byID[id]; f != nil && f.phase == awaitingPuback {
		w.quota++
		w.finish(f)
		w.trim()
	}
}

// Pubrec takes the client's PUBREC, and reports whether the id is in use.
// One with an error code ends the exchange [MQTT-4.4.0-2].
func (w *Window) Pubrec(id uint16, success bool) bool {
	f := w.byID[id]
	if f == nil || f.phase != awaitingPubrec {
		if f != nil && f.phase == released {
			w.release(f)
		}
		return f != nil
	}
	if w.stored {
		w.closing = append(w.closing, f)
	}
	switch {
	case !success:
		w.complete(f)
	case w.stored:
		f.phase, w.urgent = received, true
	default:
		w.release(f)
	}
	w.trim()
	return true
}

// Pubcomp takes the client's PUBCOMP.
func (w *Window) Pubcomp(id uint16) {
	if f := w.byID[id]; f != nil && f.phase == released {
		w.complete(f)
	}
}

// TakeReleases returns the packet ids for which a PUBREL is to be sent now.
func (w *Window) TakeReleases() []uint16 {
	ids := w.releases
	w.releases = nil
	return ids
}

// Urgent reports whether a QoS 2 exchange waits for the next report.
func (w *Window) Urgent() bool { return w.urgent }

// Report returns the session's progress, given the stream's position.
// Call Confirm when it is committed, before reporting again.
func (w *Window) Report(stream Position) Progress {
	p := Progress{Cursor: stream}
	waiting := false
	for _, f := range w.flights {
		switch {
		case !f.replicated:
		case f.phase < received && !waiting:
			p.Cursor, waiting = f.position, true
		case f.phase >= received && waiting:
			p.Done = append(p.Done, f.position)
		}
	}
	p.Done = append(p.Done, w.done...)
	p.Done = p.Done[:min(len(p.Done), math.MaxUint16)]
	for _, f := range w.closing {
		switch f.phase {
		case received:
			f.phase = reported
		case completed:
			f.phase = forgetting
		}
		if f.phase != forgetting {
			p.Releasing = append(p.Releasing, f.id)
		}
	}
	w.urgent = false
	return p
}

// Confirm says that the last report is committed.
func (w *Window) Confirm() {
	w.closing = slices.DeleteFunc(w.closing, func(f *flight) bool {
		switch f.phase {
		case reported:
			w.release(f)
		case forgetting:
			w.finish(f)
		}
		return f.phase == finished
	})
}

// Equal reports whether two reports say the same.
func (p *Progress) Equal(q *Progress) bool {
	return p.Cursor == q.Cursor && slices.Equal(p.Done, q.Done) && slices.Equal(p.Releasing, q.Releasing)
}
