package store

import (
	"errors"
	"fmt"
	"math"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

func readHash(r *wire.Reader) (h ledger.Hash) {
	copy(h[:], r.Fixed(len(h)))
	return h
}

func encodeBlock(b ledger.Block) []byte {
	buf := wire.AppendUint(wire.AppendUint(make([]byte, 0, 56), b.Time), b.First)
	return append(wire.AppendUint(buf, b.Size-b.First), b.Root[:]...)
}

// block reads a block that a checkpoint has saved.
func (db *database) block(height uint64) (ledger.Block, error) {
	value, _, err := db.get(numberedKey(blockTable, height))
	if err != nil {
		return ledger.Block{}, err
	}
	r := wire.NewReader(value)
	b := ledger.Block{Height: height, Time: ledger.Time(r.Uint()), First: r.Uint()}
	b.Size, b.Root = b.First+r.Uint(), readHash(r)
	if err := r.Finish(); err != nil {
		return ledger.Block{}, damaged(fmt.Sprintf("block %d in the state database", height), err)
	}
	return b, nil
}

// lastBlock returns the highest saved block, or the zero Block.
func (db *database) lastBlock() (ledger.Block, error) {
	height, _, err := db.floor(blockTable, math.MaxUint64)
	if err != nil || height == 0 {
		return ledger.Block{}, err
	}
	return db.block(height)
}

func encodeHead(c ledger.Commitment, frontier []byte) []byte {
	appHash := c.AppHash()
	buf := wire.AppendUint(make([]byte, 0, 48+len(frontier)), c.Time)
	return wire.AppendBytes(append(buf, appHash[:]...), frontier)
}

// loadHead resumes the log at the last saved block. It works the commitment out
// afresh from the log and the loaded state, and checks it against the saved app hash.
func (s *Store) loadHead() error {
	head, err := s.db.lastBlock()
	if err != nil {
		return err
	}
	value, saved, err := s.db.get(headKey)
	if err != nil {
		return err
	}
	r := wire.NewReader(value)
	time, appHash, frontier := ledger.Time(r.Uint()), readHash(r), r.Bytes()
	if s.log, err = resumeLog(head.Size, frontier); err != nil {
		return damaged("the state database", err)
	}
	commitment := ledger.Commitment{Size: head.Size, Root: s.log.root, Time: time, State: s.state.hash()}
	if saved && (r.Finish() != nil || commitment.AppHash() != appHash) {
		return damaged("the state database", errors.New("its content does not match its app hash"))
	}
	s.tail.head, s.tail.commitment = head, commitment
	if head.Height > 0 {
		s.tail.prior, err = s.db.prior()
	}
	return err
}

func encodePrior(c ledger.Commitment) []byte {
	buf := append(wire.AppendUint(make([]byte, 0, 84), c.Size), c.Root[:]...)
	return append(wire.AppendUint(buf, c.Time), c.State[:]...)
}

func (db *database) prior() (ledger.Commitment, error) {
	value, _, err := db.get(priorKey)
	if err != nil {
		return ledger.Commitment{}, err
	}
	r := wire.NewReader(value)
	c := ledger.Commitment{Size: r.Uint(), Root: readHash(r), Time: ledger.Time(r.Uint()), State: readHash(r)}
	if err := r.Finish(); err != nil {
		return c, damaged("the state database", err)
	}
	return c, nil
}
