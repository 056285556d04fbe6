package sessions

import (
	"fmt"
	"slices"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/testnet"
)

// readyTopic has a retained message. A client that has got it is known to be subscribed.
const readyTopic = "stock/ready"

// wish is what a stock subscriber is asked to do. It subscribes at QoS 1 to filter and to readyTopic.
type wish struct {
	id, filter string
	persistent bool
	will       string // a topic for the payload "gone", if not empty
}

// subscriber is a running stock client.
type subscriber struct {
	t     *testing.T
	lines chan string // each message as "<retain flag> <payload>"
	early []string    // those that came before readyTopic's
	die   func()      // ends it with no DISCONNECT
}

// stockClient drives one client program or library.
type stockClient struct {
	subscribe func(*testing.T, *testnet.Node, wish) *subscriber
	// publish sends a retained message at QoS 2.
	publish func(t *testing.T, n *testnet.Node, topic, payload string)
}

func newSubscriber(t *testing.T) *subscriber { return &subscriber{t: t, lines: make(chan string, 100)} }

func (s *subscriber) receive(retained bool, payload []byte) {
	s.lines <- fmt.Sprintf("%d %s", map[bool]int{true: 1}[retained], payload)
}

func (c stockClient) listen(t *testing.T, n *testnet.Node, w wish) *subscriber {
	t.Helper()
	publish(t, n, "sync", 1, "")
	s := c.subscribe(t, n, w)
	for {
		line := testnet.Receive(t, s.lines, "the subscription")
		if line == "1 ready" {
			return s
		}
		s.early = append(s.early, line)
	}
}

func (s *subscriber) take(count int) []string {
	s.t.Helper()
	for len(s.early) < count {
		s.early = append(s.early, testnet.Receive(s.t, s.lines, "a message"))
	}
	taken := s.early[:count]
	s.early = s.early[count:]
	return taken
}

func (s *subscriber) expect(want ...string) {
	s.t.Helper()
	if got := s.take(len(want)); !slices.Equal(got, want) {
		s.t.Fatalf("got %q, want %q", got, want)
	}
}

func testStockClients(t *testing.T, nodes []*testnet.Node) {
	ready := connect(t, nodes[0], clean())
	must(t, ready.publishAll([]*packets.Publish{{Topic: readyTopic, Payload: []byte("ready"), Retain: true}}))
	for name, client := range map[string]func(*testing.T) stockClient{
		"mosquitto 3.1.1":              func(t *testing.T) stockClient { return mosquitto(t, "mqttv311") },
		"mosquitto 5":                  func(t *testing.T) stockClient { return mosquitto(t, "mqttv5") },
		"Paho Python 3.1.1":            func(t *testing.T) stockClient { return pahoPython(t, "4") },
		"Paho Python 5":                func(t *testing.T) stockClient { return pahoPython(t, "5") },
		"Paho Go 3.1.1":                func(*testing.T) stockClient { return pahoGo3(dialTCP) },
		"Paho Go 5":                    func(*testing.T) stockClient { return pahoGo5(dialTCP) },
		"Paho Go 3.1.1 over WebSocket": func(*testing.T) stockClient { return pahoGo3(dialWebSocket) },
		"Paho Go 5 over WebSocket":     func(*testing.T) stockClient { return pahoGo5(dialWebSocket) },
	} {
		t.Run(name, func(t *testing.T) { exercise(t, nodes, client(t), "stock/"+name) })
	}
}

func exercise(t *testing.T, nodes []*testnet.Node, c stockClient, root string) {
	c.publish(t, nodes[0], root+"/retained", "kept")
	watcher := c.listen(t, nodes[1], wish{id: root + "/watcher", filter: root + "/retained"})
	watcher.expect("1 kept")

	session := wish{id: root, filter: root + "/data", persistent: true, will: root + "/retained"}
	c.listen(t, nodes[2], session).die()
	watcher.expect("0 gone")
	publish(t, nodes[0], root+"/data", 1, "first", "second")
	resumed := c.listen(t, nodes[3], session)
	publish(t, nodes[1], root+"/data", 1, "live")
	resumed.expect("0 first", "0 second", "0 live")

	shared := "$share/g/" + root + "/work"
	one, other := c.listen(t, nodes[0], wish{id: root + "/one", filter: shared}), c.listen(t, nodes[3], wish{id: root + "/other", filter: shared})
	publish(t, nodes[1], root+"/work", 1, numbers(0, 4)...)
	if got := slices.Sorted(slices.Values(slices.Concat(one.take(2), other.take(2)))); !slices.Equal(got, []string{"0 0", "0 1", "0 2", "0 3"}) {
		t.Errorf("the group got %q", got)
	}
}
