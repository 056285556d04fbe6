package broker

import (
	"slices"
	"sync"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// retainedIndex knows which record is each topic's retained message.
type retainedIndex struct {
	log Log

	mu          sync.RWMutex
	topics      topic.Tree[uint64]
	changedUpTo uint64 // no record from here on has changed topics
	clearedUpTo uint64 // nor from here on removed one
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
			x.clearedUpTo = r.Index + 1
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

// logView is one connection's session.Log.
type logView struct {
	retained *retainedIndex
	past     *replacedSince // kept from call to call, so that the filters of a SUBSCRIBE share one search of the log
}

// replacedSince has the messages that were retained at one size of the log, and replaced or cleared before until.
type replacedSince struct {
	size, until uint64
	topics      topic.Tree[uint64]
}

func (v *logView) Read(index uint64) ([]ledger.Record, error) { return v.retained.log.Read(index) }

// RetainedAt takes what is retained now, and undoes the changes since size by way of each record's Replaces.
func (v *logView) RetainedAt(filter string, size uint64) ([]uint64, error) {
	var indexes []uint64
	x := v.retained
	x.mu.RLock()
	until, changed := x.changedUpTo, x.clearedUpTo > size
	x.topics.CoveredBy(filter, func(index uint64) {
		if index < size {
			indexes = append(indexes, index)
		} else {
			changed = true
		}
	})
	x.mu.RUnlock()

	if changed {
		if v.past == nil || v.past.size != size {
			v.past = &replacedSince{size: size, until: size}
		}
		if err := v.past.extend(x.log, until); err != nil {
			return nil, err
		}
		v.past.topics.CoveredBy(filter, func(index uint64) { indexes = append(indexes, index) })
	}
	slices.Sort(indexes)
	return indexes, nil
}

func (p *replacedSince) extend(log Log, until uint64) error {
	for p.until < until {
		run, err := log.Read(p.until)
		if err != nil {
			return err
		}
		run = run[:min(uint64(len(run)), until-p.until)]
		for i := range run {
			if r := &run[i]; r.Replaces != 0 && r.Replaces < p.size {
				p.topics.Set(r.Topic, r.Replaces)
			}
		}
		p.until += uint64(len(run))
	}
	return nil
}
