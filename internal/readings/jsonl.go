package readings

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
)

// maxLineBytes has room for the largest message, escaped.
const maxLineBytes = 2 * ledger.MaxMessageBytes

// eachJSONRow treats each line's keys as a header, and its values as cells.
func (f *file) eachJSONRow(text io.Reader, visit func(*row) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	var object objectReader
	r := &row{}
	for lines.Scan() {
		r.line++
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		err := object.read(line)
		if err != nil {
			return f.at(r.line, fmt.Errorf(`%w; JSON Lines has one whole object on each line, such as {"time": "2026-03-01T08:00:00Z", "topic": "a/b", "value": 4.5}`, err))
		}
		if r.layout == nil || !slices.Equal(object.names, r.layout.names) {
			if slices.Contains(object.names, "verdict") && slices.Contains(object.names, "seq") {
				return f.at(r.line, errors.New("this is a ledger's record, whose payload is in base64; try the contract on that ledger with --rpc"))
			}
			if r.layout, err = f.newLayout(slices.Clone(object.names)); err != nil {
				return f.at(r.line, err)
			}
		}
		r.cells = object.values
		if err := visit(r); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return f.at(r.line+1, fmt.Errorf("cannot read this line, which may have up to %d bytes: %w", maxLineBytes, err))
	}
	return nil
}

// objectReader splits JSON objects into names and values, reusing its memory.
type objectReader struct {
	names, values []string
	decoder       jsontext.Decoder
}

func (o *objectReader) read(line []byte) error {
	if line[0] != '{' {
		return errors.New("this line is not an object")
	}
	o.names, o.values = o.names[:0], o.values[:0]
	o.decoder.Reset(bytes.NewBuffer(line))
	for {
		token, err := o.decoder.ReadToken()
		if err != nil {
			return err
		}
		if token.Kind() == '}' {
			break
		}
		if token.Kind() == '"' {
			o.names = append(o.names, token.String())
			value, err := o.decoder.ReadValue()
			if err != nil {
				return err
			}
			o.values = append(o.values, string(value))
		}
	}
	if o.decoder.InputOffset() < int64(len(line)) {
		return errors.New("more follows the object")
	}
	return nil
}
