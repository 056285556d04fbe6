package codec

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Packet is a decoded and checked packet from a client.
type Packet struct {
	packets.Packet
	// Bridge is set if an MQTT 3 CONNECT comes from another broker, which must not get its own messages back.
	Bridge bool

	present, presentInWill propertySet
}

// Has reports whether the packet carried a property, which its value alone cannot tell.
func (pk *Packet) Has(property byte) bool { return pk.present.has(property) }

func malformed(text string) error { return Refuse(packets.ErrMalformedPacket, text) }
func violation(text string) error { return Refuse(packets.ErrProtocolViolation, text) }

func (pk *Packet) decode(body []byte) (err error) {
	defer func() {
		// mochi indexes past the end of some cut-off packets.
		if recover() != nil {
			err = malformed("the packet is cut off")
		}
		err = asRefusal(err)
	}()
	switch pk.FixedHeader.Type {
	case packets.Publish:
		return pk.decodePublish(body)
	case packets.Puback, packets.Pubrec, packets.Pubrel, packets.Pubcomp:
		if err := pk.PubackDecode(body); err != nil { // the four have one layout
			return err
		}
		if pk.PacketID == 0 {
			return violation("a packet id cannot be 0")
		}
		return pk.decodeReason(body[2:])
	case packets.Connect:
		return pk.decodeConnect(body)
	case packets.Subscribe:
		return pk.decodeSubscribe(body)
	case packets.Unsubscribe:
		if err := pk.UnsubscribeDecode(body); err != nil {
			return err
		}
		_, err := pk.scanProperties(&pk.present, body[2:])
		return firstFault(err, pk.UnsubscribeValidate())
	case packets.Pingreq:
		return expectEnd(body)
	case packets.Disconnect:
		if err := pk.DisconnectDecode(body); err != nil {
			return err
		}
		return pk.decodeReason(body)
	}
	return violation(fmt.Sprintf("a client may not send packets of type %d here", pk.FixedHeader.Type))
}

func firstFault(err error, code packets.Code) error {
	if err == nil && code.Code != 0 {
		return code
	}
	return err
}

func expectEnd(rest []byte) error {
	if len(rest) > 0 {
		return malformed("the packet has surplus bytes")
	}
	return nil
}

// decodeReason reads the optional reason code and properties that end a packet.
func (pk *Packet) decodeReason(rest []byte) (err error) {
	if pk.ProtocolVersion == MQTT5 && len(rest) > 0 {
		pk.ReasonCode, rest = rest[0], rest[1:] // mochi misses the code of a one-byte DISCONNECT
		if len(rest) > 0 {
			if rest, err = pk.scanProperties(&pk.present, rest); err != nil {
				return err
			}
		}
	}
	return expectEnd(rest)
}

// MaxTopicAlias is the Topic Alias Maximum that the server announces.
const MaxTopicAlias = 256

func (pk *Packet) decodePublish(body []byte) error {
	if err := pk.PublishDecode(body); err != nil {
		return err
	}
	headerBytes := 2 + len(pk.TopicName) + 2*min(int(pk.FixedHeader.Qos), 1)
	if _, err := pk.scanProperties(&pk.present, body[headerBytes:]); err != nil {
		return err
	}
	if pk.Has(packets.PropTopicAlias) && (pk.Properties.TopicAlias == 0 || pk.Properties.TopicAlias > MaxTopicAlias) {
		return Refuse(packets.ErrTopicAliasInvalid, fmt.Sprintf("a topic alias must be from 1 to %d", MaxTopicAlias))
	}
	return firstFault(checkMessageText(pk.TopicName, &pk.Properties), pk.PublishValidate(MaxTopicAlias))
}

func (pk *Packet) decodeSubscribe(body []byte) error {
	if err := pk.SubscribeDecode(body); err != nil {
		return err
	}
	rest, err := pk.scanProperties(&pk.present, body[2:])
	if err != nil {
		return err
	}
	for _, filter := range pk.Filters {
		rest = rest[2+len(filter.Filter):]
		if rest[0]>>6 != 0 { // [MQTT-3.8.3-5]
			return malformed("reserved bits are set in the subscription options")
		}
		if filter.RetainHandling > 2 {
			return violation("Retain Handling must be 0, 1 or 2")
		}
		rest = rest[1:]
	}
	return firstFault(nil, pk.SubscribeValidate())
}

// bridgeBit is how Mosquitto and EMQX know a bridge, by the protocol level of its CONNECT.
const bridgeBit = 0x80

func (pk *Packet) takeBridgeBit(body []byte) {
	for _, start := range []string{"\x00\x04MQTT\x84", "\x00\x06MQIsdp\x83"} {
		if bytes.HasPrefix(body, []byte(start)) {
			pk.Bridge = true
			body[len(start)-1] &^= bridgeBit
		}
	}
}

func (pk *Packet) decodeConnect(body []byte) error {
	pk.takeBridgeBit(body)
	err := pk.ConnectDecode(body)
	c := &pk.Connect
	name := string(c.ProtocolName)
	if (name != "MQTT" && name != "MQIsdp") || errors.Is(err, packets.ErrMalformedProtocolVersion) {
		pk.ProtocolVersion = 0
		return malformed("this is not MQTT")
	}
	if v := pk.ProtocolVersion; v < MQTT31 || v > MQTT5 || (v == MQTT31) != (name == "MQIsdp") {
		pk.ProtocolVersion = MQTT311 // so that the answer has the form that every version understands
		return Refuse(packets.ErrUnsupportedProtocolVersion, fmt.Sprintf("protocol level %d is not supported: use MQTT 3.1, 3.1.1 or 5", v))
	}
	if err != nil { // mochi's code may blame the client id, which MQTT 3 would answer with a CONNACK
		return malformed(err.Error())
	}
	if err := pk.scanConnect(body[2+len(name)+4:]); err != nil {
		return err
	}
	// mochi's own ConnectValidate refuses an empty password and an empty will, which are legal.
	switch {
	case pk.ReservedBit != 0: // [MQTT-3.1.2-3]
		return malformed("the reserved connect flag is set")
	case c.WillQos > 2 || (!c.WillFlag && (c.WillQos != 0 || c.WillRetain)): // [MQTT-3.1.2-11, -12, -13]
		return malformed("the will's QoS or retain flag is not valid")
	case pk.ProtocolVersion != MQTT5 && c.PasswordFlag && !c.UsernameFlag:
		return malformed("a password needs a user name")
	case pk.Has(packets.PropAuthenticationMethod):
		return Refuse(packets.ErrBadAuthenticationMethod, "enhanced authentication is not supported")
	case pk.Has(packets.PropAuthenticationData):
		return violation("authentication data needs an authentication method")
	}
	return checkMessageText(c.WillTopic, &c.WillProperties)
}

// scanConnect walks a decoded CONNECT from its properties to its end.
func (pk *Packet) scanConnect(rest []byte) (err error) {
	c := &pk.Connect
	if rest, err = pk.scanProperties(&pk.present, rest); err != nil {
		return err
	}
	rest = rest[2+len(c.ClientIdentifier):]
	if c.WillFlag {
		if rest, err = pk.scanProperties(&pk.presentInWill, rest); err != nil {
			return err
		}
		rest = rest[2+len(c.WillTopic)+2+len(c.WillPayload):]
	}
	if c.UsernameFlag {
		if err := topic.CheckText(string(c.Username)); err != nil { // [MQTT-3.1.3-12]
			return malformed("bad user name: " + err.Error())
		}
		rest = rest[2+len(c.Username):]
	}
	if c.PasswordFlag {
		rest = rest[2+len(c.Password):]
	}
	return expectEnd(rest)
}

// Message returns what a PUBLISH carries.
func (pk *Packet) Message() ledger.Body {
	return ledger.Body{QoS: pk.FixedHeader.Qos, Retain: pk.FixedHeader.Retain, Payload: pk.Payload,
		Properties: messageProperties(&pk.Properties, pk.present)}
}

// WillMessage returns what a CONNECT's will carries.
func (pk *Packet) WillMessage() ledger.Body {
	c := &pk.Connect
	return ledger.Body{QoS: c.WillQos, Retain: c.WillRetain, Payload: c.WillPayload,
		Properties: messageProperties(&c.WillProperties, pk.presentInWill)}
}
