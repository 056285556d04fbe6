package tests

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/testnet"
)

// dial opens a TCP connection to a node's MQTT port.
func dial(t *testing.T, n *testnet.Node) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", n.MQTT)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	return socket
}

// dialMQTT opens an MQTT 3.1.1 connection whose packets the test writes itself.
func dialMQTT(t *testing.T, n *testnet.Node) net.Conn {
	t.Helper()
	socket := dial(t, n)
	hello := packets.NewControlPacket(packets.Connect).(*packets.ConnectPacket)
	hello.ProtocolName, hello.ProtocolVersion, hello.CleanSession = "MQTT", byte(mqtt311), true
	must(t, hello.Write(socket))
	must(t, socket.SetReadDeadline(time.Now().Add(testnet.Patience)))
	answer, err := packets.ReadPacket(socket)
	must(t, err)
	if connack, ok := answer.(*packets.ConnackPacket); !ok || connack.ReturnCode != packets.Accepted {
		t.Fatalf("%s answered CONNECT with %v", n.Name, answer)
	}
	must(t, socket.SetReadDeadline(time.Time{}))
	return socket
}

// stream describes numbered messages from one connection to a topic of its own.
type stream struct {
	topic    string
	qos      byte // 0 or 1
	padding  int  // bytes after the number
	inFlight int  // 0 to send without regard for acknowledgements
}

func (s stream) message(i int) message {
	return message{s.topic, fmt.Sprint(i) + strings.Repeat(" ", s.padding), s.qos}
}

// publisher sends a stream as fast as it can, until it is finished or its connection ends.
// It never resends, so a message that is recorded twice is the network's doing.
type publisher struct {
	stream
	sent, acked atomic.Int64
	stopSending func() // a packet that is under way is still completed
	writing     sync.WaitGroup
	close       func()
}

func startPublisher(t *testing.T, n *testnet.Node, s stream) *publisher {
	t.Helper()
	p, socket, window := &publisher{stream: s}, dialMQTT(t, n), make(chan struct{}, s.inFlight)
	ctx, cancel := context.WithCancel(t.Context())
	var reading sync.WaitGroup
	p.stopSending = cancel
	p.close = func() {
		cancel()
		socket.Close()
		p.writing.Wait()
		reading.Wait()
	}
	t.Cleanup(p.close)
	p.writing.Go(func() { p.write(ctx, socket, window) })
	reading.Go(func() {
		for acks := bufio.NewReader(socket); ; {
			packet, err := packets.ReadPacket(acks)
			if err != nil {
				return
			}
			if ack, ok := packet.(*packets.PubackPacket); !ok || ack.MessageID != packetID(p.acked.Load()) {
				t.Errorf("%s: after %d acknowledgements came %v", s.topic, p.acked.Load(), packet)
				return
			}
			p.acked.Add(1)
			if s.inFlight > 0 {
				<-window
			}
		}
	})
	return p
}

func packetID(i int64) uint16 { return uint16(i%65535) + 1 }

func (p *publisher) write(ctx context.Context, socket net.Conn, window chan<- struct{}) {
	for ctx.Err() == nil {
		if p.inFlight > 0 {
			select {
			case window <- struct{}{}:
			case <-ctx.Done():
				return
			}
		}
		i := p.sent.Add(1) - 1
		packet := packets.NewControlPacket(packets.Publish).(*packets.PublishPacket)
		packet.TopicName, packet.Qos, packet.MessageID, packet.Payload = p.topic, p.qos, packetID(i), []byte(p.message(int(i)).payload)
		if socket.SetWriteDeadline(time.Now().Add(testnet.Patience)) != nil || packet.Write(socket) != nil {
			return
		}
	}
}

func (p *publisher) waitAcked(t *testing.T, count int64) {
	t.Helper()
	testnet.Eventually(t, func() error {
		if acked := p.acked.Load(); acked < count {
			return fmt.Errorf("%s: %d of %d messages are acknowledged", p.topic, acked, count)
		}
		return nil
	})
}

// load is several publishers.
type load []*publisher

// startLoad starts two publishers on each of the nodes, under a topic prefix.
func startLoad(t *testing.T, prefix string, nodes ...*testnet.Node) (l load) {
	t.Helper()
	for _, n := range nodes {
		for i := range 2 {
			l = append(l, startPublisher(t, n, stream{topic: fmt.Sprintf("%s/%s/%d", prefix, n.Name, i), qos: 1, inFlight: 16}))
		}
	}
	return l
}

// advance waits until several more blocks' worth of each publisher's messages are acknowledged.
func (l load) advance(t *testing.T) {
	t.Helper()
	goals := make([]int64, len(l))
	for i, p := range l {
		goals[i] = p.acked.Load() + 8*int64(p.inFlight)
	}
	for i, p := range l {
		p.waitAcked(t, goals[i])
	}
}

// finish stops sending, and requires that all that was sent at QoS 1 is acknowledged.
func (l load) finish(t *testing.T) {
	t.Helper()
	for _, p := range l {
		p.stopSending()
	}
	for _, p := range l {
		p.writing.Wait()
		p.waitAcked(t, p.sent.Load()*int64(p.qos))
	}
}

// assertRecorded requires of each stream an unbroken run from its first
// message, in order, that takes in at least all that were acknowledged.
func (l load) assertRecorded(t *testing.T, records []rpc.Record) {
	t.Helper()
	for _, p := range l {
		p.close()
		count := 0
		for _, r := range records {
			if r.Topic != p.topic {
				continue
			}
			if want := p.message(count); string(r.Payload) != want.payload || r.Seq != uint64(count+1) {
				t.Fatalf("record %d is %q with sequence number %d, want %v", r.Index, r.Payload, r.Seq, want)
			}
			count++
		}
		if acked, sent := p.acked.Load(), p.sent.Load(); int64(count) < acked || int64(count) > sent {
			t.Errorf("%s: %d messages sent, %d acknowledged, %d recorded", p.topic, sent, acked, count)
		}
	}
}

func messagesOf(records []rpc.Record) []message {
	messages := make([]message, len(records))
	for i, r := range records {
		messages[i] = message{r.Topic, string(r.Payload), r.QoS}
	}
	return messages
}

// waitUntilStill waits for a counter to keep its value for the given time.
func waitUntilStill(t *testing.T, what string, still time.Duration, counter func() int64) {
	t.Helper()
	last, since := counter(), time.Now()
	testnet.Eventually(t, func() error {
		if now := counter(); now != last {
			last, since = now, time.Now()
		}
		if time.Since(since) < still {
			return fmt.Errorf("%s is %d and keeps growing", what, last)
		}
		return nil
	})
}
