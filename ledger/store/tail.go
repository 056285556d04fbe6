package store

import (
	"fmt"
	"sort"
	"sync"

	"github.com/sealmq/sealmq/ledger"
)

// heldBlock is a block with its records in memory.
type heldBlock struct {
	block   ledger.Block
	records []ledger.Record
	hashes  subtrees // of those that end in this block
	bytes   int
}

// tail serves the latest blocks from memory. It holds every block that is not
// on disk yet, so whatever it lacks can be read from there.
type tail struct {
	limit int

	mu         sync.RWMutex
	head       ledger.Block
	commitment ledger.Commitment
	prior      ledger.Commitment // before head
	blocks     []heldBlock       // consecutive, ending with head
	bytes      int
}

// push makes c the head, and lets go of old blocks up to the durable height.
func (t *tail) push(c *commit, durable uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.head, t.prior, t.commitment = c.block, t.commitment, c.commitment
	t.blocks = append(t.blocks, c.heldBlock)
	t.bytes += c.bytes
	for t.bytes > t.limit && len(t.blocks) > 1 && t.blocks[0].block.Height <= durable {
		t.bytes -= t.blocks[0].bytes
		t.blocks[0], t.blocks = heldBlock{}, t.blocks[1:]
	}
}

func (t *tail) block(height uint64) (block ledger.Block, held bool, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if height == 0 || height > t.head.Height {
		return block, false, fmt.Errorf("block %d is %w, whose height is %d", height, ErrNotFound, t.head.Height)
	}
	if age := t.head.Height - height; age < uint64(len(t.blocks)) {
		return t.blocks[len(t.blocks)-1-int(age)].block, true, nil
	}
	return block, false, nil
}

// holding returns the block that has a record. Its records are nil if it is no longer held.
func (t *tail) holding(index uint64) (heldBlock, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if index >= t.head.Size {
		return heldBlock{}, fmt.Errorf("record %d is %w, which has %d", index, ErrNotFound, t.head.Size)
	}
	if len(t.blocks) == 0 || index < t.blocks[0].block.First {
		return heldBlock{}, nil
	}
	return t.blocks[sort.Search(len(t.blocks), func(i int) bool { return t.blocks[i].block.Size > index })], nil
}
