package consensus

import (
	cstypes "github.com/cometbft/cometbft/consensus/types"
	"github.com/cometbft/cometbft/types"
)

// forgetTwins drops a block that has the hash of one that over 2/3 voted for, but other bytes.
//
// A block's hash does not fix its encoding, so a lying proposer can send one validator a twin
// of what it sends the rest. Votes tell the two apart, but CometBFT matches the block in hand
// by hash alone, and then panics, again at each restart. Without the twin it takes its usual
// path for a block that it has yet to receive. Call this under the consensus lock.
func forgetTwins(rs *cstypes.RoundState) {
	for number := range rs.Round + 1 {
		polka, _ := rs.Votes.Prevotes(number).TwoThirdsMajority()
		if number == rs.Round {
			forgetProposedTwin(rs, polka)
		}
		if number > rs.LockedRound { // as with any later polka for another block
			forgetLockedTwin(rs, polka)
		}
		decided, _ := rs.Votes.Precommits(number).TwoThirdsMajority()
		forgetProposedTwin(rs, decided)
		forgetLockedTwin(rs, decided)
	}
}

func isTwin(block *types.Block, parts *types.PartSet, of types.BlockID) bool {
	return !parts.HasHeader(of.PartSetHeader) && block.HashesTo(of.Hash)
}

func forgetProposedTwin(rs *cstypes.RoundState, of types.BlockID) {
	if isTwin(rs.ProposalBlock, rs.ProposalBlockParts, of) {
		rs.ProposalBlock, rs.ProposalBlockParts = nil, types.NewPartSetFromHeader(of.PartSetHeader)
	}
}

func forgetLockedTwin(rs *cstypes.RoundState, of types.BlockID) {
	if isTwin(rs.LockedBlock, rs.LockedBlockParts, of) {
		rs.LockedRound, rs.LockedBlock, rs.LockedBlockParts = -1, nil, nil
	}
}
