package trial

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts/internal/suggest"
)

// document reads the nodes of a test file, and keeps the first fault. A nil node is a key that was left out.
type document struct {
	name string
	err  error
}

func (d *document) fail(n *yaml.Node, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%s:%d: %s", d.name, n.Line, fmt.Sprintf(format, args...))
	}
}

func isNull(n *yaml.Node) bool { return n.Tag == "!!null" }

// is reports whether n is present and of a kind, and fails if it is of another.
func (d *document) is(n *yaml.Node, kind yaml.Kind, want string) bool {
	switch {
	case n == nil:
		return false
	case n.Kind == yaml.AliasNode:
		d.fail(n, "a test file may not use aliases; write the value out")
	case n.Kind != kind || (isNull(n) && n.Value == ""):
		d.fail(n, "expected %s", want)
	default:
		return true
	}
	return false
}

// text returns a scalar as it was written.
func (d *document) text(n *yaml.Node, want string) string {
	if !d.is(n, yaml.ScalarNode, want) {
		return ""
	}
	return n.Value
}

// oneOf returns a scalar that is among the choices.
func (d *document) oneOf(n *yaml.Node, what string, choices []string) string {
	word := d.text(n, "a "+what)
	switch {
	case n == nil || slices.Contains(choices, word):
	case len(choices) == 0:
		d.fail(n, "unknown %s %q; the contract has none", what, word)
	default:
		d.fail(n, "unknown %s %q; %s", what, word, suggest.Among(word, choices))
	}
	return word
}

// list takes a lone item for a list of one.
func (d *document) list(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

func (d *document) eachPair(n *yaml.Node, what string, visit func(key, value *yaml.Node)) {
	if !d.is(n, yaml.MappingNode, what+`, written as "key: value"`) {
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		if seen[pair[0].Value] {
			d.fail(pair[0], `%q is here twice; remove one, or start a new item with "- "`, pair[0].Value)
		}
		seen[pair[0].Value] = true
		visit(pair[0], pair[1])
	}
}

func (d *document) mapping(n *yaml.Node, what string, keys ...string) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	d.eachPair(n, what, func(key, value *yaml.Node) { values[d.oneOf(key, "key", keys)] = value })
	return values
}

// payload returns a scalar as it was written, and anything else as JSON.
func (d *document) payload(n *yaml.Node) []byte {
	if n.Kind == yaml.ScalarNode {
		return []byte(d.text(n, `a payload; write "" for an empty one`))
	}
	return d.appendJSON(nil, n)
}

// appendJSON keeps the order of keys and the digits of numbers.
func (d *document) appendJSON(b []byte, n *yaml.Node) []byte {
	start := len(b)
	separate := func() {
		if len(b) > start+1 {
			b = append(b, ',')
		}
	}
	switch n.Kind {
	case yaml.MappingNode:
		b = append(b, '{')
		d.eachPair(n, "an object", func(key, value *yaml.Node) {
			separate()
			b, _ = jsontext.AppendQuote(b, key.Value) // YAML is UTF-8
			b = d.appendJSON(append(b, ':'), value)
		})
		return append(b, '}')
	case yaml.SequenceNode:
		b = append(b, '[')
		for _, item := range n.Content {
			separate()
			b = d.appendJSON(b, item)
		}
		return append(b, ']')
	}
	text := d.text(n, "a value; between braces a comma ends one, and a colon needs a space after it")
	var truth bool
	switch {
	case isNull(n):
		return append(b, "null"...)
	case n.Tag == "!!bool" && n.Decode(&truth) == nil:
		return fmt.Append(b, truth)
	case n.Style == 0 && jsontext.Value(text).IsValid():
		return append(b, text...)
	}
	b, _ = jsontext.AppendQuote(b, text)
	return b
}
