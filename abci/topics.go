package abci

import (
	"fmt"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger/wire"
)

// topicState is the replicated state of a topic, with what is cached beside it.
// Record 0 is never a message, so an index of 0 means none.
type topicState struct {
	seq      uint64
	previous uint64 // the last delivered record
	retained uint64

	key, name string
	cover     *contracts.Cover
	payload   []byte // of previous, if a contract reads it and it is known
	dirty     bool
}

// topicCache keeps busy topics decoded. It has two generations; when the young
// one is full the old one is dropped. What it holds never affects a verdict.
type topicCache struct {
	young, old map[string]*topicState
	youngBytes int
	dirty      []*topicState
}

const (
	topicCacheBytes    = 48 << 20 // per generation
	topicOverheadBytes = 160
)

// topic returns a topic's state, which will be saved when the block ends.
func (a *App) topic(name string) *topicState {
	c := &a.topics
	t := c.young[name]
	if t == nil {
		if t = c.old[name]; t == nil {
			t = a.loadTopic(name)
		}
		if c.young == nil {
			c.young = map[string]*topicState{}
		}
		c.young[t.name] = t
		c.youngBytes += topicOverheadBytes + len(t.key) + cap(t.payload)
	}
	if !t.dirty {
		t.dirty, c.dirty = true, append(c.dirty, t)
	}
	return t
}

func (a *App) loadTopic(name string) *topicState {
	t := &topicState{key: topicPrefix + name}
	t.name = t.key[len(topicPrefix):] // not the caller's string, which points into a batch
	t.cover = a.contracts.Cover(t.name)
	value, found, err := a.store.Get(t.key)
	if found {
		r := wire.NewReader(value)
		t.seq, t.previous, t.retained = r.Uint(), r.Uint(), r.Uint()
		err = r.Finish()
	}
	if err != nil {
		a.fail(fmt.Errorf("state key %q: %w", t.key, err))
	}
	return t
}

func (c *topicCache) setPrevious(t *topicState, index uint64, payload []byte) {
	t.previous = index
	if t.cover != nil && t.cover.UsesPrevious() {
		c.keepPayload(t, payload)
	}
}

func (c *topicCache) keepPayload(t *topicState, payload []byte) {
	before := cap(t.payload)
	if t.payload == nil {
		t.payload = []byte{} // nil means unknown, and an empty payload is known
	}
	t.payload = append(t.payload[:0], payload...)
	c.youngBytes += cap(t.payload) - before
}

// previousPayload reads the log when the cache has lost the payload. A payload
// of the present block is always cached, since the cache ages between blocks only.
func (a *App) previousPayload(t *topicState) []byte {
	if t.payload == nil {
		run, err := a.store.Read(t.previous)
		if err != nil {
			a.fail(err)
			return nil
		}
		a.topics.keepPayload(t, run[0].Payload)
	}
	return t.payload
}

func (a *App) flushTopics() {
	c := &a.topics
	for _, t := range c.dirty {
		b := wire.AppendUint(wire.AppendUint(make([]byte, 0, 16), t.seq), t.previous)
		a.store.Set(t.key, wire.AppendUint(b, t.retained))
		t.dirty = false
	}
	clear(c.dirty)
	c.dirty = c.dirty[:0]
	if c.youngBytes > topicCacheBytes {
		c.young, c.old, c.youngBytes = nil, c.young, 0
	}
}
