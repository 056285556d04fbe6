// Package rawmqtt is an MQTT client for tests that sends and expects single packets.
// It answers nothing by itself, so a test decides when each acknowledgement goes.
//
// Its codec is Eclipse Paho's, which shares no code with the broker's. Packets of
// every protocol version have the types of github.com/eclipse/paho.golang/packets.
//
//	c := rawmqtt.Connect(t, address, rawmqtt.Hello(rawmqtt.V5, "id"))
//	c.Subscribe("a/#", 1)
//	message := c.Message()
//	c.Send(&packets.Puback{PacketID: message.PacketID})
//
// Methods that return no error fail the test, so call those from its own goroutine.
package rawmqtt

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// Protocol levels.
const (
	V31  byte = 3
	V311 byte = 4
	V5   byte = 5
)

// Client is one connection. It is closed when its test ends.
type Client struct {
	Conn     net.Conn
	Version  byte
	Patience time.Duration    // how long a read or a write may take
	Connack  *packets.Connack // set by Handshake
	LastRead []byte           // the bytes of the last packet that was read

	t      testing.TB
	in     *bufio.Reader
	lastID uint16
}

// New wraps a connection on which nothing has been sent.
func New(t testing.TB, conn net.Conn, version byte) *Client {
	t.Cleanup(func() { conn.Close() })
	return &Client{Conn: conn, Version: version, Patience: 60 * time.Second, t: t, in: bufio.NewReader(conn)}
}

// Dial opens a TCP connection and sends nothing.
func Dial(t testing.TB, address string, version byte) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return New(t, conn, version)
}

// Close drops the connection without a DISCONNECT.
func (c *Client) Close() { c.Conn.Close() }

// Encode returns packets in the form of the client's protocol version.
func (c *Client) Encode(list ...packets.Packet) ([]byte, error) {
	var out bytes.Buffer
	for _, packet := range list {
		var err error
		if c.Version == V5 {
			_, err = packet.WriteTo(&out)
		} else {
			err = writeV3(&out, packet)
		}
		if err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

// Write sends packets in one write.
func (c *Client) Write(list ...packets.Packet) error {
	data, err := c.Encode(list...)
	if err != nil {
		return err
	}
	return c.write(data)
}

func (c *Client) write(data []byte) error {
	if err := c.Conn.SetWriteDeadline(time.Now().Add(c.Patience)); err != nil {
		return err
	}
	_, err := c.Conn.Write(data)
	return err
}

// Read returns the next packet.
func (c *Client) Read() (packets.Packet, error) {
	if err := c.Conn.SetReadDeadline(time.Now().Add(c.Patience)); err != nil {
		return nil, err
	}
	var raw bytes.Buffer
	defer func() { c.LastRead = raw.Bytes() }()
	if c.Version != V5 {
		return readV3(io.TeeReader(c.in, &raw))
	}
	packet, err := packets.ReadPacket(io.TeeReader(c.in, &raw))
	if err != nil {
		return nil, err
	}
	return packet.Content, nil
}

// Send is Write that must succeed.
func (c *Client) Send(list ...packets.Packet) {
	c.t.Helper()
	if err := c.Write(list...); err != nil {
		c.t.Fatalf("cannot send: %v", err)
	}
}

// SendBytes sends what no codec would.
func (c *Client) SendBytes(data []byte) {
	c.t.Helper()
	if err := c.write(data); err != nil {
		c.t.Fatalf("cannot send: %v", err)
	}
}

// Next is Read that must succeed.
func (c *Client) Next() packets.Packet {
	c.t.Helper()
	packet, err := c.Read()
	if err != nil {
		c.t.Fatalf("no packet came: %v", err)
	}
	return packet
}

// Expect returns the next packet, which must be a P.
func Expect[P packets.Packet](c *Client) P {
	c.t.Helper()
	next := c.Next()
	packet, ok := next.(P)
	if !ok {
		c.t.Fatalf("got %v, want a %T", next, packet)
	}
	return packet
}

// ExpectClosed requires that the server closes the connection and sends nothing more.
func (c *Client) ExpectClosed() {
	c.t.Helper()
	if packet, err := c.Read(); len(c.LastRead) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("got %v (% x, error %v), want the connection closed", packet, c.LastRead, err)
	}
	c.Close()
}

// ExpectDisconnect requires that the server closes the connection, in MQTT 5 after a DISCONNECT with this code.
func (c *Client) ExpectDisconnect(code byte) {
	c.t.Helper()
	if c.Version == V5 {
		if got := Expect[*packets.Disconnect](c); got.ReasonCode != code {
			c.t.Fatalf("got %v, want reason code %X", got, code)
		}
	}
	c.ExpectClosed()
}
