package consensus

import (
	"context"
	"errors"
	"maps"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	abcitypes "github.com/cometbft/cometbft/abci/types"
	cmtconsensus "github.com/cometbft/cometbft/consensus"
	cmtcons "github.com/cometbft/cometbft/proto/tendermint/consensus"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"

	"github.com/sealmq/sealmq/ledger"
)

func TestAllNodesApplyOneOrder(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]struct{ validators, followers int }{
		"one validator":                  {1, 0},
		"four validators and a follower": {4, 1},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t, size.validators, size.followers)
			var precommits atomic.Int64
			n.nodes[0].cfg.BeforeBlock = func() { precommits.Add(1) }
			n.start(n.nodes...)
			for range 5 {
				for i := range 8 * len(n.nodes) {
					n.send(n.nodes[i%len(n.nodes)], 20_000)
				}
				n.settle()
			}
			if precommits.Load() == 0 {
				t.Error("BeforeBlock was never called")
			}
			for _, node := range n.nodes {
				waitFor(t, "a healthy status", func() bool { s := node.Status(); return s.Quorum && s.CaughtUp })
			}
		})
	}
}

func TestLargestBatchCommits(t *testing.T) {
	n := startNetwork(t, 2)
	n.send(n.nodes[0], ledger.MaxBatchBytes)
	n.settle()
}

func TestIdleNetworkWritesOnlyWhatIsDue(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 4)
	n.commit(2)
	first := n.nodes[0]
	waitFor(t, "a header with the last app hash", func() bool { return !first.storage.unproven(first.comet.state.GetState()) })

	// A batch behind a gap is no reason for a block.
	missing := n.seal(first, 10)
	n.send(first, 10)
	before := first.app.lastHeight()
	time.Sleep(time.Second)
	if after := first.app.lastHeight(); after != before {
		t.Errorf("an idle network went from height %d to %d", before, after)
	}

	due := ledger.TimeOf(time.Now().Add(100 * time.Millisecond))
	for _, node := range n.nodes {
		node.app.with(func() { node.app.due = due })
	}
	waitFor(t, "the block that is due", func() bool { _, pending := first.app.NextDue(); return !pending })
	first.Send(missing)
	n.settle()
}

func TestOneDownAndCatchingUp(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 4)
	n.commit(2)
	down := n.nodes[3]
	n.stop(down)
	n.commit(20)
	n.start(down)
	n.settle()
	waitFor(t, "it to report that it has caught up", func() bool { return down.Status().CaughtUp })

	// Now nothing commits without its votes.
	n.stop(n.nodes[0])
	n.commit(5)
}

func TestTwoDownThenBack(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 4)
	n.commit(2)
	n.stop(n.nodes[2:]...)
	first, applied := n.nodes[0], n.sent
	n.send(first, 100)
	waitFor(t, "the loss of both to be logged", func() bool { return first.logs.FilterMessage("no contact with a peer").Len() >= 2 })
	if status := first.Status(); status.Quorum || status.Silent["node3"] < lostAfter {
		t.Errorf("with two of four down, the status is %+v", status)
	}
	if len(first.app.order()) != applied {
		t.Fatal("two of four committed a batch")
	}
	n.start(n.nodes[2:]...)
	n.settle()
	waitFor(t, "their return to be logged", func() bool { return first.logs.FilterMessage("in contact with a peer again").Len() >= 2 })
}

func TestRestartOfAllInMidHeight(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 4)
	for i := range 4 {
		n.commit(1)
		batch := n.seal(n.nodes[i], 100_000)
		n.nodes[i].Send(batch)
		time.Sleep(time.Duration(i) * 2 * time.Millisecond)
		n.stop(n.nodes...)
		n.nodes[i].app = newTestApp(n.nodes[i].app.nodes)
		n.start(n.nodes...)
		n.nodes[i].Send(batch)
		n.settle()
	}
}

// With node0 and node1 cut off from each other and node3 down, every block needs node2 to relay.
func TestRepairRelaysAroundABrokenLink(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 4, 0)
	for i, node := range n.nodes[:2] {
		node.cfg.Peers = maps.Clone(node.cfg.Peers)
		delete(node.cfg.Peers, n.nodes[1-i].name)
	}
	n.start(n.nodes[:3]...)
	n.send(n.nodes[0], 100_000)
	n.settle()
}

// crashingApp has the node's files copied at one moment of one block, as a crash would leave them.
type crashingApp struct {
	*testApp
	inCommit bool
	crash    func()
}

func (a *crashingApp) FinalizeBlock(ctx context.Context, req *abcitypes.RequestFinalizeBlock) (*abcitypes.ResponseFinalizeBlock, error) {
	if !a.inCommit && len(req.Txs) > 1 && len(a.order()) == 2 {
		a.crash()
		return nil, errors.New("crashed")
	}
	return a.testApp.FinalizeBlock(ctx, req)
}

func (a *crashingApp) Commit(ctx context.Context, req *abcitypes.RequestCommit) (*abcitypes.ResponseCommit, error) {
	if len(a.order()) == 3 {
		a.crash()
		return nil, errors.New("crashed")
	}
	return a.testApp.Commit(ctx, req)
}

func TestRecoveryFromACrashInsideABlock(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ inCommit, appLost bool }{
		"app level with the state": {},
		"app ahead of the state":   {inCommit: true},
		"app far behind":           {inCommit: true, appLost: true},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t, 1, 0)
			node := n.nodes[0]
			var left string
			var err error
			node.Engine, err = Start(node.cfg, &crashingApp{node.app, c.inCommit, func() { left = snapshot(t, node.cfg.Dir) }})
			if err != nil {
				t.Fatal(err)
			}
			n.commit(2)
			n.send(node, 100)
			<-node.Done()
			if err := node.Err(); err == nil || !strings.Contains(err.Error(), "crashed") {
				t.Errorf("Err() = %v, want the app's error", err)
			}
			if err := node.Stop(); err != nil {
				t.Fatal(err)
			}

			node.cfg.Dir = left
			if c.appLost {
				node.app = newTestApp(node.app.nodes)
			}
			n.start(node)
			n.settle()
			n.commit(1)
			if node.logs.FilterMessageSnippet("replay").Len() > 0 {
				t.Error("the write-ahead log could not be replayed")
			}
		})
	}
}

func TestOneLyingPeerCannotHoldANodeBack(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 4)
	n.commit(1)
	for range 5 {
		n.nodes[3].roster.broadcast(heightMessage(kindHeartbeat, 1<<40))
		n.commit(1)
		if _, frontier := n.nodes[0].roster.survey(); frontier >= 1<<40 {
			t.Fatal("one peer's claim moved the frontier")
		}
	}
}

func TestHeldBatchesWaitAndNothingSpins(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 4, 1)
	var holding atomic.Bool
	for _, node := range n.nodes[:4] { // the follower sees no fault in itself
		node.cfg.Hold = func(name string) bool { return holding.Load() && name == "node4" }
	}
	n.start(n.nodes...)
	n.commit(1)
	holding.Store(true)
	first, applied := n.nodes[0], n.sent
	n.send(n.nodes[4], 100)
	n.send(first, 100)
	waitFor(t, "the batch that is not held", func() bool { return len(first.app.order()) > applied })

	// A validator claims without pause that a height has started.
	before, start := first.app.lastHeight(), time.Now()
	for time.Since(start) < 2*joinDelay {
		liar := n.nodes[3]
		liar.roster.broadcast(encodeComet(cmtconsensus.VoteChannel, &cmtcons.Vote{Vote: &cmtproto.Vote{
			Type: cmtproto.PrevoteType, Height: liar.pacer.round().height, ValidatorAddress: make([]byte, 20), Signature: make([]byte, 64),
		}}))
		time.Sleep(5 * time.Millisecond)
	}
	if blocks := first.app.lastHeight() - before; blocks > 2+int64(time.Since(start)/joinDelay) {
		t.Errorf("forged votes made %d blocks in %v", blocks, time.Since(start))
	}
	if len(first.app.order()) != applied+1 {
		t.Error("a held batch was applied")
	}
	holding.Store(false)
	n.settle()
}

func TestAPausedNodeForgetsWhatItHeard(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 4)
	n.commit(1)
	first := n.nodes[0]
	waitFor(t, "it to catch up", func() bool { return first.Status().CaughtUp })
	n.stop(n.nodes[1:]...) // it has heard them too lately to miss them yet
	first.roster.mu.Lock()
	first.roster.awake = first.roster.awake.Add(-time.Minute)
	first.roster.mu.Unlock()
	if status := first.Status(); status.Quorum || status.CaughtUp {
		t.Errorf("on waking, the status is %+v", status)
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	n := startNetwork(t, 1)
	n.commit(1)
	n.stop(n.nodes...)
	for name, c := range map[string]struct {
		change func(*Config)
		want   string
	}{
		"port in use":   {func(c *Config) { c.Listen = busy.Addr().String() }, busy.Addr().String()},
		"other genesis": {func(c *Config) { c.Genesis = testGenesis(1, 1) }, "belong to network"},
	} {
		cfg := n.nodes[0].cfg
		c.change(&cfg)
		if _, err := Start(cfg, n.nodes[0].app); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %s", name, err, c.want)
		}
	}
	n.start(n.nodes...) // no failed start kept the port or the lock
}
