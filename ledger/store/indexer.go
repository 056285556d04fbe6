package store

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
)

// indexer follows the saved log in the background. It fills one page in memory, and saves it
// in a single batch once it is full. So the index never covers a record that a crash could
// lose, and whatever it lacks at a start, even all of it, is read again from the log.
type indexer struct {
	db     *database
	read   func(index uint64) (run, error)
	limits limits

	target  atomic.Uint64 // records on disk
	wake    chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.RWMutex // never taken by the store's writer or the checkpointer
	open    page
	columns [fieldCount]column
	bytes   int // of the open page's payloads
}

func loadIndexer(db *database, read func(uint64) (run, error), limits limits) (*indexer, error) {
	last, err := db.lastPage(math.MaxUint64)
	x := &indexer{db: db, read: read, limits: limits, wake: make(chan struct{}, 1), open: page{first: last.end()}}
	for f := range x.columns {
		x.columns[f].known = map[string]uint16{}
	}
	return x, err
}

func (x *indexer) start(size uint64) {
	ctx, cancel := context.WithCancel(context.Background())
	x.cancel = cancel
	x.extendTo(size)
	x.running.Go(func() {
		for {
			select {
			case <-x.wake:
				x.catchUp(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
}

func (x *indexer) stop() {
	x.cancel()
	x.running.Wait()
}

func (x *indexer) extendTo(size uint64) {
	x.target.Store(size)
	signal(x.wake)
}

func (x *indexer) catchUp(ctx context.Context) {
	for ctx.Err() == nil && x.open.end() < x.target.Load() {
		records, err := x.read(x.open.end())
		if err != nil {
			// The next checkpoint brings another try. Until then Find scans from here, and reports the fault.
			return
		}
		if x.add(records); !x.full() {
			continue
		}
		if err := x.db.apply(x.open.encode(&x.columns, x.limits.chunkBytes)); err != nil {
			x.db.fail(err)
			return
		}
		x.turnPage()
	}
}

func (x *indexer) full() bool {
	return x.open.rows >= x.limits.pageRecords || x.bytes >= x.limits.pageBytes
}

// add takes those of the records that the open page has room for. A checkpoint saves whole runs, so all are on disk.
func (x *indexer) add(records run) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for ; records.holds(x.open.end()) && !x.full(); x.open.rows++ {
		r := records.at(x.open.end())
		x.columns[verdictField].add(verdictTerm(r.Verdict))
		x.columns[memberField].add(r.Member)
		x.columns[topicField].add(r.Topic)
		x.bytes += len(r.Payload)
	}
}

func (x *indexer) turnPage() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.open, x.bytes = page{first: x.open.end()}, 0
	for f := range x.columns {
		x.columns[f].reset()
	}
}

// selection is the rows of a page that may meet some conditions.
type selection struct {
	page
	candidates []uint16
	tried      int // terms
}

// search selects from the page that holds index. If that is not indexed yet, the selection's page has no rows.
func (x *indexer) search(index uint64, conditions []condition) (selection, error) {
	x.mu.RLock()
	if index >= x.open.first {
		defer x.mu.RUnlock()
		if index >= x.open.end() {
			return selection{}, nil
		}
		return selectRows(x.open, conditions, func(want *condition, set rowSet) (int, error) {
			return x.columns[want.field].mark(want, set), nil
		})
	}
	x.mu.RUnlock()
	p, err := x.db.lastPage(index)
	if err != nil || index >= p.end() {
		return selection{}, err
	}
	return selectRows(p, conditions, func(want *condition, set rowSet) (int, error) { return p.mark(x.db, want, set) })
}

func selectRows(p page, conditions []condition, mark func(*condition, rowSet) (int, error)) (selection, error) {
	found := selection{page: p}
	var all rowSet
	for i := range conditions {
		set := newRowSet(p.rows)
		tried, err := mark(&conditions[i], set)
		if all != nil {
			set.intersect(all)
		}
		if all, found.tried = set, found.tried+tried; err != nil || all.empty() {
			return found, err
		}
	}
	found.candidates = all.list()
	return found, nil
}
