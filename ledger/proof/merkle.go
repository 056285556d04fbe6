package proof

import (
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	merkleproof "github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Tree gives the hashes of perfect subtrees of the log, in the order asked for.
type Tree interface {
	Hashes(ids []compact.NodeID) ([]ledger.Hash, error)
}

func toBytes(hashes []ledger.Hash) [][]byte {
	out := make([][]byte, len(hashes))
	for i := range hashes {
		out[i] = hashes[i][:]
	}
	return out
}

func pathOf(tree Tree, nodes merkleproof.Nodes) ([]ledger.Hash, error) {
	hashes, err := tree.Hashes(nodes.IDs)
	if err != nil {
		return nil, err
	}
	rehashed, err := nodes.Rehash(toBytes(hashes), rfc6962.DefaultHasher.HashChildren)
	path := make([]ledger.Hash, len(rehashed))
	for i, hash := range rehashed {
		path[i] = ledger.Hash(hash)
	}
	return path, err
}

// Inclusion is a record with its audit path (RFC 6962, section 2.1.1).
type Inclusion struct {
	Record Record        `json:"record"`
	Path   []ledger.Hash `json:"path"`
}

// Include proves that a leaf is in the log of the given size.
func Include(tree Tree, leaf *Leaf, size uint64) (Inclusion, error) {
	nodes, err := merkleproof.Inclusion(leaf.Index, size)
	if err != nil {
		return Inclusion{}, err
	}
	path, err := pathOf(tree, nodes)
	return Inclusion{Record: leaf.Show(), Path: path}, err
}

// Verify returns the leaf if the log of this size and root holds it.
func (p *Inclusion) Verify(size uint64, root ledger.Hash) (Leaf, error) {
	leaf, err := p.Record.Leaf()
	if err != nil {
		return leaf, err
	}
	hash := leaf.Hash(new(ledger.Hasher))
	if merkleproof.VerifyInclusion(rfc6962.DefaultHasher, leaf.Index, size, hash[:], toBytes(p.Path), root[:]) != nil {
		return leaf, fmt.Errorf("record %d and its path do not lead to the signed root: one of them has been altered", leaf.Index)
	}
	return leaf, nil
}

// Consistency shows that the log of one size extends the log of another (RFC 6962, section 2.1.2).
type Consistency struct {
	From uint64        `json:"from"`
	To   uint64        `json:"to"`
	Path []ledger.Hash `json:"path"`
}

// Extend proves that the log of size to extends that of size from.
func Extend(tree Tree, from, to uint64) (Consistency, error) {
	nodes, err := merkleproof.Consistency(from, to)
	if err != nil {
		return Consistency{}, err
	}
	path, err := pathOf(tree, nodes)
	return Consistency{From: from, To: to, Path: path}, err
}

// Verify checks that the newer checkpoint's log extends the older one's.
func (p *Consistency) Verify(older, newer *Checkpoint) error {
	if merkleproof.VerifyConsistency(rfc6962.DefaultHasher, older.Size, newer.Size, toBytes(p.Path), older.Root[:], newer.Root[:]) != nil {
		return fmt.Errorf("the ledger of %d records is not shown to extend the one of %d", newer.Size, older.Size)
	}
	return nil
}

// Stretch is the consecutive leaves [From, Until), with the hashes that place them in a log of some size.
// Since it has every header, it shows that nothing between its ends is left out.
type Stretch struct {
	From   uint64        `json:"from"`
	Until  uint64        `json:"until"`
	Leaves []byte        `json:"leaves"` // each as Leaf.Append writes it
	Before []ledger.Hash `json:"before"` // the compact range [0, From)
	After  []ledger.Hash `json:"after"`  // the compact range [Until, size)
}

// Place fills in the hashes that place the stretch in the log of the given size.
func (s *Stretch) Place(tree Tree, size uint64) (err error) {
	if s.Before, err = tree.Hashes(compact.RangeNodes(0, s.From, nil)); err == nil {
		s.After, err = tree.Hashes(compact.RangeNodes(s.Until, size, nil))
	}
	return err
}

// ErrAltered marks a stretch that is not part of the log that it claims.
var ErrAltered = errors.New("the records do not lead to the signed root")

// Verify returns the leaves, in the memory of reuse, if the log of this size and root holds them.
// With an error it returns those that it could read, so that the caller can look for the first bad one.
func (s *Stretch) Verify(size uint64, root ledger.Hash, reuse []Leaf) ([]Leaf, error) {
	leaves, whole := s.read(reuse[:0])
	if got, err := s.Root(leaves, size); !whole || err != nil || got != root {
		return leaves, fmt.Errorf("records %d to %d: %w", s.From, s.Until-1, ErrAltered)
	}
	return leaves, nil
}

// read appends no more leaves than the stretch claims, and reports whether that used up its bytes.
func (s *Stretch) read(leaves []Leaf) (_ []Leaf, whole bool) {
	r := wire.NewReader(s.Leaves)
	for index := s.From; index < s.Until && r.Len() > 0; index++ {
		leaves = append(leaves, Leaf{})
		if leaves[len(leaves)-1].Read(r); r.Err() != nil {
			return leaves[:len(leaves)-1], false
		}
	}
	return leaves, r.Len() == 0
}

// Root returns the root of the log of the given size that has these leaves between Before and After.
func (s *Stretch) Root(leaves []Leaf, size uint64) (ledger.Hash, error) {
	if len(leaves) == 0 {
		return ledger.Hash{}, errors.New("a stretch must have a record")
	}
	// A leaf adds its own hash and, on average, one inner node.
	nodes := NodeHasher{scratch: make([]byte, 0, 2*len(ledger.Hash{})*(len(leaves)+64))}
	ranges := compact.RangeFactory{Hash: nodes.Children}
	tree, err := ranges.NewRange(0, s.From, toBytes(s.Before))
	if err != nil {
		return ledger.Hash{}, err
	}
	after, err := ranges.NewRange(s.Until, size, toBytes(s.After))
	var hasher ledger.Hasher
	for i := 0; i < len(leaves) && err == nil; i++ {
		err = tree.Append(nodes.Keep(leaves[i].Hash(&hasher)), nil)
	}
	if err == nil {
		err = tree.AppendRange(after, nil)
	}
	if err != nil {
		return ledger.Hash{}, err
	}
	root, err := tree.GetRootHash(nil)
	return ledger.Hash(root), err
}
