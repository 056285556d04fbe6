package contracts

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts/internal/suggest"
)

const maxFileBytes = 64 << 10

const quotingAdvice = "put the whole value in single quotes, or on the next line after >-"

var (
	lineBreak   = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")           // as the YAML library counts lines
	lookalike   = regexp.MustCompile("[\u00a0\u0300-\u036f\u200b\u2060\ufeff]") // typed raw; an escape shows intent
	errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
)

// file reads YAML strictly, and names the line of each fault.
type file struct {
	name  string
	lines []string
	parts int // of the expressions so far
}

func (f *file) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.name, line, fmt.Errorf(format, args...))
}

// load returns the root of the only document in source.
func (f *file) load(source []byte) (*yaml.Node, error) {
	if len(source) > maxFileBytes {
		return nil, f.errorf(1, "the file has %d bytes and the limit is %d; split it into several contracts", len(source), maxFileBytes)
	}
	source = bytes.TrimPrefix(source, []byte("\uFEFF"))
	f.lines = lineBreak.Split(string(source), -1)
	for i, line := range f.lines {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return nil, f.errorf(i+1, "the file is not UTF-8 text; save it as UTF-8")
		}
	}
	roots, err := decode(f.lines)
	switch {
	case err != nil:
		return nil, f.errorf(f.lineOf(err), `not valid YAML: %s; check the indentation and the gap after each colon (plain spaces only), and if a value contains ": " or starts with # ! * [ or ", or has {…} between brackets, %s`,
			errorPrefix.ReplaceAllString(err.Error(), ""), quotingAdvice)
	case len(roots) == 0:
		return nil, f.errorf(1, "the file is empty; a contract needs name, topics and rules")
	case len(roots) > 1:
		return nil, f.errorf(roots[1].Line, "a second YAML document starts here; put each contract in its own file")
	}
	return roots[0], f.checkPlain(roots[0])
}

// decode returns the root of each document that holds anything.
func decode(lines []string) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "\n")))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, err
		case !isAbsent(document.Content[0]):
			roots = append(roots, document.Content[0])
		}
	}
}

// lineOf finds a syntax error by decoding beginnings of the file, because the
// library names the start of the enclosing block, or no line at all.
func (f *file) lineOf(fault error) int {
	faultUpTo := func(line int) string {
		if _, err := decode(f.lines[:line]); err != nil {
			return errorPrefix.ReplaceAllString(err.Error(), "")
		}
		return ""
	}
	whole := errorPrefix.ReplaceAllString(fault.Error(), "")
	noticed := sort.Search(len(f.lines), func(line int) bool { return faultUpTo(line) == whole })
	// An open bracket or quote is noticed only some lines later.
	const lookBack = 16
	for line := noticed; line > max(0, noticed-lookBack); line-- {
		if faultUpTo(line-1) == "" {
			return line
		}
	}
	return noticed
}

// checkPlain refuses tags, anchors and aliases. YAML takes the ! of "! (value > 8)"
// for a tag and drops it without a trace in the node, so this looks at the source.
func (f *file) checkPlain(n *yaml.Node) error {
	switch f.firstCharacter(n) {
	case '!':
		return f.errorf(n.Line, "YAML reads a leading ! as a tag and drops it; %s", quotingAdvice)
	case '&', '*':
		return f.errorf(n.Line, "YAML reads a leading & or * as an anchor or alias, which a contract may not use; write the value out, and %s", quotingAdvice)
	}
	for _, child := range n.Content {
		if err := f.checkPlain(child); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) firstCharacter(n *yaml.Node) rune {
	if n.Line <= len(f.lines) {
		column := 0
		for _, r := range f.lines[n.Line-1] {
			if column++; column == n.Column {
				return r
			}
		}
	}
	return 0
}

func isAbsent(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Value == "" }

// text returns a scalar as it was written, whatever type YAML would give it.
func (f *file) text(n *yaml.Node, what string) (string, error) {
	switch {
	case n.Kind != yaml.ScalarNode:
		return "", f.errorf(n.Line, `expected %s, but YAML reads ": ", [ ] and { } as structure; %s`, what, quotingAdvice)
	case isAbsent(n):
		return "", f.errorf(n.Line, `expected %s, but found nothing; if it starts with #, which begins a comment, put it in quotes`, what)
	}
	if r := lookalike.FindString(n.Value); r != "" && slices.ContainsFunc(f.lines, func(line string) bool { return strings.Contains(line, r) }) {
		return "", f.errorf(n.Line, `this has an invisible character or a detached accent, so it would not match text that looks the same; retype it, or if it is meant, write %+q`, r)
	}
	return n.Value, nil
}

// mapping returns the values of n by key.
func (f *file) mapping(n *yaml.Node, what string, required []string, optional ...string) (map[string]*yaml.Node, error) {
	needs := fmt.Sprintf(`%s needs %s, each written as "key: value"`, what, strings.Join(required, ", "))
	if n.Kind != yaml.MappingNode {
		return nil, f.errorf(n.Line, "expected %s; %s", what, needs)
	}
	known := slices.Concat(required, optional)
	fields := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if !slices.Contains(known, key.Value) {
			return nil, f.errorf(key.Line, "unknown key %q in %s; %s", key.Value, what, suggest.Among(key.Value, known))
		}
		if fields[key.Value] != nil {
			return nil, f.errorf(key.Line, `%s has %q twice; remove one, or start a new rule with "- name:"`, what, key.Value)
		}
		fields[key.Value] = pair[1]
	}
	for _, key := range required {
		if fields[key] == nil {
			return nil, f.errorf(n.Line, "%q is missing; %s", key, needs)
		}
	}
	return fields, nil
}

// distinctList reads a list of 1 to limit items with different names.
func distinctList[T any](f *file, n *yaml.Node, key string, limit int, read func(*yaml.Node) (T, error), nameOf func(T) string) ([]T, error) {
	if n.Kind != yaml.SequenceNode || len(n.Content) == 0 {
		return nil, f.errorf(n.Line, `%s must be a list of at least one item; write [a, b], or start each on its own line with "- ", and put a lone # in quotes`, key)
	}
	if len(n.Content) > limit {
		return nil, f.errorf(n.Content[limit].Line, "there are %d %s and the limit is %d; split the contract", len(n.Content), key, limit)
	}
	items := make([]T, len(n.Content))
	firstLine := map[string]int{}
	for i, child := range n.Content {
		var err error
		if items[i], err = read(child); err != nil {
			return nil, err
		}
		name := nameOf(items[i])
		if line, repeated := firstLine[name]; repeated {
			return nil, f.errorf(child.Line, "%q is already among the %s, on line %d; rename or remove one", name, key, line)
		}
		firstLine[name] = child.Line
	}
	return items, nil
}

// eachPair visits a mapping whose keys the author chooses.
func (f *file) eachPair(n *yaml.Node, key string, visit func(name, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
		return f.errorf(n.Line, `%s takes names with values, each written as "name: value" on a line of its own`, key)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, err := f.text(pair[0], "a name")
		switch {
		case err != nil:
			return err
		case seen[name]:
			return f.errorf(pair[0].Line, "%s has %q twice; remove one", key, name)
		case len(seen) == maxNames:
			return f.errorf(pair[0].Line, "%s has over %d names; split the contract", key, maxNames)
		case isAbsent(pair[1]) && pair[1].Style == 0 && n.Style == yaml.FlowStyle:
			return f.errorf(pair[0].Line, "%q has no value; between braces a comma ends a value, so write each name on a line of its own", name)
		}
		seen[name] = true
		if err := visit(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}
