package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// The first byte of a database key names its table.
const (
	blockTable = "b" // height: the block
	deltaTable = "d" // number: one block's writes, while any of them is pending
	frameTable = "f" // index of a frame's first record: where the frame is
	hashTable  = "h" // level and number of a subtree of the log: its hash
	nodeTable  = "n" // IAVL's own keys
	pageTable  = "p" // index of a page's first record: how many it has
	termTable  = "t" // page, field and a chunk's last term: the chunk
	valueTable = "v" // state key: a copy of its value in the tree

	formatKey = "mformat"
	headKey   = "mhead"  // the commitment and the Merkle log's frontier
	priorKey  = "mprior" // the commitment before the last block
	queueKey  = "mqueue" // where the queue of deltas starts
)

// numberedKey returns a key that sorts by n within its table.
func numberedKey(table string, n uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(table), n))
}

// database holds everything but the records. Any goroutine may use it.
type database struct {
	*pebble.DB
	failure atomic.Pointer[error]
}

func openDatabase(dir string) (*database, error) {
	db := &database{}
	options := &pebble.Options{
		FS:                 vfs.Default, // without pebble's polling of the disk's health
		FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize:          24 << 20, // memtables are charged to it
		MemTableSize:       8 << 20,
		MaxOpenFiles:       256,
		Logger:             quietLogger{},
		EventListener: &pebble.EventListener{
			BackgroundError: db.fail,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { db.fail(damaged(info.Path, info.Details)) },
		},
	}
	// Later levels inherit the filter, which makes looking up an absent key cheap.
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	var err error
	db.DB, err = pebble.Open(dir, options)
	return db, err
}

// fail records the first failure of work that has no caller to tell.
func (db *database) fail(err error) { db.failure.CompareAndSwap(nil, &err) }

func (db *database) err() error {
	if err := db.failure.Load(); err != nil {
		return fmt.Errorf("the ledger can no longer be saved: %w", *err)
	}
	return nil
}

// get returns a copy of the value, which is not nil if the key exists.
func (db *database) get(key string) (value []byte, ok bool, err error) {
	shared, closer, err := db.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	return append([]byte{}, shared...), true, closer.Close()
}

// withPrefix returns an iterator over the keys that start with prefix.
func (db *database) withPrefix(prefix string) (*pebble.Iterator, error) {
	// A table's name is below 0xff, so some byte can be raised.
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return db.NewIter(&pebble.IterOptions{LowerBound: []byte(prefix), UpperBound: end})
}

// floor returns the entry of a numbered table that has the greatest number up to n. Its value is nil if there is none.
func (db *database) floor(table string, n uint64) (number uint64, value []byte, err error) {
	iter, err := db.withPrefix(table)
	if err != nil {
		return 0, nil, err
	}
	if iter.SeekLT([]byte(numberedKey(table, n) + "\x00")) {
		number, value = binary.BigEndian.Uint64(iter.Key()[len(table):]), append([]byte{}, iter.Value()...)
	}
	return number, value, iter.Close()
}

// scan visits copies of the keys that start with prefix and of their values, in order.
func (db *database) scan(prefix string, visit func(key string, value []byte) error) error {
	iter, err := db.withPrefix(prefix)
	if err != nil {
		return err
	}
	for iter.First(); iter.Valid() && err == nil; iter.Next() {
		var value []byte
		if value, err = iter.ValueAndErr(); err == nil {
			err = visit(string(iter.Key()), append([]byte{}, value...))
		}
	}
	if closeErr := iter.Close(); err == nil {
		return closeErr
	}
	return err
}

// apply makes all of the writes durable, or none. A nil value deletes its key.
func (db *database) apply(writes map[string][]byte) error {
	batch := db.NewBatch()
	defer batch.Close()
	// A memtable takes sorted keys faster.
	for _, key := range slices.Sorted(maps.Keys(writes)) {
		var err error
		if value := writes[key]; value == nil {
			err = batch.Delete([]byte(key), nil)
		} else {
			err = batch.Set([]byte(key), value, nil)
		}
		if err != nil {
			return err
		}
	}
	return batch.Commit(pebble.Sync)
}

// quietLogger drops pebble's chatter. Failures arrive through its event listener.
type quietLogger struct{}

func (quietLogger) Infof(string, ...any)  {}
func (quietLogger) Errorf(string, ...any) {}

// Fatalf must not return: pebble calls it when it cannot tell what is on disk.
func (quietLogger) Fatalf(message string, args ...any) {
	panic("the ledger's database failed; check the disk and its free space: " + fmt.Sprintf(message, args...))
}
