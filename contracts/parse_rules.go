package contracts

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/schema"
	"github.com/sealmq/sealmq/contracts/internal/suggest"
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

func (p *parser) readRules(n *yaml.Node) (err error) {
	p.rules, err = distinctList(&p.file, n, "rules", maxRules, p.rule, func(r rule) string { return r.name })
	return err
}

func (p *parser) readDeadlines(n *yaml.Node) (err error) {
	p.deadlines, err = distinctList(&p.file, n, "deadlines", maxDeadlines, p.deadline, func(d deadline) string { return d.name })
	return err
}

// ruleName reads the name of a rule or a deadline, which records will cite.
func (p *parser) ruleName(n *yaml.Node) (string, error) {
	name, err := p.identifier(n)
	if name == keyRule || slices.ContainsFunc(p.rules, func(r rule) bool { return r.name == name }) {
		return "", p.errorf(n.Line, "the name %q is taken; choose another", name)
	}
	return name, err
}

func (p *parser) rule(n *yaml.Node) (r rule, err error) {
	fields, err := p.mapping(n, "a rule", []string{"name"}, "when", "require", "schema", "else", "set", "emit")
	if err != nil {
		return r, err
	}
	if r.name, err = p.ruleName(fields["name"]); err != nil {
		return r, err
	}
	place := "rule " + r.name
	require, shape, acts := fields["require"], fields["schema"], fields["set"] != nil || fields["emit"] != nil
	switch {
	case require == nil && shape == nil && !acts:
		return r, p.errorf(n.Line, `"require" is missing; a rule needs require, schema, set or emit`)
	case (require != nil && shape != nil) || (acts && (require != nil || shape != nil)):
		return r, p.errorf(n.Line, "%s does two things; a rule has require, or schema, or set and emit, so split it, with when to say when each applies", place)
	case !acts && fields["else"] == nil:
		return r, p.errorf(n.Line, `"else" is missing; say whether to flag or reject a message that fails %s`, place)
	case require != nil:
		r.require, err = p.condition(require, place, p.variables, true)
	case shape != nil:
		r.schema, err = schema.Compile(shape)
		if fault, ok := errors.AsType[*expr.Error](err); ok {
			err = p.errorf(fault.Line, "%s: %w", place, err)
		}
	default:
		r.actions, err = p.actions(fields, place, p.variables)
	}
	if when := fields["when"]; when != nil && err == nil {
		r.when, err = p.condition(when, place, p.variables, false)
	}
	r.otherwise = ledger.Flagged
	if otherwise := fields["else"]; otherwise != nil && err == nil {
		var choice int
		choice, err = p.choice(otherwise, "else", "flag", "reject")
		r.otherwise = []ledger.Verdict{ledger.Flagged, ledger.Rejected}[choice]
	}
	return r, err
}

// condition refuses one that always gives idle, the answer that makes its rule do nothing.
func (p *parser) condition(n *yaml.Node, place string, variables []expr.Variable, idle bool) (*expr.Program, error) {
	program, err := p.expression(n, place, variables, value.Bool)
	if err != nil {
		return nil, err
	}
	if v, isConstant := constantOf(program); isConstant && v.Is(idle) {
		return nil, p.errorf(n.Line, "%s: every message passes it, as it reads no variable; test value, previous or topic", place)
	}
	return program, nil
}

func (p *parser) deadline(n *yaml.Node) (d deadline, err error) {
	fields, err := p.mapping(n, "a deadline", []string{"name"}, "every", "within", "while", "set", "emit")
	if err != nil {
		return d, err
	}
	if d.name, err = p.ruleName(fields["name"]); err != nil {
		return d, err
	}
	place := "deadline " + d.name
	every, within, while := fields["every"], fields["within"], fields["while"]
	if (every == nil) == (within == nil) || (within != nil && while == nil) {
		return d, p.errorf(n.Line, `%s needs either "every", the longest silence, or "within" and "while", how long a state may last`, place)
	}
	d.renewed = every != nil
	if d.limit, err = p.span(cmp.Or(every, within)); err != nil {
		return d, err
	}
	variables := p.without("no message is at hand when a deadline passes; keep what you need in state", func(i int) bool {
		return slices.Contains(messageVariables, i)
	})
	if while != nil {
		timeless := slices.Clone(variables)
		timeless[nowVariable].Unavailable = "while is looked at when the state changes, and not as time passes; keep what you need in state"
		if d.while, err = p.condition(while, place, timeless, false); err != nil {
			return d, err
		}
	}
	d.actions, err = p.actions(fields, place, variables)
	return d, err
}

func (p *parser) actions(fields map[string]*yaml.Node, place string, variables []expr.Variable) (a actions, err error) {
	if set := fields["set"]; set != nil {
		names := make([]string, len(p.fields))
		for i, f := range p.fields {
			names[i] = f.name
		}
		err = p.eachPair(set, "set", func(name, formula *yaml.Node) error {
			i := slices.Index(names, name.Value)
			if i < 0 && len(names) == 0 {
				return p.errorf(name.Line, "%s: %q is not declared; add it under state, with its first value", place, name.Value)
			} else if i < 0 {
				return p.errorf(name.Line, "%s: %q is not declared under state; %s", place, name.Value, suggest.Among(name.Value, names))
			}
			program, err := p.formula(formula, place+", setting "+name.Value, variables, p.fields[i].kinds)
			a.set, p.assigned[i] = append(a.set, assignment{i, program}), true
			return err
		})
	}
	if emit := fields["emit"]; emit != nil && err == nil {
		a.emit, err = p.emission(emit, place, variables)
	}
	return a, err
}

func (p *parser) emission(n *yaml.Node, place string, variables []expr.Variable) (*emission, error) {
	fields, err := p.mapping(n, "emit", []string{"topic", "payload"}, "retain")
	if err != nil {
		return nil, err
	}
	e := &emission{object: fields["payload"].Kind == yaml.MappingNode}
	if err := p.emittedTopic(e, fields["topic"], place, variables); err != nil {
		return nil, err
	}
	add := func(name, formula *yaml.Node) error {
		program, err := p.formula(formula, place, variables, value.Any&^value.Type)
		e.payload = append(e.payload, part{name.Value, program})
		return err
	}
	if e.object {
		err = p.eachPair(fields["payload"], "payload", add)
	} else {
		err = add(&yaml.Node{}, fields["payload"])
	}
	if retain := fields["retain"]; retain != nil && err == nil {
		var choice int
		choice, err = p.choice(retain, "retain", "false", "true")
		e.retain = choice == 1
	}
	return e, err
}

func (p *parser) emittedTopic(e *emission, n *yaml.Node, place string, variables []expr.Variable) error {
	levels, err := p.pattern(n)
	if err != nil {
		return err
	}
	if _, named := placeholder(levels[0]); named || topic.CheckName(strings.Join(levels, "/")) != nil {
		return p.errorf(n.Line, "%s: a topic to emit on starts with a fixed level and has no wildcard, as in alerts/{shipment}", place)
	}
	e.filter = plainFilter(levels)
	for i, level := range levels {
		source, named := placeholder(level)
		if !named {
			e.levels = append(e.levels, part{text: level})
			continue
		}
		program, err := p.expression(&yaml.Node{Kind: yaml.ScalarNode, Value: source, Line: n.Line}, place, variables, value.Text|value.Number)
		if err != nil {
			return err
		}
		topicName := builtins[topicVariable].Name
		whole := source == topicName || (source == builtins[keyVariable].Name && (p.key == nil || p.key.Source == topicName))
		if whole && i < len(levels)-1 {
			return p.errorf(n.Line, "%s: %s has several levels, so it must come last, as in alerts/%[2]s", place, level)
		} else if whole {
			e.filter = strings.TrimSuffix(e.filter, "+") + "#"
		}
		e.levels = append(e.levels, part{value: program})
	}
	return nil
}
