package audit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cometbft/cometbft/crypto/ed25519"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// Network is what a genesis file lets an auditor trust.
type Network struct {
	Genesis *ledger.Genesis
	ChainID string

	founders []byte // the hash of the founding validators
}

// NewNetwork trusts a genesis file.
func NewNetwork(genesis *ledger.Genesis) *Network {
	return &Network{Genesis: genesis, ChainID: genesis.ChainID(), founders: votersHash(genesis.Nodes)}
}

// votersHash returns the hash that CometBFT gives the validators among some nodes.
func votersHash(nodes []ledger.Node) []byte {
	var validators []proof.Validator
	for _, node := range nodes {
		if node.Validator {
			validators = append(validators, proof.Validator{Key: node.Key, Power: ledger.VotingPower})
		}
	}
	slices.SortFunc(validators, func(a, b proof.Validator) int {
		return bytes.Compare(ed25519.PubKey(a.Key[:]).Address(), ed25519.PubKey(b.Key[:]).Address())
	})
	return ValidatorsHash(validators)
}

// Signed is a checkpoint that has been verified.
type Signed struct {
	*proof.Checkpoint
	// Signers are those who signed it, of len(Signed.Validators), in order of name.
	Signers []Signer
	// Handovers counts the changes of validators between the genesis file and the checkpoint.
	Handovers int
}

// Height is that of the signed header, which covers every block before it.
func (s *Signed) Height() int64 { return s.Signed.Header.Height }

// SignedAt says how fresh the checkpoint is.
func (s *Signed) SignedAt() time.Time { return s.Signed.Header.Time.UTC() }

// Signer is a validator. Node and Member are empty unless the genesis file has its key.
type Signer struct {
	Key          ledger.PublicKey
	Node, Member string
}

func (s Signer) String() string {
	if s.Node == "" {
		return fmt.Sprintf("the key %x", s.Key[:])
	}
	return fmt.Sprintf("%s (%s)", s.Member, s.Node)
}

func (n *Network) signer(key ledger.PublicKey) Signer {
	for _, node := range n.Genesis.Nodes {
		if node.Key == key {
			return Signer{Key: key, Node: node.Name, Member: node.Member}
		}
	}
	return Signer{Key: key}
}

// VerifyCheckpoint follows the changes of validators from the genesis file, and checks that the last ones signed c.
func (n *Network) VerifyCheckpoint(c *proof.Checkpoint) (*Signed, error) {
	signed := &Signed{Checkpoint: c}
	trusted, height := n.founders, int64(0)
	for i, s := range append(slices.Clip(c.Changes), c.Signed) {
		var err error
		switch h := &s.Header; {
		case h.ChainID != n.ChainID:
			return nil, fmt.Errorf("it is from the network %q, and the genesis file is that of %s: check that you have the right genesis file", h.ChainID, n.ChainID)
		case h.Height <= height:
			err = errors.New("it is out of order")
		case !bytes.Equal(ValidatorsHash(s.Validators), h.ValidatorsHash):
			err = errors.New("the validators listed are not those that it names")
		case !bytes.Equal(h.ValidatorsHash, trusted):
			err = errors.New("its validators are not the genesis file's, and no signed change leads to them")
		default:
			signed.Signers, err = n.verifyVotes(&s)
		}
		if err != nil {
			return nil, fmt.Errorf("the signed header at height %d: %w", s.Header.Height, err)
		}
		if i < len(c.Changes) && !bytes.Equal(trusted, s.Header.NextValidatorsHash) {
			signed.Handovers++
		}
		trusted, height = s.Header.NextValidatorsHash, s.Header.Height
	}
	commitment := c.Commitment()
	if hash := commitment.AppHash(); !bytes.Equal(hash[:], c.Signed.Header.AppHash) || !commitment.Time.UTC().Equal(c.Time) {
		return nil, errors.New("its size, root, time and state are not those that the validators signed")
	}
	if c.Size == 0 {
		return nil, errors.New("it covers no record, not even the genesis record")
	}
	return signed, nil
}

// verifyVotes returns who signed, if every vote is valid and they have more than two thirds of the power.
func (n *Network) verifyVotes(s *proof.SignedHeader) (signers []Signer, _ error) {
	total, err := validatorSet(s.Validators).TotalVotingPowerSafe()
	if err != nil {
		return nil, err
	}
	var voted int64
	for _, v := range s.Validators {
		if v.Power <= 0 {
			return nil, fmt.Errorf("%s has no voting power", n.signer(v.Key))
		}
		if v.Vote == nil {
			continue
		}
		message, err := VoteBytes(s, v.Vote.Time)
		if err != nil {
			return nil, err
		}
		if !ed25519.PubKey(v.Key[:]).VerifySignature(message, v.Vote.Signature) {
			return nil, fmt.Errorf("the signature of %s does not match it", n.signer(v.Key))
		}
		voted, signers = voted+v.Power, append(signers, n.signer(v.Key))
	}
	if 3*voted <= 2*total {
		return nil, fmt.Errorf("%d of %d validators signed it, and it needs more than two thirds of their power", len(signers), len(s.Validators))
	}
	slices.SortFunc(signers, func(a, b Signer) int { return strings.Compare(a.String(), b.String()) })
	return signers, nil
}
