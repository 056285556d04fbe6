package store

import (
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/transparency-dev/merkle/compact"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

func leavesOf(log []ledger.Record) (leaves []ledger.Hash) {
	for i := range log {
		leaves = append(leaves, new(ledger.Hasher).Record(&log[i]))
	}
	return leaves
}

// checkProofs proves a record, and the log up to it, in a log whose root is known.
func checkProofs(t *testing.T, s *Store, roots func(size uint64) ledger.Hash, index, size uint64) {
	t.Helper()
	r, err := s.Record(index)
	check(t, err)
	inclusion, err := proof.Include(s, &proof.Leaf{Record: *r}, size)
	check(t, err)
	_, err = inclusion.Verify(size, roots(size))
	check(t, err)
	consistency, err := proof.Extend(s, index+1, size)
	check(t, err)
	check(t, consistency.Verify(&proof.Checkpoint{Size: index + 1, Root: roots(index + 1)}, &proof.Checkpoint{Size: size, Root: roots(size)}))
}

func rootsOf(log []ledger.Record) func(uint64) ledger.Hash {
	leaves, known := leavesOf(log), map[uint64]ledger.Hash{}
	return func(size uint64) ledger.Hash {
		if _, ok := known[size]; !ok {
			known[size] = referenceRoot(leaves[:size])
		}
		return known[size]
	}
}

// compareHashes checks every perfect subtree, and that the first beyond the log is refused.
func (m *model) compareHashes(t *testing.T, s *Store) {
	t.Helper()
	size := s.Head().Size
	leaves := leavesOf(m.log[:size])
	for level := uint(0); size>>level > 0; level++ {
		ids := make([]compact.NodeID, size>>level)
		for i := range ids {
			ids[i] = compact.NewNodeID(level, uint64(i))
		}
		hashes, err := s.Hashes(ids)
		check(t, err)
		for i, id := range ids {
			if from, until := id.Coverage(); hashes[i] != referenceRoot(leaves[from:until]) {
				t.Fatalf("the hash of %+v is wrong in a log of %d", id, size)
			}
		}
		for _, id := range []compact.NodeID{{Level: level, Index: size >> level}, {Level: level, Index: 1 << 63}, {Level: 64 + level}} {
			if _, err := s.Hashes([]compact.NodeID{id}); !errors.Is(err, ErrNotFound) {
				t.Fatalf("Hashes(%+v) in a log of %d: %v, want ErrNotFound", id, size, err)
			}
		}
	}
}

func TestProofsForEverySizeAndIndex(t *testing.T) {
	blocks, log := randomBlocks(rand.New(rand.NewPCG(5, 1)), 40, 3)
	dir, roots := t.TempDir(), rootsOf(log)
	s := mustOpen(t, dir, smallLimits())
	for _, until := range []uint64{35, 70} {
		for s.Head().Size < until {
			blocks[s.Head().Height].apply(t, s)
		}
		if until == 35 { // so that some records are on disk and some held
			check(t, s.Close())
			s = mustOpen(t, dir, smallLimits())
		}
	}
	for size := uint64(1); size <= 70; size++ {
		for index := range size {
			checkProofs(t, s, roots, index, size)
		}
	}
}

func TestProofsAcrossTheKeptLevels(t *testing.T) {
	rng, dir := rand.New(rand.NewPCG(6, 1)), t.TempDir()
	var log []ledger.Record
	var s *Store
	for height := range uint64(3) {
		if s != nil {
			check(t, s.Close())
		}
		s = mustOpen(t, dir, defaultLimits())
		b := readings(rng, height+1, uint64(len(log)), 700)
		b.apply(t, s)
		log = append(log, b.records...)
	}
	roots, edges := rootsOf(log), []uint64{0, 127, 128, 255, 256, 511, 512, 699, 700, 1023, 1024, 1399, 1400, 2047, 2048, 2099}
	for i, last := range edges {
		for _, index := range edges[:i+1] {
			checkProofs(t, s, roots, index, last+1)
		}
	}
}

func TestProofDoesNotReadALargeNeighbour(t *testing.T) {
	dir, b := t.TempDir(), readings(rand.New(rand.NewPCG(1, 1)), 1, 0, 5)
	b.records[2].Payload = make([]byte, defaultLimits().largeBytes)
	s := mustOpen(t, dir, defaultLimits())
	b.apply(t, s)
	check(t, s.Close())
	s = mustOpen(t, dir, defaultLimits())
	large, err := s.archive.locate(2)
	check(t, err)
	file, err := os.OpenFile(segmentFiles(t, dir)[0], os.O_WRONLY, 0)
	check(t, err)
	_, err = file.WriteAt(make([]byte, large.length), large.offset)
	check(t, errors.Join(err, file.Close()))
	if _, err := s.Record(2); !errors.Is(err, ErrDamaged) {
		t.Fatalf("Record of a wiped frame: %v, want ErrDamaged", err)
	}
	for _, index := range []uint64{0, 1, 3, 4} {
		checkProofs(t, s, rootsOf(b.records), index, 5)
	}
}
