package ledger

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger/wire"
)

func TestEntryEncoding(t *testing.T) {
	for name, want := range map[string]Entry{
		"publish":          {Kind: EntryPublish, Member: "m", Topic: "a/b", Conn: 300, PacketID: 65535, Body: fullBody()},
		"bare publish":     {Kind: EntryPublish, Topic: "a", Body: Body{Payload: []byte{}}},
		"empty properties": {Kind: EntryPublish, Topic: "a", Body: Body{Payload: []byte{}, Properties: &Properties{ContentType: new("")}}},
		"session":          {Kind: EntrySession, Event: []byte{1, 2}},
		"silence":          {Kind: EntrySilence, Node: "n", Epoch: 4},
	} {
		t.Run(name, func(t *testing.T) {
			read := func(b []byte) (e Entry, err error) {
				r := wire.NewReader(b)
				e.Read(r)
				return e, r.Finish()
			}
			encoded := want.Append(nil)
			if got, err := read(encoded); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("read %+v, %v, want %+v", got, err, want)
			}
			for n := range encoded {
				if _, err := read(encoded[:n]); err == nil {
					t.Errorf("the first %d of %d bytes were read without error", n, len(encoded))
				}
			}
			// An entry has one encoding, so whatever is accepted must be written back the same.
			rng := rand.New(rand.NewPCG(1, 1))
			for range 2000 {
				altered := bytes.Clone(encoded)
				altered[rng.IntN(len(altered))] = byte(rng.Uint32())
				if got, err := read(altered); err == nil && !bytes.Equal(got.Append(nil), altered) {
					t.Fatalf("%x is accepted, and written back as %x", altered, got.Append(nil))
				}
			}
		})
	}
}

func TestCheckMessage(t *testing.T) {
	with := func(p Properties) Body { return Body{Properties: &p} }
	largest := make([]byte, MaxMessageBytes)
	for _, tc := range []struct {
		name, topic string
		body        Body
		want        string // empty if the message is fine
	}{
		{"every property", "a", fullBody(), ""},
		{"largest", "a", Body{Payload: largest}, ""},
		{"too large with its properties", "a", Body{Payload: largest, Properties: &Properties{}}, "the limit is"},
		{"wildcard", "a/#", Body{}, "bad topic"},
		{"system topic", "$ledger/genesis", Body{}, "belong to the broker"},
		{"client id", "a", Body{Device: "\xff"}, "bad client id"},
		{"payload format", "a", with(Properties{PayloadFormat: new(byte(2))}), "payload format"},
		{"content type", "a", with(Properties{ContentType: new("\x00")}), "control character"},
		{"response topic", "a", with(Properties{ResponseTopic: new("+")}), "wildcards"},
		{"correlation data", "a", with(Properties{CorrelationData: new(largest[:65536])}), "too long"},
		{"reserved property", "a", with(Properties{User: []UserProperty{{"ledger.index", "1"}}}), "broker alone"},
		{"property value", "a", with(Properties{User: []UserProperty{{"k", "\xff"}}}), "UTF-8"},
		{"too many properties", "a", with(Properties{User: make([]UserProperty, MaxUserProperties+1)}), "more than"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			err := CheckMessage(tc.topic, &tc.body)
			if errors.Is(err, ErrRefused) != (tc.want != "") || (err != nil && !strings.Contains(err.Error(), tc.want)) {
				t.Errorf("CheckMessage: %v, want %q", err, tc.want)
			}
		})
	}
}
