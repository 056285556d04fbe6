package consensus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/cometbft/cometbft/types"

	"github.com/sealmq/sealmq/ledger"
)

// An origin has at most 8 batches in flight, but it may be some blocks ahead of us. Past
// these bounds its latest batches are dropped, and it sends them again.
const (
	maxQueuedBatches = 32
	maxQueuedBytes   = 8 * ledger.MaxBatchTxBytes
)

// origins is the part of App that the pool reads.
type origins interface {
	Origin(name string) (ledger.PublicKey, ledger.Turn, bool)
}

// pool keeps each origin's batches until their turn has passed.
type pool struct {
	chainID string
	origins origins
	hold    func(name string) bool // may be nil

	mu     sync.Mutex
	queues map[string][]*ledger.Batch  // by origin, each in sequence
	keys   map[string]ledger.PublicKey // that signed each queue
	picks  int                         // rotates which origin goes first
	oldest *ledger.Batch               // as stuck last saw it
}

func newPool(chainID string, origins origins, hold func(string) bool) *pool {
	return &pool{chainID: chainID, origins: origins, hold: hold, queues: map[string][]*ledger.Batch{}, keys: map[string]ledger.PublicKey{}}
}

func inSequence(a, b *ledger.Batch) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Seq, b.Seq))
}

// receive checks and adds a batch from a peer. An error is the peer's fault.
func (p *pool) receive(sender string, tx []byte) error {
	batch, err := ledger.ParseBatch(tx)
	if err != nil {
		return fmt.Errorf("it sent a bad batch: %w", err)
	}
	key, turn, known := p.origins.Origin(sender)
	switch {
	case !known || batch.Node != sender:
		return fmt.Errorf("it sent a batch in the name of %.64q", batch.Node)
	case turn.Passed(&batch.BatchHeader):
		return nil
	case !batch.SignedBy(p.chainID, key):
		return fmt.Errorf("its batch %d/%d has a bad signature", batch.Epoch, batch.Seq)
	}
	p.add(batch, key)
	return nil
}

// add queues a batch that key has signed. It replaces one in the same place, which came from an earlier run of its origin.
func (p *pool) add(batch *ledger.Batch, key ledger.PublicKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	queue := p.queues[batch.Node]
	if p.keys[batch.Node] != key {
		queue, p.keys[batch.Node] = nil, key
	}
	if i, taken := slices.BinarySearchFunc(queue, batch, inSequence); taken {
		queue[i] = batch
	} else {
		queue = slices.Insert(queue, i, batch)
	}
	p.keep(batch.Node, queue)
}

// prune drops the batches that a new block has used or voided.
func (p *pool) prune() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, queue := range p.queues {
		p.keep(name, queue)
	}
}

// keep stores the batches of queue that may yet be applied, as far as the bounds allow.
// An opening signed with a replaced key would stay in its turn for ever, and be refused in every block.
func (p *pool) keep(name string, queue []*ledger.Batch) {
	key, turn, known := p.origins.Origin(name)
	count, bytes := 0, 0
	p.queues[name] = slices.DeleteFunc(queue, func(b *ledger.Batch) bool {
		if !known || key != p.keys[name] || turn.Passed(&b.BatchHeader) {
			return true
		}
		count, bytes = count+1, bytes+len(b.Tx)
		return count > maxQueuedBatches || bytes > maxQueuedBytes
	})
	if len(p.queues[name]) == 0 {
		delete(p.queues, name)
		delete(p.keys, name)
	}
}

// run returns the batches of an origin that could be applied now, one after another.
func (p *pool) run(name string) (run []*ledger.Batch) {
	if p.hold != nil && p.hold(name) {
		return nil
	}
	_, turn, _ := p.origins.Origin(name)
	for _, batch := range p.queues[name] {
		var due bool
		if turn, due = turn.After(&batch.BatchHeader); due {
			run = append(run, batch)
		}
	}
	return run
}

// ready reports whether some batch is in its turn.
func (p *pool) ready() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range p.queues {
		if len(p.run(name)) > 0 {
			return true
		}
	}
	return false
}

func sizeInBlock(tx []byte) int64 { return types.ComputeProtoSizeForTxs([]types.Tx{tx}) }

// pick fills a block of room bytes, with one batch from each origin in turn.
func (p *pool) pick(room int64) (txs [][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	names := slices.Sorted(maps.Keys(p.queues))
	p.picks++
	var runs [][]*ledger.Batch
	for i := range names {
		runs = append(runs, p.run(names[(p.picks+i)%len(names)]))
	}
	var load ledger.BlockLoad
	for len(runs) > 0 {
		run := runs[0]
		runs = runs[1:]
		if len(run) == 0 {
			continue
		}
		if size := sizeInBlock(run[0].Tx); size <= room && load.Add(&run[0].BatchHeader) {
			room -= size
			txs = append(txs, run[0].Tx)
			runs = append(runs, run[1:])
		}
	}
	return txs
}

// waiting returns an origin's batches.
func (p *pool) waiting(name string) []*ledger.Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.queues[name])
}

// stuck returns an origin's batches if the first has been waiting since the last call.
// It serves one origin and one goroutine.
func (p *pool) stuck(name string) []*ledger.Batch {
	batches, before := p.waiting(name), p.oldest
	if p.oldest = nil; len(batches) > 0 {
		p.oldest = batches[0]
	}
	if p.oldest != before {
		return nil
	}
	return batches
}
