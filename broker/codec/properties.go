package codec

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// propertySet has a bit for each property identifier.
type propertySet uint64

func (s propertySet) has(property byte) bool { return s&(1<<property) != 0 }

// scanProperties walks properties that mochi has decoded, for what it does not check:
// repeats, forbidden values and a wrong total length. It returns the bytes after them.
func (pk *Packet) scanProperties(present *propertySet, b []byte) (rest []byte, err error) {
	if pk.ProtocolVersion != MQTT5 {
		return b, nil
	}
	length, n, valid := readVarint(b)
	if !valid || length > uint64(len(b)-n) {
		return nil, malformed("the length of the properties is wrong")
	}
	for b, rest = b[n:n+int(length):n+int(length)], b[n+int(length):]; len(b) > 0; {
		id := b[0]
		size, valid := measureProperty(id, b[1:])
		if !valid || (present.has(id) && id != packets.PropUser) {
			return nil, violation(fmt.Sprintf("property 0x%02X is repeated or has a forbidden value", id))
		}
		*present |= 1 << id
		b = b[1+size:]
	}
	return rest, nil
}

// readVarint reads a variable byte integer, which must have its shortest form [MQTT-1.5.5-1].
func readVarint(b []byte) (value uint64, size int, valid bool) {
	value, size = binary.Uvarint(b)
	return value, size, size <= 4 && size == varintBytes(int(value))
}

// measureProperty returns the size of a property's value, and whether a client may send that value.
func measureProperty(id byte, b []byte) (size int, valid bool) {
	text := func(b []byte) int { return 2 + int(binary.BigEndian.Uint16(b)) }
	switch id {
	case packets.PropPayloadFormat, packets.PropRequestProblemInfo, packets.PropRequestResponseInfo:
		return 1, b[0] <= 1
	case packets.PropTopicAlias, packets.PropTopicAliasMaximum:
		return 2, true
	case packets.PropReceiveMaximum:
		return 2, binary.BigEndian.Uint16(b) != 0
	case packets.PropMessageExpiryInterval, packets.PropSessionExpiryInterval, packets.PropWillDelayInterval:
		return 4, true
	case packets.PropMaximumPacketSize:
		return 4, binary.BigEndian.Uint32(b) != 0
	case packets.PropSubscriptionIdentifier:
		value, n, valid := readVarint(b)
		return n, valid && value != 0
	case packets.PropUser:
		return text(b) + text(b[text(b):]), true
	}
	return text(b), true
}

// checkMessageText checks the strings that go on to subscribers. A receiver may take a control character
// or a non-character for a malformed packet, so one such message could lock subscribers out (section 5.4.9.2).
func checkMessageText(name string, p *packets.Properties) error {
	if strings.ContainsAny(p.ResponseTopic, "+#") { // [MQTT-3.3.2-14]
		return violation("a response topic cannot have wildcards")
	}
	disallowed := topic.HasDisallowed(name) || topic.HasDisallowed(p.ContentType) || topic.HasDisallowed(p.ResponseTopic)
	for _, user := range p.User {
		disallowed = disallowed || topic.HasDisallowed(user.Key) || topic.HasDisallowed(user.Val)
	}
	if disallowed {
		return malformed("a topic or property cannot have control characters or Unicode non-characters")
	}
	return nil
}

// messageProperties picks the properties that are passed on to subscribers.
func messageProperties(p *packets.Properties, present propertySet) *ledger.Properties {
	if present&^(1<<packets.PropTopicAlias|1<<packets.PropWillDelayInterval) == 0 {
		return nil
	}
	out := &ledger.Properties{
		PayloadFormat:   optional(present.has(packets.PropPayloadFormat), p.PayloadFormat),
		ExpirySeconds:   optional(present.has(packets.PropMessageExpiryInterval), p.MessageExpiryInterval),
		ContentType:     optional(present.has(packets.PropContentType), p.ContentType),
		ResponseTopic:   optional(present.has(packets.PropResponseTopic), p.ResponseTopic),
		CorrelationData: optional(present.has(packets.PropCorrelationData), p.CorrelationData),
	}
	for _, user := range p.User {
		out.User = append(out.User, ledger.UserProperty{Name: user.Key, Value: user.Val})
	}
	return out
}

func optional[T any](present bool, value T) *T {
	if !present {
		return nil
	}
	return new(value)
}
