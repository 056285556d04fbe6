package session

import (
	"math"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
	"github.com/sealmq/sealmq/ledger/wire"
)

// EventKind says what happened on a connection.
type EventKind uint8

// The kinds of event. The numbers are signed and never change.
const (
	EventOpen        EventKind = 1
	EventClose       EventKind = 2
	EventSubscribe   EventKind = 3
	EventUnsubscribe EventKind = 4
	EventProgress    EventKind = 5
	EventRelease     EventKind = 6 // the client's PUBREL
	EventMark        EventKind = 7 // changes nothing; its outcome gives its index
)

// KeepForever is the session expiry interval that never runs out.
const KeepForever = math.MaxUint32

// Event is what a node tells the network about one of its connections.
// Its kind decides which fields count.
type Event struct {
	Kind   EventKind
	Member string
	Client string
	Conn   uint64 // tells the node's connections apart; never 0

	Open     Open
	Close    Close
	Requests []Request
	Filters  []string
	Progress Progress // also for a close
	PacketID uint16
}

// Open is a CONNECT.
type Open struct {
	Clean bool
	// Force takes the session at once. Without it, a connection on another node is asked
	// to close first, so that its last acknowledgements and its DISCONNECT count.
	Force bool
	MQTT5 bool
	// Seen is the node's height and At its clock at CONNECT. They let the later
	// of two racing connections win, whichever is ordered first.
	Seen          uint64
	At            ledger.Time
	ExpirySeconds uint32
	Will          *Will
	// User is who the node found the client to be, or empty. Only the same user may take the session.
	User string
}

// Stored reports whether the session can have a life beyond this connection. If not,
// its ordinary subscriptions and its QoS state stay on the client's node.
func (o *Open) Stored() bool { return !o.Clean || o.ExpirySeconds > 0 }

// Close is the end of a connection.
type Close struct {
	DropWill      bool
	ExpirySeconds uint32
	Sent          Position // nothing from here on has been sent
}

// Will is the message to publish when a connection ends without a DISCONNECT.
type Will struct {
	Topic        string
	Body         ledger.Body
	DelaySeconds uint32
}

func (w *Will) append(b []byte) []byte {
	return wire.AppendUint(w.Body.Append(wire.AppendBytes(b, w.Topic)), w.DelaySeconds)
}

func (w *Will) read(r *wire.Reader) {
	w.Topic = r.Text()
	w.Body.Read(r)
	w.DelaySeconds = readUint32(r)
	if ledger.CheckMessage(w.Topic, &w.Body) != nil {
		r.Fail()
	}
}

// Entry returns the event as an entry for a batch.
func (e *Event) Entry() *ledger.Entry {
	b := wire.AppendBytes(wire.AppendBytes(append(make([]byte, 0, 96), byte(e.Kind)), e.Member), e.Client)
	b = wire.AppendUint(b, e.Conn)
	switch e.Kind {
	case EventOpen:
		o := &e.Open
		b = wire.AppendFlags(b, o.Clean, o.Force, o.MQTT5, o.Will != nil)
		b = wire.AppendUint(wire.AppendUint(wire.AppendUint(b, o.Seen), o.At), o.ExpirySeconds)
		b = wire.AppendBytes(b, o.User)
		if o.Will != nil {
			b = o.Will.append(b)
		}
	case EventClose:
		b = wire.AppendUint(wire.AppendFlags(b, e.Close.DropWill), e.Close.ExpirySeconds)
		b = e.Progress.append(e.Close.Sent.append(b))
	case EventSubscribe:
		b = wire.AppendList(b, e.Requests, (*Request).append)
	case EventUnsubscribe:
		b = wire.AppendList(b, e.Filters, func(f *string, b []byte) []byte { return wire.AppendBytes(b, *f) })
	case EventProgress:
		b = e.Progress.append(b)
	case EventRelease:
		b = wire.AppendUint(b, e.PacketID)
	}
	return &ledger.Entry{Kind: ledger.EntrySession, Event: b}
}

// ParseEvent decodes and checks an entry's event. The result shares no memory with data.
func ParseEvent(data []byte) (*Event, error) {
	r := wire.NewReader(data)
	e := &Event{Kind: EventKind(r.Byte()), Member: strings.Clone(r.Text()), Client: strings.Clone(r.Text()), Conn: r.Uint()}
	switch e.Kind {
	case EventOpen:
		var hasWill bool
		o := &e.Open
		r.Flags(&o.Clean, &o.Force, &o.MQTT5, &hasWill)
		o.Seen, o.At, o.ExpirySeconds = r.Uint(), ledger.ReadTime(r), readUint32(r)
		if o.User = strings.Clone(r.Text()); len(o.User) > topic.MaxBytes {
			r.Fail()
		}
		if hasWill {
			r = wire.NewReader(append([]byte(nil), r.Fixed(r.Len())...))
			o.Will = &Will{}
			o.Will.read(r)
		}
	case EventClose:
		r.Flags(&e.Close.DropWill)
		e.Close.ExpirySeconds = readUint32(r)
		e.Close.Sent.read(r)
		e.Progress.read(r)
	case EventSubscribe:
		e.Requests = wire.ReadList(r, MaxFilters, (*Request).read)
	case EventUnsubscribe:
		e.Filters = wire.ReadList(r, MaxFilters, func(f *string, r *wire.Reader) { *f = strings.Clone(r.Text()) })
	case EventProgress:
		e.Progress.read(r)
	case EventRelease:
		e.PacketID = uint16(r.UintUpTo(math.MaxUint16))
	case EventMark:
	default:
		r.Fail()
	}
	if e.Conn == 0 || e.Client == "" || topic.CheckText(e.Client) != nil {
		r.Fail()
	}
	return e, r.Finish()
}
