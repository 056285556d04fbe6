// Package pebbledb keeps CometBFT's stores as tables of one Pebble database. They share
// its log, so a sync of any write makes all earlier writes to every table durable.
package pebbledb

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	dbm "github.com/cometbft/cometbft-db"
	"go.uber.org/zap"
)

// DB is the database.
type DB struct {
	mu     sync.RWMutex // held for writing only by Close
	pebble *pebble.DB   // nil once closed
}

// Open opens or creates the database in dir, and locks it against other processes.
func Open(dir string, logger *zap.Logger) (*DB, error) {
	options := &pebble.Options{
		FormatMajorVersion:    pebble.FormatTableFormatV6,
		CacheSize:             24 << 20, // memtables count against it
		MemTableSize:          8 << 20,
		MaxOpenFiles:          128,
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 64,
		Logger:                quietLogger{logger.Sugar()},
	}
	// Nearly all of the bytes are batches, which are compressed already.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("open the block database %s (is another node running there?): %w", dir, err)
	}
	return &DB{pebble: db}, nil
}

type quietLogger struct{ *zap.SugaredLogger }

func (l quietLogger) Infof(format string, args ...any) { l.Debugf(format, args...) }

// Close flushes and closes the database.
func (db *DB) Close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	open := db.pebble
	db.pebble = nil
	return open.Close()
}

func (db *DB) use(f func(*pebble.DB) error) error {
	db.mu.RLock()
	defer db.mu.RUnlock()
	if db.pebble == nil {
		return pebble.ErrClosed
	}
	return f(db.pebble)
}

// Table returns the keys that start with prefix, which must be below 0xff.
func (db *DB) Table(prefix byte) dbm.DB { return table{db, prefix, pebble.Sync} }

// LazyTable is a Table whose batches are never synced, even on request. SetSync still is.
func (db *DB) LazyTable(prefix byte) dbm.DB { return table{db, prefix, pebble.NoSync} }

type table struct {
	db        *DB
	prefix    byte
	batchSync *pebble.WriteOptions
}

func (t table) key(key []byte) []byte {
	return append(append(make([]byte, 0, 1+len(key)), t.prefix), key...)
}

// Get finds nothing in a closed database: CometBFT's gossip loops cannot be waited for,
// and they panic on an error.
func (t table) Get(key []byte) (value []byte, err error) {
	err = t.db.use(func(db *pebble.DB) error {
		stored, closer, err := db.Get(t.key(key))
		if err != nil {
			return err
		}
		value = append([]byte{}, stored...)
		return closer.Close()
	})
	if errors.Is(err, pebble.ErrNotFound) || errors.Is(err, pebble.ErrClosed) {
		return nil, nil
	}
	return value, err
}

func (t table) Has(key []byte) (bool, error) {
	value, err := t.Get(key)
	return value != nil, err
}

func (t table) Set(key, value []byte) error {
	return t.db.use(func(db *pebble.DB) error { return db.Set(t.key(key), value, pebble.NoSync) })
}

func (t table) SetSync(key, value []byte) error {
	return t.db.use(func(db *pebble.DB) error { return db.Set(t.key(key), value, pebble.Sync) })
}

func (t table) Delete(key []byte) error {
	return t.db.use(func(db *pebble.DB) error { return db.Delete(t.key(key), pebble.NoSync) })
}

func (t table) DeleteSync(key []byte) error {
	return t.db.use(func(db *pebble.DB) error { return db.Delete(t.key(key), pebble.Sync) })
}

func (t table) Iterator(start, end []byte) (dbm.Iterator, error) {
	return t.iterate(start, end, (*pebble.Iterator).First, (*pebble.Iterator).Next)
}

func (t table) ReverseIterator(start, end []byte) (dbm.Iterator, error) {
	return t.iterate(start, end, (*pebble.Iterator).Last, (*pebble.Iterator).Prev)
}

func (t table) iterate(start, end []byte, begin, step func(*pebble.Iterator) bool) (dbm.Iterator, error) {
	bounds := &pebble.IterOptions{LowerBound: t.key(start), UpperBound: t.key(end)}
	if end == nil {
		bounds.UpperBound = []byte{t.prefix + 1}
	}
	it := &iterator{start: start, end: end, step: step}
	err := t.db.use(func(db *pebble.DB) (err error) {
		it.Iterator, err = db.NewIter(bounds)
		return err
	})
	if err != nil {
		return nil, err
	}
	begin(it.Iterator)
	return it, nil
}

func (t table) NewBatch() dbm.Batch { return &batch{table: t} }

// Close leaves the shared database open.
func (table) Close() error { return nil }

// CometBFT's stores call none of these.
func (table) Print() error              { return errors.ErrUnsupported }
func (table) Compact(_, _ []byte) error { return errors.ErrUnsupported }
func (table) Stats() map[string]string  { return nil }

type iterator struct {
	*pebble.Iterator
	start, end []byte
	step       func(*pebble.Iterator) bool
}

func (it *iterator) Domain() (start, end []byte) { return it.start, it.end }
func (it *iterator) Next()                       { it.step(it.Iterator) }
func (it *iterator) Key() []byte                 { return bytes.Clone(it.Iterator.Key()[1:]) }
func (it *iterator) Value() []byte               { return bytes.Clone(it.Iterator.Value()) }

// batch gathers its writes first, so that a block is copied once into a buffer of the right size.
type batch struct {
	table  table
	writes []write
	bytes  int
}

type write struct {
	key, value []byte
	remove     bool
}

func (b *batch) add(w write) error {
	const overhead = 16 // a kind and two lengths, and a share of the batch's header
	b.writes = append(b.writes, w)
	b.bytes += len(w.key) + len(w.value) + overhead
	return nil
}

func (b *batch) Set(key, value []byte) error {
	return b.add(write{key: b.table.key(key), value: value})
}
func (b *batch) Delete(key []byte) error { return b.add(write{key: b.table.key(key), remove: true}) }
func (b *batch) Write() error            { return b.commit(pebble.NoSync) }
func (b *batch) WriteSync() error        { return b.commit(b.table.batchSync) }
func (b *batch) Close() error            { return nil }

func (b *batch) commit(options *pebble.WriteOptions) error {
	return b.table.db.use(func(db *pebble.DB) (err error) {
		out := db.NewBatchWithSize(b.bytes)
		defer out.Close()
		for _, w := range b.writes {
			if w.remove {
				err = out.Delete(w.key, nil)
			} else {
				err = out.Set(w.key, w.value, nil)
			}
			if err != nil {
				return err
			}
		}
		return out.Commit(options)
	})
}
