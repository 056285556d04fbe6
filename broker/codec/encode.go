package codec

import (
	"bytes"
	"encoding/binary"
	"strings"
	"sync/atomic"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Encoder writes packets in the form that one client asked for.
type Encoder struct {
	Version  byte
	MaxBytes int  // the client's Maximum Packet Size
	Terse    bool // it declined reason strings in acknowledgements
	Tally    *Tally
}

// Tally counts what the encoders that share it have written.
type Tally struct {
	ControlPackets atomic.Uint64 // all but PUBLISH
	PayloadBytes   atomic.Uint64
}

func (e Encoder) countControlPacket() {
	if e.Tally != nil {
		e.Tally.ControlPackets.Add(1)
	}
}

// maxReasonBytes keeps a reason string well inside an MQTT string.
const maxReasonBytes = 2048

// appendPacket encodes with mochi, and drops the reason string if the client has no room for it.
func (e Encoder) appendPacket(b []byte, pk *packets.Packet, reason string, encode func(*packets.Packet, *bytes.Buffer) error) []byte {
	pk.ProtocolVersion = e.Version
	pk.Properties.ReasonString = strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
	buf := bytes.NewBuffer(b)
	_ = encode(pk, buf) // these encoders have no failing path
	if buf.Len()-len(b) > e.MaxBytes && reason != "" {
		return e.appendPacket(b, pk, "", encode)
	}
	e.countControlPacket()
	return buf.Bytes()
}

func header(kind byte) packets.FixedHeader {
	if kind == packets.Pubrel {
		return packets.FixedHeader{Type: kind, Qos: 1}
	}
	return packets.FixedHeader{Type: kind}
}

func (e Encoder) explain(reason string) string {
	if e.Terse { // [MQTT-3.1.2-29]
		return ""
	}
	return reason
}

// Ack appends a PUBACK, PUBREC, PUBREL or PUBCOMP. Only MQTT 5 can carry the refusal.
func (e Encoder) Ack(b []byte, kind byte, id uint16, refusal *Refusal) []byte {
	if refusal == nil || e.Version != MQTT5 {
		e.countControlPacket()
		return append(b, kind<<4|header(kind).Qos<<1, 2, byte(id>>8), byte(id))
	}
	pk := &packets.Packet{FixedHeader: header(kind), PacketID: id, ReasonCode: refusal.Code}
	return e.appendPacket(b, pk, e.explain(refusal.Text), (*packets.Packet).PubackEncode)
}

// FitsCodes reports whether the client can take a SUBACK or UNSUBACK for this many filters [MQTT-3.1.2-24].
func (e Encoder) FitsCodes(filters int) bool { return e.fits(3 + filters) }

// Suback appends a SUBACK with a code for each filter.
func (e Encoder) Suback(b []byte, id uint16, codes []byte, reason string) []byte {
	if e.Version != MQTT5 {
		for i := range codes {
			codes[i] = min(codes[i], packets.ErrUnspecifiedError.Code)
		}
	}
	pk := &packets.Packet{FixedHeader: header(packets.Suback), PacketID: id, ReasonCodes: codes}
	return e.appendPacket(b, pk, e.explain(reason), (*packets.Packet).SubackEncode)
}

// Unsuback appends an UNSUBACK with a code for each filter.
func (e Encoder) Unsuback(b []byte, id uint16, codes []byte) []byte {
	pk := &packets.Packet{FixedHeader: header(packets.Unsuback), PacketID: id, ReasonCodes: codes}
	return e.appendPacket(b, pk, "", (*packets.Packet).UnsubackEncode)
}

// Pingresp appends a PINGRESP.
func (e Encoder) Pingresp(b []byte) []byte {
	e.countControlPacket()
	return append(b, packets.Pingresp<<4, 0)
}

// FitsConnack reports whether the client can take a CONNACK with these properties [MQTT-3.1.2-24].
func (e Encoder) FitsConnack(properties packets.Properties) bool {
	e.Tally = nil
	return len(e.Connack(nil, false, properties)) <= e.MaxBytes
}

// Connack appends a CONNACK that accepts the connection.
func (e Encoder) Connack(b []byte, sessionPresent bool, properties packets.Properties) []byte {
	pk := &packets.Packet{FixedHeader: header(packets.Connack), SessionPresent: sessionPresent && e.Version != MQTT31, Properties: properties}
	return e.appendPacket(b, pk, "", (*packets.Packet).ConnackEncode)
}

// RefuseConnect appends a CONNACK that refuses the connection, if the client's version has a code for the cause.
func (e Encoder) RefuseConnect(b []byte, refusal *Refusal) []byte {
	code := refusal.Code
	if code == packets.ErrServerShuttingDown.Code || code == packets.ErrSessionTakenOver.Code {
		code = packets.ErrServerUnavailable.Code // only DISCONNECT has those two [MQTT-3.2.2-8]
	}
	if e.Version != MQTT5 {
		switch code {
		case packets.ErrUnsupportedProtocolVersion.Code:
			code = packets.Err3UnsupportedProtocolVersion.Code
		case packets.ErrClientIdentifierNotValid.Code:
			code = packets.Err3ClientIdentifierNotValid.Code
		case packets.ErrServerUnavailable.Code, packets.ErrServerBusy.Code, packets.ErrQuotaExceeded.Code:
			code = packets.Err3ServerUnavailable.Code
		case packets.ErrNotAuthorized.Code:
			code = packets.Err3NotAuthorized.Code
		default:
			return b
		}
	}
	if e.Version == 0 {
		return b
	}
	return e.appendPacket(b, &packets.Packet{FixedHeader: header(packets.Connack), ReasonCode: code}, refusal.Text, (*packets.Packet).ConnackEncode)
}

// Disconnect appends a DISCONNECT, which a server may send in MQTT 5 only.
func (e Encoder) Disconnect(b []byte, refusal *Refusal) []byte {
	if e.Version != MQTT5 {
		return b
	}
	pk := &packets.Packet{FixedHeader: header(packets.Disconnect), ReasonCode: refusal.Code}
	if pk.ReasonCode == packets.ErrServerUnavailable.Code {
		pk.ReasonCode = packets.ErrServerBusy.Code // only CONNACK has the other [MQTT-3.14.2-1]
	}
	return e.appendPacket(b, pk, refusal.Text, (*packets.Packet).DisconnectEncode)
}

// Publish is a message on its way to a subscriber.
type Publish struct {
	Topic      string
	QoS        byte
	Retain     bool
	Properties []byte // from AppendProperties; unused before MQTT 5
	Payload    []byte
}

func varintBytes(n int) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

func (e Encoder) remaining(p *Publish) int {
	n := 2 + len(p.Topic) + 2*min(int(p.QoS), 1) + len(p.Payload)
	if e.Version == MQTT5 {
		n += varintBytes(len(p.Properties)) + len(p.Properties)
	}
	return n
}

// Fits reports whether the client can take the packet [MQTT-3.1.2-24].
func (e Encoder) Fits(p *Publish) bool {
	return e.fits(e.remaining(p)) && len(p.Topic) <= topic.MaxBytes
}

func (e Encoder) fits(remaining int) bool { return 1+varintBytes(remaining)+remaining <= e.MaxBytes }

// Publish appends a PUBLISH. This is the hot path, where mochi's encoder would allocate and copy twice.
func (e Encoder) Publish(b []byte, p *Publish, id uint16, dup bool) []byte {
	first := packets.Publish<<4 | p.QoS<<1
	if dup {
		first |= 1 << 3
	}
	if p.Retain {
		first |= 1
	}
	b = appendText(binary.AppendUvarint(append(b, first), uint64(e.remaining(p))), p.Topic)
	if p.QoS > 0 {
		b = binary.BigEndian.AppendUint16(b, id)
	}
	if e.Version == MQTT5 {
		b = append(binary.AppendUvarint(b, uint64(len(p.Properties))), p.Properties...)
	}
	if e.Tally != nil {
		e.Tally.PayloadBytes.Add(uint64(len(p.Payload)))
	}
	return append(b, p.Payload...)
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(text))), text...)
}

// AppendProperties appends a message's properties and subscription identifiers.
// Unlike mochi's encoder, it keeps a property that is present but empty.
func AppendProperties(b []byte, p *ledger.Properties, subscriptionIDs []int) []byte {
	if p.PayloadFormat != nil {
		b = append(b, packets.PropPayloadFormat, *p.PayloadFormat)
	}
	if p.ExpirySeconds != nil {
		b = binary.BigEndian.AppendUint32(append(b, packets.PropMessageExpiryInterval), *p.ExpirySeconds)
	}
	if p.ContentType != nil {
		b = appendText(append(b, packets.PropContentType), *p.ContentType)
	}
	if p.ResponseTopic != nil {
		b = appendText(append(b, packets.PropResponseTopic), *p.ResponseTopic)
	}
	if p.CorrelationData != nil {
		b = appendText(append(b, packets.PropCorrelationData), *p.CorrelationData)
	}
	for _, user := range p.User {
		b = appendText(appendText(append(b, packets.PropUser), user.Name), user.Value)
	}
	for _, id := range subscriptionIDs {
		b = binary.AppendUvarint(append(b, packets.PropSubscriptionIdentifier), uint64(id))
	}
	return b
}
