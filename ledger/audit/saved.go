package audit

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// savedFormat versions a saved audit, the notary's state included.
const savedFormat = 1

// saved is an audit's progress. It is the auditor's own note and is believed; the digest only detects damage.
type saved struct {
	Format     int              `json:"audit_format"`
	Checkpoint proof.Checkpoint `json:"checkpoint"`
	Position   position         `json:"position"`
	Digest     ledger.Hash      `json:"digest"`
}

func (s saved) digest() (ledger.Hash, error) {
	s.Digest = ledger.Hash{}
	hash := sha256.New()
	err := json.MarshalWrite(hash, s, json.Deterministic(true))
	return ledger.Hash(hash.Sum(nil)), err
}

// Save returns what Resume needs to go on from here, also after a run that was interrupted.
// It returns nil if there is nothing to keep: no checkpoint yet, or an audit that has failed.
func (a *Auditor) Save() (_ []byte, err error) {
	if worthKeeping := a.signed != nil && a.failure == nil; !worthKeeping {
		return nil, nil
	}
	s := saved{Format: savedFormat, Checkpoint: *a.signed.Checkpoint, Position: a.replay.position}
	if s.Digest, err = s.digest(); err != nil {
		return nil, err
	}
	return json.Marshal(s, json.Deterministic(true), jsontext.WithIndent(" "))
}

// Resume returns an auditor that goes on where a saved one was. Its first run proves that the ledger extends the saved checkpoint.
func Resume(network *Network, data []byte) (*Auditor, error) {
	var s saved
	err := json.Unmarshal(data, &s)
	switch {
	case s.Format > savedFormat:
		return nil, fmt.Errorf("it has format %d, and this sealmq reads format %d", s.Format, savedFormat)
	case err != nil:
		return nil, fmt.Errorf("it is not a saved audit: %w", err)
	case s.Format != savedFormat:
		return nil, errors.New("it is not a saved audit")
	}
	if digest, err := s.digest(); err != nil || digest != s.Digest || s.Position.State == nil {
		return nil, errors.New("it is damaged")
	}
	a := &Auditor{network: network}
	if a.signed, err = network.VerifyCheckpoint(&s.Checkpoint); err != nil {
		return nil, err
	}
	a.replay, err = newReplay(network.Genesis, s.Position)
	return a, err
}
