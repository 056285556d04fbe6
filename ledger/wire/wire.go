// Package wire holds the few primitives that every sealmq binary format is
// made of: bytes, unsigned LEB128 integers and length-prefixed strings.
package wire

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

// ErrMalformed reports bytes that no encoder of ours would have written.
var ErrMalformed = errors.New("malformed or cut-off encoding")

// AppendUint appends v as an unsigned LEB128 integer of minimal length.
func AppendUint[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int64](b []byte, v T) []byte {
	return binary.AppendUvarint(b, uint64(v))
}

// AppendBytes appends the length of v and then v.
func AppendBytes[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(AppendUint(b, len(v)), v...)
}

// AppendFlags appends up to eight booleans as one byte, the first in the lowest bit.
func AppendFlags(b []byte, flags ...bool) []byte {
	var bits byte
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	return append(b, bits)
}

// AppendList appends the number of items and then each item.
func AppendList[T any](b []byte, items []T, appendItem func(*T, []byte) []byte) []byte {
	b = AppendUint(b, len(items))
	for i := range items {
		b = appendItem(&items[i], b)
	}
	return b
}

// ReadList reads what AppendList wrote, and fails past limit items.
func ReadList[T any](r *Reader, limit int, readItem func(*T, *Reader)) []T {
	// Every item takes at least a byte, so a false count cannot cause a large allocation.
	n := r.UintUpTo(uint64(min(limit, r.Len())))
	if n == 0 {
		return nil
	}
	items := make([]T, n)
	for i := range items {
		readItem(&items[i], r)
	}
	return items
}

// Reader decodes a buffer. After the first fault every read gives a zero value,
// so callers check once, at the end. Strings and slices point into the buffer:
// never change it, and clone whatever outlives it.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a Reader over b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Len returns the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err returns ErrMalformed if any read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Finish is Err, but also refuses unread bytes.
func (r *Reader) Finish() error {
	if len(r.rest) > 0 {
		r.Fail()
	}
	return r.Err()
}

// Fixed reads exactly n bytes, or returns nil.
func (r *Reader) Fixed(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Fixed(1); b != nil {
		return b[0]
	}
	return 0
}

// Flags reads what AppendFlags wrote, and fails on a bit that has no flag.
func (r *Reader) Flags(flags ...*bool) {
	bits := r.Byte()
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
	if bits>>len(flags) != 0 {
		r.Fail()
	}
}

// Uint reads an integer.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || (n > 1 && r.rest[n-1] == 0) {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// UintUpTo reads an integer and fails if it exceeds limit.
func (r *Reader) UintUpTo(limit uint64) uint64 {
	v := r.Uint()
	if v > limit {
		r.Fail()
		return 0
	}
	return v
}

// Bytes reads a length-prefixed slice.
func (r *Reader) Bytes() []byte {
	return r.Fixed(int(r.UintUpTo(uint64(len(r.rest)))))
}

// Text reads a length-prefixed string without copying it.
func (r *Reader) Text() string {
	b := r.Bytes()
	if len(b) == 0 {
		return ""
	}
	return unsafe.String(&b[0], len(b))
}
