package broker

import (
	"slices"
	"sync"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// retainedIndex knows which record is each topic's retained message. With the log it is a session.Log.
type retainedIndex struct {
	log Log

	mu          sync.RWMutex
	topics      topic.Tree[uint64]
	changedUpTo uint64 // no record from here on has changed topics
}

// RestoreRetained tells a new broker of a message that is retained at the log's head.
func (b *Broker) RestoreRetained(name string, index uint64) {
	b.retained.topics.Set(name, index)
}

func (x *retainedIndex) apply(records []ledger.Record) {
	locked := false
	for i := range records {
		r := &records[i]
		if !r.Retain || r.Verdict == ledger.Rejected {
			continue
		}
		if !locked {
			x.mu.Lock()
			locked = true
		}
		if len(r.Payload) == 0 {
			x.topics.Delete(r.Topic)
		} else {
			x.topics.Set(r.Topic, r.Index)
		}
		x.changedUpTo = r.Index + 1
	}
	if locked {
		x.mu.Unlock()
	}
}

func (x *retainedIndex) len() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.topics.Len()
}

func (x *retainedIndex) Read(index uint64) ([]ledger.Record, error) { return x.log.Read(index) }

// RetainedAt takes what is retained now, and undoes the changes since size by way of each record's Replaces.
func (x *retainedIndex) RetainedAt(filter string, size uint64) ([]uint64, error) {
	var indexes []uint64
	x.mu.RLock()
	x.topics.CoveredBy(filter, func(index uint64) {
		if index < size {
			indexes = append(indexes, index)
		}
	})
	until := x.changedUpTo
	x.mu.RUnlock()

	for next := size; next < until; {
		run, err := x.log.Read(next)
		if err != nil {
			return nil, err
		}
		run = run[:min(uint64(len(run)), until-next)]
		for i := range run {
			if r := &run[i]; r.Replaces != 0 && r.Replaces < size && topic.Match(filter, r.Topic) {
				indexes = append(indexes, r.Replaces)
			}
		}
		next += uint64(len(run))
	}
	slices.Sort(indexes)
	return indexes, nil
}
