package audittest

import (
	"context"
	"sort"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/topic"
)

// tree has the root of every perfect subtree, by level.
type tree [][]ledger.Hash

func newTree(records []ledger.Record) (t tree) {
	var hasher ledger.Hasher
	var level []ledger.Hash
	for i := range records {
		level = append(level, hasher.Record(&records[i]))
	}
	for len(level) > 0 {
		var above []ledger.Hash
		for i := 1; i < len(level); i += 2 {
			above = append(above, parent(level[i-1], level[i]))
		}
		t, level = append(t, level), above
	}
	return t
}

func parent(left, right ledger.Hash) ledger.Hash {
	return ledger.Hash(rfc6962.DefaultHasher.HashChildren(left[:], right[:]))
}

func (t tree) root() (root ledger.Hash) {
	for _, level := range t {
		switch last := level[len(level)-1]; {
		case len(level)%2 == 0:
		case root == ledger.Hash{}:
			root = last
		default:
			root = parent(last, root)
		}
	}
	return root
}

func (t tree) Hashes(ids []compact.NodeID) ([]ledger.Hash, error) {
	hashes := make([]ledger.Hash, len(ids))
	for i, id := range ids {
		hashes[i] = t[id.Level][id.Index]
	}
	return hashes, nil
}

func (c *Chain) leaf(index uint64, filter string) proof.Leaf {
	r := &c.Records[index]
	if (filter != "" && !topic.Match(filter, r.Topic)) || (c.Withhold != nil && c.Withhold(r)) {
		return proof.Withhold(r, new(ledger.Hasher))
	}
	return proof.Leaf{Record: *r}
}

// GetCheckpoint implements audit.Source.
func (c *Chain) GetCheckpoint(context.Context) (*proof.Checkpoint, error) {
	return new(c.checkpoint), nil
}

// GetInclusions implements audit.Source.
func (c *Chain) GetInclusions(_ context.Context, indexes []uint64, size uint64) (inclusions []proof.Inclusion, _ error) {
	for _, index := range indexes {
		inclusion, err := proof.Include(c.tree, new(c.leaf(index, "")), size)
		if err != nil {
			return nil, err
		}
		if inclusions = append(inclusions, inclusion); uint64(len(inclusions)) == c.StretchLimit {
			break
		}
	}
	return inclusions, nil
}

// GetConsistencyProof implements audit.Source.
func (c *Chain) GetConsistencyProof(_ context.Context, from, to uint64) (*proof.Consistency, error) {
	consistency, err := proof.Extend(c.tree, from, to)
	return &consistency, err
}

// GetStretch implements audit.Source.
func (c *Chain) GetStretch(_ context.Context, from, until, size uint64, filter string) (*proof.Stretch, error) {
	if c.StretchLimit > 0 {
		until = min(until, from+c.StretchLimit)
	}
	s := &proof.Stretch{From: from, Until: until}
	for index := from; index < until; index++ {
		leaf := c.leaf(index, filter)
		s.Leaves = leaf.Append(s.Leaves)
	}
	return s, s.Place(c.tree, size)
}

// GetIndexAt implements audit.Source.
func (c *Chain) GetIndexAt(_ context.Context, t time.Time) (uint64, error) {
	return uint64(sort.Search(len(c.Records), func(i int) bool { return c.Records[i].Time >= ledger.TimeOf(t) })), nil
}
