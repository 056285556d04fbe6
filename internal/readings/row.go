package readings

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
)

var (
	errNoValue = errors.New("the row has no value")
	errNotUTF8 = errors.New(`this is not UTF-8 text; save the file as "CSV UTF-8"`)
)

func (r *row) cell(column int) string {
	if column == noColumn || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// text returns a cell without JSON's quotes.
func (f *file) text(r *row, column int) string {
	cell := r.cell(column)
	switch {
	case !f.isJSON:
	case cell == "null":
		return ""
	case strings.HasPrefix(cell, `"`):
		text, _ := jsontext.AppendUnquote(nil, cell) // the decoder has checked it
		return string(text)
	}
	return cell
}

func (f *file) trimmed(r *row, column int) string { return strings.TrimSpace(f.text(r, column)) }

func (f *file) timeText(r *row) string {
	date, clock := f.trimmed(r, r.layout.date), f.trimmed(r, r.layout.time)
	if date == "" || (clock != "" && !clockOnly.MatchString(clock)) {
		return clock
	}
	return date + " " + cmp.Or(clock, "(no time)")
}

func (f *file) reading(r *row) (reading Reading, err error) {
	l := r.layout
	reading = Reading{Line: r.line, Member: cmp.Or(f.trimmed(r, l.member), f.Member), Device: cmp.Or(f.trimmed(r, l.device), f.Device)}
	if reading.Payload, err = f.payload(r); err != nil {
		return reading, err
	}
	if reading.Time, err = f.parseTime(f.timeText(r), l.offset); err != nil {
		return reading, err
	}
	if l.member != noColumn && f.trimmed(r, l.member) == "" {
		f.note("rows that name no member count as sent by %q; --member changes that", f.Member)
	}
	for _, part := range l.topic {
		reading.Topic += part.text + f.trimmed(r, part.column)
	}
	if !utf8.ValidString(reading.Topic) || !utf8.ValidString(reading.Member) || !utf8.ValidString(reading.Device) || !utf8.Valid(reading.Payload) {
		return reading, errNotUTF8
	}
	if err := ledger.CheckMessage(reading.Topic, &ledger.Body{Payload: reading.Payload}); err != nil {
		return reading, fmt.Errorf("nobody could publish this on the topic %.80q: %w", reading.Topic, err)
	}
	return reading, nil
}

func (f *file) payload(r *row) ([]byte, error) {
	l := r.layout
	if !l.object {
		cell := r.cell(l.values[0])
		switch {
		case cell == "" || (f.isJSON && cell == "null"):
			return nil, errNoValue
		case f.isJSON:
			return []byte(f.text(r, l.values[0])), nil
		}
		value, _, err := f.value(cell)
		return []byte(value), err
	}
	var payload []byte
	for _, column := range l.values {
		value, isJSON := r.cell(column), true
		if value == "" {
			continue
		}
		var err error
		if !f.isJSON {
			if value, isJSON, err = f.value(value); err != nil {
				return nil, err
			}
		}
		if payload, err = jsontext.AppendQuote(append(payload, ','), l.names[column]); err != nil {
			return nil, fmt.Errorf("in the header, %w", errNotUTF8)
		}
		if payload = append(payload, ':'); isJSON {
			payload = append(payload, value...)
		} else if payload, err = jsontext.AppendQuote(payload, value); err != nil {
			return nil, errNotUTF8
		}
	}
	if payload == nil {
		return nil, errNoValue
	}
	payload[0] = '{'
	return append(payload, '}'), nil
}

// value spells a spreadsheet's cell as a device would have sent it, and reports whether that is JSON.
func (f *file) value(cell string) (value string, isJSON bool, err error) {
	if strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false") {
		return strings.ToLower(cell), true, nil
	}
	if number, err := f.parseNumber(cell); number != "" || err != nil {
		return number, true, err
	}
	return cell, isStructure(cell), nil
}

func isStructure(cell string) bool {
	return (cell[0] == '{' || cell[0] == '[') && jsontext.Value(cell).IsValid()
}
