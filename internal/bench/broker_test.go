package bench

import (
	"bufio"
	"net"
	"sync"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/ledger/topic"
)

// faultyBroker is a small MQTT 5 broker, on Paho's codec, that misbehaves as a test tells it to.
type faultyBroker struct {
	connack packets.Connack
	suback  byte // replaces the granted QoS unless it is 0
	// forward returns the payloads to deliver in place of the nth message, counted from 0.
	forward func(n int, payload []byte) [][]byte
	// answer replies to the nth message in place of the broker, if it returns true.
	answer func(n int, client net.Conn, p *packets.Publish) bool

	mu          sync.Mutex
	filters     map[net.Conn]string
	topics      map[string]bool
	messages    int
	pings       int
	lastID      uint16
	connections map[string]int // by the address that they came to
}

// listen serves one more address until the test ends.
func (b *faultyBroker) listen(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if b.filters == nil {
		b.filters, b.topics, b.connections = map[net.Conn]string{}, map[string]bool{}, map[string]int{}
	}
	var servers sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		servers.Wait()
	})
	servers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			servers.Go(func() { b.serve(client) })
		}
	})
	return listener.Addr().String()
}

func (b *faultyBroker) serve(client net.Conn) {
	defer client.Close()
	for in := bufio.NewReader(client); ; {
		packet, err := packets.ReadPacket(in)
		if err != nil {
			return
		}
		b.handle(client, packet.Content)
	}
}

// sendPacket ignores errors: a client that has gone fails its next read too.
func sendPacket(client net.Conn, p packets.Packet) { _, _ = p.WriteTo(client) }

func (b *faultyBroker) handle(client net.Conn, packet packets.Packet) {
	b.mu.Lock()
	defer b.mu.Unlock()
	none := &packets.Properties{}
	switch p := packet.(type) {
	case *packets.Connect:
		b.connections[client.LocalAddr().String()]++
		sendPacket(client, &b.connack)
	case *packets.Subscribe:
		b.filters[client] = p.Subscriptions[0].Topic
		sendPacket(client, &packets.Suback{PacketID: p.PacketID, Reasons: []byte{max(b.suback, p.Subscriptions[0].QoS)}, Properties: none})
	case *packets.Pingreq:
		b.pings++
		sendPacket(client, &packets.Pingresp{})
	case *packets.Pubrec:
		sendPacket(client, &packets.Pubrel{PacketID: p.PacketID, Properties: none})
	case *packets.Pubrel:
		sendPacket(client, &packets.Pubcomp{PacketID: p.PacketID, Properties: none})
	case *packets.Publish:
		n := b.messages
		b.messages, b.topics[p.Topic] = n+1, true
		if b.answer != nil && b.answer(n, client, p) {
			return
		}
		b.deliver(n, p)
		switch p.QoS {
		case 1:
			sendPacket(client, &packets.Puback{PacketID: p.PacketID, Properties: none})
		case 2:
			sendPacket(client, &packets.Pubrec{PacketID: p.PacketID, Properties: none})
		}
	}
}

func (b *faultyBroker) deliver(n int, p *packets.Publish) {
	payloads := [][]byte{p.Payload}
	if b.forward != nil {
		payloads = b.forward(n, p.Payload)
	}
	for subscriber, filter := range b.filters {
		for _, payload := range payloads {
			if topic.Match(filter, p.Topic) {
				b.lastID++
				properties := &packets.Properties{ContentType: "application/json"}
				sendPacket(subscriber, &packets.Publish{Topic: p.Topic, QoS: p.QoS, PacketID: b.lastID, Payload: payload, Properties: properties})
			}
		}
	}
}
