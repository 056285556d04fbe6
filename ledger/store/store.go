// Package store keeps a node's ledger on disk: the Merkle log in compressed
// segment files, and the key-value state in an IAVL tree that is written behind.
//
// Commit does not wait for the disk. What is on disk is always exactly some
// committed height, about a second old at most, and after a crash the caller
// replays the blocks above Head from consensus, which has synced them.
//
// One goroutine at a time may write: Get, Set, Delete, Scan, Finalize, Commit
// and Close. Any number may call the other methods meanwhile, and none of them
// makes the writer wait for the disk or for a search.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/sealmq/sealmq/ledger"
)

// format is the version of the database's tables and of the frames in segments.
const format = 1

var (
	// ErrNotFound reports a height or an index that is not committed.
	ErrNotFound = errors.New("not in the ledger")
	// ErrDamaged reports stored bytes that are not those that were written.
	ErrDamaged = errors.New("damaged")
	// ErrClosed reports a use of the disk after Close.
	ErrClosed = errors.New("the ledger store is closed")
)

func damaged(what string, cause error) error {
	return fmt.Errorf("%s is %w: %w; restore this node's data from a backup", what, ErrDamaged, cause)
}

func otherFormat(what string, found byte) error {
	return fmt.Errorf("%s has format %d, and this sealmq reads format %d; run the release that wrote it, or a later one", what, found, format)
}

// Store is one node's log and state.
type Store struct {
	limits   limits
	db       *database
	segments *segmentWriter
	saver    *checkpointer
	tail     tail
	archive  *archive
	index    *indexer

	staging   *staging
	log       *merkleLog
	state     *state
	finalized *commit // the block between Finalize and Commit
	broken    error   // once set, memory may hold half a block

	closing sync.RWMutex // held for reading while a reader uses the disk
	closed  bool
}

// Open opens the store in dir, or creates it. It drops whatever a crash left
// beyond the last checkpoint.
func Open(dir string) (*Store, error) { return open(dir, defaultLimits()) }

func open(dir string, limits limits) (*Store, error) {
	logDir := filepath.Join(dir, "log")
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return nil, err
	}
	db, err := openDatabase(filepath.Join(dir, "state"))
	if err != nil {
		return nil, fmt.Errorf("open the ledger in %s: %w", dir, err)
	}
	s := &Store{limits: limits, db: db, staging: newStaging(db), tail: tail{limit: limits.tailBytes}}
	if err := s.load(logDir, limits); err != nil {
		return nil, errors.Join(fmt.Errorf("open the ledger in %s: %w", dir, err), db.Close())
	}
	s.index.start(s.tail.head.Size)
	s.saver = startCheckpointer(db, s.segments, s.tail.head.Height, limits, s.index.extendTo)
	return s, nil
}

func (s *Store) load(logDir string, limits limits) (err error) {
	if err := s.checkFormat(logDir); err != nil {
		return err
	}
	if s.state, err = loadState(s.staging, limits); err != nil {
		return err
	}
	if err := s.loadHead(); err != nil {
		return err
	}
	if s.archive, err = newArchive(logDir, s.db, limits.archiveBytes); err != nil {
		return err
	}
	if s.index, err = loadIndexer(s.db, s.runAround, limits); err != nil {
		return err
	}
	var last frameLocation
	if size := s.tail.head.Size; size > 0 {
		if last, err = s.archive.locate(size - 1); err != nil {
			return err
		}
	}
	s.segments, err = openSegments(logDir, last, limits)
	return err
}

// checkFormat marks a new store with its format, and refuses one of another format.
func (s *Store) checkFormat(logDir string) error {
	found, ok, err := s.db.get(formatKey)
	switch {
	case err != nil:
		return err
	case ok && len(found) != 1:
		return damaged("the format marker", fmt.Errorf("it has %d bytes", len(found)))
	case ok && found[0] != format:
		return otherFormat("it", found[0])
	case ok:
		return nil
	}
	// The marker is synced before any segment is made. Segments without it have lost
	// their database, and must not be taken for the leavings of a crash and removed.
	segments, err := listSegments(logDir)
	if err != nil {
		return err
	}
	if len(segments) > 0 {
		return damaged("the state database", fmt.Errorf("it is empty, but %s holds records", logDir))
	}
	dir := filepath.Dir(logDir)
	if err := errors.Join(syncDir(dir), syncDir(filepath.Dir(dir))); err != nil {
		return err
	}
	return s.db.apply(map[string][]byte{formatKey: {format}})
}

// Close makes every committed block durable and releases the files.
func (s *Store) Close() error {
	s.index.stop() // it is a reader, and so comes before the lock
	s.closing.Lock()
	defer s.closing.Unlock()
	if s.closed {
		return nil
	}
	s.closed, s.broken = true, ErrClosed
	s.archive.close()
	return errors.Join(s.saver.stop(), s.segments.close(), s.db.Close())
}

// Get returns the value of key, with this block's writes applied. The value is read-only.
func (s *Store) Get(key string) (value []byte, ok bool, err error) {
	if s.broken != nil {
		return nil, false, s.broken
	}
	return s.state.get(key)
}

// Set writes a value as part of the next block. The caller must not change it afterwards.
func (s *Store) Set(key string, value []byte) {
	if value == nil {
		value = []byte{}
	}
	s.state.pending.write(key, value)
}

// Delete removes key as part of the next block.
func (s *Store) Delete(key string) { s.state.pending.write(key, nil) }

// Scan visits every key that starts with prefix, in no fixed order, and stops at
// the first error. Its cost includes all pending keys, so it is meant for boot.
// Visit may keep its arguments, and must not write to the store.
func (s *Store) Scan(prefix string, visit func(key string, value []byte) error) error {
	if s.broken != nil {
		return s.broken
	}
	return s.state.scan(prefix, visit)
}

// Finalize appends the records of the block that follows Head, folds in the writes
// and returns the new commitment. A block with neither leaves the commitment as it was.
//
// The store keeps records, which nobody may change afterwards. A record's salt must
// be the one that its SaltSource gives, if that has a seed. After an error the store
// takes no more blocks.
func (s *Store) Finalize(height uint64, time ledger.Time, records []ledger.Record) (ledger.Commitment, error) {
	if s.broken == nil {
		s.broken = s.finalize(height, time, records)
	}
	if s.broken != nil {
		return ledger.Commitment{}, s.broken
	}
	return s.finalized.commitment, nil
}

func (s *Store) finalize(height uint64, time ledger.Time, records []ledger.Record) error {
	head, commitment := s.Head(), s.Commitment()
	if s.finalized != nil {
		return fmt.Errorf("block %d is finalized but not committed", s.finalized.block.Height)
	}
	if height != head.Height+1 {
		return fmt.Errorf("block %d does not follow block %d", height, head.Height)
	}
	hashes, err := s.log.append(records, &s.limits)
	if err != nil {
		return fmt.Errorf("block %d: %w", height, err)
	}
	s.staging.put(priorKey, encodePrior(commitment))
	if len(records) > 0 || s.state.pending.hasWrites() {
		if err := s.state.seal(); err != nil {
			return fmt.Errorf("block %d: update the state: %w", height, err)
		}
		commitment = ledger.Commitment{Size: s.log.size(), Root: s.log.root, Time: time, State: s.state.hash()}
		s.staging.put(headKey, encodeHead(commitment, s.log.frontier))
	}
	block := ledger.Block{Height: height, Time: time, First: head.Size, Size: commitment.Size, Root: commitment.Root}
	s.staging.put(numberedKey(blockTable, height), encodeBlock(block))
	s.finalized = &commit{
		heldBlock:  heldBlock{block: block, records: records, hashes: hashes, bytes: blockOverhead + memoryOf(records)},
		commitment: commitment,
		writes:     s.staging.endBlock(),
	}
	return nil
}

// Commit shows the finalized block to readers and queues it for the disk. It waits
// only if the disk has fallen behind, and reports any earlier failure to write.
func (s *Store) Commit() error {
	if s.broken != nil {
		return s.broken
	}
	if s.finalized == nil {
		return errors.New("no block is finalized")
	}
	durable, err := s.saver.enqueue(s.finalized)
	if err != nil {
		s.broken = err
		return err
	}
	s.tail.push(s.finalized, durable)
	s.staging.forget(s.finalized.block.Height - durable)
	s.finalized = nil
	return nil
}

// Head returns the last committed block, or the zero Block before the first.
func (s *Store) Head() ledger.Block {
	s.tail.mu.RLock()
	defer s.tail.mu.RUnlock()
	return s.tail.head
}

// Commitment returns the commitment after Head.
func (s *Store) Commitment() ledger.Commitment {
	s.tail.mu.RLock()
	defer s.tail.mu.RUnlock()
	return s.tail.commitment
}

// Prior returns the height of Head and the commitment before it, which is the one that the header at that height signs.
func (s *Store) Prior() (height uint64, prior ledger.Commitment) {
	s.tail.mu.RLock()
	defer s.tail.mu.RUnlock()
	return s.tail.head.Height, s.tail.prior
}

// Block returns the block at a height from 1 to that of Head, or else ErrNotFound.
func (s *Store) Block(height uint64) (ledger.Block, error) {
	block, held, err := s.tail.block(height)
	if held || err != nil {
		return block, err
	}
	return fromDisk(s, s.db.block, height)
}

// fromDisk keeps Close from taking the database away under a reader.
func fromDisk[K, T any](s *Store, read func(K) (T, error), at K) (none T, err error) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.closed {
		return none, ErrClosed
	}
	return read(at)
}
