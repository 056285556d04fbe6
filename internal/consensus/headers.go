package consensus

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	dbm "github.com/cometbft/cometbft-db"
	sm "github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/store"
	"github.com/cometbft/cometbft/types"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// headers is the block store as consensus writes to it. It copies each header that changes
// the validators to a table of its own, since every later checkpoint needs it.
type headers struct {
	*store.BlockStore
	states sm.Store
	table  dbm.DB

	mu      sync.Mutex
	changes []proof.SignedHeader // all of table, oldest first; only ever appended to
}

func loadHeaders(blocks *store.BlockStore, states sm.Store, table dbm.DB) (*headers, error) {
	h := &headers{BlockStore: blocks, states: states, table: table, changes: []proof.SignedHeader{}}
	iter, err := table.Iterator(nil, nil)
	if err != nil {
		return nil, err
	}
	for ; iter.Valid() && err == nil; iter.Next() {
		var change proof.SignedHeader
		// One that a crash left without its block is saved again with it.
		if err = json.Unmarshal(iter.Value(), &change); change.Header.Height <= blocks.Height() {
			h.changes = append(h.changes, change)
		}
	}
	if err := errors.Join(err, iter.Close()); err != nil {
		return nil, fmt.Errorf("load the changes of validators: %w", err)
	}
	return h, nil
}

// SaveBlock writes a change ahead of its block, whose sync covers both. So no crash leaves a
// block without its change, and replay has nothing to mend. Like CometBFT it panics if it cannot write.
func (h *headers) SaveBlock(block *types.Block, parts *types.PartSet, commit *types.Commit) {
	if !bytes.Equal(block.ValidatorsHash, block.NextValidatorsHash) {
		if err := h.saveChange(&block.Header, commit); err != nil {
			panic(fmt.Errorf("save the change of validators at height %d: %w", block.Height, err))
		}
	}
	h.BlockStore.SaveBlock(block, parts, commit)
}

func (h *headers) saveChange(header *types.Header, commit *types.Commit) error {
	change, err := h.show(header, commit)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(change)
	if err != nil {
		return err
	}
	h.mu.Lock()
	h.changes = append(h.changes, change)
	h.mu.Unlock()
	return h.table.Set(binary.BigEndian.AppendUint64(nil, uint64(header.Height)), encoded)
}

// changesBefore returns the changes of validators below a height. They are shared.
func (h *headers) changesBefore(height int64) []proof.SignedHeader {
	h.mu.Lock()
	defer h.mu.Unlock()
	end := len(h.changes)
	for end > 0 && h.changes[end-1].Header.Height >= height {
		end--
	}
	return slices.Clip(h.changes[:end])
}

// signed returns the header of a stored block with the votes that decided it.
func (h *headers) signed(height int64) (proof.SignedHeader, error) {
	meta, commit := h.LoadBlockMeta(height), h.LoadSeenCommit(height)
	if meta == nil || commit == nil {
		return proof.SignedHeader{}, fmt.Errorf("block %d is not stored", height)
	}
	return h.show(&meta.Header, commit)
}

func (h *headers) show(header *types.Header, commit *types.Commit) (proof.SignedHeader, error) {
	set, err := h.states.LoadValidators(header.Height)
	if err != nil {
		return proof.SignedHeader{}, err
	}
	validators := make([]proof.Validator, set.Size())
	for i, v := range set.Validators {
		validators[i] = proof.Validator{Key: ledger.PublicKey(v.PubKey.Bytes()), Power: v.VotingPower}
		if vote := commit.Signatures[i]; vote.BlockIDFlag == types.BlockIDFlagCommit {
			validators[i].Vote = &proof.Vote{Time: vote.Timestamp.UTC(), Signature: vote.Signature}
		}
	}
	return proof.SignedHeader{Header: showHeader(header), Round: commit.Round, Parts: showParts(commit.BlockID), Validators: validators}, nil
}

func showParts(id types.BlockID) proof.Parts {
	return proof.Parts{Total: id.PartSetHeader.Total, Hash: proof.Hex(id.PartSetHeader.Hash)}
}

func showHeader(h *types.Header) proof.Header {
	return proof.Header{
		BlockVersion: h.Version.Block, AppVersion: h.Version.App, ChainID: h.ChainID, Height: h.Height, Time: h.Time.UTC(),
		LastBlockHash: proof.Hex(h.LastBlockID.Hash), LastParts: showParts(h.LastBlockID),
		LastCommitHash: proof.Hex(h.LastCommitHash), DataHash: proof.Hex(h.DataHash),
		ValidatorsHash: proof.Hex(h.ValidatorsHash), NextValidatorsHash: proof.Hex(h.NextValidatorsHash),
		ConsensusHash: proof.Hex(h.ConsensusHash), AppHash: proof.Hex(h.AppHash),
		LastResultsHash: proof.Hex(h.LastResultsHash), EvidenceHash: proof.Hex(h.EvidenceHash), Proposer: proof.Hex(h.ProposerAddress),
	}
}
