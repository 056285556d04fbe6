package contracts

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/suggest"
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
)

const (
	maxRules     = 64
	maxDeadlines = 8
	maxEmitters  = 8
	maxTopics    = 256
	maxParties   = 256
	maxNames     = 32 // each of named levels, fields of the state, and names from let
)

// parser builds one contract from its file.
type parser struct {
	file
	*Contract
	assigned map[int]bool // fields that something sets
}

// Parse compiles the YAML source of one contract. Its errors read
// "filename:line: cause; suggestion".
func Parse(filename string, source []byte) (*Contract, error) {
	p := &parser{file: file{name: filename}, Contract: &Contract{variables: slices.Clone(builtins[:])}, assigned: map[int]bool{}}
	root, err := p.load(source)
	if err != nil {
		return nil, err
	}
	// Each section may use the names that those before it declare.
	sections := []struct {
		key  string
		read func(*yaml.Node) error
	}{
		{"name", func(n *yaml.Node) (err error) { p.Name, err = p.identifier(n); return err }},
		{"parties", p.readParties}, {"topics", p.readTopics}, {"state", p.readState}, {"let", p.readLets}, {"key", p.readKey},
		{"rules", p.readRules}, {"deadlines", p.readDeadlines},
		{"forget_after", func(n *yaml.Node) (err error) { p.forgetAfter, err = p.span(n); return err }},
	}
	required := []string{"name", "topics"}
	fields, err := p.mapping(root, "a contract", required, "parties", "state", "let", "key", "rules", "deadlines", "forget_after")
	if err != nil {
		return nil, err
	}
	if fields["rules"] == nil && fields["deadlines"] == nil {
		return nil, p.errorf(root.Line, `"rules" is missing; a contract needs rules or deadlines`)
	}
	for _, section := range sections {
		if n := fields[section.key]; n != nil {
			if err := section.read(n); err != nil {
				return nil, err
			}
		}
	}
	if err := p.finish(root, fields); err != nil {
		return nil, err
	}
	return p.Contract, nil
}

// finish checks the contract as a whole.
func (p *parser) finish(root *yaml.Node, sections map[string]*yaml.Node) error {
	for i, f := range p.fields {
		if !p.assigned[i] {
			return p.errorf(sections["state"].Content[2*i].Line, "nothing sets %s; set it in a rule, or move it under let if it is a constant", f.name)
		}
	}
	keeps := len(p.fields) > 0 || len(p.deadlines) > 0 || reads(p.programs(), keyVariable, elapsedVariable)
	for _, key := range []string{"key", "forget_after"} {
		if n := sections[key]; n != nil && !keeps {
			return p.errorf(n.Line, "%s does nothing in a contract with no state, deadlines or elapsed; remove it", key)
		}
	}
	if keeps && p.key == nil {
		p.key, _ = expr.CompileAs(builtins[topicVariable].Name, p.variables, value.Text) // a built-in name always compiles
	}
	stateVariables := []int{keyVariable, elapsedVariable}
	for i := range p.fields {
		stateVariables = append(stateVariables, p.firstField()+i)
	}
	keyedByPayload := reads([]*expr.Program{p.key}, payloadVariables...)
	for i := range p.rules {
		r := &p.rules[i]
		r.readsPayload = r.schema != nil || reads(r.programs(), payloadVariables...) || (keyedByPayload && reads(r.programs(), stateVariables...))
	}
	if n := len(p.emitters()); n > maxEmitters {
		return p.errorf(root.Line, "%d rules and deadlines emit and the limit is %d; merge some", n, maxEmitters)
	}
	if _, err := NewSet([]InForce{{Contract: p.Contract}}); err != nil {
		return p.errorf(sections["topics"].Line, "%w", err)
	}
	return nil
}

func (f *file) identifier(n *yaml.Node) (string, error) {
	name, err := f.text(n, "a name")
	if err != nil {
		return "", err
	}
	if err := ledger.CheckName(name); err != nil {
		return "", f.errorf(n.Line, "%w", err)
	}
	return name, nil
}

func (p *parser) readParties(n *yaml.Node) (err error) {
	p.Parties, err = distinctList(&p.file, n, "parties", maxParties, p.identifier, strings.Clone)
	return err
}

// choice reads one of words, and returns its position.
func (f *file) choice(n *yaml.Node, key string, words ...string) (int, error) {
	word, err := f.text(n, strings.Join(words, " or "))
	if err != nil {
		return 0, err
	}
	i := slices.Index(words, word)
	if i < 0 {
		return 0, f.errorf(n.Line, "%s cannot be %q; %s", key, word, suggest.Among(word, words))
	}
	return i, nil
}

// expression compiles n, which stands in the named place and must be able to give one of kinds.
func (f *file) expression(n *yaml.Node, place string, variables []expr.Variable, kinds value.Kind) (*expr.Program, error) {
	what := "an expression"
	if kinds == value.Bool {
		what = "a condition"
	}
	source, err := f.text(n, what)
	if err != nil {
		return nil, err
	}
	program, err := expr.CompileAs(source, variables, kinds)
	if fault, ok := errors.AsType[*expr.Error](err); ok {
		line := n.Line
		if n.Style == yaml.LiteralStyle || n.Style == yaml.FoldedStyle {
			line += fault.Line
		}
		if n.Style == 0 && n.LineComment != "" && strings.ContainsAny(n.LineComment, `"'`) {
			err = fmt.Errorf("%w (YAML reads %s as a comment; %s)", err, n.LineComment, quotingAdvice)
		}
		return nil, f.errorf(line, "%s: %w", place, err)
	}
	if f.parts += program.Parts(); f.parts > expr.MaxParts {
		return nil, f.errorf(n.Line, "%s: with names from let and repeats in patterns written out, the contract has over %d parts; simplify or split it", place, expr.MaxParts)
	}
	return program, nil
}

var looksLikeChoice = regexp.MustCompile(` \? .* : `)

// formula is an expression that gives a value. YAML drops double quotes, so it puts them back: "shipped" is text.
func (f *file) formula(n *yaml.Node, place string, variables []expr.Variable, kinds value.Kind) (*expr.Program, error) {
	if n.Kind != yaml.ScalarNode || n.Style != yaml.DoubleQuotedStyle {
		return f.expression(n, place, variables, kinds)
	}
	for _, v := range variables {
		if strings.Contains(n.Value, "{"+v.Name+"}") {
			return nil, f.errorf(n.Line, `%s: {%s} is filled in only in a topic; join the parts, as in '"it is " + string(%[2]s)'`, place, v.Name)
		}
	}
	// A misspelt key or choice would pass for text, and then silently be the same for every message.
	doubtful := place == keyRule || looksLikeChoice.MatchString(n.Value)
	if program, err := expr.CompileAs(n.Value, variables, value.Any); doubtful || (err == nil && !program.IsConstant()) {
		return nil, f.errorf(n.Line, `%s: "%s" could be text or an expression; write '"%[2]s"' for the text, or use single quotes for the expression`, place, n.Value)
	}
	text := *n
	text.Value = strconv.QuoteToASCII(n.Value)
	return f.expression(&text, place, variables, kinds)
}

// without returns the contract's variables, with some made unavailable for the given reason.
func (p *parser) without(reason string, hidden func(index int) bool) []expr.Variable {
	variables := slices.Clone(p.variables)
	for i := range variables {
		if hidden(i) {
			variables[i].Unavailable = reason
		}
	}
	return variables
}

func constantOf(program *expr.Program) (v value.Value, isConstant bool) {
	if !program.IsConstant() {
		return v, false
	}
	return new(expr.Machine).Eval(program, nil, baseSteps), true
}
