// Package mqtt checks a real network against MQTT 3.1.1 and 5, packet by packet.
// Clause numbers are those of MQTT 5 unless they say otherwise.
package mqtt

import (
	"crypto/rand"
	"flag"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

const (
	v31  = rawmqtt.V31
	v311 = rawmqtt.V311
	v5   = rawmqtt.V5
)

// The reason codes that the tests expect.
const (
	noSubscription     = 0x11
	malformedPacket    = 0x81
	protocolError      = 0x82
	rejectedByContract = 0x83
	notAuthorized      = 0x87
	serverBusy         = 0x89
	badAuthMethod      = 0x8C
	keepAliveTimeout   = 0x8D
	takenOver          = 0x8E
	filterInvalid      = 0x8F
	topicInvalid       = 0x90
	idNotFound         = 0x92
	receiveMaxExceeded = 0x93
	aliasInvalid       = 0x94
	packetTooLarge     = 0x95
	quotaExceeded      = 0x97
)

const contract = `name: range
topics: [judged/#]
rules:
  - {name: plausible, require: value < 100, else: reject}
  - {name: usual, require: value < 10, else: flag}
`

func TestMain(m *testing.M) {
	// The tests spend their time waiting for timers and blocks, so many can share a core.
	if err := flag.Set("test.parallel", "24"); err != nil {
		panic(err)
	}
	testnet.Main(m)
}

// TestNetwork runs each scenario as a subtest named after its function, all on one network.
func TestNetwork(t *testing.T) {
	t.Parallel()
	network := testnet.Start(t, testnet.Options{Contracts: []string{contract}})
	for _, scenario := range slices.Concat(
		connectScenarios, publishScenarios, subscribeScenarios, retainedScenarios, sessionScenarios, willScenarios, ledgerScenarios, localScenarios,
	) {
		name := runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name()
		(&stage{t, network}).run(name[strings.LastIndex(name, ".")+1:], scenario)
	}
}

// stage is a test with topics and client ids of its own.
type stage struct {
	*testing.T
	network *testnet.Network
}

func (s *stage) run(name string, scenario func(*stage)) {
	s.Run(name, func(t *testing.T) {
		t.Parallel()
		scenario(&stage{t, s.network})
	})
}

func (s *stage) inEachVersion(scenario func(s *stage, version byte)) {
	s.run("3.1.1", func(s *stage) { scenario(s, v311) })
	s.run("5", func(s *stage) { scenario(s, v5) })
}

// inEachSession runs a scenario with a clean session and with a persistent one, which share little code.
func (s *stage) inEachSession(scenario func(s *stage, hello *packets.Connect)) {
	s.run("clean", func(s *stage) { scenario(s, s.hello(v5, "subject")) })
	s.run("persistent", func(s *stage) { scenario(s, s.persistent(v5, "subject")) })
}

// own returns a topic or client id that no other test uses. Its first level names the test.
func (s *stage) own(name string) string { return strings.ReplaceAll(s.Name(), "/", ".") + "/" + name }

func (s *stage) hello(version byte, name string) *packets.Connect {
	return rawmqtt.Hello(version, s.own(name))
}

func (s *stage) persistent(version byte, name string) *packets.Connect {
	return rawmqtt.Persistent(version, s.own(name))
}

func (s *stage) dial(node int, version byte) *rawmqtt.Client {
	s.Helper()
	return rawmqtt.Dial(s, s.network.Nodes[node].MQTT, version)
}

func (s *stage) connect(node int, hello *packets.Connect) *rawmqtt.Client {
	s.Helper()
	return rawmqtt.Connect(s, s.network.Nodes[node].MQTT, hello)
}

// publisher returns a new MQTT 5 client of node 0. Subscribers use the other nodes.
func (s *stage) publisher() *rawmqtt.Client {
	s.Helper()
	return s.connect(0, rawmqtt.Hello(v5, ""))
}

// subscriber returns a new MQTT 5 client of node 1, which will get nothing live that was acknowledged before.
func (s *stage) subscriber(filter string, qos byte) *rawmqtt.Client {
	s.Helper()
	c := s.connect(1, rawmqtt.Hello(v5, ""))
	s.catchUp(c)
	c.Subscribe(filter, qos)
	return c
}

// catchUp returns when the client's node has all that any node has acknowledged.
func (s *stage) catchUp(c *rawmqtt.Client) {
	s.Helper()
	c.Publish("$unread", "", 1)
}

func (s *stage) publish(c *rawmqtt.Client, p *packets.Publish) {
	s.Helper()
	equal(s, "reason code", c.PublishWith(p), 0)
}

func (s *stage) retain(c *rawmqtt.Client, topic, payload string) {
	s.Helper()
	s.publish(c, &packets.Publish{Topic: topic, Payload: []byte(payload), QoS: 1, Retain: true})
}

// peek requires that the next packet is a message with this payload.
func (s *stage) peek(c *rawmqtt.Client, payload string) *packets.Publish {
	s.Helper()
	m := c.Message()
	if string(m.Payload) != payload {
		s.Fatalf("got %v, want the payload %q", m, payload)
	}
	return m
}

// take is peek, and acknowledges the message.
func (s *stage) take(c *rawmqtt.Client, payload string) *packets.Publish {
	s.Helper()
	m := s.peek(c, payload)
	c.Ack(m)
	return m
}

// expectNoMore requires that nothing in the ledger so far is still to come: a new message comes first.
func (s *stage) expectNoMore(c *rawmqtt.Client) {
	s.Helper()
	last := "$last/" + rand.Text()
	c.Subscribe(last, 0)
	c.Publish(last, "last", 0)
	s.take(c, "last")
}

func equal[T any](s *stage, what string, got, want T) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// deep returns a topic with this many levels.
func deep(root string, levels int) string {
	return root + strings.Repeat("/x", levels-1-strings.Count(root, "/"))
}
