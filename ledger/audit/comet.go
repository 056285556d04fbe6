package audit

import (
	"errors"
	"time"

	"github.com/cometbft/cometbft/crypto/ed25519"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	cmtversion "github.com/cometbft/cometbft/proto/tendermint/version"
	"github.com/cometbft/cometbft/types"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

func blockID(hash []byte, parts proof.Parts) types.BlockID {
	return types.BlockID{Hash: hash, PartSetHeader: types.PartSetHeader{Total: parts.Total, Hash: []byte(parts.Hash)}}
}

// HeaderHash returns the hash that CometBFT gives a header, or nil if it cannot have one.
func HeaderHash(h *proof.Header) []byte {
	header := types.Header{
		Version: cmtversion.Consensus{Block: h.BlockVersion, App: h.AppVersion},
		ChainID: h.ChainID, Height: h.Height, Time: h.Time, LastBlockID: blockID(h.LastBlockHash, h.LastParts),
		LastCommitHash: []byte(h.LastCommitHash), DataHash: []byte(h.DataHash),
		ValidatorsHash: []byte(h.ValidatorsHash), NextValidatorsHash: []byte(h.NextValidatorsHash),
		ConsensusHash: []byte(h.ConsensusHash), AppHash: []byte(h.AppHash), LastResultsHash: []byte(h.LastResultsHash),
		EvidenceHash: []byte(h.EvidenceHash), ProposerAddress: []byte(h.Proposer),
	}
	return header.Hash()
}

// ValidatorsHash returns the hash that CometBFT gives validators in this order.
func ValidatorsHash(validators []proof.Validator) []byte { return validatorSet(validators).Hash() }

func validatorSet(validators []proof.Validator) *types.ValidatorSet {
	set := &types.ValidatorSet{}
	for _, v := range validators {
		set.Validators = append(set.Validators, types.NewValidator(ed25519.PubKey(v.Key[:]), v.Power))
	}
	return set
}

// VoteBytes returns what a validator signs to precommit the header at a time.
func VoteBytes(s *proof.SignedHeader, at time.Time) ([]byte, error) {
	// CometBFT panics on either fault, and would take a block with no hash for a vote against.
	id := blockID(HeaderHash(&s.Header), s.Parts)
	if !id.IsComplete() {
		return nil, errors.New("its header or its parts are malformed")
	}
	if at.Unix() < 0 || at.Unix() > ledger.MaxTime.UTC().Unix() {
		return nil, errors.New("a vote's time is out of range")
	}
	return types.VoteSignBytes(s.Header.ChainID, &cmtproto.Vote{
		Type: cmtproto.PrecommitType, Height: s.Header.Height, Round: s.Round, BlockID: id.ToProto(), Timestamp: at,
	}), nil
}
