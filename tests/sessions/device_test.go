package sessions

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

// device keeps a subscriber's side of a session from one connection to the next, as the specification asks.
type device struct {
	*rawmqtt.Client
	t     *testing.T
	hello *packets.Connect
	held  map[uint16]bool    // QoS 2 ids between PUBLISH and PUBREL
	inbox []*packets.Publish // handed to the application, and not yet taken
}

func connect(t *testing.T, n *testnet.Node, hello *packets.Connect) *device {
	t.Helper()
	return &device{Client: rawmqtt.Connect(t, n.MQTT, hello), t: t, hello: hello, held: map[uint16]bool{}}
}

func clean() *packets.Connect      { return rawmqtt.Hello(rawmqtt.V5, rand.Text()) }
func persistent() *packets.Connect { return rawmqtt.Persistent(rawmqtt.V5, rand.Text()) }

func withWill(hello *packets.Connect, topic, payload string) *packets.Connect {
	hello.WillFlag, hello.WillQOS, hello.WillTopic, hello.WillMessage = true, 1, topic, []byte(payload)
	return hello
}

// listen subscribes a clean session, once its node has all that has been acknowledged anywhere.
func listen(t *testing.T, n *testnet.Node, filter string, qos byte) *device {
	t.Helper()
	d := connect(t, n, clean())
	d.Publish("sync", "", 1)
	d.Subscribe(filter, qos)
	return d
}

// resume connects again, and leaves the old connection as it is.
func (d *device) resume(n *testnet.Node) {
	d.t.Helper()
	if d.Client = rawmqtt.Connect(d.t, n.MQTT, d.hello); !d.Connack.SessionPresent {
		d.t.Fatalf("%s has no session for %s", n.Name, d.hello.ClientID)
	}
}

// step reads one packet, and answers it if it is part of a delivery.
func (d *device) step() packets.Packet {
	d.t.Helper()
	packet := d.Next()
	switch p := packet.(type) {
	case *packets.Publish:
		d.accept(p)
		switch p.QoS {
		case 1:
			d.Send(&packets.Puback{PacketID: p.PacketID})
		case 2:
			d.Send(&packets.Pubrec{PacketID: p.PacketID})
		}
	case *packets.Pubrel:
		delete(d.held, p.PacketID)
		d.Send(&packets.Pubcomp{PacketID: p.PacketID})
	case *packets.Disconnect:
		d.t.Fatalf("%s got %v", d.hello.ClientID, p)
	}
	return packet
}

func (d *device) accept(p *packets.Publish) {
	if p.QoS < 2 || !d.held[p.PacketID] {
		d.inbox = append(d.inbox, p)
	}
	if p.QoS == 2 {
		d.held[p.PacketID] = true
	}
}

// await carries deliveries on until a P comes.
func await[P packets.Packet](d *device) P {
	d.t.Helper()
	for {
		if packet, ok := d.step().(P); ok {
			return packet
		}
	}
}

func (d *device) take() *packets.Publish {
	d.t.Helper()
	for len(d.inbox) == 0 {
		d.step()
	}
	p := d.inbox[0]
	d.inbox = d.inbox[1:]
	return p
}

// takeUntil returns the messages that come before the one with this payload.
func (d *device) takeUntil(payload string) (before []*packets.Publish) {
	d.t.Helper()
	for p := d.take(); string(p.Payload) != payload; p = d.take() {
		before = append(before, p)
	}
	return before
}

// expect requires that the next messages have these payloads.
func (d *device) expect(want ...string) {
	d.t.Helper()
	for i, payload := range want {
		if got := d.take(); string(got.Payload) != payload {
			d.t.Fatalf("message %d is %.40q on %s, want %.40q", i, got.Payload, got.Topic, payload)
		}
	}
}

// finish completes the QoS 2 deliveries that have begun.
func (d *device) finish() {
	d.t.Helper()
	for len(d.held) > 0 {
		d.step()
	}
}

func payloads(messages []*packets.Publish) (list []string) {
	for _, p := range messages {
		list = append(list, string(p.Payload))
	}
	return list
}

func numbers(from, until int) (list []string) {
	for i := from; i < until; i++ {
		list = append(list, strconv.Itoa(i))
	}
	return list
}

func messages(topic string, qos byte, payloads []string) (list []*packets.Publish) {
	for _, payload := range payloads {
		list = append(list, &packets.Publish{Topic: topic, QoS: qos, Payload: []byte(payload)})
	}
	return list
}

// publishAll publishes with many messages in flight, and returns when all are recorded. Any goroutine may call it.
func (d *device) publishAll(list []*packets.Publish) error {
	for chunk := range slices.Chunk(list, 2000) {
		var out []packets.Packet
		for _, p := range slices.Concat(chunk, messages("sync", 1, []string{""})) {
			if out = append(out, p); p.QoS > 0 {
				p.PacketID = d.NextID()
			}
		}
		if err := d.Write(out...); err != nil {
			return err
		}
		if err := d.completeAll(out); err != nil {
			return err
		}
	}
	return nil
}

func (d *device) completeAll(published []packets.Packet) error {
	for _, p := range published {
		for done := p.(*packets.Publish).QoS == 0; !done; {
			packet, err := d.Read()
			switch p := packet.(type) {
			case *packets.Puback, *packets.Pubcomp:
				done = true
			case *packets.Pubrec:
				err = d.Write(&packets.Pubrel{PacketID: p.PacketID})
			default:
				err = fmt.Errorf("a publisher got %v: %w", packet, err)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func publish(t *testing.T, n *testnet.Node, topic string, qos byte, payloads ...string) {
	t.Helper()
	d := connect(t, n, clean())
	must(t, d.publishAll(messages(topic, qos, payloads)))
	d.Disconnect()
}

// publishMeanwhile publishes from another goroutine, a few messages at a time. The result waits for the last.
func publishMeanwhile(t *testing.T, n *testnet.Node, list []*packets.Publish) (wait func()) {
	t.Helper()
	d, done := connect(t, n, clean()), make(chan error, 1)
	go func() {
		var err error
		for chunk := range slices.Chunk(list, 100) {
			if err == nil {
				err = d.publishAll(chunk)
			}
		}
		done <- err
	}()
	return func() { must(t, testnet.Receive(t, done, "the publisher")) }
}
