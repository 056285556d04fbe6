package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// pending holds the latest write to every key that has not moved to the tree.
//
// On disk it is a queue of deltas, each the sorted writes of one block, hashed as a
// chain. In memory only the writes that still count are kept, linked in the queue's
// order. Everything before the oldest of them is in the tree or superseded.
type pending struct {
	staging *staging
	entries map[string]*entry
	ring    entry    // ring.next is the oldest entry, and ring.prev the newest
	written []*entry // in this block, and so not in the ring
	bytes   int

	first       uint64      // number of the oldest delta
	chainBefore ledger.Hash // the chain before it
	deltas      []delta
	queueBytes  int
}

type entry struct {
	key        string
	value      []byte // nil for a deletion
	delta      uint64
	prev, next *entry // nil while the entry is in written
}

type delta struct {
	chain ledger.Hash // SHA-256(chain before ‖ SHA-256(encoded delta))
	bytes int
}

// These count towards bounds that shape the app hash, so they are the same on every machine.
const (
	entryOverhead = 96
	deltaOverhead = 256
)

func (e *entry) size() int { return entryOverhead + len(e.key) + len(e.value) }

func (e *entry) unlink() {
	e.prev.next, e.next.prev = e.next, e.prev
	e.prev, e.next = nil, nil
}

func loadPending(staging *staging) (*pending, error) {
	p := &pending{staging: staging, entries: map[string]*entry{}}
	p.ring.prev, p.ring.next = &p.ring, &p.ring
	start, saved, err := staging.db.get(queueKey)
	if err != nil || !saved {
		return p, err
	}
	r := wire.NewReader(start)
	p.first, p.chainBefore = r.Uint(), readHash(r)
	oldestKey := r.Text()
	if err := r.Finish(); err != nil {
		return nil, damaged("the state database", err)
	}
	return p, staging.db.scan(deltaTable, func(_ string, encoded []byte) error {
		r := wire.NewReader(encoded)
		for r.Len() > 0 {
			key, value := readWrite(r)
			if len(p.deltas) > 0 || key >= oldestKey {
				p.write(key, value)
			}
		}
		if err := r.Err(); err != nil {
			return damaged(fmt.Sprintf("delta %d in the state database", p.next()), err)
		}
		p.link(encoded)
		return nil
	})
}

func appendWrite(b []byte, key string, value []byte) []byte {
	b = wire.AppendFlags(wire.AppendBytes(b, key), value != nil)
	if value == nil {
		return b
	}
	return wire.AppendBytes(b, value)
}

func readWrite(r *wire.Reader) (key string, value []byte) {
	var hasValue bool
	key = r.Text()
	if r.Flags(&hasValue); hasValue {
		value = r.Bytes()
	}
	return key, value
}

// write sets key in this block, or deletes it if value is nil.
func (p *pending) write(key string, value []byte) {
	e := p.entries[key]
	switch {
	case e == nil:
		// The key may point into a whole batch, which it must not keep alive.
		e = &entry{key: strings.Clone(key)}
		p.entries[e.key] = e
		p.written = append(p.written, e)
		p.bytes += e.size()
	case e.next != nil:
		e.unlink()
		p.written = append(p.written, e)
	}
	p.bytes += len(value) - len(e.value)
	e.value = value
}

func (p *pending) hasWrites() bool { return len(p.written) > 0 }

func (p *pending) writtenBytes() int {
	total := deltaOverhead
	for _, e := range p.written {
		total += e.size()
	}
	return total
}

// carryForward writes the oldest entries again, up to about budget bytes.
func (p *pending) carryForward(budget int) {
	for e := p.oldest(); e != nil && budget > 0; e = p.oldest() {
		budget -= e.size()
		p.write(e.key, e.value)
	}
}

// appendDelta turns this block's writes into the newest delta.
func (p *pending) appendDelta() {
	slices.SortFunc(p.written, func(a, b *entry) int { return strings.Compare(a.key, b.key) })
	const framing = 6
	encoded := make([]byte, 0, p.writtenBytes()-deltaOverhead-len(p.written)*(entryOverhead-framing))
	for _, e := range p.written {
		encoded = appendWrite(encoded, e.key, e.value)
	}
	p.staging.put(numberedKey(deltaTable, p.next()), encoded)
	p.link(encoded)
}

// link queues the written entries, which are sorted, as the delta that encodes them.
func (p *pending) link(encoded []byte) {
	for _, e := range p.written {
		e.value = bytes.Clone(e.value) // as for the key
		e.delta, e.prev, e.next = p.next(), p.ring.prev, &p.ring
		e.prev.next, p.ring.prev = e, e
	}
	clear(p.written)
	p.written = p.written[:0]
	before, digest := p.chain(), sha256.Sum256(encoded)
	d := delta{chain: sha256.Sum256(append(before[:], digest[:]...)), bytes: deltaOverhead + len(encoded)}
	p.deltas = append(p.deltas, d)
	p.queueBytes += d.bytes
}

// next returns the number that the next delta will have.
func (p *pending) next() uint64 { return p.first + uint64(len(p.deltas)) }

func (p *pending) chain() ledger.Hash {
	if len(p.deltas) == 0 {
		return p.chainBefore
	}
	return p.deltas[len(p.deltas)-1].chain
}

func (p *pending) oldest() *entry {
	if p.ring.next == &p.ring {
		return nil
	}
	return p.ring.next
}

// remove drops an entry that has moved to the tree.
func (p *pending) remove(e *entry) {
	e.unlink()
	delete(p.entries, e.key)
	p.bytes -= e.size()
}

// trim drops the deltas before that of the oldest entry, and saves where the queue starts.
func (p *pending) trim() {
	keep := p.next()
	if e := p.oldest(); e != nil {
		keep = e.delta
	}
	for ; p.first < keep; p.first++ {
		p.staging.put(numberedKey(deltaTable, p.first), nil)
		p.chainBefore = p.deltas[0].chain
		p.queueBytes -= p.deltas[0].bytes
		p.deltas = p.deltas[1:]
	}
	p.staging.put(queueKey, p.appendStart(nil))
}

// appendStart appends the oldest delta's number, the chain before it, and the first of its keys that counts.
func (p *pending) appendStart(b []byte) []byte {
	b = append(wire.AppendUint(b, p.first), p.chainBefore[:]...)
	if e := p.oldest(); e != nil {
		return wire.AppendBytes(b, e.key)
	}
	return wire.AppendBytes(b, "")
}
