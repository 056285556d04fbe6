// Package signer signs a validator's votes and proposals, and never two that conflict,
// whenever the process is killed or the power is cut.
package signer

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/cometbft/cometbft/crypto"
	cmted25519 "github.com/cometbft/cometbft/crypto/ed25519"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"
)

// ErrRefused means that signing could contradict an earlier signature. Any other error is a failing disk.
var ErrRefused = errors.New("refusing to sign twice")

// The steps of a round, in order.
const (
	stepPropose = iota + 1
	stepPrevote
	stepPrecommit
)

// position orders the things that a validator signs.
type position struct {
	Height int64
	Round  int32
	Step   uint8
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.Height, q.Height), cmp.Compare(p.Round, q.Round), cmp.Compare(p.Step, q.Step))
}

// Signer is a types.PrivValidator for one goroutine.
type Signer struct {
	key  cmted25519.PrivKey
	file *stateFile
}

// Open reads the record of the last signature at path, and creates it if there is none.
func Open(path string, key ed25519.PrivateKey) (*Signer, error) {
	file, err := openStateFile(path)
	if err != nil {
		return nil, fmt.Errorf("signer state %s: %w", path, err)
	}
	return &Signer{key: cmted25519.PrivKey(key), file: file}, nil
}

// Close releases the file.
func (s *Signer) Close() error { return s.file.Close() }

// Height returns the height of the last signature, or 0.
func (s *Signer) Height() int64 { return s.file.last.At.Height }

// GetPubKey implements types.PrivValidator.
func (s *Signer) GetPubKey() (crypto.PubKey, error) { return s.key.PubKey(), nil }

// SignVote implements types.PrivValidator.
func (s *Signer) SignVote(chainID string, vote *cmtproto.Vote) (err error) {
	at := position{vote.Height, vote.Round, stepPrevote}
	if vote.Type == cmtproto.PrecommitType {
		at.Step = stepPrecommit
	}
	vote.Signature, err = s.sign(at, &vote.Timestamp, func() []byte { return types.VoteSignBytes(chainID, vote) })
	return err
}

// SignProposal implements types.PrivValidator.
func (s *Signer) SignProposal(chainID string, proposal *cmtproto.Proposal) (err error) {
	at := position{proposal.Height, proposal.Round, stepPropose}
	proposal.Signature, err = s.sign(at, &proposal.Timestamp, func() []byte { return types.ProposalSignBytes(chainID, proposal) })
	return err
}

// sign signs what encode returns, which includes *timestamp. Replay after a restart asks
// for the last signature again with a new time: it gets the old time, and so the same bytes.
func (s *Signer) sign(at position, timestamp *time.Time, encode func() []byte) ([]byte, error) {
	last := s.file.last
	order := at.compare(last.At)
	if order == 0 {
		*timestamp = time.Unix(last.Seconds, int64(last.Nanos)).UTC()
	}
	message := encode()
	digest := sha256.Sum256(message)
	switch {
	case order > 0:
		// A crash during the save leaves either record, and no signature has left the process.
		if err := s.file.save(record{at, timestamp.Unix(), int32(timestamp.Nanosecond()), digest}); err != nil {
			return nil, fmt.Errorf("save the signer state: %w", err)
		}
	case order < 0 || digest != last.Digest:
		return nil, fmt.Errorf("%w: asked for %+v after signing at %+v", ErrRefused, at, last.At)
	}
	return s.key.Sign(message)
}
