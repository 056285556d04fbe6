package wire_test

import (
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/sealmq/sealmq/ledger/wire"
)

type sample struct {
	small, large uint64
	text         string
	data         []byte
	yes, no      bool
	list         []string
}

func (s *sample) append(b []byte) []byte {
	b = wire.AppendUint(wire.AppendUint(b, s.small), s.large)
	b = wire.AppendFlags(wire.AppendBytes(wire.AppendBytes(b, s.text), s.data), s.no, s.yes)
	return wire.AppendList(b, s.list, func(item *string, b []byte) []byte { return wire.AppendBytes(b, *item) })
}

func (s *sample) read(r *wire.Reader) {
	s.small, s.large, s.text, s.data = r.Uint(), r.Uint(), r.Text(), r.Bytes()
	r.Flags(&s.no, &s.yes)
	s.list = wire.ReadList(r, 2, func(item *string, r *wire.Reader) { *item = r.Text() })
}

func TestRoundTrip(t *testing.T) {
	want := sample{300, math.MaxUint64, "hi", []byte{0, 255}, true, false, []string{"", "a"}}
	encoded := want.append(nil)
	const pinned = "ac02" + "ffffffffffffffffff01" + "026869" + "0200ff" + "02" + "02000161"
	if got := hex.EncodeToString(encoded); got != pinned {
		t.Errorf("encoding = %s, want %s", got, pinned)
	}
	var got sample
	r := wire.NewReader(encoded)
	if got.read(r); r.Finish() != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v, want %+v", got, r.Err(), want)
	}
	if cap(got.data) != len(got.data) {
		t.Error("appending to a slice that was read would overwrite the buffer")
	}
	for n := range encoded {
		r := wire.NewReader(encoded[:n])
		if got.read(r); r.Err() == nil {
			t.Errorf("the first %d of %d bytes were read without error", n, len(encoded))
		}
	}
}

func TestReaderRefuses(t *testing.T) {
	readUint := func(r *wire.Reader) { r.Uint() }
	readList := func(limit int) func(*wire.Reader) {
		return func(r *wire.Reader) { wire.ReadList(r, limit, func(b *byte, r *wire.Reader) { *b = r.Byte() }) }
	}
	for _, tc := range []struct {
		name, input string
		read        func(*wire.Reader)
	}{
		{"a padded integer", "\x81\x00", readUint},
		{"an integer past 64 bits", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", readUint},
		{"an integer past its limit", "\x03", func(r *wire.Reader) { r.UintUpTo(2) }},
		{"a length past the end", "\x02a", func(r *wire.Reader) { r.Bytes() }},
		{"a negative size", "", func(r *wire.Reader) { r.Fixed(-1) }},
		{"an unknown flag", "\x02", func(r *wire.Reader) { r.Flags(new(bool)) }},
		{"a list past its limit", "\x02ab", readList(1)},
		{"a huge count with no items", "\xff\xff\xff\xff\xff\x7f", readList(math.MaxInt)},
		{"unread bytes", "\x01\x01", readUint},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := wire.NewReader([]byte(tc.input))
			if tc.read(r); !errors.Is(r.Finish(), wire.ErrMalformed) {
				t.Errorf("%x: %v, want ErrMalformed", tc.input, r.Err())
			}
		})
	}
}

func TestReadsAfterAFaultGiveZero(t *testing.T) {
	r := wire.NewReader([]byte("\x09\x01\x01\x01a"))
	r.UintUpTo(1)
	if b, n, text := r.Byte(), r.Uint(), r.Text(); b != 0 || n != 0 || text != "" || r.Err() == nil {
		t.Errorf("read %d, %d, %q, %v, want zeros and an error", b, n, text, r.Err())
	}
}
