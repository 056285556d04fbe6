package store

import (
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/compact"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// subtrees holds the hashes of perfect subtrees of the log.
type subtrees map[compact.NodeID]ledger.Hash

func hashKey(id compact.NodeID) string {
	return numberedKey(hashTable+string([]byte{byte(id.Level)}), id.Index)
}

// Hashes returns the hashes of perfect subtrees of the committed log, or else ErrNotFound.
func (s *Store) Hashes(ids []compact.NodeID) ([]ledger.Hash, error) {
	size, tree := s.Head().Size, treeReader{store: s}
	hashes := make([]ledger.Hash, len(ids))
	for i, id := range ids {
		if id.Index >= size>>id.Level {
			return nil, fmt.Errorf("subtree %d of level %d is %w, which has %d records", id.Index, id.Level, ErrNotFound, size)
		}
		var err error
		if hashes[i], err = tree.hash(id); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// treeReader looks up the hashes that are kept, and works out the rest from records.
type treeReader struct {
	store  *Store
	hasher ledger.Hasher
	run    run // the last that was read
}

func (t *treeReader) hash(id compact.NodeID) (ledger.Hash, error) {
	switch {
	case id.Level >= t.store.limits.keptLevel:
		hash, ok, err := t.kept(id)
		if err == nil && !ok {
			err = damaged("the state database", fmt.Errorf("it lacks subtree %d of level %d", id.Index, id.Level))
		}
		return hash, err
	case id.Level == 0:
		return t.leaf(id)
	}
	left, err := t.hash(compact.NewNodeID(id.Level-1, 2*id.Index))
	if err != nil {
		return left, err
	}
	right, err := t.hash(compact.NewNodeID(id.Level-1, 2*id.Index+1))
	return proof.Parent(left[:], right[:]), err
}

// leaf neither reads nor hashes a large record, so a proof costs little whatever lies beside its own.
func (t *treeReader) leaf(id compact.NodeID) (ledger.Hash, error) {
	if !t.run.holds(id.Index) || t.store.limits.isLarge(t.run.at(id.Index)) {
		hash, ok, err := t.kept(id)
		if ok || err != nil {
			return hash, err
		}
		if t.run, err = t.store.runAround(id.Index); err != nil {
			return hash, err
		}
	}
	return t.hasher.Record(t.run.at(id.Index)), nil
}

func (t *treeReader) kept(id compact.NodeID) (hash ledger.Hash, ok bool, err error) {
	_, end := id.Coverage()
	held, err := t.store.tail.holding(end - 1)
	if held.records != nil || err != nil {
		hash, ok = held.hashes[id]
		return hash, ok, err
	}
	value, err := fromDisk(t.store, func(key string) ([]byte, error) {
		value, _, err := t.store.db.get(key)
		return value, err
	}, hashKey(id))
	switch {
	case value == nil:
		return hash, false, err
	case len(value) != len(hash):
		return hash, false, damaged("the state database", errors.New("a subtree's hash has the wrong length"))
	}
	return ledger.Hash(value), true, err
}
