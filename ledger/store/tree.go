package store

import (
	"bytes"
	"fmt"

	"github.com/cosmos/iavl"
)

// cachedTreeNodes bounds IAVL's cache, at a few hundred bytes for each.
const cachedTreeNodes = 20_000

// tree is the state that has left the pending set. IAVL gives it a hash. Reads go to
// a flat copy, which takes one lookup where IAVL takes one for each level.
type tree struct {
	staging *staging
	iavl    *iavl.MutableTree
	changed bool
}

func loadTree(staging *staging) (*tree, error) {
	// IAVL's own flat copy is skipped: it may be rebuilt at boot, and its iterators hide errors.
	t := &tree{staging: staging, iavl: iavl.NewMutableTree(nodeDB{staging}, cachedTreeNodes, true, iavl.NewNopLogger())}
	if _, err := t.iavl.Load(); err != nil {
		return nil, fmt.Errorf("load the IAVL tree: %w", err)
	}
	return t, nil
}

func (t *tree) get(key string) (value []byte, ok bool, err error) {
	return t.staging.get(valueTable + key)
}

func (t *tree) scan(prefix string, visit func(key string, value []byte) error) error {
	return t.staging.scan(valueTable+prefix, func(key string, value []byte) error {
		return visit(key[len(valueTable):], value)
	})
}

// write sets key, or deletes it if value is nil, unless that changes nothing.
func (t *tree) write(key string, value []byte) error {
	old, exists, err := t.get(key)
	if err != nil || (exists == (value != nil) && bytes.Equal(old, value)) {
		return err
	}
	t.changed = true
	t.staging.put(valueTable+key, value)
	if value == nil {
		_, _, err = t.iavl.Remove([]byte(key))
	} else {
		_, err = t.iavl.Set([]byte(key), value)
	}
	return err
}

// save makes a version of the changes, if any, and prunes the one before.
func (t *tree) save() error {
	if !t.changed {
		return nil
	}
	t.changed = false
	_, version, err := t.iavl.SaveVersion()
	if err != nil || version == 1 {
		return err
	}
	return t.iavl.DeleteVersionsTo(version - 1)
}

func (t *tree) hash() []byte { return t.iavl.Hash() }
