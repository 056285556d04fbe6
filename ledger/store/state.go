package store

import (
	"crypto/sha256"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// state is the key-value state: the pending set over the tree. A write to the tree
// costs as much as dozens of messages, so a key moves there only once it is left alone.
type state struct {
	pending *pending
	tree    *tree
	limits  limits
}

func loadState(staging *staging, limits limits) (s *state, err error) {
	s = &state{limits: limits}
	if s.pending, err = loadPending(staging); err != nil {
		return nil, err
	}
	s.tree, err = loadTree(staging)
	return s, err
}

func (s *state) get(key string) (value []byte, ok bool, err error) {
	if e := s.pending.entries[key]; e != nil {
		return e.value, e.value != nil, nil
	}
	return s.tree.get(key)
}

func (s *state) scan(prefix string, visit func(key string, value []byte) error) error {
	for key, e := range s.pending.entries {
		if e.value != nil && strings.HasPrefix(key, prefix) {
			if err := visit(key, e.value); err != nil {
				return err
			}
		}
	}
	return s.tree.scan(prefix, func(key string, value []byte) error {
		if s.pending.entries[key] != nil {
			return nil
		}
		return visit(key, value)
	})
}

// seal ends a block. Each step depends on the blocks so far and on nothing else.
func (s *state) seal() error {
	p := s.pending
	if !p.hasWrites() {
		return nil
	}
	// Deltas that are mostly superseded are emptied into the new one, which costs far
	// less than the tree. Pending keys fill half of the queue at most, so carrying
	// twice the inflow keeps pace with it.
	if p.queueBytes > s.limits.queueBytes {
		p.carryForward(2 * p.writtenBytes())
	}
	p.appendDelta()

	cold := s.limits.coldPerBlock
	for e := p.oldest(); e != nil; e = p.oldest() {
		// A block adds only its own writes to the excess, which bounds the work here.
		if p.bytes <= s.limits.pendingBytes {
			if cold == 0 || p.next()-e.delta <= s.limits.coldAfter {
				break
			}
			cold--
		}
		if err := s.tree.write(e.key, e.value); err != nil {
			return err
		}
		p.remove(e)
	}
	p.trim()
	return s.tree.save()
}

// hash is SHA-256 of a tag, the format, the tree's root, the start of the queue and the
// chain after its newest delta. The tree and the queued deltas are enough to check it.
func (s *state) hash() ledger.Hash {
	b := append(wire.AppendBytes(make([]byte, 0, 256), "sealmq/state"), format)
	b = s.pending.appendStart(append(b, s.tree.hash()...))
	chain := s.pending.chain()
	return sha256.Sum256(append(b, chain[:]...))
}
