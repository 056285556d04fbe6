package value

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// decimalPlaces is where the digits of a fraction such as 1/3 are rounded off.
const decimalPlaces = 12

// Decimal spells a Number in full or, if its digits never end or are too many to keep, to 12 places.
func (s *Store) Decimal(x Value) Value {
	if exact := s.FormatNumber(x); !exact.Failed() && exact.Len() <= MaxKeptBytes {
		return exact
	}
	digits := strings.TrimRight(strings.TrimRight(x.rat().FloatString(decimalPlaces), "0"), ".")
	if digits == "-0" {
		digits = "0"
	}
	return s.String(digits)
}

// Spell returns a scalar other than null as Text: a time in RFC 3339, a duration as in 1h30m0s.
func (s *Store) Spell(v Value) Value {
	switch v.kind {
	case Bool:
		return s.String(strconv.FormatBool(v.Is(true)))
	case Number:
		return s.Decimal(v)
	case Time:
		return s.String(v.Time().Format(time.RFC3339Nano))
	case Duration:
		return s.String(strings.Replace(v.Duration().String(), "µ", "u", 1))
	}
	return v
}

// AppendJSON appends v as JSON. It reports false if v is a failure or a type, and gives up past limit bytes.
func (s *Store) AppendJSON(b []byte, v Value, limit int) (_ []byte, ok bool) {
	switch v.kind {
	case 0, Type:
		return b, false
	case Null:
		return append(b, "null"...), true
	case Bool, Number:
		return append(b, s.Spell(v).Bytes()...), true
	case Text, Time, Duration:
		b, _ = jsontext.AppendQuote(b, s.Spell(v).Bytes()) // every Text is UTF-8
		return b, true
	}
	brackets := "[]"
	if v.kind == Object {
		brackets = "{}"
	}
	b, ok = append(b, brackets[0]), true
	for i := 0; i < v.Len() && ok && len(b) <= limit; i++ {
		if i > 0 {
			b = append(b, ',')
		}
		if v.kind == List {
			b, ok = s.AppendJSON(b, v.Items()[i], limit)
			continue
		}
		member := v.Members()[i]
		b, _ = s.AppendJSON(b, member.Key, limit)
		b, ok = s.AppendJSON(append(b, ':'), member.Value, limit)
	}
	return append(b, brackets[1]), ok
}
