package value

import (
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Scalar is every kind that can be kept.
const Scalar = Null | Bool | Number | Text | Time | Duration

// MaxKeptBytes bounds a kept text, and the digits of a kept number.
const MaxKeptBytes = 256

// Kept is a scalar that needs no Store, so it can outlive its message.
type Kept struct {
	kind Kind
	a, b int64
	text string // a Text, or the digits of a wide Number
}

// Kind returns the kept value's type.
func (k *Kept) Kind() Kind { return k.kind }

// Keep copies a scalar. A wide number is rounded as by Decimal, so that state cannot grow
// with every message. The reason is 0 unless v cannot be kept. Passing the value that v
// replaces spares an allocation when the text is the same.
func (s *Store) Keep(v Value, old *Kept) (Kept, ledger.Reason) {
	kind := v.kind
	switch {
	case v.Failed():
		return Kept{}, v.Reason()
	case kind&Scalar == 0:
		return Kept{}, ledger.NotEvaluable
	case v.store == nil:
		return Kept{kind: kind, a: v.a, b: v.b}, 0
	case kind == Number:
		v = s.Decimal(v)
	}
	switch {
	case v.Len() > MaxKeptBytes:
		return Kept{}, ledger.TooCostly
	case old.text == string(v.Bytes()):
		return Kept{kind: kind, text: old.text}, 0
	}
	return Kept{kind: kind, text: string(v.Bytes())}, 0
}

// Restore makes a kept scalar a Value again.
func (s *Store) Restore(k *Kept) Value {
	switch {
	case k.kind == Text:
		return s.String(k.text)
	case k.text != "":
		number, _ := s.ParseNumber([]byte(k.text))
		return number
	}
	return Value{kind: k.kind, a: k.a, b: k.b}
}

// Append appends the kept value's encoding.
func (k *Kept) Append(b []byte) []byte {
	return wire.AppendBytes(wire.AppendUint(wire.AppendUint(wire.AppendUint(b, k.kind), k.a), k.b), k.text)
}

// Read reads what Append wrote.
func (k *Kept) Read(r *wire.Reader) {
	*k = Kept{kind: Kind(r.Uint()), a: int64(r.Uint()), b: int64(r.Uint()), text: r.Text()}
}
