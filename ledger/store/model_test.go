package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger"
)

// model is what a store must hold after each of a list of blocks.
type model struct {
	inputs      []testBlock
	keys        int
	log         []ledger.Record
	blocks      []ledger.Block // by height, as are the rest
	commitments []ledger.Commitment
	states      []map[string][]byte
}

// newModel takes only the state's hash from a store, one that never restarts or saves.
func newModel(t *testing.T, rng *rand.Rand, l limits, count, keys int) *model {
	t.Helper()
	l.checkpointBytes, l.unsavedBytes = 1<<30, 1<<30
	steady := mustOpen(t, t.TempDir(), l)
	m := &model{keys: keys, blocks: []ledger.Block{{}}, states: []map[string][]byte{{}}}
	m.inputs, m.log = randomBlocks(rng, count, keys)
	want := ledger.Commitment{Root: referenceRoot(nil), State: steady.Commitment().State}
	m.commitments = append(m.commitments, want)
	var leaves []ledger.Hash
	for _, b := range m.inputs {
		first, state := uint64(len(leaves)), maps.Clone(m.states[b.height-1])
		for i := range b.records {
			leaves = append(leaves, new(ledger.Hasher).Record(&b.records[i]))
		}
		maps.Copy(state, b.writes)
		maps.DeleteFunc(state, func(_ string, value []byte) bool { return value == nil })
		if got := b.apply(t, steady); len(b.writes) > 0 {
			want.State = got.State
		}
		if len(b.writes)+len(b.records) > 0 {
			want.Size, want.Root, want.Time = uint64(len(leaves)), referenceRoot(leaves), b.time()
		}
		m.blocks = append(m.blocks, ledger.Block{Height: b.height, Time: b.time(), First: first, Size: want.Size, Root: want.Root})
		m.commitments, m.states = append(m.commitments, want), append(m.states, state)
	}
	return m
}

// advance commits blocks up to a height.
func (m *model) advance(t *testing.T, s *Store, to uint64) {
	t.Helper()
	for _, b := range m.inputs[s.Head().Height:to] {
		if got, want := b.apply(t, s), m.commitments[b.height]; got != want {
			t.Fatalf("commitment at height %d = %+v, want %+v", b.height, got, want)
		}
	}
}

// compare checks all that s holds against the model at the same height.
func (m *model) compare(t *testing.T, s *Store) {
	t.Helper()
	head := s.Head()
	if head != m.blocks[head.Height] || s.Commitment() != m.commitments[head.Height] {
		t.Fatalf("head = %+v with %+v, want %+v with %+v", head, s.Commitment(), m.blocks[head.Height], m.commitments[head.Height])
	}
	for _, want := range m.blocks[1 : head.Height+1] {
		if got, err := s.Block(want.Height); err != nil || got != want {
			t.Fatalf("Block(%d) = %+v, %v, want %+v", want.Height, got, err, want)
		}
	}
	for _, height := range []uint64{0, head.Height + 1} {
		if _, err := s.Block(height); !errors.Is(err, ErrNotFound) {
			t.Fatalf("Block(%d) at height %d: %v, want ErrNotFound", height, head.Height, err)
		}
	}
	for index := uint64(0); index < head.Size; index += 5 {
		check(t, m.compareRun(s, index))
	}
	if _, err := s.Read(head.Size); !errors.Is(err, ErrNotFound) {
		t.Fatalf("Read past the head: %v, want ErrNotFound", err)
	}
	if height, prior := s.Prior(); height != head.Height || (height > 0 && prior != m.commitments[height-1]) {
		t.Fatalf("Prior() = %d, %+v at height %d", height, prior, head.Height)
	}
	m.compareHashes(t, s)
	m.compareQueries(t, s, 8)
	m.compareState(t, s, m.states[head.Height])
}

func (m *model) compareRun(s *Store, index uint64) error {
	got, err := s.Read(index)
	if err != nil || len(got) == 0 || !reflect.DeepEqual(got, m.log[index:][:len(got)]) {
		return errors.Join(err, fmt.Errorf("Read(%d) = %+v, want a run from %+v", index, got, m.log[index]))
	}
	if one, err := s.Record(index); err != nil || !reflect.DeepEqual(*one, m.log[index]) {
		return errors.Join(err, fmt.Errorf("Record(%d) = %+v, want %+v", index, one, m.log[index]))
	}
	return nil
}

func (m *model) compareState(t *testing.T, s *Store, state map[string][]byte) {
	t.Helper()
	inTree := 0
	for n := range m.keys {
		key := testKey(n)
		want, exists := state[key]
		if got, ok, err := s.Get(key); err != nil || ok != exists || !bytes.Equal(got, want) {
			t.Fatalf("Get(%q) = %x, %v, %v, want %x, %v", key, got, ok, err, want, exists)
		}
		// The flat copy must not differ from what is hashed.
		flat, ok, err := s.state.tree.get(key)
		check(t, err)
		if hashed, err := s.state.tree.iavl.Get([]byte(key)); err != nil || ok != (hashed != nil) || !bytes.Equal(flat, hashed) {
			t.Fatalf("IAVL has %q = %x, %v, and its copy has %x, %v", key, hashed, err, flat, ok)
		}
		if ok {
			inTree++
		}
	}
	// A tree of n leaves has 2n-1 nodes. IAVL may leave a root's marker or two behind.
	nodes := 0
	check(t, s.staging.scan(nodeTable, func(string, []byte) error { nodes++; return nil }))
	if m.keys > 10 && nodes > 2*inTree+2 {
		t.Fatalf("%d nodes are stored for %d keys: old versions are not pruned", nodes, inTree)
	}
	for _, prefix := range []string{"", "a/", "\xff", "none"} {
		got, want := map[string][]byte{}, maps.Clone(state)
		maps.DeleteFunc(want, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
		check(t, s.Scan(prefix, func(key string, value []byte) error {
			if _, twice := got[key]; twice {
				return fmt.Errorf("Scan visits %q twice", key)
			}
			got[key] = value
			return nil
		}))
		if !maps.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("Scan(%q) = %x, want %x", prefix, got, want)
		}
	}
}

func TestRestartsAndCrashesChangeNothing(t *testing.T) {
	const height = 250
	for seed, tc := range []struct {
		name                     string
		keys                     int
		coldAfter                uint64
		pendingBytes, queueBytes int
	}{
		{"a tree that is often empty or one leaf", 3, 1, 1 << 20, 1 << 20},
		{"keys that go cold", 60, 12, 1 << 20, 1 << 20},
		{"deltas that are carried forward", 300, 1000, 6000, 4000},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(seed), 1))
			l := smallLimits()
			l.coldAfter, l.pendingBytes, l.queueBytes = tc.coldAfter, tc.pendingBytes, tc.queueBytes
			m, dir := newModel(t, rng, l, height, tc.keys), t.TempDir()
			s := mustOpen(t, dir, l)
			for round, reached := 0, uint64(0); reached < height; round++ {
				atLeast := s.Head().Height
				reached = min(reached+1+rng.Uint64N(40), height)
				m.advance(t, s, reached)
				m.compare(t, s)
				if round%3 == 0 {
					check(t, s.Close())
					atLeast = reached
				} else {
					crash(t, s, round%3 == 1)
				}
				s = mustOpen(t, dir, l)
				if got := s.Head().Height; got < atLeast || got > reached {
					t.Fatalf("reopened at height %d, want %d to %d", got, atLeast, reached)
				}
				m.compare(t, s)
			}
			if version := s.state.tree.iavl.Version(); version < 20 {
				t.Errorf("the tree changed only %d times", version)
			}
		})
	}
}

func TestReadersFollowTheWriter(t *testing.T) {
	const height = 200
	m := newModel(t, rand.New(rand.NewPCG(7, 1)), smallLimits(), height, 30)
	s := mustOpen(t, t.TempDir(), smallLimits())
	const readers = 3
	committed, faults := make(chan uint64), make(chan error, readers)
	for reader := range uint64(readers) {
		go func() {
			rng := rand.New(rand.NewPCG(reader, 2))
			var fault error
			for size := range committed {
				if size > 0 && fault == nil {
					q := randomQuery(rng, size)
					q.Until = min(q.Until, size)
					fault = errors.Join(m.compareRun(s, size-1), m.compareRun(s, rng.Uint64N(size)), compareFind(s, m.log[:size], q, 30))
				}
			}
			faults <- fault
		}()
	}
	func() {
		defer close(committed)
		for h := range uint64(height) {
			m.advance(t, s, h+1)
			committed <- s.Head().Size
		}
	}()
	for range readers {
		check(t, <-faults)
	}
	l := smallLimits()
	if s.tail.blocks[0].block.Height == 1 || s.archive.bytes == 0 || s.archive.bytes > l.archiveBytes {
		t.Errorf("the tail starts at height %d and the archive holds %d bytes; want both in use and bounded", s.tail.blocks[0].block.Height, s.archive.bytes)
	}
	if len(s.staging.unsaved) > height/2 {
		t.Errorf("the writes of %d blocks are still staged", len(s.staging.unsaved))
	}
}
