// Package value holds the data that rules compute with, and reads it from payloads.
//
// Nothing here depends on the machine: numbers are exact fractions, never
// floats, and an object shows its members sorted by key.
package value

import (
	"bytes"
	"slices"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// Kind is the type of a value. Each is one bit, so a Kind can also be a set of types.
type Kind uint16

// The kinds. The zero Kind marks a failure.
const (
	Null Kind = 1 << iota
	Bool
	Number
	Text
	List
	Object
	Time
	Duration
	Type

	// JSON is every kind that a payload can hold.
	JSON = Null | Bool | Number | Text | List | Object
	// Any is every kind.
	Any = JSON | Time | Duration | Type
)

// Value is an immutable datum, or the failure to compute one. It is small enough
// to travel in registers, and is valid until the Store that made it is reset.
type Value struct {
	kind Kind
	// Text, List, Object: a range in the store. Number: numerator and denominator,
	// or with a store, the index of a wide number. Time: seconds and nanoseconds.
	a, b  int64
	store *Store
}

// Member is one field of an object.
type Member struct{ Key, Value Value }

// Failure stands for a value that could not be computed.
func Failure(reason ledger.Reason) Value { return Value{a: int64(reason)} }

// OfNull returns null.
func OfNull() Value { return Value{kind: Null} }

// OfBool returns true or false.
func OfBool(b bool) Value {
	if b {
		return Value{kind: Bool, a: 1}
	}
	return Value{kind: Bool}
}

// OfTime returns an instant, without its zone.
func OfTime(t time.Time) Value { return Value{kind: Time, a: t.Unix(), b: int64(t.Nanosecond())} }

// OfDuration returns a length of time.
func OfDuration(d time.Duration) Value { return Value{kind: Duration, a: int64(d)} }

// OfType returns a kind as a value.
func OfType(k Kind) Value { return Value{kind: Type, a: int64(k)} }

// Kind returns the value's type, or 0 for a failure.
func (v Value) Kind() Kind { return v.kind }

// Failed reports whether v is a failure.
func (v Value) Failed() bool { return v.kind == 0 }

// Reason returns the cause of a failure.
func (v Value) Reason() ledger.Reason { return ledger.Reason(v.a) }

// Is reports whether v is the boolean b.
func (v Value) Is(b bool) bool { return v.kind == Bool && (v.a != 0) == b }

// Bytes returns the UTF-8 of a Text.
func (v Value) Bytes() []byte { return v.store.text[v.a:v.b] }

// Slice returns the part of a Text between two byte offsets.
func (v Value) Slice(from, to int) Value {
	return Value{Text, v.a + int64(from), v.a + int64(to), v.store}
}

// Items returns the elements of a List.
func (v Value) Items() []Value { return v.store.items[v.a:v.b] }

// Members returns the fields of an Object, sorted by the bytes of their keys.
func (v Value) Members() []Member {
	members := v.store.members[v.a:v.b]
	if len(members) <= smallObject {
		slices.SortFunc(members, byKey)
	}
	return members
}

// Len returns the bytes in a Text, the elements in a List or the fields in an Object.
func (v Value) Len() int { return int(v.b - v.a) }

// Field looks key up in an Object.
func (v Value) Field(key []byte) (field Value, found bool) {
	members := v.store.members[v.a:v.b]
	if len(members) <= smallObject {
		for i := range members {
			if m := &members[i]; m.Key.Len() == len(key) && bytes.Equal(m.Key.Bytes(), key) {
				return m.Value, true
			}
		}
		return Failure(ledger.NotEvaluable), false
	}
	i, found := slices.BinarySearchFunc(members, key, func(m Member, key []byte) int {
		return bytes.Compare(m.Key.Bytes(), key)
	})
	if !found {
		return Failure(ledger.NotEvaluable), false
	}
	return members[i].Value, true
}

// Time returns a Time, in UTC.
func (v Value) Time() time.Time { return time.Unix(v.a, v.b).UTC() }

// Duration returns a Duration.
func (v Value) Duration() time.Duration { return time.Duration(v.a) }
