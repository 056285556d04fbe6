package ledger

import (
	"errors"
	"fmt"
	"math"

	"github.com/sealmq/sealmq/ledger/topic"
	"github.com/sealmq/sealmq/ledger/wire"
)

// EntryKind says what an entry of a batch asks for.
type EntryKind uint8

// The kinds of entry. The numbers are signed and never change.
const (
	EntryPublish EntryKind = 1
	EntrySession EntryKind = 2 // an event of an MQTT session
	EntrySilence EntryKind = 3 // a validator's report that another node has gone silent
	EntryAct     EntryKind = 4 // an approved act of governance
	EntryHello   EntryKind = 5 // the newest rules version that the node's release has
)

// Entry is one request in a batch. Its kind decides which fields count.
type Entry struct {
	Kind EntryKind

	Member string // publish: whom the node speaks for
	Topic  string
	Body   Body
	// Conn numbers the publisher's connection if its session is stored and QoS is above 0.
	// PacketID is then set for QoS 2, so that a resend through any node is recognised.
	Conn     uint64
	PacketID uint16

	Event []byte // session: the encoded event; act: its file

	Rules uint32 // hello

	Node  string // silence: who, and in which epoch
	Epoch uint64
}

// Append appends the entry's encoding.
func (e *Entry) Append(b []byte) []byte {
	b = append(b, byte(e.Kind))
	switch e.Kind {
	case EntryPublish:
		b = wire.AppendUint(wire.AppendUint(b, e.Conn), e.PacketID)
		return e.Body.Append(wire.AppendBytes(wire.AppendBytes(b, e.Member), e.Topic))
	case EntrySession, EntryAct:
		return wire.AppendBytes(b, e.Event)
	case EntryHello:
		return wire.AppendUint(b, e.Rules)
	default:
		return wire.AppendUint(wire.AppendBytes(b, e.Node), e.Epoch)
	}
}

// Read reads what Append wrote.
func (e *Entry) Read(r *wire.Reader) {
	switch e.Kind = EntryKind(r.Byte()); e.Kind {
	case EntryPublish:
		e.Conn, e.PacketID = r.Uint(), uint16(r.UintUpTo(math.MaxUint16))
		e.Member, e.Topic = r.Text(), r.Text()
		e.Body.Read(r)
	case EntrySession, EntryAct:
		e.Event = r.Bytes()
	case EntryHello:
		e.Rules = uint32(r.UintUpTo(math.MaxUint32))
	case EntrySilence:
		e.Node, e.Epoch = r.Text(), r.Uint()
	default:
		r.Fail()
	}
}

// Status is what became of an entry.
type Status uint8

// The statuses.
const (
	Applied   Status = iota
	Resumed          // a connection found its session stored
	Busy             // the session is still in use on another node, which has been asked to close it
	Duplicate        // a QoS 2 message that is already recorded, or an id that is already released
	Stale            // its connection no longer owns the session
	OverLimit        // it would take a session past a bound
	Denied           // its sender has no right to it
	Invalid          // no honest node sends it
	Void             // its node's epoch ended before it was committed
)

// Outcome tells an entry's origin what became of it.
type Outcome struct {
	Status  Status
	Index   uint64  // the size of the log when a session event's turn came
	Record  *Record // the record made of a publish
	Refusal error   // why an act was denied
	Missing []bool  // for each filter of an unsubscribe: there was no such subscription
}

// Waiter awaits the outcomes of entries. The token is whatever it gave with the entry.
type Waiter interface {
	Settled(token uint32, outcome Outcome)
}

// WaiterFunc is a Waiter for a single entry.
type WaiterFunc func(Outcome)

// Settled calls f.
func (f WaiterFunc) Settled(_ uint32, outcome Outcome) { f(outcome) }

// Receipt holds an outcome for each entry of a batch that took its turn.
type Receipt struct {
	Batch    Hash
	Outcomes []Outcome
}

// ErrRefused marks a message or an act that can never be recorded as it stands.
var ErrRefused = errors.New("refused")

// CheckMessage reports why a message may not enter the ledger. Validators apply it
// to every publish, so that no node can record what MQTT clients could not receive.
func CheckMessage(name string, body *Body) error {
	if err := topic.CheckName(name); err != nil {
		return fmt.Errorf("%w: bad topic: %w", ErrRefused, err)
	}
	if topic.IsReserved(name) {
		return fmt.Errorf("%w: $ledger, $local, $share and $SYS belong to the broker; choose another topic", ErrRefused)
	}
	return CheckBody(body)
}

// CheckBody reports why body could not be sent to an MQTT client.
func CheckBody(body *Body) error {
	if err := topic.CheckText(body.Device); err != nil {
		return fmt.Errorf("%w: bad client id: %w", ErrRefused, err)
	}
	size := len(body.Payload)
	if p := body.Properties; p != nil {
		if err := p.check(); err != nil {
			return fmt.Errorf("%w: bad properties: %w", ErrRefused, err)
		}
		size += len(p.Append(nil))
	}
	if size > MaxMessageBytes {
		return fmt.Errorf("%w: it has %d bytes and the limit is %d", ErrRefused, size, MaxMessageBytes)
	}
	return nil
}

func (p *Properties) check() error {
	var faults []error
	if len(p.User) > MaxUserProperties {
		return fmt.Errorf("more than %d user properties", MaxUserProperties)
	}
	if p.PayloadFormat != nil && *p.PayloadFormat > 1 {
		return errors.New("the payload format must be 0 or 1")
	}
	if p.CorrelationData != nil && len(*p.CorrelationData) > math.MaxUint16 {
		return errors.New("the correlation data is too long")
	}
	if p.ContentType != nil {
		faults = append(faults, topic.CheckShown(*p.ContentType))
	}
	if p.ResponseTopic != nil {
		faults = append(faults, topic.CheckName(*p.ResponseTopic))
	}
	for _, user := range p.User {
		if user.IsReserved() {
			return fmt.Errorf("user properties named %s* are set by the broker alone", ReservedPropertyPrefix)
		}
		if err := errors.Join(topic.CheckShown(user.Name), topic.CheckShown(user.Value)); err != nil {
			return err
		}
	}
	return errors.Join(faults...)
}
