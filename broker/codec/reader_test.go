package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

func frame(first byte, body string) string {
	return string(binary.AppendUvarint([]byte{first}, uint64(len(body)))) + body
}

func text(s string) string { return string(appendText(nil, s)) }

func properties(list string) string { return frame(0, list)[1:] }

func connect(version, flags byte, rest string) string {
	name := "MQTT"
	if version&^bridgeBit == MQTT31 {
		name = "MQIsdp"
	}
	return frame(0x10, text(name)+string([]byte{version, flags, 0, 60})+rest)
}

func readerAt(version byte, source io.Reader) *Reader {
	r := NewReader(source, 1<<20)
	r.Version = version
	return r
}

func decode(version byte, packet string) (*Packet, error) {
	return readerAt(version, strings.NewReader(packet)).Next()
}

// sample is a packet for a reader at a version, which is 0 before the CONNECT.
type sample struct {
	version byte
	packet  string
}

func validPackets() map[string]sample {
	message := "\x01\x01\x02\x00\x00\x00\x09\x03" + text("c") + "\x08" + text("r") + "\x09" + text("\x00") + strings.Repeat("\x26"+text("k")+text("v"), 2)
	session := "\x11\x00\x00\x00\x05\x21\x00\x02\x27\x00\x00\x01\x00\x22\x00\x03\x19\x01\x17\x00"
	payload := text("will") + text("") + text("user") + text("")
	return map[string]sample{
		"CONNECT 3.1":            {0, connect(3, 2, text("id"))},
		"CONNECT 3.1.1":          {0, connect(4, 0xF6, text("id")+payload)},
		"CONNECT of a bridge":    {0, connect(0x84, 0, text("id"))},
		"CONNECT of an old one":  {0, connect(0x83, 0, text("id"))},
		"CONNECT 5":              {0, connect(5, 0xF6, properties(session)+text("id")+properties(message+"\x18\x00\x00\x00\x01")+payload)},
		"PUBLISH 3.1.1":          {4, frame(0x3D, text("é/€")+"\x00\x01"+strings.Repeat("x", 200))},
		"PUBLISH 5":              {5, frame(0x32, text("a")+"\x00\x01"+properties(message+"\x23\x01\x00")+"x")},
		"PUBLISH by alias":       {5, frame(0x30, text("")+properties("\x23\x00\x01"))},
		"PUBACK":                 {5, frame(0x40, "\x00\x01")},
		"PUBREC with a code":     {5, frame(0x50, "\x00\x01\x80")},
		"PUBREL resent in 3.1":   {3, frame(0x6A, "\x00\x01")},
		"PUBCOMP with a reason":  {5, frame(0x70, "\x00\x01\x92"+properties("\x1F"+text("why")))},
		"SUBSCRIBE 3.1.1":        {4, frame(0x82, "\x00\x01"+text("a/#")+"\x02"+text("b")+"\x00")},
		"SUBSCRIBE 5":            {5, frame(0x82, "\x00\x01"+properties("\x0B\xFF\xFF\xFF\x7F")+text("a/#")+"\x2E")},
		"UNSUBSCRIBE 3.1.1":      {4, frame(0xA2, "\x00\x01"+text("a"))},
		"UNSUBSCRIBE 5":          {5, frame(0xA2, "\x00\x01"+properties("\x26"+text("k")+text("v"))+text("a")+text("b"))},
		"PINGREQ":                {4, frame(0xC0, "")},
		"DISCONNECT with a code": {5, frame(0xE0, "\x04")},
		"DISCONNECT with expiry": {5, frame(0xE0, "\x00"+properties("\x11\x00\x00\x00\x00"))},
		"overlong length in 3":   {4, "\xC0\x80\x00"},
	}
}

func TestByteAtATime(t *testing.T) {
	for name, s := range validPackets() {
		want, err := decode(s.version, s.packet)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		got, err := readerAt(s.version, iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(s.packet)))).Next()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, want)
		}
		if want.Bridge != (strings.Contains(name, " of a")) {
			t.Errorf("%s: Bridge is %v", name, want.Bridge)
		}
	}
}

func TestFaults(t *testing.T) {
	const malformed, violation = 0x81, 0x82
	publish := func(list string) string { return frame(0x30, text("a")+properties(list)) }
	subscribe := func(list, options string) string { return frame(0x82, "\x00\x01"+properties(list)+text("a")+options) }
	for name, test := range map[string]struct {
		version byte
		packet  string
		code    byte
	}{
		"type 0":                      {5, "\x00\x00", malformed},
		"CONNACK":                     {4, frame(0x20, "\x00\x00"), violation},
		"before CONNECT":              {0, "\xC0\x00", violation},
		"reserved connect flag":       {0, connect(4, 3, text("id")), malformed},
		"will QoS without a will":     {0, connect(4, 0x0A, text("id")), malformed},
		"missing client id":           {0, connect(4, 2, ""), malformed},
		"missing level":               {0, frame(0x10, text("MQTT")), malformed},
		"missing user name":           {0, connect(4, 0x82, text("id")), malformed},
		"user name without its flag":  {0, connect(4, 2, text("id")+text("user")), malformed},
		"bridge bit in MQTT 5":        {0, connect(0x85, 2, "\x00"+text("id")), 0x84},
		"tab in a will's topic":       {0, connect(4, 6, text("id")+text("\t")+text("")), malformed},
		"overlong length":             {5, "\xC0\x80\x00", malformed},
		"overlong property length":    {5, frame(0x30, text("a")+"\x80\x00"), malformed},
		"property past its list":      {5, frame(0x30, text("a")+"\x02\x02\x00\x00\x00\x01"), malformed},
		"DUP at QoS 0":                {4, frame(0x38, text("a")), malformed},
		"PUBLISH with id 0":           {4, frame(0x32, text("a")+"\x00\x00"), violation},
		"PUBREL with id 0":            {4, frame(0x62, "\x00\x00"), violation},
		"SUBSCRIBE with id 0":         {4, frame(0x82, "\x00\x00"+text("a")+"\x00"), violation},
		"surrogate in a topic":        {4, frame(0x30, text("\xED\xA0\x80")), malformed},
		"NUL in a topic":              {4, frame(0x30, text("a\x00")), malformed},
		"non-character in a topic":    {4, frame(0x30, text("\uFFFF")), malformed},
		"control in a user property":  {5, publish("\x26" + text("k") + text("\u0085")), malformed},
		"control in a content type":   {5, publish("\x03" + text("\x7F")), malformed},
		"wildcard response topic":     {5, publish("\x08" + text("a/#")), violation},
		"repeated property":           {5, publish("\x01\x00\x01\x00"), violation},
		"payload format 2":            {5, publish("\x01\x02"), violation},
		"identifier in a PUBLISH":     {5, publish("\x0B\x01"), violation},
		"property of another packet":  {5, publish("\x21\x00\x01"), malformed},
		"unknown property":            {5, publish("\x7F\x00"), malformed},
		"subscription identifier 0":   {5, subscribe("\x0B\x00", "\x00"), violation},
		"overlong identifier":         {5, subscribe("\x0B\x81\x80\x80\x80\x10", "\x00"), violation},
		"two identifiers":             {5, subscribe("\x0B\x01\x0B\x02", "\x00"), violation},
		"subscription at QoS 3":       {5, subscribe("", "\x03"), violation},
		"Retain Handling 3":           {5, subscribe("", "\x30"), violation},
		"reserved option":             {5, subscribe("", "\x40"), malformed},
		"missing options":             {5, subscribe("", ""), malformed},
		"MQTT 5 option in 3.1.1":      {4, frame(0x82, "\x00\x01"+text("a")+"\x04"), violation},
		"SUBSCRIBE without filters":   {5, frame(0x82, "\x00\x01\x00"), violation},
		"UNSUBSCRIBE without filters": {4, frame(0xA2, "\x00\x01"), violation},
		"PUBREL resent in 3.1.1":      {4, frame(0x6A, "\x00\x01"), malformed},
		"reason code in 3.1.1":        {4, frame(0x40, "\x00\x01\x00"), malformed},
		"PINGREQ with a body":         {5, frame(0xC0, "x"), malformed},
	} {
		_, err := decode(test.version, test.packet)
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Code != test.code {
			t.Errorf("%s: got %#v, want code %#x", name, err, test.code)
		}
	}
}

// checkOutcome requires that any bytes give a packet, a refusal with a code for faults, or a wait for more.
func checkOutcome(t *testing.T, version byte, packet string) {
	t.Helper()
	pk, err := decode(version, packet)
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case err == nil:
		for _, body := range []ledger.Body{pk.Message(), pk.WillMessage()} {
			if body.QoS > 2 {
				t.Fatalf("% x: accepted at QoS %d", packet, body.QoS)
			}
		}
	case refused && bytes.IndexByte([]byte{0x81, 0x82, 0x84, 0x8C, 0x94, 0x95}, refusal.Code) >= 0 && !topic.HasDisallowed(refusal.Text):
	case !errors.Is(err, io.EOF):
		t.Fatalf("% x: %#v", packet, err)
	}
}

func TestTruncations(t *testing.T) {
	for name, s := range validPackets() {
		_, lengthBytes := binary.Uvarint([]byte(s.packet[1:]))
		for n := range len(s.packet) {
			if _, err := decode(s.version, s.packet[:n]); !errors.Is(err, io.EOF) {
				t.Errorf("%s: a stream of %d bytes gives %v", name, n, err)
			}
			if n > lengthBytes {
				checkOutcome(t, s.version, frame(s.packet[0], s.packet[1+lengthBytes:n]))
			}
		}
	}
}

func TestMutations(t *testing.T) {
	for _, s := range validPackets() {
		random := rand.New(rand.NewPCG(1, uint64(len(s.packet))))
		for range 2000 {
			packet := []byte(s.packet)
			for range 1 + random.IntN(3) {
				packet[random.IntN(len(packet))] = byte(random.IntN(256) >> random.IntN(8))
			}
			checkOutcome(t, s.version, string(packet))
		}
	}
}

// chunks gives reads of random sizes.
type chunks struct {
	io.Reader
	random *rand.Rand
}

func (c chunks) Read(p []byte) (int, error) {
	return c.Reader.Read(p[:min(len(p), 1+c.random.IntN(1<<c.random.IntN(18)))])
}

func TestStreamOfMixedSizes(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	var payloads []string
	var stream strings.Builder
	stream.WriteString(frame(0x82, "\x00\x01"+text("kept")+"\x00"))
	for i := range 500 {
		payloads = append(payloads, strings.Repeat(string(rune('a'+i%26)), random.IntN(1<<random.IntN(18))))
		stream.WriteString(frame(0x30, text("t")+payloads[i]))
	}
	r := readerAt(MQTT311, chunks{strings.NewReader(stream.String()), random})
	subscribe, err := r.Next()
	if err != nil {
		t.Fatal(err)
	}
	filter := subscribe.Filters[0].Filter
	for i, want := range payloads {
		if pk, err := r.Next(); err != nil || string(pk.Payload) != want {
			t.Fatalf("packet %d, of %d bytes, has changed or gives %v", i, len(want), err)
		}
	}
	if filter != "kept" {
		t.Errorf("later packets turned the filter into %q", filter)
	}
}

func TestBufferFollowsTheBytes(t *testing.T) {
	large := frame(0x30, text("t")+strings.Repeat("x", 1<<20-7))
	for name, test := range map[string]struct {
		reads         []string
		packets, most int
	}{
		"a length that is only claimed": {[]string{large[:10]}, 0, idleBuffer},
		"a part of a large packet":      {[]string{large[:50_000]}, 0, 4 * 50_000},
		"one byte over the limit":       {[]string{frame(0x30, text("t")+strings.Repeat("x", 1<<20-6))}, 0, idleBuffer},
		"silence after a large packet":  {[]string{large}, 1, busyBuffer},
		"a ping after a large packet":   {[]string{large, "\xC0\x00"}, 2, idleBuffer},
	} {
		var reads []io.Reader
		for _, read := range test.reads {
			reads = append(reads, strings.NewReader(read))
		}
		r, packets := readerAt(MQTT311, io.MultiReader(reads...)), 0
		for _, err := r.Next(); err == nil; _, err = r.Next() {
			packets++
		}
		if packets != test.packets || len(r.buf) > test.most || r.packet.Payload != nil {
			t.Errorf("%s: %d packets and a buffer of %d bytes, want %d and at most %d", name, packets, len(r.buf), test.packets, test.most)
		}
	}
}
