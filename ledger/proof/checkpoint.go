package proof

import (
	"encoding/hex"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// Hex is bytes that are hexadecimal in text.
type Hex []byte

// MarshalText implements encoding.TextMarshaler.
func (h Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// Checkpoint shows that the validators signed a log of some size and root. With the genesis file it is complete.
type Checkpoint struct {
	// The preimage of the signed header's app hash.
	Size  uint64      `json:"size"`
	Root  ledger.Hash `json:"root"`
	Time  time.Time   `json:"time"`
	State ledger.Hash `json:"state"`

	Signed SignedHeader `json:"signed"`
	// Changes are the earlier headers that name other validators for the next height, oldest first.
	Changes []SignedHeader `json:"changes"`
}

// Commitment returns the preimage of the app hash.
func (c *Checkpoint) Commitment() ledger.Commitment {
	return ledger.Commitment{Size: c.Size, Root: c.Root, Time: ledger.TimeOf(c.Time), State: c.State}
}

// SignedHeader is a CometBFT header with the precommits that decided it.
type SignedHeader struct {
	Header     Header      `json:"header"`
	Round      int32       `json:"round"`
	Parts      Parts       `json:"parts"`
	Validators []Validator `json:"validators"` // all of the height's, in the order that they are hashed
}

// Header has the fields of CometBFT's block header.
type Header struct {
	BlockVersion       uint64    `json:"block_version"`
	AppVersion         uint64    `json:"app_version"`
	ChainID            string    `json:"chain_id"`
	Height             int64     `json:"height"`
	Time               time.Time `json:"time"`
	LastBlockHash      Hex       `json:"last_block_hash"`
	LastParts          Parts     `json:"last_parts"`
	LastCommitHash     Hex       `json:"last_commit_hash"`
	DataHash           Hex       `json:"data_hash"`
	ValidatorsHash     Hex       `json:"validators_hash"`
	NextValidatorsHash Hex       `json:"next_validators_hash"`
	ConsensusHash      Hex       `json:"consensus_hash"`
	AppHash            Hex       `json:"app_hash"`
	LastResultsHash    Hex       `json:"last_results_hash"`
	EvidenceHash       Hex       `json:"evidence_hash"`
	Proposer           Hex       `json:"proposer"`
}

// Parts identifies the pieces in which a block travelled. Votes sign it beside the block's hash.
type Parts struct {
	Total uint32 `json:"total"`
	Hash  Hex    `json:"hash"`
}

// Validator is a key that may vote at a height, with its precommit for the block if the header has one.
type Validator struct {
	Key   ledger.PublicKey `json:"key"`
	Power int64            `json:"power"`
	Vote  *Vote            `json:"vote,omitzero"`
}

// Vote is a validator's precommit.
type Vote struct {
	Time      time.Time `json:"time"`
	Signature Hex       `json:"signature"`
}

// Proof shows that one record is in the ledger.
type Proof struct {
	Format int `json:"format"`
	Inclusion
	Checkpoint Checkpoint `json:"checkpoint"`
}

// Bundle shows the records of some topics, each topic's without a gap, and nothing of any other topic.
type Bundle struct {
	Format     int         `json:"format"`
	Records    []Inclusion `json:"records"` // by index
	Checkpoint Checkpoint  `json:"checkpoint"`
}
