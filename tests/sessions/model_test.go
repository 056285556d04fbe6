package sessions

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/ledger/topic"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

var seed = flag.Uint64("seed", 1, "the seed of the model test")

type delivery struct {
	topic, payload string
	retained       bool
}

// actor is a real client beside its session on the reference: a set of filters and a plain queue.
type actor struct {
	*device
	node    *testnet.Node // nil while it is offline
	qos     byte
	filters map[string]bool
	queue   []delivery
	seen    int // in queue
}

// model does the same to a network and to the reference.
type model struct {
	t        *testing.T
	random   *rand.Rand
	nodes    []*testnet.Node
	actors   []*actor
	retained []delivery // oldest first
	sent     int
}

func pick[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func testModel(t *testing.T) {
	t.Logf("seed %d; try another with -seed", *seed)
	network := testnet.Start(t, testnet.Options{})
	m := &model{t: t, random: rand.New(rand.NewPCG(*seed, 0)), nodes: network.Nodes}
	for i := range 4 {
		hello := rawmqtt.Persistent([]byte{rawmqtt.V311, rawmqtt.V5}[i%2], fmt.Sprint("actor", i))
		hello.Properties.ReceiveMaximum = new(uint16(3))
		m.actors = append(m.actors, &actor{device: connect(t, m.nodes[i], hello), node: m.nodes[i], qos: byte(1 + i/2), filters: map[string]bool{}})
	}
	for step := 1; step <= 400; step++ {
		if m.act(pick(m, m.actors...)); step%80 == 0 {
			m.restart(pick(m, m.nodes...))
		}
	}
	for _, a := range m.actors {
		m.connect(a)
		m.subscribe(a, "end")
	}
	m.publish(delivery{topic: "end", payload: "end"})
	for _, a := range m.actors {
		m.read(a, len(a.queue))
		a.finish()
	}
	network.AssertSameRoot(t)
}

func (m *model) act(a *actor) {
	switch choice, filter := m.random.IntN(100), pick(m, "a", "a/", "a/+", "a/#", "+/b", "a//b", "+/+/b"); {
	case choice < 35:
		m.sent++
		message := delivery{pick(m, "a", "a/", "a/b", "a//b", "c/b"), fmt.Sprint(m.sent), m.random.IntN(3) == 0}
		if message.retained && m.random.IntN(4) == 0 {
			message.payload = ""
		}
		m.publish(message)
	case choice < 42 || a.node == nil:
		m.connect(a)
	case choice < 54:
		m.subscribe(a, filter)
	case choice < 60:
		m.t.Logf("%s unsubscribes from %s", a.hello.ClientID, filter)
		a.Send(&packets.Unsubscribe{PacketID: a.NextID(), Topics: []string{filter}})
		await[*packets.Unsuback](a.device)
		delete(a.filters, filter)
	case choice < 72:
		m.t.Logf("%s leaves", a.hello.ClientID)
		if choice < 65 {
			a.Send(&packets.Disconnect{})
		}
		a.Close()
		a.node = nil
	default:
		m.read(a, min(len(a.queue), a.seen+1+m.random.IntN(6)))
	}
}

func (m *model) connect(a *actor) {
	a.node = pick(m, m.nodes...)
	m.t.Logf("%s connects to %s", a.hello.ClientID, a.node.Name)
	a.resume(a.node)
}

func (m *model) subscribe(a *actor, filter string) {
	m.t.Logf("%s subscribes to %s", a.hello.ClientID, filter)
	a.Send(&packets.Subscribe{PacketID: a.NextID(), Subscriptions: []packets.SubOptions{{Topic: filter, QoS: a.qos}}})
	await[*packets.Suback](a.device)
	a.filters[filter] = true
	for _, message := range m.retained {
		if topic.Match(filter, message.topic) {
			a.queue = append(a.queue, message)
		}
	}
}

func (m *model) publish(message delivery) {
	m.t.Logf("publish %+v", message)
	publisher := connect(m.t, pick(m, m.nodes...), clean())
	publisher.PublishWith(&packets.Publish{Topic: message.topic, Payload: []byte(message.payload), QoS: 2, Retain: message.retained})
	publisher.Disconnect()
	if message.retained {
		m.retained = slices.DeleteFunc(m.retained, func(old delivery) bool { return old.topic == message.topic })
		if message.payload != "" {
			m.retained = append(m.retained, message)
		}
	}
	message.retained = false
	for _, a := range m.actors {
		for filter := range a.filters {
			if topic.Match(filter, message.topic) {
				a.queue = append(a.queue, message)
				break
			}
		}
	}
}

// read checks messages against the queue. Only QoS 1 may repeat one, and then with DUP.
func (m *model) read(a *actor, until int) {
	for a.seen < until {
		p := a.take()
		switch got := (delivery{p.Topic, string(p.Payload), p.Retain}); {
		case got == a.queue[a.seen]:
			a.seen++
		case a.qos == 2 || !slices.Contains(a.queue[:a.seen], got) || (!p.Duplicate && !isAmbiguous(a.queue, got)):
			m.t.Fatalf("%s got %v, want %+v", a.hello.ClientID, p, a.queue[a.seen])
		}
	}
}

// isAmbiguous reports whether a queue has the same delivery twice, so that a repeat of the first can pass for the second.
func isAmbiguous(queue []delivery, d delivery) bool {
	return slices.Contains(queue[slices.Index(queue, d)+1:], d)
}

func (m *model) restart(n *testnet.Node) {
	if m.random.IntN(3) == 0 {
		m.t.Logf("%s is stopped", n.Name)
		n.Stop(m.t)
	} else {
		m.t.Logf("%s is killed", n.Name)
		n.Kill(m.t)
	}
	for _, a := range m.actors {
		if a.node == n {
			a.node = nil
		}
	}
	n.Start(m.t)
	n.WaitHealthy(m.t)
}
