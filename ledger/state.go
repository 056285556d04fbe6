package ledger

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sealmq/sealmq/ledger/wire"
)

// State is the replicated key-value state. It keeps the values that it is given.
type State interface {
	Get(key string) (value []byte, found bool, err error)
	Set(key string, value []byte)
	Delete(key string)
	// Scan visits the keys under prefix in any order. The visitor must not write.
	Scan(prefix string, visit func(key string, value []byte) error) error
}

// ReadState decodes each value under prefix with read, which is given the rest of the key and may keep what it reads.
func ReadState(state State, prefix string, read func(name string, r *wire.Reader) error) error {
	return state.Scan(prefix, func(key string, value []byte) error {
		r := wire.NewReader(bytes.Clone(value))
		err := read(strings.Clone(strings.TrimPrefix(key, prefix)), r)
		if err == nil {
			err = r.Finish()
		}
		if err != nil {
			return fmt.Errorf("state key %q: %w", key, err)
		}
		return nil
	})
}

// MemoryState is a State for runs outside a node.
type MemoryState map[string][]byte

// Get implements State.
func (s MemoryState) Get(key string) ([]byte, bool, error) {
	value, found := s[key]
	return value, found, nil
}

// Set implements State.
func (s MemoryState) Set(key string, value []byte) { s[key] = value }

// Delete implements State.
func (s MemoryState) Delete(key string) { delete(s, key) }

// Scan implements State.
func (s MemoryState) Scan(prefix string, visit func(key string, value []byte) error) error {
	for key, value := range s {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}
