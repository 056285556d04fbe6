package membership

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

// window is how many messages a publisher sends before it reads their acknowledgements.
const window = 20

// publisher sends the numbers from 0 up on a topic of its own, until it is stopped or its connection ends.
type publisher struct {
	topic    string
	acked    atomic.Int64
	stopping atomic.Bool
	ended    chan error
}

func publish(t *testing.T, n *testnet.Node, id string) *publisher {
	client := rawmqtt.Connect(t, n.MQTT, rawmqtt.Hello(rawmqtt.V5, id))
	client.Patience = testnet.Patience
	p := &publisher{topic: "load/" + id, ended: make(chan error, 1)}
	go func() {
		var err error
		for ; err == nil && !p.stopping.Load(); time.Sleep(10 * time.Millisecond) {
			err = p.sendWindow(client)
		}
		p.ended <- err
	}()
	return p
}

func (p *publisher) sendWindow(client *rawmqtt.Client) error {
	var messages []packets.Packet
	for i := range int64(window) {
		messages = append(messages, &packets.Publish{Topic: p.topic, QoS: 1, PacketID: uint16(i + 1), Payload: strconv.AppendInt(nil, p.acked.Load()+i, 10)})
	}
	if err := client.Write(messages...); err != nil {
		return err
	}
	for range window {
		packet, err := client.Read()
		if err != nil {
			return err
		}
		if ack, ok := packet.(*packets.Puback); !ok || ack.ReasonCode >= 0x80 {
			return fmt.Errorf("%s got %v", p.topic, packet)
		}
		p.acked.Add(1)
	}
	return nil
}

// advance waits until messages sent from now on are acknowledged.
func (p *publisher) advance(t *testing.T) {
	t.Helper()
	want := p.acked.Load() + 2*window
	testnet.Eventually(t, func() error {
		if len(p.ended) > 0 {
			t.Fatalf("the publisher on %s has ended: %v", p.topic, <-p.ended)
		}
		if acked := p.acked.Load(); acked < want {
			return fmt.Errorf("%s is stuck at %d", p.topic, acked)
		}
		return nil
	})
}

// stop requires that the connection has lasted.
func (p *publisher) stop(t *testing.T) {
	t.Helper()
	p.stopping.Store(true)
	must(t, testnet.Receive(t, p.ended, "the publisher to stop"))
}

// assertRecorded requires every acknowledged number in the ledger, once and in order.
func (p *publisher) assertRecorded(t *testing.T, records []rpc.Record) {
	t.Helper()
	var next int64
	for _, record := range records {
		if record.Topic != p.topic {
			continue
		}
		if string(record.Payload) != fmt.Sprint(next) {
			t.Fatalf("%s has %s where %d is due", p.topic, record.Payload, next)
		}
		next++
	}
	if acked := p.acked.Load(); next < acked || acked == 0 {
		t.Errorf("%s has %d records, and %d were acknowledged", p.topic, next, acked)
	}
}

func subscribe(t *testing.T, n *testnet.Node, id, topic string) *rawmqtt.Client {
	client := rawmqtt.Connect(t, n.MQTT, rawmqtt.Hello(rawmqtt.V5, id))
	client.Subscribe(topic, 0)
	return client
}

// assertDelivered requires that a subscriber gets every acknowledged number, once and in order.
func (p *publisher) assertDelivered(t *testing.T, subscriber *rawmqtt.Client) {
	t.Helper()
	for next := range p.acked.Load() {
		if got := subscriber.Message().Payload; string(got) != fmt.Sprint(next) {
			t.Fatalf("a subscriber to %s got %s where %d is due", p.topic, got, next)
		}
	}
}
