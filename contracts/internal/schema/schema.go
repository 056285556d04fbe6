// Package schema checks payloads against a JSON Schema, draft 2020-12.
//
// The library would skip a keyword that it does not know, follow references anywhere, and
// take any time that a schema asks of it. So a schema is vetted first, and each check is bounded.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
)

// Schema is a compiled schema. It is immutable.
type Schema struct {
	compiled *jsonschema.Schema
	breadth  int // bounds the steps that one value of a payload can take
}

// Compile vets and compiles a schema. Its errors are of type *expr.Error, with the line in the file.
func Compile(root *yaml.Node) (*Schema, error) {
	v := &vetter{root: root}
	breadth, err := v.vet(root)
	if err != nil {
		return nil, err
	}
	// With a vocabulary of ours the library checks less of a schema, so it first sees it as written.
	compiled, err := compile(root, jsonschema.NewCompiler())
	if err == nil && len(v.unique) > 0 {
		for _, key := range v.unique {
			key.Value = uniqueKeyword
		}
		compiler := jsonschema.NewCompiler()
		compiler.AssertVocabs()
		compiler.RegisterVocabulary(uniqueVocabulary())
		compiled, err = compile(root, compiler)
	}
	if err != nil {
		return nil, err
	}
	return &Schema{compiled, breadth}, nil
}

func compile(root *yaml.Node, compiler *jsonschema.Compiler) (compiled *jsonschema.Schema, _ error) {
	document, err := toJSON(root)
	if err != nil {
		return nil, err
	}
	if object, ok := document.(map[string]any); ok {
		delete(object, "$schema") // the keywords that vet allows mean the same in every recent draft
		delete(object, "$id")
	}
	const location = "urn:sealmq:schema"
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // which loads nothing
	compiler.AssertFormat()
	for name, valid := range formats {
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(v any) error {
			if text, ok := v.(string); ok && !valid(text) {
				return errors.New("wrong form")
			}
			return nil
		}})
	}
	if err = compiler.AddResource(location, document); err == nil {
		compiled, err = compiler.Compile(location)
	}
	if err != nil {
		return nil, fault(root, "the schema is not valid: %s", lastLine(err))
	}
	return compiled, nil
}

// formats are checked here, since the library's checks change with its release and with Go's.
var formats = map[string]func(string) bool{
	"date-time": isTime,
	"date":      func(text string) bool { return isTime(text + "T00:00:00Z") },
	"time":      func(text string) bool { return isTime("2000-01-01T" + text) },
	"uuid":      regexp.MustCompile(`^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$`).MatchString,
}

func isTime(text string) bool {
	_, ok := expr.ParseTime(text)
	return ok
}

// lastLine picks the innermost cause from the library's tree of errors.
func lastLine(err error) string {
	text := err.Error()
	return strings.TrimLeft(text[strings.LastIndexByte(text, '\n')+1:], " -")
}

// Check returns 0 if the payload matches within a budget of steps, and else why not. The
// error has the library's words for a mismatch, which are for people and never for the ledger.
func (s *Schema) Check(payload value.Value, steps int) (ledger.Reason, error) {
	if payload.Failed() {
		return payload.Reason(), nil
	}
	c := converter{left: steps / s.breadth}
	document := c.convert(payload)
	if c.left < 0 {
		return ledger.TooCostly, nil
	}
	if err := s.compiled.Validate(document); err != nil {
		return ledger.Unmet, mismatch{err}
	}
	return 0, nil
}

// Work estimates the steps of a check from the payload's size.
func (s *Schema) Work(payloadBytes, steps int) uint64 {
	return uint64(min(int64(1+payloadBytes/8)*int64(s.breadth), int64(steps)))
}

type mismatch struct{ cause error }

func (m mismatch) Error() string { return lastLine(m.cause) }

// converter gives a payload the form that the library takes, and weighs it.
type converter struct {
	left  int
	store value.Store
}

const bytesPerValue = 16

func (c *converter) convert(v value.Value) any {
	if c.left--; c.left < 0 {
		return nil
	}
	switch v.Kind() {
	case value.Bool:
		return v.Is(true)
	case value.Number:
		if n, whole := v.Int(); whole {
			return n
		}
		digits := c.store.FormatNumber(v).Bytes() // a payload's digits always end
		c.left -= len(digits) / bytesPerValue
		return json.Number(digits)
	case value.Text:
		c.left -= v.Len() / bytesPerValue
		return string(v.Bytes())
	case value.List:
		items := make([]any, v.Len())
		for i, item := range v.Items() {
			items[i] = c.convert(item)
		}
		return items
	case value.Object:
		fields := make(map[string]any, v.Len())
		for _, member := range v.Members() {
			c.left -= member.Key.Len() / bytesPerValue
			fields[string(member.Key.Bytes())] = c.convert(member.Value)
		}
		return fields
	}
	return nil
}

func fault(at *yaml.Node, format string, args ...any) error {
	return &expr.Error{Line: at.Line, Message: fmt.Sprintf(format, args...)}
}

func toJSON(n *yaml.Node) (_ any, err error) {
	switch n.Kind {
	case yaml.MappingNode:
		fields := map[string]any{}
		for pair := range slices.Chunk(n.Content, 2) {
			if _, twice := fields[pair[0].Value]; twice {
				return nil, fault(pair[0], "the schema has %q twice; remove one", pair[0].Value)
			}
			if fields[pair[0].Value], err = toJSON(pair[1]); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, child := range n.Content {
			if items[i], err = toJSON(child); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	if n.Style != 0 {
		return n.Value, nil
	}
	// JSON's rules decide what a bare word is, so ON, 007 and 2026-03-01 stay text.
	c := converter{left: 1 << 30}
	if word := new(value.Reader).Read([]byte(n.Value)); !word.Failed() {
		return c.convert(word), nil
	}
	return n.Value, nil
}
