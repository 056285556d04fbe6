// Package rpc serves a ledger over JSON-RPC 2.0, and is a client for it.
//
// Calls take their parameters by name. Reads also answer a plain GET, in the
// same envelope. A record is shown with every field that its leaf hash covers.
package rpc

import (
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// Head is the result of GetCurrentBlockHeight: the log after the node's newest block.
type Head struct {
	ChainID string      `json:"chain_id"`
	Height  uint64      `json:"height"`
	Time    time.Time   `json:"time"`
	Hash    ledger.Hash `json:"hash"`
	First   uint64      `json:"first"` // the index of the block's first record, if it has any
	Size    uint64      `json:"size"`  // records in the whole log
	Root    ledger.Hash `json:"root"`
}

func headOf(chainID string, b ledger.Block) Head {
	return Head{ChainID: chainID, Height: b.Height, Time: b.Time.UTC(), Hash: b.Hash(chainID), First: b.First, Size: b.Size, Root: b.Root}
}

// Block is the result of GetBlock: the log after that block, and the records that it added.
type Block struct {
	Head
	Records []Record `json:"records"`
}

// Record is a record as JSON shows it.
type Record = proof.Record
