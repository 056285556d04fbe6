package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/sealmq/sealmq/contracts/internal/suggest"
	"github.com/sealmq/sealmq/contracts/internal/value"
)

// node is a compiled part of an expression.
type node struct {
	kinds value.Kind // all that it might give
	eval  func(*Machine) value.Value
}

func constant(v value.Value) node {
	return node{v.Kind(), func(*Machine) value.Value { return v }}
}

// maxNodes bounds an expression, and with it the work outside loops.
const maxNodes = 4096

type compiler struct {
	positions *ast.SourceInfo
	variables []Variable
	reads     []bool
	loopNames []string // of the enclosing loops, innermost last
	nodes     int      // compiled so far
	patterns  int      // their size together
	constants value.Store
	// dataLoop is the item name of the innermost loop whose length depends on the message, if there is one.
	dataLoop *string
}

func (c *compiler) errorf(at ast.Expr, format string, args ...any) error {
	return &Error{max(c.positions.GetStartLocation(at.ID()).Line(), 1), fmt.Sprintf(format, args...)}
}

func (c *compiler) compile(e ast.Expr) (node, error) {
	if c.nodes++; c.nodes > maxNodes {
		return node{}, c.errorf(e, "with its names from let written out, it has over %d parts; simplify it", maxNodes)
	}
	switch e.Kind() {
	case ast.LiteralKind:
		return c.literal(e)
	case ast.IdentKind:
		return c.name(e)
	case ast.SelectKind:
		return c.field(e, false)
	case ast.ListKind:
		return c.list(e)
	case ast.CallKind:
		return c.call(e)
	}
	return node{}, c.errorf(e, `a rule cannot build an object with {}; compare fields one by one, or use a list, as in value in ["ON", "OFF"]`)
}

// compileAs compiles e, which must be able to give one of kinds.
func (c *compiler) compileAs(e ast.Expr, kinds value.Kind, role string) (node, error) {
	n, err := c.compile(e)
	if err == nil && n.kinds&kinds == 0 {
		err = c.errorf(e, "%s must be %s, not %s", role, describe(kinds), describe(n.kinds))
	}
	return n, err
}

func (c *compiler) compileAll(exprs []ast.Expr) ([]node, error) {
	nodes := make([]node, len(exprs))
	for i, e := range exprs {
		var err error
		if nodes[i], err = c.compile(e); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *compiler) literal(e ast.Expr) (node, error) {
	var digits string
	switch literal := e.AsLiteral().(type) {
	case types.Null:
		return constant(value.OfNull()), nil
	case types.Bool:
		return constant(value.OfBool(bool(literal))), nil
	case types.String:
		return constant(c.constants.String(string(literal))), nil
	case types.Int:
		digits = strconv.FormatInt(int64(literal), 10)
	case types.Uint:
		digits = strconv.FormatUint(uint64(literal), 10)
	case types.Double:
		// The shortest spelling of a float is the decimal that was written, up to 15 digits.
		digits = strconv.FormatFloat(float64(literal), 'f', -1, 64)
	default:
		return node{}, c.errorf(e, "a rule cannot use bytes; drop the b before the quotes")
	}
	number, _ := c.constants.ParseNumber([]byte(digits))
	return constant(number), nil
}

// literalText returns the text of e if it is written out in quotes.
func literalText(e ast.Expr) (string, bool) {
	text, ok := e.AsLiteral().(types.String)
	return string(text), ok
}

func (c *compiler) name(e ast.Expr) (node, error) {
	name := e.AsIdent()
	if depth := slices.Index(c.loopNames, name); depth >= 0 {
		return node{value.Any, func(m *Machine) value.Value { return m.loopItems[depth] }}, nil
	}
	if index := c.variableIndex(name); index >= 0 {
		return c.variable(e, index)
	}
	for _, k := range kindNames {
		if k.identifier == name {
			return constant(value.OfType(k.kind)), nil
		}
	}
	switch lower := strings.ToLower(name); lower {
	case "int", "uint", "double":
		return node{}, c.errorf(e, "whole and decimal numbers are one type; write number in place of %s", name)
	case "true", "false", "null":
		return node{}, c.errorf(e, "unknown variable %q; did you mean %s?", name, lower)
	}
	known := slices.Clone(c.loopNames)
	for _, v := range c.variables {
		if v.Unavailable == "" {
			known = append(known, v.Name)
		}
	}
	return node{}, c.errorf(e, "unknown variable %q; %s (a field is written value.%[1]s, and text %[1]q)", name, suggest.Among(name, known))
}

func (c *compiler) variable(e ast.Expr, index int) (node, error) {
	v := c.variables[index]
	if v.Unavailable != "" {
		return node{}, c.errorf(e, "%s cannot be used here: %s", v.Name, v.Unavailable)
	}
	if v.Means == nil {
		c.reads[index] = true
		return node{v.Kinds, func(m *Machine) value.Value { return m.inputs.Variable(index) }}, nil
	}
	// It is compiled anew, so that its work counts here. The loops around it keep their depth and hide their names.
	outer := c.loopNames
	c.loopNames = make([]string, len(outer))
	n, err := c.compile(v.Means.tree.Expr())
	if c.loopNames = outer; err != nil {
		return node{}, c.errorf(e, "in %s: %v", v.Name, err)
	}
	return n, nil
}

func (c *compiler) variableIndex(name string) int {
	return slices.IndexFunc(c.variables, func(v Variable) bool { return v.Name == name })
}

// field compiles a.b, or has(a.b) if only its presence is asked for.
func (c *compiler) field(e ast.Expr, presence bool) (node, error) {
	key := []byte(e.AsSelect().FieldName())
	owner, err := c.compileAs(e.AsSelect().Operand(), value.Object, fmt.Sprintf("what stands before .%s", key))
	kinds := value.JSON
	if presence {
		kinds = value.Bool
	}
	return node{kinds, func(m *Machine) value.Value {
		object := owner.eval(m)
		if object.Kind() != value.Object {
			return unusable(object)
		}
		field, found := object.Field(key)
		if presence {
			return value.OfBool(found)
		}
		return field
	}}, err
}

func (c *compiler) list(e ast.Expr) (node, error) {
	items, err := c.compileAll(e.AsList().Elements())
	return node{value.List, func(m *Machine) value.Value {
		mark := m.store.OpenList()
		for _, item := range items {
			v := item.eval(m)
			if v.Failed() {
				m.store.CloseList(mark)
				return v
			}
			m.store.Add(v)
		}
		return m.store.CloseList(mark)
	}}, err
}

// call treats a.f(b) as f(a, b), and math.f(a) as f(a).
func (c *compiler) call(e ast.Expr) (node, error) {
	call := e.AsCall()
	name, args := call.FunctionName(), call.Args()
	if call.IsMemberFunction() && call.Target().AsIdent() != "math" {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	switch name {
	case operators.LogicalAnd, operators.LogicalOr:
		return c.logical(args, name == operators.LogicalOr)
	case operators.Conditional:
		return c.conditional(args)
	case operators.Has:
		if len(args) != 1 || args[0].Kind() != ast.SelectKind {
			return node{}, c.errorf(e, `has takes one field, as in has(value.temp); for other keys write "switch:0" in value`)
		}
		return c.field(args[0], true)
	case "matches":
		return c.matches(e, args)
	}
	if kind, ok := loops[name]; ok {
		return c.loop(e, name, kind, args)
	}
	if part, ok := timeParts[name]; ok {
		return c.timePart(e, name, part, args)
	}
	return c.overloaded(e, name, args)
}

// logical compiles || (which true decides) or && (which false decides).
// As in CEL, a deciding side wins even if the other one fails.
func (c *compiler) logical(args []ast.Expr, deciding bool) (node, error) {
	const role = "each side of && and ||"
	left, err := c.compileAs(args[0], value.Bool, role)
	if err != nil {
		return node{}, err
	}
	right, err := c.compileAs(args[1], value.Bool, role)
	return node{value.Bool, func(m *Machine) value.Value {
		x := left.eval(m)
		if x.Is(deciding) {
			return x
		}
		return either(x, right.eval(m), deciding)
	}}, err
}

// either joins x, which did not decide, with y.
func either(x, y value.Value, deciding bool) value.Value {
	switch {
	case y.Is(deciding):
		return y
	case x.Kind() != value.Bool:
		return unusable(x)
	case y.Kind() != value.Bool:
		return unusable(y)
	}
	return y
}

func (c *compiler) conditional(args []ast.Expr) (node, error) {
	condition, err := c.compileAs(args[0], value.Bool, "what stands before ?")
	if err != nil {
		return node{}, err
	}
	branches, err := c.compileAll(args[1:])
	if err != nil {
		return node{}, err
	}
	return node{branches[0].kinds | branches[1].kinds, func(m *Machine) value.Value {
		switch v := condition.eval(m); {
		case v.Is(true):
			return branches[0].eval(m)
		case v.Is(false):
			return branches[1].eval(m)
		default:
			return unusable(v)
		}
	}}, nil
}

var kindNames = []struct {
	kind       value.Kind
	identifier string // as in type(value) == number
	phrase     string
}{
	{value.Bool, "bool", "true or false"},
	{value.Number, "number", "a number"},
	{value.Text, "string", "text"},
	{value.List, "list", "a list"},
	{value.Object, "map", "an object"},
	{value.Null, "null_type", "null"},
	{value.Time, "", "a timestamp"},
	{value.Duration, "", "a duration"},
	{value.Type, "", "a type"},
}

func describe(kinds value.Kind) string {
	if kinds&value.JSON == value.JSON {
		return "a payload's value"
	}
	var phrases []string
	for _, k := range kindNames {
		if kinds&k.kind != 0 {
			phrases = append(phrases, k.phrase)
		}
	}
	return strings.Join(phrases, " or ")
}
