package value

import (
	"bytes"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
)

// A JSON payload past one of these limits is too costly to read.
const (
	maxDepth  = 64
	maxValues = 200_000
	// Six bytes can spell a number of 1,300 bits, so a wide one counts as several values.
	wideBitsPerValue = 16
)

// Reader turns payloads into values. The zero Reader is ready to use.
type Reader struct {
	store      Store
	input      bytes.Buffer
	decoder    jsontext.Decoder
	valuesLeft int
}

// Read returns payload as JSON, or as text where it is not JSON, or a failure
// where it has no single safe reading. The result is valid until the next Read.
func (r *Reader) Read(payload []byte) Value {
	r.store.Reset()
	payload = bytes.TrimPrefix(payload, []byte("\uFEFF"))
	from, to := TrimmedRange(payload)
	payload = payload[from:to]
	if number, isNumber := r.store.ParseNumber(payload); isNumber {
		return number
	}
	if len(payload) > 0 && (payload[0] == '{' || payload[0] == '[' || payload[0] == '"') {
		return r.document(payload)
	}
	return r.word(payload)
}

// TrimmedRange returns the bounds of text without the ASCII white space around it.
func TrimmedRange(text []byte) (from, to int) {
	to = len(text)
	for from < to && isSpace(text[from]) {
		from++
	}
	for from < to && isSpace(text[to-1]) {
		to--
	}
	return from, to
}

func isSpace(b byte) bool { return b == ' ' || '\t' <= b && b <= '\r' }

func (r *Reader) word(text []byte) Value {
	switch string(text) {
	case "null":
		return OfNull()
	case "true", "false":
		return OfBool(text[0] == 't')
	}
	if isBinary(text) || isNonFinite(text) {
		return Failure(ledger.BadPayload)
	}
	return r.store.Text(text)
}

func isBinary(text []byte) bool {
	for _, b := range text {
		if b < ' ' && !isSpace(b) {
			return true
		}
	}
	return !utf8.Valid(text)
}

// isNonFinite recognises what a dead sensor prints in place of a number.
func isNonFinite(text []byte) bool {
	var lower [len("-infinity")]byte
	if len(text) > len(lower) {
		return false
	}
	for i, b := range text {
		lower[i] = b | 0x20 // leaves + and - as they are
	}
	switch string(bytes.TrimLeft(lower[:len(text)], "+-")) {
	case "nan", "inf", "infinity":
		return true
	}
	return false
}

func (r *Reader) document(text []byte) Value {
	// The decoder reads a bytes.Buffer in place. Repeated keys are found when their object is closed.
	r.input = *bytes.NewBuffer(text)
	r.decoder.Reset(&r.input, jsontext.AllowDuplicateNames(true))
	r.valuesLeft = maxValues
	v := r.next(r.decoder.PeekKind())
	if !v.Failed() && r.decoder.InputOffset() != int64(len(text)) {
		return Failure(ledger.BadPayload)
	}
	return v
}

func (r *Reader) next(kind jsontext.Kind) Value {
	if r.valuesLeft--; r.valuesLeft < 0 {
		return Failure(ledger.TooCostly)
	}
	switch {
	case kind != '{' && kind != '[':
		return r.scalar()
	case r.decoder.StackDepth() == maxDepth:
		return Failure(ledger.TooCostly)
	case !r.skipBracket():
		return Failure(ledger.BadPayload)
	case kind == '{':
		return r.object()
	}
	return r.list()
}

func (r *Reader) skipBracket() (ok bool) {
	_, err := r.decoder.ReadToken()
	return err == nil
}

func (r *Reader) list() Value {
	mark := r.store.OpenList()
	for kind := r.decoder.PeekKind(); kind != ']'; kind = r.decoder.PeekKind() {
		item := r.next(kind)
		if item.Failed() {
			return item
		}
		r.store.Add(item)
	}
	if !r.skipBracket() {
		return Failure(ledger.BadPayload)
	}
	return r.store.CloseList(mark)
}

func (r *Reader) object() Value {
	mark := len(r.store.openMembers)
	for r.decoder.PeekKind() == '"' {
		key := r.scalar()
		if key.Failed() {
			return key
		}
		field := r.next(r.decoder.PeekKind())
		if field.Failed() {
			return field
		}
		r.store.openMembers = append(r.store.openMembers, Member{key, field})
	}
	if !r.skipBracket() { // anything but } is an error here
		return Failure(ledger.BadPayload)
	}
	return r.store.closeObject(mark)
}

func (r *Reader) scalar() Value {
	raw, err := r.decoder.ReadValue()
	if err != nil {
		return Failure(ledger.BadPayload)
	}
	switch raw[0] {
	case '"':
		return r.unquote(raw)
	case 't', 'f', 'n':
		return r.word(raw)
	}
	number, _ := r.store.ParseNumber(raw)
	if r.valuesLeft -= number.WideBits() / wideBitsPerValue; r.valuesLeft < 0 {
		return Failure(ledger.TooCostly)
	}
	return number
}

func (r *Reader) unquote(quoted []byte) Value {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return r.store.Text(quoted[1 : len(quoted)-1])
	}
	start := len(r.store.text)
	text, err := jsontext.AppendUnquote(r.store.text, quoted)
	if err != nil {
		return Failure(ledger.BadPayload)
	}
	r.store.text = text
	return r.store.textFrom(start)
}
