// Package sessions checks that a network of real processes acts as one MQTT broker:
// sessions, QoS, retained messages, wills and shared subscriptions, through failovers and crashes.
package sessions

import (
	"sync"
	"testing"

	"github.com/sealmq/sealmq/tests/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// TestNetwork runs its lanes at once, whatever -parallel allows, since the first three mostly wait.
// Each case has a network of its own.
func TestNetwork(t *testing.T) {
	var running sync.WaitGroup
	for _, lane := range [][]struct {
		name string
		run  func(*testing.T)
	}{
		{{"killed node", testKilledNode}},
		{{"paused node", testPausedNode}},
		{{"cut-off node", testCutOffNode}},
		{{"healthy", testHealthyNetwork}},
		{{"interrupted exchanges", testInterruptedExchanges}, {"kill in mid-stream", testKillInMidStream}},
		{{"model", testModel}, {"restart of all", testRestartOfAll}, {"catching up", testCatchingUp}},
	} {
		running.Go(func() {
			for _, tc := range lane {
				t.Run(tc.name, tc.run)
			}
		})
	}
	running.Wait()
}

// testHealthyNetwork runs the tests that harm no node on one network. Each keeps to its own topics.
func testHealthyNetwork(t *testing.T) {
	network := testnet.Start(t, testnet.Options{})
	for _, tc := range []struct {
		name string
		run  func(*testing.T, []*testnet.Node)
	}{
		{"backlog then live", testBacklogThenLive},
		{"quick moves", testQuickMoves},
		{"quick moves that drop the will", testMovesWithoutWill},
		{"takeover", testTakeover},
		{"takeover of a stuck connection", testStuckTakeover},
		{"expiry and will delay", testTimers},
		{"many retained messages", testManyRetained},
		{"retained then live", testRetainedThenLive},
		{"stuck subscriber", testStuckSubscriber},
		{"shared subscription", testSharedSubscription},
		{"stock clients", testStockClients},
		{"WebSocket keep-alive", testWebSocketKeepAlive},
		{"browser", testBrowser},
	} {
		t.Run(tc.name, func(t *testing.T) { tc.run(t, network.Nodes) })
	}
	network.AssertSameRoot(t)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
