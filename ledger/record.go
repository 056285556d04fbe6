package ledger

import (
	"crypto/sha256"
	"strings"

	"github.com/sealmq/sealmq/ledger/wire"
)

// Record is one leaf of the log: a public header and a body that can be
// withheld or erased without breaking any proof.
type Record struct {
	Header
	Body
	Salt Salt
	// SaltSource lets a store keep one seed in place of many salts. It is not hashed.
	SaltSource SaltSource
}

// Header is the public part of a record.
type Header struct {
	Kind    Kind
	Verdict Verdict
	Index   uint64
	Height  uint64
	Time    Time   // ledger time of the block
	Node    string // the node that attests the message
	Member  string // the organisation that it speaks for
	Topic   string
	Seq     uint64 // counts the topic's records from 1, rejected ones too
	// Replaces is the index of the retained message that this one replaced or
	// cleared, or 0. It lets a reader find what was retained at any earlier index.
	Replaces uint64
	Checks   []Check // one for each contract that covers the topic, ordered by name
}

// Append appends the header's hashed encoding.
func (h *Header) Append(b []byte) []byte {
	b = append(b, Format, byte(h.Kind), byte(h.Verdict))
	b = wire.AppendUint(b, h.Index)
	b = wire.AppendUint(b, h.Height)
	b = wire.AppendUint(b, h.Time)
	b = wire.AppendBytes(b, h.Node)
	b = wire.AppendBytes(b, h.Member)
	b = wire.AppendBytes(b, h.Topic)
	b = wire.AppendUint(b, h.Seq)
	b = wire.AppendUint(b, h.Replaces)
	return AppendChecks(b, h.Checks)
}

// ReadHeader reads what Header.Append wrote.
func ReadHeader(r *wire.Reader) (h Header) {
	if r.Byte() != Format {
		r.Fail()
	}
	h.Kind, h.Verdict, h.Index, h.Height, h.Time = Kind(r.Byte()), Verdict(r.Byte()), r.Uint(), r.Uint(), ReadTime(r)
	h.Node, h.Member, h.Topic, h.Seq, h.Replaces, h.Checks = r.Text(), r.Text(), r.Text(), r.Uint(), r.Uint(), ReadChecks(r)
	return h
}

// Hasher hashes records through one reused buffer. The zero Hasher is ready.
type Hasher struct{ buf []byte }

// Commit returns SHA-256(salt ‖ body).
func (h *Hasher) Commit(salt Salt, body *Body) Hash {
	h.buf = body.Append(append(h.buf[:0], salt[:]...))
	return sha256.Sum256(h.buf)
}

// Leaf returns SHA-256(0x00 ‖ header ‖ commitment), the leaf hash of RFC 6962, section 2.1.
func (h *Hasher) Leaf(header *Header, commitment Hash) Hash {
	h.buf = append(header.Append(append(h.buf[:0], 0)), commitment[:]...)
	return sha256.Sum256(h.buf)
}

// Record returns the leaf hash of a record whose body is at hand.
func (h *Hasher) Record(r *Record) Hash {
	return h.Leaf(&r.Header, h.Commit(r.Salt, &r.Body))
}

// Kind says what a record stands for.
type Kind uint8

// The kinds of record. The numbers are hashed and never change.
const (
	KindGenesis  Kind = 1 // record 0; its payload is the genesis hash
	KindPublish  Kind = 2
	KindWill     Kind = 3
	KindContract Kind = 4 // a contract comes into force; its payload is the source
	KindEmit     Kind = 5 // a message from the contract that its check names
	KindDeadline Kind = 6 // a contract's deadline passed; its check names the deadline
	KindAct      Kind = 7 // an act of governance; its payload is the act's file
)

var kindNames = names[Kind]{
	KindGenesis: "genesis", KindPublish: "publish", KindWill: "will", KindContract: "contract",
	KindEmit: "emit", KindDeadline: "deadline", KindAct: "act",
}

func (k Kind) String() string { return kindNames.of(k) }

// MarshalText implements encoding.TextMarshaler.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Kind) UnmarshalText(text []byte) error { return kindNames.parse(k, text) }

// Topics of the records that are not messages.
const (
	GenesisTopic        = "$ledger/genesis"
	ContractTopicPrefix = "$ledger/contracts/"
	ActTopicPrefix      = "$ledger/acts/"   // then the act's kind
	MissedTopicPrefix   = "$ledger/missed/" // then the topic of the last message that the deadline waited after
)

// Subject returns the topic that the record is about, which decides who may read it.
func (h *Header) Subject() string {
	if h.Kind == KindDeadline {
		return strings.TrimPrefix(h.Topic, MissedTopicPrefix)
	}
	return h.Topic
}
