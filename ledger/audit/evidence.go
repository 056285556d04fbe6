package audit

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// Evidence is what a proof or a bundle has shown.
type Evidence struct {
	Checkpoint *Signed
	Records    []proof.Leaf // by index; a proof has one
	IsBundle   bool
}

// Verify checks the JSON of a proof or a bundle, which may still be in its JSON-RPC response.
func (n *Network) Verify(data []byte) (*Evidence, error) {
	var outline struct {
		JSONRPC *string        `json:"jsonrpc"`
		Format  *int           `json:"format"`
		Record  jsontext.Value `json:"record"`
		Records jsontext.Value `json:"records"`
	}
	err := json.Unmarshal(data, &outline)
	if err == nil && outline.JSONRPC != nil {
		if data, err = resultOf(data); err != nil {
			return nil, err
		}
		err = json.Unmarshal(data, &outline)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not the JSON of a proof or a bundle: %w", err)
	case outline.Format == nil || (outline.Record == nil && outline.Records == nil):
		return nil, errors.New(`it lacks "format" or "record": give the result of GetProof, or a bundle from sealmq export`)
	case *outline.Format != ledger.Format:
		return nil, fmt.Errorf("it has format %d, and this sealmq reads format %d", *outline.Format, ledger.Format)
	case outline.Records != nil:
		bundle, err := decodeExactly[proof.Bundle](data)
		if err != nil {
			return nil, err
		}
		return n.verifyRecords(&bundle.Checkpoint, bundle.Records, true)
	}
	single, err := decodeExactly[proof.Proof](data)
	if err != nil {
		return nil, err
	}
	return n.verifyRecords(&single.Checkpoint, []proof.Inclusion{single.Inclusion}, false)
}

func resultOf(response []byte) ([]byte, error) {
	var envelope struct {
		JSONRPC string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Result  jsontext.Value `json:"result"`
		Error   jsontext.Value `json:"error"`
	}
	if err := json.Unmarshal(response, &envelope, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("it is not a JSON-RPC response: %w", err)
	}
	if envelope.Error != nil {
		return nil, fmt.Errorf("it is a node's refusal and not a proof: %s", envelope.Error)
	}
	if envelope.Result == nil {
		return nil, errors.New(`it is JSON-RPC with no "result": save the node's response to GetProof`)
	}
	return envelope.Result, nil
}

func (n *Network) verifyRecords(checkpoint *proof.Checkpoint, records []proof.Inclusion, isBundle bool) (*Evidence, error) {
	signed, err := n.VerifyCheckpoint(checkpoint)
	if err != nil {
		return nil, fmt.Errorf("its checkpoint: %w", err)
	}
	if len(records) == 0 {
		return nil, errors.New("it has no record")
	}
	evidence, sequences := &Evidence{Checkpoint: signed, IsBundle: isBundle}, sequences{}
	for i := range records {
		leaf, err := records[i].Verify(signed.Size, signed.Root)
		if err != nil {
			return nil, err
		}
		if i > 0 && leaf.Index <= records[i-1].Record.Index {
			return nil, fmt.Errorf("record %d comes after record %d: the records are repeated or out of order", leaf.Index, records[i-1].Record.Index)
		}
		if err := sequences.advance(&leaf.Header); err != nil {
			return nil, fmt.Errorf("record %d follows a gap: %w", leaf.Index, err)
		}
		evidence.Records = append(evidence.Records, leaf)
	}
	return evidence, nil
}

// sequences holds the last sequence number of each topic seen.
type sequences map[string]*uint64

// advance requires that h is the next record of its topic, if the topic has been seen.
func (s sequences) advance(h *ledger.Header) error {
	last := s[h.Topic]
	if last == nil {
		s[strings.Clone(h.Topic)] = new(h.Seq) // a clone, so that the key does not pin a whole stretch
		return nil
	}
	if *last++; h.Seq != *last {
		return outOfSequence(h, *last)
	}
	return nil
}

func outOfSequence(h *ledger.Header, due uint64) error {
	return fmt.Errorf("it is number %d of the topic %q, where number %d is due", h.Seq, h.Topic, due)
}
