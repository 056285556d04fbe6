package store

import (
	"slices"

	"github.com/sealmq/sealmq/ledger"
)

// run is consecutive records: those of a held block, or of a frame.
type run []ledger.Record

func (r run) holds(index uint64) bool { return len(r) > 0 && index-r[0].Index < uint64(len(r)) }

func (r run) at(index uint64) *ledger.Record { return &r[index-r[0].Index] }

// Read returns one or more consecutive committed records, starting at index, or else
// ErrNotFound. They are shared with other readers and must not be changed. They
// point into large buffers, so clone whatever is kept for long.
func (s *Store) Read(index uint64) ([]ledger.Record, error) {
	held, err := s.tail.holding(index)
	switch {
	case err != nil:
		return nil, err
	case held.records != nil:
		return slices.Clip(held.records[index-held.block.First:]), nil
	}
	return fromDisk(s, s.archive.read, index)
}

// Record returns one committed record, which must not be changed, or else ErrNotFound.
// Read is faster for many in a row.
func (s *Store) Record(index uint64) (*ledger.Record, error) {
	held, err := s.tail.holding(index)
	switch {
	case err != nil:
		return nil, err
	case held.records != nil:
		return run(held.records).at(index), nil
	}
	return fromDisk(s, s.archive.record, index)
}

func (s *Store) runAround(index uint64) (run, error) {
	held, err := s.tail.holding(index)
	if held.records != nil || err != nil {
		return held.records, err
	}
	return fromDisk(s, s.archive.frame, index)
}

// IndexAt returns the index of the first record whose time is t or later, or else the log's size.
func (s *Store) IndexAt(t ledger.Time) (uint64, error) {
	// A record has the time of its block, and that never goes back.
	head := s.Head()
	index := head.Size
	for low, high := uint64(1), head.Height; low <= high; {
		block, err := s.Block(low + (high-low)/2)
		if err != nil {
			return 0, err
		}
		if block.Time >= t {
			index, high = block.First, block.Height-1
		} else {
			low = block.Height + 1
		}
	}
	return index, nil
}
