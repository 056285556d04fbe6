package tests

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/testnet"
)

const defaultPacketLimit = 1 << 20

// assertClosed requires that the node closes a connection. A reset counts, since the node may leave bytes unread.
func assertClosed(t *testing.T, socket net.Conn) {
	t.Helper()
	must(t, socket.SetReadDeadline(time.Now().Add(testnet.Patience)))
	if _, err := io.Copy(io.Discard, socket); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection is still open")
	}
}

func testBadPackets(t *testing.T, network *testnet.Network) {
	n := network.Nodes[0]
	bystander := subscribe(t, n, mqtt311, 1, "bad/#")
	for _, tc := range []struct {
		name  string
		open  func(*testing.T, *testnet.Node) net.Conn
		bytes string
	}{
		{"HTTP", dial, "GET / HTTP/1.1\r\n\r\n"},
		{"PUBLISH before CONNECT", dial, "\x30\x08\x00\x05bad/ax"},
		{"unknown protocol", dial, "\x10\x0c\x00\x04MQXX\x04\x02\x00\x00\x00\x00"},
		{"reserved packet type", dialMQTT, "\x00\x00"},
		{"endless length", dialMQTT, "\x30\xff\xff\xff\xff\xff"},
		{"256 MiB announced", dialMQTT, "\x30\xff\xff\xff\x7f"},
		{"QoS 3", dialMQTT, "\x36\x0a\x00\x05bad/a\x00\x01x"},
		{"topic longer than its packet", dialMQTT, "\x30\x08\x00\x50bad/ax"},
		{"topic not in UTF-8", dialMQTT, "\x30\x08\x00\x05bad/\xffx"},
		{"wildcard in a topic", dialMQTT, "\x30\x08\x00\x05bad/#x"},
		{"SUBSCRIBE to nothing", dialMQTT, "\x82\x02\x00\x01"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			socket := tc.open(t, n)
			_, err := io.WriteString(socket, tc.bytes)
			must(t, err)
			assertClosed(t, socket)
			// Anything recorded from the bad packet would arrive before this.
			m := message{"bad/bystander", tc.name, 1}
			must(t, bystander.send(m))
			bystander.expect(t, m)
		})
	}
}

func testPacketLimit(t *testing.T, network *testnet.Network) {
	// A PUBLISH this large has 4 bytes of fixed header, 2 of topic length and 1 of property length.
	fits := message{"large", strings.Repeat("x", defaultPacketLimit-7-len("large")), 0}
	subscriber := subscribe(t, network.Nodes[2], mqtt311, 0, fits.topic)
	socket := dial(t, network.Nodes[0])
	must(t, socket.SetDeadline(time.Now().Add(testnet.Patience)))
	_, err := (&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, CleanStart: true}).WriteTo(socket)
	must(t, err)
	answer, err := packets.ReadPacket(socket)
	must(t, err)
	if stated := answer.Content.(*packets.Connack).Properties.MaximumPacketSize; stated == nil || *stated != defaultPacketLimit {
		t.Errorf("the limit is not stated in %v", answer)
	}

	_, err = (&packets.Publish{Topic: fits.topic, Payload: []byte(fits.payload)}).WriteTo(socket)
	must(t, err)
	subscriber.expect(t, fits)

	_, err = io.WriteString(socket, "\x30\xfd\xff\x3f") // the header of one that is a byte larger
	must(t, err)
	answer, err = packets.ReadPacket(socket)
	must(t, err)
	if goodbye, ok := answer.Content.(*packets.Disconnect); !ok || goodbye.ReasonCode != packets.DisconnectPacketTooLarge || !strings.Contains(goodbye.Properties.ReasonString, "1048576") {
		t.Errorf("got %v, want a DISCONNECT that names the limit", answer)
	}
	assertClosed(t, socket)
}
