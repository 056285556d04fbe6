// Package membership tests networks whose nodes, validators and quotas change while they run.
package membership

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/internal/keyfile"
	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/tests/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// consortium is a network in which every member approves every act.
type consortium struct {
	*testnet.Network
	t          *testing.T
	genesis    *ledger.Genesis
	memberKeys map[string]string // the path of each
}

func found(t *testing.T, nodes int) *consortium {
	c := &consortium{Network: testnet.Start(t, testnet.Options{Nodes: nodes}), t: t, memberKeys: map[string]string{}}
	c.genesis = openHome(t, c.Nodes[0]).Genesis
	for _, n := range c.Nodes {
		c.memberKeys[n.Member] = node.MemberKeyPath(n.Home)
	}
	return c
}

func openHome(t *testing.T, n *testnet.Node) *node.Home {
	t.Helper()
	home, err := node.OpenHome(n.Home)
	must(t, err)
	return home
}

// newcomer prepares a node that the genesis file lacks, with an empty disk and the addresses
// of the given peers. It returns the terms that describe it, for an act of any kind to complete.
func (c *consortium) newcomer(name, member string, peers ...*testnet.Node) (*testnet.Node, governance.Terms) {
	t := c.t
	n := testnet.New(t, testnet.Options{Nodes: 1}).Nodes[0]
	n.Name, n.Member = name, member
	if c.memberKeys[member] == "" {
		c.memberKeys[member] = node.MemberKeyPath(n.Home)
	}
	card := &founding.Card{Member: member, MemberKey: c.memberKey(member), Node: name, Address: openHome(t, n).Config.P2P.Listen}
	must(t, node.Introduce(n.Home, card))
	must(t, node.WriteCard(node.CardPath(n.Home), card))
	n.Configure(t, func(config *node.Config) {
		clear(config.P2P.Peers)
		for _, peer := range peers {
			config.P2P.Peers[peer.Name] = openHome(t, peer).Config.P2P.Listen
		}
	})
	genesis, err := c.genesis.JSON()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(n.Home, "genesis.json"), genesis, 0o644))
	return n, governance.Terms{Node: name, NodeKey: card.NodeKey, Address: card.Address}
}

func (c *consortium) memberKey(member string) ledger.PublicKey {
	key, err := keyfile.Read(c.memberKeys[member])
	must(c.t, err)
	return ledger.PublicKeyOf(key)
}

// submit has a node propose an act and bring it, fully approved, to the network.
func (c *consortium) submit(via *testnet.Node, terms governance.Terms) error {
	charter, err := via.RPC.GetCharter(c.t.Context())
	must(c.t, err)
	act := charter.Propose(terms, ledger.TimeOf(time.Now().Add(time.Hour)))
	for member, path := range c.memberKeys {
		key, err := keyfile.Read(path)
		must(c.t, err)
		act.Approve(member, key)
	}
	_, err = via.RPC.SubmitAct(c.t.Context(), act)
	return err
}

// enact repeats an act that is refused, as one is while the last change of validators takes effect.
func (c *consortium) enact(via *testnet.Node, terms governance.Terms) {
	c.t.Helper()
	testnet.Eventually(c.t, func() error { return c.submit(via, terms) })
}

// welcome waits for a started node to be healthy, and counts it among the network's.
func (c *consortium) welcome(n *testnet.Node) {
	c.t.Helper()
	n.WaitHealthy(c.t)
	c.Nodes = append(c.Nodes, n)
}

func (c *consortium) forget(n *testnet.Node) {
	c.Nodes = slices.DeleteFunc(c.Nodes, func(other *testnet.Node) bool { return other == n })
}
