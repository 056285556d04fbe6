// Package rpc serves a ledger over JSON-RPC 2.0, and is a client for it.
//
// Calls take their parameters by name. Reads also answer a plain GET, in the
// same envelope. A record is shown with every field that its leaf hash covers.
package rpc

import (
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// The methods' names.
const (
	methodHeight  = "GetCurrentBlockHeight"
	methodBlock   = "GetBlock"
	methodDeliver = "DeliverTransaction"
)

// Head is the result of GetCurrentBlockHeight: the log after the node's newest block.
type Head struct {
	ChainID string      `json:"chain_id"`
	Height  uint64      `json:"height"`
	Time    time.Time   `json:"time"`
	Hash    ledger.Hash `json:"hash"`
	Size    uint64      `json:"size"` // records in the whole log
	Root    ledger.Hash `json:"root"`
}

func headOf(chainID string, b ledger.Block) Head {
	return Head{ChainID: chainID, Height: b.Height, Time: b.Time.UTC(), Hash: b.Hash(chainID), Size: b.Size, Root: b.Root}
}

// Block is the result of GetBlock: the log after that block, and the records that it added.
type Block struct {
	Head
	Records []Record `json:"records"`
}

// Message is what DeliverTransaction publishes.
type Message struct {
	Topic   string `json:"topic"`
	Payload []byte `json:"payload"`
	QoS     byte   `json:"qos"`
	Retain  bool   `json:"retain"`
}

// Record is a ledger.Record as JSON shows it. It has the salt, and never the salt's seed.
type Record struct {
	Kind       ledger.Kind        `json:"kind"`
	Index      uint64             `json:"index"`
	Height     uint64             `json:"height"`
	Time       time.Time          `json:"time"`
	Node       string             `json:"node"`
	Member     string             `json:"member"`
	Topic      string             `json:"topic"`
	Seq        uint64             `json:"seq"`
	Replaces   uint64             `json:"replaces"`
	Verdict    ledger.Verdict     `json:"verdict"`
	Checks     []ledger.Check     `json:"checks"`
	Device     string             `json:"device"`
	Received   time.Time          `json:"received"`
	QoS        byte               `json:"qos"`
	Retain     bool               `json:"retain"`
	Properties *ledger.Properties `json:"properties"`
	Payload    []byte             `json:"payload"`
	Salt       ledger.Salt        `json:"salt"`
}

func recordOf(r *ledger.Record) Record {
	return Record{
		Kind: r.Kind, Index: r.Index, Height: r.Height, Time: r.Time.UTC(), Node: r.Node, Member: r.Member,
		Topic: r.Topic, Seq: r.Seq, Replaces: r.Replaces, Verdict: r.Verdict, Checks: r.Checks,
		Device: r.Device, Received: r.Received.UTC(), QoS: r.QoS, Retain: r.Retain,
		Properties: r.Properties, Payload: r.Payload, Salt: r.Salt,
	}
}

// Ledger returns the record in the form that is hashed.
func (r *Record) Ledger() ledger.Record {
	return ledger.Record{
		Header: ledger.Header{
			Kind: r.Kind, Index: r.Index, Height: r.Height, Time: ledger.TimeOf(r.Time), Node: r.Node, Member: r.Member,
			Topic: r.Topic, Seq: r.Seq, Replaces: r.Replaces, Verdict: r.Verdict, Checks: r.Checks,
		},
		Body: ledger.Body{
			Device: r.Device, Received: ledger.TimeOf(r.Received), QoS: r.QoS, Retain: r.Retain,
			Properties: r.Properties, Payload: r.Payload,
		},
		Salt: r.Salt,
	}
}
