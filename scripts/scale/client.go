package main

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// client is a bare MQTT 3.1.1 connection. Any fault ends the program, by way of check.
type client struct {
	socket net.Conn
	in     *bufio.Reader
	out    *bufio.Writer
}

type options struct {
	id, will   string
	persistent bool
}

func newPacket[P packets.ControlPacket](kind byte) P { return packets.NewControlPacket(kind).(P) }

func connect(address string, o options) *client {
	socket, err := net.DialTimeout("tcp", address, patience)
	check(err)
	c := &client{socket, bufio.NewReader(socket), bufio.NewWriter(socket)}
	hello := newPacket[*packets.ConnectPacket](packets.Connect)
	hello.ProtocolName, hello.ProtocolVersion, hello.ClientIdentifier, hello.CleanSession = "MQTT", 4, o.id, !o.persistent
	if o.will != "" {
		hello.WillFlag, hello.WillTopic, hello.WillMessage = true, o.will, []byte("offline")
	}
	c.send(hello)
	if code := expect[*packets.ConnackPacket](c).ReturnCode; code != 0 {
		check(fmt.Errorf("%s refused %s with code %d", address, o.id, code))
	}
	return c
}

func (c *client) send(p packets.ControlPacket) { check(p.Write(c.out)) }

// next flushes before it has to wait.
func (c *client) next() packets.ControlPacket {
	if c.in.Buffered() < 256 {
		check(c.socket.SetDeadline(time.Now().Add(patience)))
		check(c.out.Flush())
	}
	p, err := packets.ReadPacket(c.in)
	check(err)
	return p
}

func expect[P packets.ControlPacket](c *client) P {
	p := c.next()
	wanted, ok := p.(P)
	if !ok {
		check(fmt.Errorf("got %s in place of a %T", p, wanted))
	}
	return wanted
}

func (c *client) subscribe(filters ...string) {
	p := newPacket[*packets.SubscribePacket](packets.Subscribe)
	p.MessageID, p.Topics, p.Qoss = 1, filters, slices.Repeat([]byte{1}, len(filters))
	c.send(p)
	if codes := expect[*packets.SubackPacket](c).ReturnCodes; slices.Max(codes) != 1 {
		check(fmt.Errorf("a subscription got the code %d", slices.Max(codes)))
	}
}

// publishAll sends n messages at QoS 1, and returns when all are acknowledged.
func (c *client) publishAll(n int, retain bool, topic func(i int) string) {
	const window = 4000
	for i := range n + window {
		if i < n {
			p := newPacket[*packets.PublishPacket](packets.Publish)
			p.Qos, p.Retain, p.MessageID, p.TopicName, p.Payload = 1, retain, uint16(1+i%65535), topic(i), fmt.Append(nil, i)
			c.send(p)
		}
		if i >= window {
			expect[*packets.PubackPacket](c)
		}
	}
}

// receive takes and acknowledges n messages.
func (c *client) receive(n int) {
	for range n {
		if p := expect[*packets.PublishPacket](c); p.Qos > 0 {
			ack := newPacket[*packets.PubackPacket](packets.Puback)
			ack.MessageID = p.MessageID
			c.send(ack)
		}
	}
	check(c.out.Flush())
}

func (c *client) disconnect() {
	c.send(packets.NewControlPacket(packets.Disconnect))
	check(c.out.Flush())
	check(c.socket.Close())
}
