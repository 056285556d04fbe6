// Package testnet runs real networks for tests. Each node is a process of its own: the
// test binary run again, so that the race detector and Go's test cache cover the nodes.
//
//	func TestMain(m *testing.M) { testnet.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		network := testnet.Start(t, testnet.Options{})
//		network.Nodes[3].Kill(t)
//		// Connect to network.Nodes[0].MQTT.
//	}
//
// A network lasts as long as the test that started it, so subtests can share one.
// A data race, a panic or an unasked exit in any node fails that test.
package testnet

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sealmq/sealmq/internal/node"
)

// Options describe a network. The zero value is four validators with no contracts.
type Options struct {
	Nodes     int
	Contracts []string           // YAML sources, in force from the first block
	Configure func(*node.Config) // edits each node's configuration
	// Closed makes the network deny by default, as a real one does.
	Closed                bool
	PasswordFile, ACLFile string // every node gets a copy
}

// Network is a network on loopback, in which node i is the validator of member org<i>.
type Network struct {
	Nodes []*Node
}

// Start makes a network, starts it and waits until every node is healthy.
func Start(t testing.TB, options Options) *Network {
	t.Helper()
	network := New(t, options)
	for _, n := range network.Nodes {
		n.Start(t)
	}
	network.WaitHealthy(t)
	return network
}

// New writes a network's files, and starts no node.
func New(t testing.TB, options Options) *Network {
	t.Helper()
	plan := node.Testnet{Dir: t.TempDir(), Nodes: cmp.Or(options.Nodes, 4), Ports: FreePorts(t), PasswordFile: options.PasswordFile, ACLFile: options.ACLFile}
	if plan.Nodes > MaxNodes {
		t.Fatalf("a test network has at most %d nodes, not %d", MaxNodes, plan.Nodes)
	}
	for i, source := range options.Contracts {
		plan.Contracts = append(plan.Contracts, node.ContractFile{Name: fmt.Sprintf("contract %d", i), Source: []byte(source)})
	}
	must(t, plan.Write())
	if options.Closed {
		closeGenesis(t, plan)
	}
	network := &Network{}
	for i := range plan.Nodes {
		n := newNode(t, plan.HomeDir(i))
		if options.Configure != nil {
			n.Configure(t, options.Configure)
		}
		network.Nodes = append(network.Nodes, n)
	}
	return network
}

func closeGenesis(t testing.TB, plan node.Testnet) {
	t.Helper()
	genesis, err := node.ReadGenesis(plan.GenesisPath())
	must(t, err)
	genesis.Open = false
	data, err := genesis.JSON()
	must(t, err)
	must(t, os.WriteFile(plan.GenesisPath(), data, 0o644))
	for i := range plan.Nodes {
		must(t, os.WriteFile(filepath.Join(plan.HomeDir(i), "genesis.json"), data, 0o644))
	}
}

// Running returns the nodes that are not stopped, killed or paused.
func (nw *Network) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(nw.Nodes), func(n *Node) bool { return n.process == nil || n.paused })
}

// WaitHealthy waits until every running node is healthy.
func (nw *Network) WaitHealthy(t testing.TB) {
	t.Helper()
	for _, n := range nw.Running() {
		n.WaitHealthy(t)
	}
}
