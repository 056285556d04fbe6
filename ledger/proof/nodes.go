package proof

import (
	"crypto/sha256"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/sealmq/sealmq/ledger"
)

// NodeHasher hashes the tree's inner nodes into one growing buffer, so that no hash is
// allocated by itself. The zero NodeHasher is ready.
type NodeHasher struct{ scratch []byte }

// Parent returns SHA-256(0x01 ‖ left ‖ right), as in RFC 6962, section 2.1.
func Parent(left, right []byte) ledger.Hash {
	node := [1 + 2*sha256.Size]byte{rfc6962.RFC6962NodeHashPrefix}
	copy(node[1:], left)
	copy(node[1+sha256.Size:], right)
	return sha256.Sum256(node[:])
}

// Children is Parent as a compact.HashFn.
func (h *NodeHasher) Children(left, right []byte) []byte { return h.Keep(Parent(left, right)) }

// Keep returns a copy of hash in the buffer.
func (h *NodeHasher) Keep(hash ledger.Hash) []byte {
	h.scratch = append(h.scratch, hash[:]...)
	return h.scratch[len(h.scratch)-len(hash):]
}

// Reset reuses the buffer, which voids every hash returned so far.
func (h *NodeHasher) Reset() { h.scratch = h.scratch[:0] }

// NewRange returns an empty stretch of the log's tree that starts at an index.
func NewRange(from uint64) *compact.Range {
	return (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(from)
}
