package consensus

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	abcitypes "github.com/cometbft/cometbft/abci/types"
	"github.com/cometbft/cometbft/crypto/ed25519"
	cmtversion "github.com/cometbft/cometbft/proto/tendermint/version"
	"github.com/cometbft/cometbft/types"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

func blockID(hash []byte, parts proof.Parts) types.BlockID {
	return types.BlockID{Hash: hash, PartSetHeader: types.PartSetHeader{Total: parts.Total, Hash: []byte(parts.Hash)}}
}

// verifySigned has CometBFT check that the trusted validators signed the header.
func verifySigned(s proof.SignedHeader, trusted []byte) error {
	h := s.Header
	header := types.Header{
		Version: cmtversion.Consensus{Block: h.BlockVersion, App: h.AppVersion}, ChainID: h.ChainID, Height: h.Height, Time: h.Time,
		LastBlockID: blockID(h.LastBlockHash, h.LastParts), LastCommitHash: []byte(h.LastCommitHash), DataHash: []byte(h.DataHash),
		ValidatorsHash: []byte(h.ValidatorsHash), NextValidatorsHash: []byte(h.NextValidatorsHash), ConsensusHash: []byte(h.ConsensusHash),
		AppHash: []byte(h.AppHash), LastResultsHash: []byte(h.LastResultsHash), EvidenceHash: []byte(h.EvidenceHash), ProposerAddress: []byte(h.Proposer),
	}
	commit, set := &types.Commit{Height: h.Height, Round: s.Round, BlockID: blockID(header.Hash(), s.Parts)}, &types.ValidatorSet{}
	for _, v := range s.Validators {
		key, vote := ed25519.PubKey(v.Key[:]), types.NewCommitSigAbsent()
		if v.Vote != nil {
			vote = types.CommitSig{BlockIDFlag: types.BlockIDFlagCommit, ValidatorAddress: key.Address(), Timestamp: v.Vote.Time, Signature: v.Vote.Signature}
		}
		set.Validators, commit.Signatures = append(set.Validators, types.NewValidator(key, v.Power)), append(commit.Signatures, vote)
	}
	if !bytes.Equal(set.Hash(), trusted) {
		return errors.New("its validators are not the trusted ones")
	}
	return set.VerifyCommit(h.ChainID, commit.BlockID, h.Height, commit)
}

// checkpoint returns a node's checkpoint, verified from genesis.
func (n *network) checkpoint(node *testNode, minSize int) *proof.Checkpoint {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 40*time.Second)
	defer cancel()
	c, err := node.Checkpoint(ctx, node.app, uint64(minSize))
	if err != nil {
		n.t.Fatalf("%s: %v", node.name, err)
	}
	trusted := cometGenesis(node.cfg.Genesis).ValidatorHash()
	for _, signed := range append(slices.Clone(c.Changes), c.Signed) {
		if err := verifySigned(signed, trusted); err != nil {
			n.t.Fatalf("%s: header %d: %v", node.name, signed.Header.Height, err)
		}
		trusted = signed.Header.NextValidatorsHash
	}
	if hash := c.Commitment().AppHash(); c.Size < uint64(minSize) || !bytes.Equal(hash[:], c.Signed.Header.AppHash) {
		n.t.Fatalf("%s: the checkpoint has size %d, want %d or more and the signed app hash", node.name, c.Size, minSize)
	}
	return c
}

func TestCheckpointsLeadFromGenesisAcrossChanges(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 4, 1)
	power := func(node int, power int64) []abcitypes.ValidatorUpdate {
		return []abcitypes.ValidatorUpdate{abcitypes.Ed25519ValidatorUpdate(n.nodes[0].cfg.Genesis.Nodes[node].Key[:], power)}
	}
	updates := map[int64][]abcitypes.ValidatorUpdate{1: power(0, 101), 3: power(3, 0), 4: power(4, 10)}
	for _, node := range n.nodes {
		node.app.updates = updates
	}
	wantChanges := func(node *testNode, minSize int) {
		t.Helper()
		var heights []int64
		for _, change := range n.checkpoint(node, minSize).Changes {
			heights = append(heights, change.Header.Height)
		}
		if want := []int64{2, 4, 5}; !slices.Equal(heights, want) {
			t.Fatalf("%s has changes at %v, want %v", node.name, heights, want)
		}
	}
	first, late := n.nodes[0], n.nodes[4]
	n.start(n.nodes[:4]...)
	for range 7 {
		n.send(first, 100)
		n.checkpoint(first, n.sent)
	}
	wantChanges(first, n.sent)
	n.start(late) // it fetches the blocks that the others voted on
	wantChanges(late, n.sent)

	// Alone, and with an app that must replay every block.
	n.stop(n.running()...)
	first.app = newTestApp(first.app.nodes)
	first.app.updates = updates
	n.start(first)
	wantChanges(first, n.sent)
	if before := n.checkpoint(first, 0); before != n.checkpoint(first, 0) {
		t.Error("the checkpoint of one height was made twice")
	}

	// A crash between a change and its block.
	headers, stray := first.storage.headers, first.storage.blocks.LoadBlockMeta(first.app.lastHeight()).Header
	commit, want := headers.LoadSeenCommit(stray.Height), headers.changesBefore(stray.Height)
	stray.Height++
	if err := headers.saveChange(&stray, commit); err != nil {
		t.Fatal(err)
	}
	n.stop(first)
	n.start(first)
	if got := first.storage.headers.changes; !reflect.DeepEqual(got, want) {
		t.Errorf("after a crash there are %d changes, want the same %d as before", len(got), len(want))
	}

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := first.Checkpoint(ctx, first.app, uint64(n.sent+1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("waiting for a record that never comes: %v", err)
	}
	stopped := first.Engine
	n.stop(first)
	if _, err := stopped.Checkpoint(t.Context(), first.app, uint64(n.sent+1)); !errors.Is(err, errStopped) {
		t.Errorf("waiting on a stopped node: %v", err)
	}
}

func TestWaitingForACheckpointEndsThePause(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 4)
	n.commit(1)
	first := n.nodes[0]
	n.checkpoint(first, n.sent)
	waitFor(t, "every link", func() bool { return len(first.roster.peers()) == 3 })
	// Every node is made to pause for far longer than the test waits, as if before a signing block.
	height := first.app.lastHeight()
	for _, node := range n.nodes {
		waitFor(t, "the pause", func() bool { return node.pacer.round().height == height+1 })
		node.pacer.mu.Lock()
		node.pacer.unproven, node.pacer.deadline = true, time.Now().Add(time.Hour)
		node.pacer.mu.Unlock()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	if _, err := first.Checkpoint(ctx, signedAfter{first.app, height}, uint64(n.sent)); err != nil {
		t.Fatal(err)
	}
	for _, node := range n.nodes {
		waitFor(t, node.name+" to be asked", func() bool {
			node.pacer.mu.Lock()
			defer node.pacer.mu.Unlock()
			return node.pacer.hurried == height+1
		})
	}
}

// signedAfter makes the headers up to a height look as if they signed an empty log.
type signedAfter struct {
	*testApp
	height int64
}

func (s signedAfter) Prior() (uint64, ledger.Commitment) {
	height, prior := s.testApp.Prior()
	if int64(height) <= s.height {
		prior.Size = 0
	}
	return height, prior
}

func TestNodesShowWhoIsOnline(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 4, 1)
	n.start(n.nodes...)
	n.commit(1)
	n.stop(n.nodes[3])
	waitFor(t, "all but node3 to be online", func() bool {
		nodes := n.nodes[0].Nodes()
		return len(nodes) == 5 && !slices.ContainsFunc(nodes, func(s ledger.ValidatorStatus) bool {
			return s.Online != (s.Name != "node3") || s.Validator != (s.Name != "node4") || (s.Online && s.Height == 0)
		})
	})
}
