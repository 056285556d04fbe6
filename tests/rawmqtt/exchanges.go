package rawmqtt

import (
	"math"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

// Hello returns a CONNECT for a clean session with no keep-alive.
func Hello(version byte, clientID string) *packets.Connect {
	name := "MQTT"
	if version == V31 {
		name = "MQIsdp"
	}
	return &packets.Connect{
		ProtocolName: name, ProtocolVersion: version, ClientID: clientID, CleanStart: true,
		Properties: &packets.Properties{}, WillProperties: &packets.Properties{},
	}
}

// Persistent returns a CONNECT that resumes a session, or makes one that never expires.
func Persistent(version byte, clientID string) *packets.Connect {
	hello := Hello(version, clientID)
	hello.CleanStart, hello.Properties.SessionExpiryInterval = false, new(uint32(math.MaxUint32))
	return hello
}

// Connect dials and sends a CONNECT, which the server must accept.
func Connect(t testing.TB, address string, hello *packets.Connect) *Client {
	t.Helper()
	c := Dial(t, address, hello.ProtocolVersion)
	if connack := c.Handshake(hello); connack.ReasonCode != 0 {
		t.Fatalf("%q was refused: %v", hello.ClientID, connack)
	}
	return c
}

// Handshake sends a CONNECT and returns the answer, whatever its code.
func (c *Client) Handshake(hello *packets.Connect) *packets.Connack {
	c.t.Helper()
	c.Send(hello)
	c.Connack = Expect[*packets.Connack](c)
	return c.Connack
}

// NextID returns the packet ids from 1 up, in turn.
func (c *Client) NextID() uint16 {
	c.lastID = c.lastID%math.MaxUint16 + 1
	return c.lastID
}

// Subscribe subscribes to a filter, and requires that the next packet grants the QoS.
func (c *Client) Subscribe(filter string, qos byte) {
	c.t.Helper()
	if suback := c.SubscribeWith(nil, packets.SubOptions{Topic: filter, QoS: qos}); suback.Reasons[0] != qos {
		c.t.Fatalf("subscribing to %q at QoS %d: %v", filter, qos, suback)
	}
}

// SubscribeWith sends a SUBSCRIBE, and returns its SUBACK, which must be the next packet.
func (c *Client) SubscribeWith(properties *packets.Properties, filters ...packets.SubOptions) *packets.Suback {
	c.t.Helper()
	id := c.NextID()
	c.Send(&packets.Subscribe{PacketID: id, Properties: properties, Subscriptions: filters})
	suback := Expect[*packets.Suback](c)
	if suback.PacketID != id || len(suback.Reasons) != len(filters) {
		c.t.Fatalf("got %v, want packet id %d and %d codes", suback, id, len(filters))
	}
	return suback
}

// Unsubscribe sends an UNSUBSCRIBE, and returns its UNSUBACK, which must be the next packet.
func (c *Client) Unsubscribe(filters ...string) *packets.Unsuback {
	c.t.Helper()
	id := c.NextID()
	c.Send(&packets.Unsubscribe{PacketID: id, Topics: filters})
	unsuback := Expect[*packets.Unsuback](c)
	c.checkID(unsuback.PacketID, id)
	return unsuback
}

// Publish sends a message and finishes its exchange, which must succeed.
func (c *Client) Publish(topic, payload string, qos byte) {
	c.t.Helper()
	if code := c.PublishWith(&packets.Publish{Topic: topic, Payload: []byte(payload), QoS: qos}); code != 0 {
		c.t.Fatalf("publishing to %q: reason code %X", topic, code)
	}
}

// PublishWith gives a PUBLISH the next packet id, sends it and finishes its exchange, with
// no other packet in between. It returns the code of the PUBACK or PUBREC, or a PUBCOMP's error.
func (c *Client) PublishWith(p *packets.Publish) byte {
	c.t.Helper()
	if p.QoS == 0 {
		c.Send(p)
		return 0
	}
	p.PacketID = c.NextID()
	c.Send(p)
	if p.QoS == 1 {
		puback := Expect[*packets.Puback](c)
		c.checkID(puback.PacketID, p.PacketID)
		return puback.ReasonCode
	}
	pubrec := Expect[*packets.Pubrec](c)
	c.checkID(pubrec.PacketID, p.PacketID)
	if pubrec.ReasonCode >= packets.PubrecUnspecifiedError {
		return pubrec.ReasonCode
	}
	c.Send(&packets.Pubrel{PacketID: p.PacketID})
	pubcomp := Expect[*packets.Pubcomp](c)
	c.checkID(pubcomp.PacketID, p.PacketID)
	return max(pubrec.ReasonCode, pubcomp.ReasonCode)
}

// Message returns the next packet, which must be a PUBLISH, and does not acknowledge it.
func (c *Client) Message() *packets.Publish {
	c.t.Helper()
	return Expect[*packets.Publish](c)
}

// Ack finishes a message's exchange. At QoS 2 its PUBREL must be the next packet.
func (c *Client) Ack(p *packets.Publish) {
	c.t.Helper()
	switch p.QoS {
	case 1:
		c.Send(&packets.Puback{PacketID: p.PacketID})
	case 2:
		c.Send(&packets.Pubrec{PacketID: p.PacketID})
		c.checkID(Expect[*packets.Pubrel](c).PacketID, p.PacketID)
		c.Send(&packets.Pubcomp{PacketID: p.PacketID})
	}
}

// Ping requires that a PINGRESP is the next packet.
func (c *Client) Ping() {
	c.t.Helper()
	c.Send(&packets.Pingreq{})
	Expect[*packets.Pingresp](c)
}

// Disconnect sends a normal DISCONNECT, and waits for the server to close.
func (c *Client) Disconnect() {
	c.t.Helper()
	c.Send(&packets.Disconnect{})
	c.ExpectClosed()
}

func (c *Client) checkID(got, want uint16) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("got packet id %d, want %d", got, want)
	}
}
