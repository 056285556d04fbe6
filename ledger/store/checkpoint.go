package store

import (
	"sync"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// commit is everything that one block adds to the store.
type commit struct {
	heldBlock
	commitment ledger.Commitment
	writes     []write
}

// checkpointer saves committed blocks in the background, many at a time.
type checkpointer struct {
	db       *database
	segments *segmentWriter
	limits   limits
	onSaved  func(size uint64) // told how many records are on disk

	wake, hurry    chan struct{}
	stopping, done chan struct{}

	mu      sync.Mutex
	saved   sync.Cond // signals the end of a checkpoint
	queue   []*commit
	queued  int // bytes in queue
	saving  int // bytes in the checkpoint under way
	durable uint64
}

func startCheckpointer(db *database, segments *segmentWriter, durable uint64, limits limits, onSaved func(uint64)) *checkpointer {
	c := &checkpointer{
		db: db, segments: segments, limits: limits, durable: durable, onSaved: onSaved,
		wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
		stopping: make(chan struct{}), done: make(chan struct{}),
	}
	c.saved.L = &c.mu
	go c.run()
	return c
}

// enqueue waits for room, queues a block and returns the height that is on disk.
func (c *checkpointer) enqueue(block *commit) (durable uint64, err error) {
	const writeOverhead = 96
	bytes := block.bytes
	for _, w := range block.writes {
		bytes += writeOverhead + len(w.key) + len(w.value)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.queued+c.saving > c.limits.unsavedBytes {
		c.saved.Wait()
	}
	if err := c.db.err(); err != nil {
		return 0, err
	}
	if len(c.queue) == 0 {
		signal(c.wake)
	}
	c.queue = append(c.queue, block)
	if c.queued += bytes; c.queued >= c.limits.checkpointBytes {
		signal(c.hurry)
	}
	return c.durable, nil
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// stop saves what is queued and ends the goroutine.
func (c *checkpointer) stop() error {
	close(c.stopping)
	<-c.done
	return c.db.err()
}

func (c *checkpointer) run() {
	defer close(c.done)
	for {
		select {
		case <-c.wake:
		case <-c.stopping:
			c.checkpoint()
			return
		}
		select {
		case <-time.After(c.limits.checkpointDelay):
		case <-c.hurry:
		case <-c.stopping:
		}
		c.checkpoint()
	}
}

func (c *checkpointer) checkpoint() {
	c.mu.Lock()
	blocks := c.queue
	c.queue, c.queued, c.saving = nil, 0, c.queued
	select {
	case <-c.hurry: // it was meant for these blocks
	default:
	}
	durable := c.durable
	c.mu.Unlock()

	// After a failure nothing more is saved, as it would leave a gap.
	if len(blocks) > 0 && c.db.err() == nil {
		if err := c.save(blocks); err != nil {
			c.db.fail(err)
		} else {
			last := blocks[len(blocks)-1].block
			durable = last.Height
			c.onSaved(last.Size)
		}
	}

	c.mu.Lock()
	c.saving, c.durable = 0, durable
	c.mu.Unlock()
	c.saved.Broadcast()
}

func (c *checkpointer) save(blocks []*commit) error {
	// Only a key's last write counts, so short-lived deltas and tree nodes never reach the disk.
	writes := map[string][]byte{}
	for _, block := range blocks {
		for _, w := range block.writes {
			writes[w.key] = w.value
		}
		for id, hash := range block.hashes {
			writes[hashKey(id)] = hash[:]
		}
		if err := c.segments.append(block.records); err != nil {
			return err
		}
	}
	frames, err := c.segments.sync()
	if err != nil {
		return err
	}
	// A crash up to here leaves frames that the database does not know of. Open cuts them off.
	for _, frame := range frames {
		writes[numberedKey(frameTable, frame.first)] = frame.encode()
	}
	return c.db.apply(writes)
}
