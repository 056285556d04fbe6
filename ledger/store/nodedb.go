package store

import (
	"github.com/cockroachdb/pebble/v2"
	iavldb "github.com/cosmos/iavl/db"
)

// nodeDB is IAVL's database. IAVL writes a version in several batches; staging them
// puts them all into one checkpoint, so that a crash cannot leave half a version.
type nodeDB struct{ staging *staging }

func nodeKey(key []byte) string { return nodeTable + string(key) }

func (db nodeDB) Get(key []byte) ([]byte, error) {
	value, _, err := db.staging.get(nodeKey(key))
	return value, err
}

func (db nodeDB) Has(key []byte) (bool, error) {
	_, ok, err := db.staging.get(nodeKey(key))
	return ok, err
}

func (db nodeDB) NewBatch() iavldb.Batch            { return &nodeBatch{staging: db.staging} }
func (db nodeDB) NewBatchWithSize(int) iavldb.Batch { return db.NewBatch() }
func (db nodeDB) Close() error                      { return nil }

func (db nodeDB) Iterator(start, end []byte) (iavldb.Iterator, error) {
	return db.iterate(start, end, (*pebble.Iterator).First, (*pebble.Iterator).Next)
}

func (db nodeDB) ReverseIterator(start, end []byte) (iavldb.Iterator, error) {
	return db.iterate(start, end, (*pebble.Iterator).Last, (*pebble.Iterator).Prev)
}

// iterate sees the disk alone. That is enough: IAVL iterates only to find its latest
// version before it has saved one, and to look for an old layout that is never here.
func (db nodeDB) iterate(start, end []byte, begin, step func(*pebble.Iterator) bool) (iavldb.Iterator, error) {
	iter, err := db.staging.db.withPrefix(nodeTable)
	if err != nil {
		return nil, err
	}
	upper := []byte{nodeTable[0] + 1}
	if end != nil {
		upper = []byte(nodeKey(end))
	}
	iter.SetBounds([]byte(nodeKey(start)), upper)
	begin(iter)
	return nodeIterator{iter, start, end, step}, nil
}

type nodeIterator struct {
	*pebble.Iterator
	start, end []byte
	step       func(*pebble.Iterator) bool
}

func (i nodeIterator) Domain() (start, end []byte) { return i.start, i.end }
func (i nodeIterator) Next()                       { i.step(i.Iterator) }
func (i nodeIterator) Key() []byte                 { return i.Iterator.Key()[len(nodeTable):] }

// nodeBatch holds writes back until Write, as IAVL expects of a batch.
type nodeBatch struct {
	staging *staging
	writes  []write
}

func (b *nodeBatch) Set(key, value []byte) error {
	b.writes = append(b.writes, write{nodeKey(key), value})
	return nil
}

func (b *nodeBatch) Delete(key []byte) error { return b.Set(key, nil) }

func (b *nodeBatch) Write() error {
	for _, w := range b.writes {
		b.staging.put(w.key, w.value)
	}
	return b.Close()
}

func (b *nodeBatch) WriteSync() error { return b.Write() }

func (b *nodeBatch) Close() error {
	b.writes = nil
	return nil
}

// GetByteSize reports nothing, so that IAVL never writes a batch early.
func (b *nodeBatch) GetByteSize() (int, error) { return 0, nil }
