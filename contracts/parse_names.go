package contracts

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

var variableName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)

// declare adds a name that expressions may use.
func (p *parser) declare(line int, v expr.Variable) error {
	if !variableName.MatchString(v.Name) {
		return p.errorf(line, "%q cannot stand in an expression; use letters, digits and _, as in time_out", v.Name)
	}
	if slices.ContainsFunc(p.variables, func(other expr.Variable) bool { return other.Name == v.Name }) {
		return p.errorf(line, "the name %q is taken; choose another", v.Name)
	}
	// Whatever compiles with no variables is a word of the language; whatever fails with this one is a reserved word.
	_, unknown := expr.CompileAs(v.Name, nil, value.Any)
	if _, err := expr.CompileAs(v.Name, []expr.Variable{{Name: v.Name, Kinds: value.Any}}, value.Any); unknown == nil || err != nil || v.Name == "math" {
		return p.errorf(line, "%q is a word of the rule language; choose another name", v.Name)
	}
	p.variables = append(p.variables, v)
	return nil
}

// placeholder returns the name in a level such as {shipment}.
func placeholder(level string) (name string, ok bool) {
	name, opens := strings.CutPrefix(level, "{")
	name, closes := strings.CutSuffix(name, "}")
	return name, opens && closes
}

func (p *parser) readTopics(n *yaml.Node) error {
	// Between brackets, a line that holds only # is a comment to YAML.
	for line := n.Line; n.Style == yaml.FlowStyle && line <= len(p.lines) && !strings.Contains(p.lines[line-1], "]"); line++ {
		if strings.Trim(p.lines[line-1], " \t,") == "#" {
			return p.errorf(line, `YAML reads this # as a comment; put it in quotes to cover every topic, or remove it`)
		}
	}
	patterns, err := distinctList(&p.file, n, "topics", maxTopics, p.pattern, plainFilter)
	if err != nil {
		return err
	}
	var names []string
	for i, levels := range patterns {
		for position, level := range levels {
			name, named := placeholder(level)
			if line := n.Content[i].Line; named && slices.Contains(levels[:position], level) {
				return p.errorf(line, "%s stands twice in one filter; give the levels different names", level)
			} else if named && !slices.Contains(names, name) {
				if names = append(names, name); len(names) > maxNames {
					return p.errorf(line, "there are over %d named levels; use + for those that no rule reads", maxNames)
				}
				kinds := value.Text
				if slices.ContainsFunc(patterns, func(other []string) bool { return !slices.Contains(other, level) }) {
					kinds |= value.Null
				}
				if err := p.declare(line, expr.Variable{Name: name, Kinds: kinds}); err != nil {
					return err
				}
			}
		}
	}
	p.levels = len(names)
	for _, levels := range patterns {
		positions := make([]int, len(names))
		for i, name := range names {
			positions[i] = slices.Index(levels, "{"+name+"}")
		}
		p.Topics, p.levelAt = append(p.Topics, plainFilter(levels)), append(p.levelAt, positions)
	}
	return nil
}

// plainFilter joins levels into an MQTT filter.
func plainFilter(levels []string) string {
	levels = slices.Clone(levels)
	for i, level := range levels {
		if _, named := placeholder(level); named {
			levels[i] = "+"
		}
	}
	return strings.Join(levels, "/")
}

// pattern reads the levels of a filter that may have named ones.
func (f *file) pattern(n *yaml.Node) ([]string, error) {
	text, err := f.text(n, "a topic filter")
	if err != nil {
		return nil, err
	}
	if n.Style == 0 && n.LineComment != "" && !strings.HasPrefix(n.LineComment, "# ") {
		return nil, f.errorf(n.Line, "YAML reads %q as a comment, which leaves the filter %q; put the whole filter in quotes, or start the comment with \"# \"", n.LineComment, text)
	}
	levels := strings.Split(text, "/")
	if err := checkFilter(plainFilter(levels)); err != nil {
		return nil, f.errorf(n.Line, "bad topic filter %q: %w", text, err)
	}
	return levels, nil
}

var severalFilters = regexp.MustCompile(`/.*[,;] .*/`)

// checkFilter also refuses filters that MQTT allows but that would not match what their author meant.
func checkFilter(filter string) error {
	const wildcards = "use + for one level and a final # for any number, as in fleet/+/temp or fleet/#"
	if err := topic.CheckFilter(filter); err != nil {
		return fmt.Errorf("%w; %s", err, wildcards)
	}
	switch {
	case topic.IsReserved(filter):
		return errors.New("contracts never see the broker's own topics, which start with $ledger, $local, $share or $SYS; name the topic that devices publish to")
	case strings.Trim(filter, " \t\n") != filter:
		return errors.New("it starts or ends with white space; remove that")
	case severalFilters.MatchString(filter):
		return errors.New("it looks like several filters; list them as in [a/b, c/d], or use + for that level")
	case strings.ContainsAny(filter, "{}"):
		return errors.New("a name in braces must fill a whole level, as in fleet/{truck}/temp")
	}
	for level := range strings.SplitSeq(filter, "/") {
		if strings.Contains(level, "*") {
			return fmt.Errorf("%s is not a wildcard in MQTT; %s", level, wildcards)
		}
	}
	return nil
}

func (p *parser) readState(n *yaml.Node) error {
	return p.eachPair(n, "state", func(name, initial *yaml.Node) error {
		var store value.Store
		f := field{name: name.Value, kinds: value.Scalar}
		v, err := p.initialValue(initial, &store)
		if err != nil {
			return err
		}
		var reason ledger.Reason
		if f.initial, reason = store.Keep(v, &value.Kept{}); reason != 0 {
			return p.errorf(initial.Line, "%s cannot start as this; use a number, true, false, null, a duration such as 0s, or text of up to %d bytes", f.name, value.MaxKeptBytes)
		}
		if v.Kind() != value.Null {
			f.kinds = v.Kind()
		}
		p.fields = append(p.fields, f)
		return p.declare(name.Line, expr.Variable{Name: f.name, Kinds: f.kinds})
	})
}

var misspeltValue = regexp.MustCompile(`^(?i:true|false|null|~|[-+.]?\d.*|\w+\(.*)$`)

// initialValue reads a plain value and not an expression, so a bare word is text.
func (f *file) initialValue(n *yaml.Node, store *value.Store) (value.Value, error) {
	if n.Kind != yaml.ScalarNode {
		return value.Value{}, f.errorf(n.Line, "state holds single values, since a list or an object could grow without bound; use key to keep one for each thing")
	}
	if n.Style != 0 {
		return store.String(n.Value), nil
	}
	text, err := f.text(n, `a first value, such as 0, 0s, null or ""`)
	if d, ok := expr.ParseDuration(text); ok || err != nil {
		return value.OfDuration(d), err
	}
	v := new(value.Reader).Read([]byte(text))
	if v.Kind() == value.Text && misspeltValue.MatchString(text) {
		return v, f.errorf(n.Line, "%s would be read as text; write it as in 2.5, 15m, true or null, or put it in quotes", text)
	}
	return v, nil
}

func (p *parser) readLets(n *yaml.Node) error {
	return p.eachPair(n, "let", func(name, formula *yaml.Node) error {
		program, err := p.formula(formula, name.Value, p.variables, value.Any)
		if err != nil {
			return err
		}
		return p.declare(name.Line, expr.Variable{Name: name.Value, Means: program})
	})
}

func (p *parser) readKey(n *yaml.Node) (err error) {
	variables := p.without("the key says which state is meant, so it cannot depend on state", func(i int) bool {
		return i == keyVariable || i == elapsedVariable || (i >= p.firstField() && i < p.firstField()+len(p.fields))
	})
	p.key, err = p.formula(n, "key", variables, value.Text|value.Number)
	return err
}

const (
	minSpan = time.Second
	maxSpan = 36500 * 24 * time.Hour
)

// span reads the length of a deadline.
func (f *file) span(n *yaml.Node) (time.Duration, error) {
	text, err := f.text(n, "a duration")
	if err != nil {
		return 0, err
	}
	d, ok := expr.ParseDuration(text)
	if !ok || d < minSpan || d > maxSpan {
		return 0, f.errorf(n.Line, "%q is not a duration from 1s to 36500d; write it as in 90s, 15m, 1h30m or 7d", text)
	}
	return d, nil
}
