package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/tests/testnet"
)

func testEveryVersionAndQoS(t *testing.T, network *testnet.Network) {
	const topic = "mpei/main-building/room1/temp"
	var subscribers []*client
	for _, n := range network.Nodes {
		for _, v := range versions {
			subscribers = append(subscribers, subscribe(t, n, v, 2, topic))
		}
	}
	count := 0
	for _, v := range versions {
		for qos := range byte(3) {
			origin, m := network.Nodes[count%len(network.Nodes)], message{topic, "28.51", qos}
			count++ // equal readings are separate facts
			t.Run(fmt.Sprintf("%v at QoS %d", v, qos), func(t *testing.T) {
				must(t, connect(t, origin, v).send(m))
				if qos > 0 && len(recorded(t, origin, topic)) != count {
					t.Errorf("%s acknowledged a message that is not once in its ledger", origin.Name)
				}
				for _, subscriber := range subscribers {
					subscriber.expect(t, m)
				}
				records := recorded(t, origin, topic)
				if r := records[len(records)-1]; len(records) != count || r.Node != origin.Name || r.Member != origin.Member || r.Verdict != ledger.Accepted {
					t.Errorf("the last of %d records is %+v, want number %d, accepted, from %s", len(records), r, count, origin.Name)
				}
			})
		}
	}
}

func testWildcards(t *testing.T, network *testnet.Network) {
	const end = "end-of-wildcards"
	topics := []string{"site", "site/a", "site/a/temp", "site/b/temp", "site//temp", "site/a/b/temp", "sites/a/temp", end}
	matches := map[string][]string{
		"site/a/temp": {"site/a/temp"},
		"site/+":      {"site/a"},
		"site/+/temp": {"site/a/temp", "site/b/temp", "site//temp"},
		"+/a/temp":    {"site/a/temp", "sites/a/temp"},
		"site/#":      topics[:6],
		"site/a/#":    {"site/a", "site/a/temp", "site/a/b/temp"},
	}
	subscribers := map[string][]*client{}
	for filter := range matches {
		for i, v := range versions {
			subscribers[filter] = append(subscribers[filter], subscribe(t, network.Nodes[i+1], v, 0, filter, end))
		}
	}
	sender := connect(t, network.Nodes[0], mqtt311)
	for _, topic := range topics {
		must(t, sender.send(message{topic, "x", 1}))
	}
	for filter, matching := range matches {
		t.Run(filter, func(t *testing.T) {
			for _, subscriber := range subscribers[filter] {
				for _, topic := range matching {
					subscriber.expect(t, message{topic, "x", 0}) // at the subscription's QoS
				}
				subscriber.expect(t, message{end, "x", 0})
			}
		})
	}
}

func testOneOrder(t *testing.T, network *testnet.Network) {
	var subscribers []*client
	for i, n := range network.Nodes {
		subscribers = append(subscribers, subscribe(t, n, versions[i%len(versions)], 1, "order/#"))
	}
	publishers := startLoad(t, "order", network.Nodes...)
	publishers.advance(t)
	publishers.finish(t)
	network.AssertSameRoot(t)
	records := recorded(t, network.Nodes[0], "order/#")
	publishers.assertRecorded(t, records)
	for _, subscriber := range subscribers {
		subscriber.expect(t, messagesOf(records)...)
	}
}

func testIdle(t *testing.T, network *testnet.Network) {
	n := network.Nodes[0]
	c, m := subscribe(t, n, mqtt5, 1, "idle"), message{"idle", "x", 1}
	waitUntilStill(t, "an idle network's height", 5*time.Second, func() int64 { return int64(n.Head(t).Height) })
	must(t, n.Health())
	must(t, c.send(m))
	c.expect(t, m)
}
