package ledger

import (
	"math"
	"strings"
	"time"

	"github.com/sealmq/sealmq/ledger/wire"
)

// MaxUserProperties bounds the user properties of one message.
const MaxUserProperties = 128

// Body is the part of a record that is committed to under a salt.
type Body struct {
	Device     string // the MQTT client id
	Received   Time   // by the attesting node's clock
	QoS        byte
	Retain     bool
	Properties *Properties // nil if the message has none
	Payload    []byte
}

// Properties are the MQTT 5 properties that travel with a message. A nil field was absent.
type Properties struct {
	PayloadFormat   *byte          `json:"payload_format,omitzero"`
	ExpirySeconds   *uint32        `json:"message_expiry,omitzero"`
	ContentType     *string        `json:"content_type,omitzero"`
	ResponseTopic   *string        `json:"response_topic,omitzero"`
	CorrelationData *[]byte        `json:"correlation_data,omitzero"`
	User            []UserProperty `json:"user,omitempty"`
}

// UserProperty is one name and value. Names may repeat, and their order is kept.
type UserProperty struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ReservedPropertyPrefix starts the user properties that describe a record to a subscriber.
const ReservedPropertyPrefix = "ledger."

// IsReserved reports whether only the broker may set the property.
func (u UserProperty) IsReserved() bool { return strings.HasPrefix(u.Name, ReservedPropertyPrefix) }

// Expiry returns when the message expires, if it does. An interval of 0 would expire
// during consensus, so like Mosquitto we read it as no expiry.
func (b *Body) Expiry() (Time, bool) {
	if b.Properties == nil || b.Properties.ExpirySeconds == nil || *b.Properties.ExpirySeconds == 0 {
		return 0, false
	}
	return b.Received.Add(time.Duration(*b.Properties.ExpirySeconds) * time.Second), true
}

// Append appends the body's hashed encoding. Its spare flag bits are kept for new optional fields.
func (b *Body) Append(buf []byte) []byte {
	buf = wire.AppendFlags(append(buf, b.QoS), b.Retain, b.Properties != nil)
	buf = wire.AppendUint(wire.AppendBytes(buf, b.Device), b.Received)
	if b.Properties != nil {
		buf = b.Properties.Append(buf)
	}
	return wire.AppendBytes(buf, b.Payload)
}

// Clone returns a copy that shares no memory with b.
func (b *Body) Clone() (clone Body) {
	clone.Read(wire.NewReader(b.Append(nil)))
	return clone
}

// Read reads what Append wrote.
func (b *Body) Read(r *wire.Reader) {
	var hasProperties bool
	b.QoS = byte(r.UintUpTo(2))
	r.Flags(&b.Retain, &hasProperties)
	b.Device, b.Received, b.Properties = r.Text(), ReadTime(r), nil
	if hasProperties {
		b.Properties = ReadProperties(r)
	}
	b.Payload = r.Bytes()
}

// Append appends a flag for each optional field, those fields, and the user properties.
func (p *Properties) Append(b []byte) []byte {
	b = wire.AppendFlags(b, p.PayloadFormat != nil, p.ExpirySeconds != nil,
		p.ContentType != nil, p.ResponseTopic != nil, p.CorrelationData != nil)
	if p.PayloadFormat != nil {
		b = wire.AppendUint(b, *p.PayloadFormat)
	}
	if p.ExpirySeconds != nil {
		b = wire.AppendUint(b, *p.ExpirySeconds)
	}
	if p.ContentType != nil {
		b = wire.AppendBytes(b, *p.ContentType)
	}
	if p.ResponseTopic != nil {
		b = wire.AppendBytes(b, *p.ResponseTopic)
	}
	if p.CorrelationData != nil {
		b = wire.AppendBytes(b, *p.CorrelationData)
	}
	return wire.AppendList(b, p.User, func(u *UserProperty, b []byte) []byte {
		return wire.AppendBytes(wire.AppendBytes(b, u.Name), u.Value)
	})
}

// ReadProperties reads what Properties.Append wrote.
func ReadProperties(r *wire.Reader) *Properties {
	var format, expiry, contentType, responseTopic, correlation bool
	r.Flags(&format, &expiry, &contentType, &responseTopic, &correlation)
	p := &Properties{}
	if format {
		p.PayloadFormat = new(byte(r.UintUpTo(1)))
	}
	if expiry {
		p.ExpirySeconds = new(uint32(r.UintUpTo(math.MaxUint32)))
	}
	if contentType {
		p.ContentType = new(r.Text())
	}
	if responseTopic {
		p.ResponseTopic = new(r.Text())
	}
	if correlation {
		p.CorrelationData = new(r.Bytes())
	}
	p.User = wire.ReadList(r, MaxUserProperties, func(u *UserProperty, r *wire.Reader) {
		u.Name, u.Value = r.Text(), r.Text()
	})
	return p
}
