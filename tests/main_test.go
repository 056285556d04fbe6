// Package tests checks whole networks from the outside, through stock clients.
package tests

import (
	"slices"
	"testing"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/ledger/topic"
	"github.com/sealmq/sealmq/tests/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// TestHealthyNetwork runs the tests that harm no node on one network. Each keeps to its own topics.
func TestHealthyNetwork(t *testing.T) {
	t.Parallel()
	network := testnet.Start(t, testnet.Options{Contracts: []string{freezerContract}})
	for _, tc := range []struct {
		name string
		run  func(*testing.T, *testnet.Network)
	}{
		{"every version and QoS", testEveryVersionAndQoS},
		{"wildcards", testWildcards},
		{"one order", testOneOrder},
		{"mosquitto clients", testMosquittoClients},
		{"python client", testPythonClient},
		{"verdicts", testVerdicts},
		{"RPC", testRPC},
		{"bad RPC calls", testBadCalls},
		{"bad packets", testBadPackets},
		{"packet limit", testPacketLimit},
		{"idle", testIdle},
	} {
		t.Run(tc.name, func(t *testing.T) { tc.run(t, network) })
	}
	network.AssertSameRoot(t)
}

// recorded returns the records that a node holds now under a topic filter.
func recorded(t *testing.T, n *testnet.Node, filter string) []rpc.Record {
	t.Helper()
	return slices.DeleteFunc(n.Ledger(t), func(r rpc.Record) bool { return !topic.Match(filter, r.Topic) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
