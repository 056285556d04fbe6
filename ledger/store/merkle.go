package store

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/sealmq/sealmq/ledger"
)

// merkleLog is as much of the RFC 6962 tree as appending needs.
type merkleLog struct {
	frontier []byte // the roots of the perfect subtrees, left to right
	root     ledger.Hash
	tree     *compact.Range
	ranges   compact.RangeFactory
	hasher   ledger.Hasher
	scratch  []byte // holds one block's hashes, so that none is allocated by itself
}

func resumeLog(size uint64, frontier []byte) (*merkleLog, error) {
	l := &merkleLog{}
	l.ranges.Hash = l.hashChildren
	return l, l.resume(size, frontier)
}

func (l *merkleLog) resume(size uint64, frontier []byte) (err error) {
	l.frontier, l.scratch = frontier, l.scratch[:0]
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
		if err := l.tree.Append(l.keep(l.hasher.Record(r)), visit); err != nil {
			return nil, err
		}
	}
	// Copying the frontier out frees the scratch space.
	return kept, l.resume(l.size(), slices.Concat(l.tree.Hashes()...))
}

func (l *merkleLog) hashChildren(left, right []byte) []byte { return l.keep(parentHash(left, right)) }

// parentHash is rfc6962's HashChildren without its three allocations.
func parentHash(left, right []byte) ledger.Hash {
	node := [1 + 2*sha256.Size]byte{rfc6962.RFC6962NodeHashPrefix}
	copy(node[1:], left)
	copy(node[1+sha256.Size:], right)
	return sha256.Sum256(node[:])
}

func (l *merkleLog) keep(hash ledger.Hash) []byte {
	l.scratch = append(l.scratch, hash[:]...)
	return l.scratch[len(l.scratch)-len(hash):]
}
