package consensus

import (
	"slices"
	"testing"
	"time"

	cmted25519 "github.com/cometbft/cometbft/crypto/ed25519"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	sm "github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"
)

// script plays the three other validators to one real node, at height 1.
type script struct {
	t             *testing.T
	node          *testNode
	validators    *types.ValidatorSet
	genuine, twin encodedBlock
}

type encodedBlock struct {
	id    types.BlockID
	parts *types.PartSet
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newScript(t *testing.T) *script {
	n := newNetwork(t, 4, 0)
	validators := must(sm.MakeGenesisState(cometGenesis(n.nodes[0].cfg.Genesis))).Validators
	// The real node is the last to have a turn as proposer.
	last := validators.CopyIncrementProposerPriority(3).GetProposer().PubKey
	node := n.nodes[slices.IndexFunc(n.nodes, func(node *testNode) bool { return cmted25519.PrivKey(node.cfg.Key).PubKey().Equals(last) })]
	n.start(node)

	block := must(node.comet.state.GetState().MakeBlock(1, nil, &types.Commit{}, nil, validators.GetProposer().Address))
	encode := func(suffix ...byte) encodedBlock {
		parts := types.NewPartSetFromData(append(must(must(block.ToProto()).Marshal()), suffix...), types.BlockPartSizeBytes)
		return encodedBlock{types.BlockID{Hash: block.Hash(), PartSetHeader: parts.Header()}, parts}
	}
	const unknownField = 15 << 3
	return &script{t, node, validators, encode(), encode(unknownField, 1)}
}

func (s *script) sign(validator *types.Validator, message []byte) []byte {
	for i := range s.validators.Size() {
		if key := cmted25519.PrivKey(testKey(i)); key.PubKey().Equals(validator.PubKey) {
			return must(key.Sign(message))
		}
	}
	s.t.Fatal("no such validator")
	return nil
}

func (s *script) propose(round int32, block encodedBlock) {
	proposer := s.validators.GetProposer()
	if round > 0 {
		proposer = s.validators.CopyIncrementProposerPriority(round).GetProposer()
	}
	proposal := types.NewProposal(1, round, -1, block.id)
	proposal.Signature = s.sign(proposer, types.ProposalSignBytes(s.node.cfg.Genesis.ChainID(), proposal.ToProto()))
	if err := s.node.comet.state.SetProposal(proposal, "peer"); err != nil {
		s.t.Fatal(err)
	}
	s.send(round, block)
}

func (s *script) send(round int32, block encodedBlock) {
	if err := s.node.comet.state.AddProposalBlockPart(1, round, block.parts.GetPart(0), "peer"); err != nil {
		s.t.Fatal(err)
	}
}

func (s *script) vote(kind cmtproto.SignedMsgType, round int32, block encodedBlock) {
	for i, validator := range s.validators.Validators {
		if validator.PubKey.Equals(cmted25519.PrivKey(s.node.cfg.Key).PubKey()) {
			continue
		}
		vote := &types.Vote{
			Type: kind, Height: 1, Round: round, BlockID: block.id, Timestamp: time.Now(),
			ValidatorAddress: validator.Address, ValidatorIndex: int32(i),
		}
		vote.Signature = s.sign(validator, types.VoteSignBytes(s.node.cfg.Genesis.ChainID(), vote.ToProto()))
		must(s.node.comet.state.AddVote(vote, "peer"))
	}
}

func TestATwinOfTheDecidedBlockDoesNoHarm(t *testing.T) {
	t.Parallel()
	const prevote, precommit = cmtproto.PrevoteType, cmtproto.PrecommitType
	for name, play := range map[string]func(*script){
		"before the prevotes": func(s *script) {
			s.propose(0, s.twin)
			s.vote(prevote, 0, s.genuine)
			s.vote(precommit, 0, s.genuine)
		},
		"before the precommits alone": func(s *script) {
			s.propose(0, s.twin)
			s.vote(precommit, 0, s.genuine)
		},
		"after the prevotes of a later round": func(s *script) {
			s.vote(prevote, 1, s.genuine)
			s.propose(1, s.twin)
			s.vote(precommit, 1, s.genuine)
		},
		"locked in an earlier round": func(s *script) {
			s.propose(0, s.twin)
			s.vote(prevote, 0, s.twin)
			s.vote(precommit, 1, s.genuine)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			play(s)
			s.send(0, s.genuine)
			waitFor(t, "block 1", func() bool { return s.node.app.lastHeight() == 1 || s.node.Err() != nil })
			if err := s.node.Err(); err != nil {
				t.Fatal(err)
			}
			if stored := s.node.storage.blocks.LoadBlockMeta(1).BlockID; !stored.Equals(s.genuine.id) {
				t.Errorf("stored %v, want %v", stored, s.genuine.id)
			}
		})
	}
}
