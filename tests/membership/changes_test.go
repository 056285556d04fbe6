package membership

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/tests/testnet"
)

// waitUnhealthy waits until /healthz gives a cause with the text.
func waitUnhealthy(t *testing.T, n *testnet.Node, text string) {
	t.Helper()
	testnet.Eventually(t, func() error {
		if err := n.Health(); err == nil || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("the health of %s is %w, want %q", n.Name, err, text)
		}
		return nil
	})
}

const (
	removed = "removed" // in both causes, for a node may be cut off before it has the block that removes it
	refused = "the validators refuse this node's key"
)

func (c *consortium) proof(n *testnet.Node, index uint64) []byte {
	proof, err := n.RPC.GetProof(c.t.Context(), index)
	must(c.t, err)
	data, err := json.Marshal(proof)
	must(c.t, err)
	return data
}

func (c *consortium) audit() {
	c.t.Helper()
	auditor, err := audit.NewAuditor(audit.NewNetwork(c.genesis))
	must(c.t, err)
	var nodes []audit.Node
	for _, n := range slices.Backward(c.Nodes) {
		nodes = append(nodes, audit.Node{Name: n.Name, Source: n.RPC})
	}
	_, err = auditor.Run(c.t.Context(), nodes...)
	must(c.t, err)
}

func TestChangesUnderLoad(t *testing.T) {
	t.Parallel()
	c := found(t, 4)
	first, second, rekeyed, leaver := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Nodes[3]
	reader := subscribe(t, second, "reader", "load/steady")
	steady, leaving, oldKey := publish(t, first, "steady"), publish(t, leaver, "leaving"), publish(t, rekeyed, "old-key")
	steady.advance(t)
	early := first.Head(t).Size - 1
	proofs := [][]byte{c.proof(first, early)}

	t.Log("a stranger is refused until an act adds it, and then serves clients as a follower")
	joiner, terms := c.newcomer("node4", "org4", c.Nodes...)
	joiner.Start(t)
	waitUnhealthy(t, joiner, refused)
	if head, err := joiner.RPC.GetCurrentBlockHeight(t.Context()); err == nil && head.Height > 0 {
		t.Fatalf("a stranger has fetched %d blocks", head.Height)
	}
	terms.Kind, terms.Member, terms.Key = governance.AddMember, "org4", c.memberKey("org4")
	c.enact(first, terms)
	c.welcome(joiner)
	joinersReader := subscribe(t, joiner, "joiners-reader", "load/joined")
	joined := publish(t, joiner, "joined")
	joined.advance(t)

	t.Log("it becomes a validator, and another is removed")
	c.enact(joiner, governance.Terms{Kind: governance.SetValidator, Node: joiner.Name, Validator: true})
	leaving.advance(t)
	c.enact(first, governance.Terms{Kind: governance.RemoveMember, Member: leaver.Member})
	waitUnhealthy(t, leaver, removed)
	c.forget(leaver)
	steady.advance(t)

	t.Log("a validator's key is replaced while the old one still runs, so blocks need the newcomer's votes")
	heir, terms := c.newcomer(rekeyed.Name, rekeyed.Member, first, second)
	terms.Kind = governance.ReplaceNodeKey
	oldKey.advance(t)
	c.enact(first, terms)
	waitUnhealthy(t, rekeyed, removed)
	c.forget(rekeyed)
	steady.advance(t)

	t.Log("an act that would halt the chain is refused")
	if err := c.submit(first, governance.Terms{Kind: governance.RemoveNode, Node: second.Name}); err == nil || !strings.Contains(err.Error(), "would halt") {
		t.Fatalf("removing one of the three validators that run gave %v", err)
	}
	// The founders' own lists still give the old machine, so the heir calls them. The joiner goes by the act.
	heir.Start(t)
	c.welcome(heir)
	newKey := publish(t, heir, "new-key")
	newKey.advance(t)

	t.Log("a validator becomes a follower again, so blocks need the heir's votes")
	c.enact(first, governance.Terms{Kind: governance.SetValidator, Node: joiner.Name})
	for _, p := range []*publisher{steady, joined, newKey} {
		p.advance(t)
		p.stop(t)
	}
	steady.assertDelivered(t, reader)
	joined.assertDelivered(t, joinersReader)

	t.Log("everything restarts")
	c.AssertSameRoot(t)
	everyone := append([]*testnet.Node{leaver, rekeyed}, c.Nodes...)
	cutOffAt := leaver.Head(t).Height
	testnet.Kill(t, everyone...)
	for _, n := range everyone {
		n.Start(t)
	}
	c.WaitHealthy(t)
	waitUnhealthy(t, leaver, removed)
	waitUnhealthy(t, rekeyed, removed)
	last := publish(t, joiner, "last")
	last.advance(t)
	last.stop(t)
	c.AssertSameRoot(t)
	if height := leaver.Head(t).Height; height != cutOffAt {
		t.Errorf("the removed node went from height %d to %d", cutOffAt, height)
	}

	records := heir.Ledger(t)
	for _, p := range []*publisher{steady, leaving, oldKey, joined, newKey, last} {
		p.assertRecorded(t, records)
	}
	for _, proof := range append(proofs, c.proof(heir, early), c.proof(joiner, uint64(len(records)-1))) {
		_, err := audit.NewNetwork(c.genesis).Verify(proof)
		must(t, err)
	}
	c.audit()
}

func TestANodeJoinsWhenEveryFounderHasGone(t *testing.T) {
	t.Parallel()
	c := found(t, 1)
	founder := c.Nodes[0]
	successor, terms := c.newcomer("successor", "org1", founder)
	terms.Kind, terms.Member, terms.Key = governance.AddMember, "org1", c.memberKey("org1")
	c.enact(founder, terms)
	successor.Start(t)
	c.welcome(successor)
	c.enact(successor, governance.Terms{Kind: governance.SetValidator, Node: successor.Name, Validator: true})
	c.enact(successor, governance.Terms{Kind: governance.SetValidator, Node: founder.Name})
	c.enact(successor, governance.Terms{Kind: governance.RemoveMember, Member: founder.Member})
	waitUnhealthy(t, founder, removed)
	c.forget(founder)

	late, terms := c.newcomer("late", "org1", successor)
	terms.Kind, terms.Member = governance.AddNode, "org1"
	c.enact(successor, terms)
	late.Start(t)
	c.welcome(late)
	p := publish(t, late, "late")
	p.advance(t)
	p.stop(t)
	c.AssertSameRoot(t)
	c.audit()
}

func TestAResumedNodeIsNotHealthyUntilItHasCaughtUp(t *testing.T) {
	t.Parallel()
	c := found(t, 4)
	first, sleeper := c.Nodes[0], c.Nodes[3]
	sleeper.Pause(t)
	time.Sleep(11 * time.Second) // the others hang up, so the blocks that follow are not in its sockets
	p := publish(t, first, "meanwhile")
	for range 10 {
		p.advance(t)
	}
	missed := first.Head(t).Height
	p.advance(t)
	p.stop(t)
	sleeper.Resume(t)
	sleeper.WaitHealthy(t)
	if height := sleeper.Head(t).Height; height < missed {
		t.Errorf("it was healthy at height %d, and had missed up to %d", height, missed)
	}
}
