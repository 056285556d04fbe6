package store

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// merkleLog is as much of the RFC 6962 tree as appending needs.
type merkleLog struct {
	frontier []byte // the roots of the perfect subtrees, left to right
	root     ledger.Hash
	tree     *compact.Range
	ranges   compact.RangeFactory
	hasher   ledger.Hasher
	nodes    proof.NodeHasher // holds one block's hashes
}

func resumeLog(size uint64, frontier []byte) (*merkleLog, error) {
	l := &merkleLog{}
	l.ranges.Hash = l.nodes.Children
	return l, l.resume(size, frontier)
}

func (l *merkleLog) resume(size uint64, frontier []byte) (err error) {
	l.frontier = frontier
	l.nodes.Reset()
	if l.tree, err = l.ranges.NewRange(0, size, slices.Collect(slices.Chunk(frontier, sha256.Size))); err != nil {
		return err
	}
	root, err := l.tree.GetRootHash(nil)
	if size == 0 {
		root = rfc6962.DefaultHasher.EmptyRoot()
	}
	copy(l.root[:], root)
	return err
}

func (l *merkleLog) size() uint64 { return l.tree.End() }

// append adds records, and returns the hashes worth keeping of the subtrees that they complete.
func (l *merkleLog) append(records []ledger.Record, limits *limits) (kept subtrees, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	var large bool
	visit := func(id compact.NodeID, hash []byte) {
		if id.Level >= limits.keptLevel || (id.Level == 0 && large) {
			if kept == nil {
				kept = subtrees{}
			}
			kept[id] = ledger.Hash(hash)
		}
	}
	for i := range records {
		r := &records[i]
		if r.Index != l.size() {
			return nil, fmt.Errorf("record %d comes where record %d is due", r.Index, l.size())
		}
		large = limits.isLarge(r)
		if err := l.tree.Append(l.nodes.Keep(l.hasher.Record(r)), visit); err != nil {
			return nil, err
		}
	}
	// Copying the frontier out frees the scratch space.
	return kept, l.resume(l.size(), slices.Concat(l.tree.Hashes()...))
}
