package tests

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/sealmq/sealmq/tests/testnet"
)

// version is an MQTT protocol level.
type version uint

const (
	mqtt31  version = 3
	mqtt311 version = 4
	mqtt5   version = 5
)

var versions = []version{mqtt31, mqtt311, mqtt5}

// String gives the name that Mosquitto's clients use.
func (v version) String() string {
	return map[version]string{mqtt31: "mqttv31", mqtt311: "mqttv311", mqtt5: "mqttv5"}[v]
}

type message struct {
	topic   string
	payload string
	qos     byte
}

func (m message) String() string { return fmt.Sprintf("%s %.40q at QoS %d", m.topic, m.payload, m.qos) }

// client is Eclipse Paho with a clean session, the same for every version. It never reconnects.
type client struct {
	// send returns when the exchange that the message's QoS asks for is complete.
	send   func(message) error
	listen func(filter string, qos byte) error

	mu    sync.Mutex
	inbox []message
}

// refusal is an MQTT 5 acknowledgement that reports a failure.
type refusal struct {
	code   byte
	reason string
}

func (r refusal) Error() string { return fmt.Sprintf("refused with %#x: %s", r.code, r.reason) }

func connect(t *testing.T, n *testnet.Node, v version) *client {
	t.Helper()
	c, id := &client{}, rand.Text()[:20] // MQTT 3.1 allows 23 characters
	if v == mqtt5 {
		c.connect5(t, n, id)
	} else {
		c.connect3(t, n, id, v)
	}
	return c
}

func (c *client) connect3(t *testing.T, n *testnet.Node, id string, v version) {
	t.Helper()
	options := paho3.NewClientOptions().AddBroker("tcp://" + n.MQTT).SetClientID(id).SetProtocolVersion(uint(v)).SetAutoReconnect(false).SetKeepAlive(0)
	options.SetDefaultPublishHandler(func(_ paho3.Client, m paho3.Message) { c.receive(m.Topic(), m.Payload(), m.Qos()) })
	library := paho3.NewClient(options)
	wait := func(token paho3.Token) error {
		if !token.WaitTimeout(testnet.Patience) {
			return context.DeadlineExceeded
		}
		return token.Error()
	}
	must(t, wait(library.Connect()))
	t.Cleanup(func() { library.Disconnect(100) })
	c.send = func(m message) error { return wait(library.Publish(m.topic, m.qos, false, m.payload)) }
	c.listen = func(filter string, qos byte) error { return wait(library.Subscribe(filter, qos, nil)) }
}

func (c *client) connect5(t *testing.T, n *testnet.Node, id string) {
	t.Helper()
	socket, err := net.Dial("tcp", n.MQTT)
	must(t, err)
	library := paho.NewClient(paho.ClientConfig{
		Conn: socket, PacketTimeout: testnet.Patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(m paho.PublishReceived) (bool, error) {
			c.receive(m.Packet.Topic, m.Packet.Payload, m.Packet.QoS)
			return true, nil
		}},
	})
	_, err = library.Connect(t.Context(), &paho.Connect{ClientID: id, CleanStart: true})
	must(t, err)
	t.Cleanup(func() { _ = library.Disconnect(&paho.Disconnect{}) }) // its node may be gone
	c.send = func(m message) error {
		ack, err := library.Publish(t.Context(), &paho.Publish{Topic: m.topic, QoS: m.qos, Payload: []byte(m.payload)})
		if ack != nil && ack.ReasonCode >= 0x80 {
			return refusal{ack.ReasonCode, ack.Properties.ReasonString}
		}
		return err
	}
	c.listen = func(filter string, qos byte) error {
		_, err := library.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: qos}}})
		return err
	}
}

func subscribe(t *testing.T, n *testnet.Node, v version, qos byte, filters ...string) *client {
	t.Helper()
	c := connect(t, n, v)
	for _, filter := range filters {
		must(t, c.listen(filter, qos))
	}
	return c
}

func (c *client) receive(topic string, payload []byte, qos byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbox = append(c.inbox, message{topic, string(payload), qos})
}

func (c *client) unread() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.inbox)
}

// take waits for the next count messages.
func (c *client) take(t *testing.T, count int) []message {
	t.Helper()
	testnet.Eventually(t, func() error {
		if got := c.unread(); got < count {
			return fmt.Errorf("%d of %d messages have arrived", got, count)
		}
		return nil
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.inbox[:count]
	c.inbox = c.inbox[count:]
	return taken
}

// expect requires that these are the next messages to arrive.
func (c *client) expect(t *testing.T, want ...message) {
	t.Helper()
	for i, got := range c.take(t, len(want)) {
		if got != want[i] {
			t.Fatalf("message %d is %v, want %v", i, got, want[i])
		}
	}
}
