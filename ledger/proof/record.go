// Package proof defines what a node shows an auditor: records, checkpoints and the Merkle
// proofs between them. It makes and checks the Merkle part; package audit checks signatures.
// docs/ledger-format.md specifies every byte.
package proof

import (
	"errors"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Leaf is a record whose body may be withheld.
type Leaf struct {
	ledger.Record
	Withheld   bool
	Commitment ledger.Hash // stands in for the salt and body if they are withheld
}

// Withhold returns the leaf of a record without its body.
func Withhold(r *ledger.Record, hasher *ledger.Hasher) Leaf {
	return Leaf{Record: ledger.Record{Header: r.Header}, Withheld: true, Commitment: hasher.Commit(r.Salt, &r.Body)}
}

// Hash returns the leaf's hash in the log.
func (l *Leaf) Hash(hasher *ledger.Hasher) ledger.Hash {
	if l.Withheld {
		return hasher.Leaf(&l.Header, l.Commitment)
	}
	return hasher.Record(&l.Record)
}

// Append appends the header, a flag, and then either the commitment or the salt and body.
func (l *Leaf) Append(b []byte) []byte {
	b = wire.AppendFlags(l.Header.Append(b), l.Withheld)
	if l.Withheld {
		return append(b, l.Commitment[:]...)
	}
	return l.Body.Append(append(b, l.Salt[:]...))
}

// Read reads what Append wrote.
func (l *Leaf) Read(r *wire.Reader) {
	*l = Leaf{Record: ledger.Record{Header: ledger.ReadHeader(r)}}
	if r.Flags(&l.Withheld); l.Withheld {
		copy(l.Commitment[:], r.Fixed(len(l.Commitment)))
		return
	}
	copy(l.Salt[:], r.Fixed(len(l.Salt)))
	l.Body.Read(r)
}

// Record is a leaf as JSON shows it, with every field that its hash covers and no other.
type Record struct {
	Kind     ledger.Kind    `json:"kind"`
	Index    uint64         `json:"index"`
	Height   uint64         `json:"height"`
	Time     time.Time      `json:"time"`
	Node     string         `json:"node"`
	Member   string         `json:"member"`
	Topic    string         `json:"topic"`
	Seq      uint64         `json:"seq"`
	Replaces uint64         `json:"replaces"`
	Verdict  ledger.Verdict `json:"verdict"`
	Checks   []ledger.Check `json:"checks"`

	*Content                // nil if the body is withheld
	Commitment *ledger.Hash `json:"commitment,omitzero"` // set only then
}

// Content is a record's body, with its salt and never the salt's seed.
type Content struct {
	Device     string             `json:"device"`
	Received   time.Time          `json:"received"`
	QoS        byte               `json:"qos"`
	Retain     bool               `json:"retain"`
	Properties *ledger.Properties `json:"properties"`
	Payload    []byte             `json:"payload"`
	Salt       ledger.Salt        `json:"salt"`
}

// Show returns the leaf in its JSON form.
func (l *Leaf) Show() Record {
	r := Record{
		Kind: l.Kind, Index: l.Index, Height: l.Height, Time: l.Time.UTC(), Node: l.Node, Member: l.Member,
		Topic: l.Topic, Seq: l.Seq, Replaces: l.Replaces, Verdict: l.Verdict, Checks: l.Checks,
	}
	if l.Withheld {
		r.Commitment = new(l.Commitment)
	} else {
		r.Content = &Content{l.Device, l.Received.UTC(), l.QoS, l.Retain, l.Properties, l.Payload, l.Salt}
	}
	return r
}

// Leaf returns the record in the form that is hashed. It refuses whatever that form would drop.
func (r *Record) Leaf() (Leaf, error) {
	l := Leaf{Withheld: r.Content == nil}
	l.Header = ledger.Header{
		Kind: r.Kind, Index: r.Index, Height: r.Height, Time: ledger.TimeOf(r.Time), Node: r.Node, Member: r.Member,
		Topic: r.Topic, Seq: r.Seq, Replaces: r.Replaces, Verdict: r.Verdict, Checks: r.Checks,
	}
	exact := l.Time.UTC().Equal(r.Time)
	switch c := r.Content; {
	case (c == nil) == (r.Commitment == nil):
		return l, errors.New("a record must have either its body or its commitment")
	case c == nil:
		l.Commitment = *r.Commitment
	default:
		l.Salt, l.Body = c.Salt, ledger.Body{
			Device: c.Device, Received: ledger.TimeOf(c.Received), QoS: c.QoS, Retain: c.Retain, Properties: c.Properties, Payload: c.Payload,
		}
		exact = exact && l.Received.UTC().Equal(c.Received)
	}
	if !exact {
		return l, errors.New("a record's times must be whole microseconds since 1970")
	}
	return l, nil
}
