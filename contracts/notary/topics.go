package notary

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// topicPrefix is followed by a topic.
const topicPrefix = "topic/"

// topicState is the replicated state of a topic, with what is cached beside it.
type topicState struct {
	seq      uint64
	retained uint64 // an index; record 0 is never a message, so 0 means none
	previous []byte // the last delivered payload, kept only while a contract reads it

	key, name string
	cover     *contracts.Cover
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
func (n *Notary) topic(name string) *topicState {
	c := &n.topics
	t := c.young[name]
	if t == nil {
		if t = c.old[name]; t == nil {
			t = n.loadTopic(name)
		}
		if c.young == nil {
			c.young = map[string]*topicState{}
		}
		c.young[t.name] = t
		c.youngBytes += topicOverheadBytes + len(t.key) + cap(t.previous)
	}
	if !t.dirty {
		t.dirty, c.dirty = true, append(c.dirty, t)
	}
	return t
}

func (n *Notary) loadTopic(name string) *topicState {
	t := &topicState{key: topicPrefix + name}
	t.name = t.key[len(topicPrefix):] // not the caller's string, which points into a batch
	t.cover = n.contracts.Cover(t.name)
	value, found, err := n.state.Get(t.key)
	if found {
		r := wire.NewReader(value)
		t.read(r)
		t.previous, err = bytes.Clone(t.previous), r.Finish()
	}
	if err != nil {
		n.fault = cmp.Or(n.fault, fmt.Errorf("state key %q: %w", t.key, err))
	}
	return t
}

func (c *topicCache) setPrevious(t *topicState, payload []byte) {
	if t.cover == nil || !t.cover.UsesPrevious() || len(payload) > contracts.MaxPreviousBytes {
		payload = nil
	}
	before := cap(t.previous)
	t.previous = append(t.previous[:0], payload...)
	c.youngBytes += cap(t.previous) - before
}

func (t *topicState) read(r *wire.Reader) {
	t.seq, t.retained, t.previous = r.Uint(), r.Uint(), r.Bytes()
}

// Retained visits the topic and index of each message that is retained in a state.
func Retained(state ledger.State, visit func(topic string, index uint64)) error {
	return ledger.ReadState(state, topicPrefix, func(name string, r *wire.Reader) error {
		var t topicState
		if t.read(r); t.retained != 0 {
			visit(name, t.retained)
		}
		return nil
	})
}

func (n *Notary) flushTopics() {
	c := &n.topics
	for _, t := range c.dirty {
		b := wire.AppendUint(wire.AppendUint(make([]byte, 0, 12+len(t.previous)), t.seq), t.retained)
		n.state.Set(t.key, wire.AppendBytes(b, t.previous))
		t.dirty = false
	}
	clear(c.dirty)
	c.dirty = c.dirty[:0]
	if c.youngBytes > topicCacheBytes {
		c.young, c.old, c.youngBytes = nil, c.young, 0
	}
}
