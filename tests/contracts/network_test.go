package contracts

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/go-json-experiment/json"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/testnet"
)

// client is Eclipse Paho, subscribed to every message and to missed deadlines.
type client struct {
	paho.Client
	mu    sync.Mutex
	inbox []string // each "topic payload"
}

func await(t *testing.T, token paho.Token) {
	t.Helper()
	if !token.WaitTimeout(testnet.Patience) || token.Error() != nil {
		t.Fatalf("the node did not confirm: %v", token.Error())
	}
}

func connect(t *testing.T, n *testnet.Node) *client {
	t.Helper()
	c := &client{Client: paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + n.MQTT).SetAutoReconnect(false).SetKeepAlive(0))}
	await(t, c.Connect())
	t.Cleanup(func() { c.Disconnect(100) })
	await(t, c.SubscribeMultiple(map[string]byte{"#": 1, ledger.MissedTopicPrefix + "#": 1}, func(_ paho.Client, m paho.Message) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.inbox = append(c.inbox, m.Topic()+" "+string(m.Payload()))
	}))
	return c
}

func (c *client) has(prefix string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.inbox, func(message string) bool { return strings.HasPrefix(message, prefix) })
}

// consortium is a network with a client on each node.
type consortium struct {
	*testnet.Network
	clients []*client
}

func (c *consortium) connect(t *testing.T) {
	c.clients = nil
	for _, n := range c.Nodes {
		c.clients = append(c.clients, connect(t, n))
	}
}

// publish sends a message as a member, and requires its record to have a verdict and, in order, exactly the failed rules.
func (c *consortium) publish(t *testing.T, member int, topic, payload string, verdict ledger.Verdict, failed ...string) {
	t.Helper()
	await(t, c.clients[member].Publish(topic, 1, false, payload))
	var last rpc.Record
	for _, r := range c.Nodes[member].Ledger(t) {
		if r.Kind == ledger.KindPublish {
			last = r
		}
	}
	var got []string
	for _, failure := range last.Checks[0].Failed {
		got = append(got, failure.Rule)
	}
	if last.Topic != topic || last.Verdict != verdict || !slices.Equal(got, failed) {
		t.Fatalf("%s %s was %s with %v failed, want %s with %v", last.Topic, last.Payload, last.Verdict, got, verdict, failed)
	}
}

// everyoneGets waits until each node has delivered a message that starts with each prefix.
func (c *consortium) everyoneGets(t *testing.T, prefixes ...string) {
	t.Helper()
	testnet.Eventually(t, func() error {
		for i, client := range c.clients {
			for _, prefix := range prefixes {
				if !client.has(prefix) {
					return fmt.Errorf("node %d has not delivered %s", i, prefix)
				}
			}
		}
		return nil
	})
}

// states returns all that the contracts keep, which must be the same on every node.
func (c *consortium) states(t *testing.T) []ledger.ContractState {
	t.Helper()
	c.AssertSameRoot(t)
	byNode := make([][]ledger.ContractState, len(c.Nodes))
	for i, n := range c.Nodes {
		for _, contract := range must(n.RPC.GetContracts(t.Context(), "")).Contracts {
			byNode[i] = append(byNode[i], must(n.RPC.GetContractState(t.Context(), rpc.StateQuery{Contract: contract.Name})).States...)
		}
		if !reflect.DeepEqual(byNode[i], byNode[0]) {
			t.Fatalf("node %d keeps %v\nnode 0 keeps %v", i, byNode[i], byNode[0])
		}
	}
	return byNode[0]
}

// deadline replaces those of the examples. No step depends on being done within it.
const deadline = 2 * time.Second

func TestExamplesOnFourNodes(t *testing.T) {
	t.Parallel()
	sources := examples("every: 15m", "every: "+deadline.String(), "within: 48h", "within: "+deadline.String())
	c := &consortium{Network: testnet.Start(t, testnet.Options{Contracts: sources})}
	c.connect(t)
	for _, part := range []struct {
		name string
		run  func(*testing.T, *consortium)
	}{
		{"shape", testShape}, {"metering", testMetering}, {"custody", testCustody}, {"cold chain", testColdChain},
		{"deadlines", testDeadlines}, {"restart", testRestart},
	} {
		if !t.Run(part.name, func(t *testing.T) { part.run(t, c) }) {
			return
		}
	}
	c.AssertSameRoot(t)
}

func testShape(t *testing.T, c *consortium) {
	c.publish(t, 0, "doors/bad", `{"contact":true,"battery":101}`, ledger.Rejected, "door-report")
	c.publish(t, 1, "doors/dock", `{"contact":true,"battery":87}`, ledger.Accepted)
	c.everyoneGets(t, "doors/dock ")
}

func testMetering(t *testing.T, c *consortium) {
	c.publish(t, 0, "meters/m1/kwh", "1000", ledger.Accepted)
	c.publish(t, 1, "meters/m1/kwh", "999", ledger.Rejected, "never-falls")
	c.publish(t, 2, "bills/m1", "forged", ledger.Rejected, "bill")
	c.publish(t, 3, "meters/m1/kwh", "1100", ledger.Flagged, "plausible-rate")
	c.everyoneGets(t, `bills/m1 {"kwh":100,"owed":31,"by":"org3"}`)
	for i, client := range c.clients {
		if slices.ContainsFunc([]string{"doors/bad", "meters/m1/kwh 999", "bills/m1 forged"}, client.has) {
			t.Errorf("node %d delivered a rejected message", i)
		}
	}
}

func testCustody(t *testing.T, c *consortium) {
	const handOver = `{"shipment":"S-17","to":"org2"}`
	c.publish(t, 0, "custody/packed", handOver, ledger.Accepted)
	c.publish(t, 1, "custody/packed", handOver, ledger.Rejected, "in-order")
	c.publish(t, 1, "custody/shipped", handOver, ledger.Rejected, "holder-hands-over")
	c.publish(t, 0, "custody/shipped", handOver, ledger.Accepted)
	c.publish(t, 3, "custody/received", handOver, ledger.Rejected, "receiver-confirms")
}

func testColdChain(t *testing.T, c *consortium) {
	c.publish(t, 0, "fleet/s1/temp", "400", ledger.Rejected, "plausible", "in-range")
	c.publish(t, 1, "fleet/s1/temp", "9", ledger.Flagged, "in-range")
	c.publish(t, 2, "fleet/s1/temp", "9.5", ledger.Flagged, "in-range")
	c.publish(t, 3, "fleet/s2/temp", "4.5", ledger.Accepted)
}

// testDeadlines publishes nothing.
func testDeadlines(t *testing.T, c *consortium) {
	c.everyoneGets(t, "$ledger/missed/fleet/s2/temp ", `alerts/s2 {"alert":"the sensor has been silent`,
		"$ledger/missed/custody/shipped ", `custody-overdue/org2 {"shipment":"S-17","from":"org0"}`)
	for _, r := range c.Nodes[0].Ledger(t) {
		var miss struct {
			LastMessage time.Time `json:"last_message"`
		}
		// An idle chain makes a block a minute anyway, and a deadline must not wait for that.
		if r.Kind == ledger.KindDeadline && (json.Unmarshal(r.Payload, &miss) != nil || r.Time.Sub(miss.LastMessage) < deadline || r.Time.Sub(miss.LastMessage) > 45*time.Second) {
			t.Errorf("%s was recorded at %v", r.Payload, r.Time)
		}
	}
}

func testRestart(t *testing.T, c *consortium) {
	before := c.states(t)
	testnet.Kill(t, c.Nodes...)
	for _, n := range c.Nodes {
		n.Start(t)
	}
	c.WaitHealthy(t)
	if after := c.states(t); len(before) != 4 || !reflect.DeepEqual(before, after) {
		t.Fatalf("the state was %v\nand is now %v", before, after)
	}
	c.connect(t)
	c.publish(t, 1, "meters/m1/kwh", "1099", ledger.Rejected, "never-falls")
	c.publish(t, 2, "custody/received", `{"shipment":"S-17"}`, ledger.Accepted)
	c.publish(t, 0, "fleet/s1/temp", "10", ledger.Flagged, "in-range", "three-in-a-row")
	c.everyoneGets(t, "$ledger/missed/fleet/s1/temp ", "alerts/s1 ")
}
