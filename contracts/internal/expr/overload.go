package expr

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/sealmq/sealmq/contracts/internal/suggest"
	"github.com/sealmq/sealmq/contracts/internal/value"
)

// overload is one meaning of an operator or function, chosen by the kinds of its operands.
type overload struct {
	x, y   value.Kind // y is 0 if there is one operand
	result value.Kind
	apply  func(m *Machine, x, y value.Value) value.Value
}

func unary(x, result value.Kind, apply func(*Machine, value.Value) value.Value) overload {
	return overload{x, 0, result, func(m *Machine, x, _ value.Value) value.Value { return apply(m, x) }}
}

func (o overload) fits(operands []node) bool {
	if o.y == 0 {
		return len(operands) == 1 && operands[0].kinds&o.x != 0
	}
	return len(operands) == 2 && operands[0].kinds&o.x != 0 && operands[1].kinds&o.y != 0
}

func (c *compiler) overloaded(e ast.Expr, name string, args []ast.Expr) (node, error) {
	overloads, known := operatorOverloads[name]
	if !known {
		overloads, known = functions[name]
	}
	if !known {
		return node{}, c.errorf(e, "unknown function %q; %s", name, suggest.Among(name, functionNames()))
	}
	operands, err := c.compileAll(args)
	if err != nil {
		return node{}, err
	}
	var fitting []overload
	var kinds value.Kind
	for _, o := range overloads {
		if o.fits(operands) {
			fitting, kinds = append(fitting, o), kinds|o.result
		}
	}
	if len(fitting) == 0 {
		return node{}, c.misfit(e, name, overloads, operands)
	}
	if (name == operators.Equals || name == operators.NotEquals) && operands[0].kinds&operands[1].kinds == 0 {
		return node{}, c.errorf(e, "%s never equals %s; check the quotes, or convert one side with double(), string() or timestamp()",
			describe(operands[0].kinds), describe(operands[1].kinds))
	}
	if name == operators.In && operands[0].kinds&literalKinds(args[1]) == 0 {
		return node{}, c.errorf(e, "%s never equals %s, which is all that the list holds; check the quotes, or convert it with double() or string()",
			describe(operands[0].kinds), describe(literalKinds(args[1])))
	}
	n := node{kinds, dispatch(fitting, operands)}
	if len(args) != 1 || args[0].Kind() != ast.LiteralKind {
		return n, nil
	}
	result := n.eval(&Machine{stepsLeft: 2 * maxSourceBytes})
	if result.Failed() {
		return node{}, c.errorf(e, `%s cannot read this; it takes text as in double("2.5"), duration("1h30m") and timestamp("2026-03-01T08:15:00Z")`, name)
	}
	return constant(result), nil
}

// literalKinds returns the kinds that the items of e might have. They are known if it is a list of literals.
func literalKinds(e ast.Expr) (kinds value.Kind) {
	for _, item := range e.AsList().Elements() {
		if item.Kind() != ast.LiteralKind {
			return value.Any
		}
		n, _ := new(compiler).literal(item) // it has compiled once already
		kinds |= n.kinds
	}
	return cmp.Or(kinds, value.Any)
}

func dispatch(overloads []overload, operands []node) func(*Machine) value.Value {
	first := operands[0].eval
	var second func(*Machine) value.Value
	if len(operands) == 2 {
		second = operands[1].eval
	}
	return func(m *Machine) value.Value {
		var y value.Value
		x := first(m)
		if x.Failed() {
			return x
		}
		if second != nil {
			if y = second(m); y.Failed() {
				return y
			}
		}
		if !m.spend(weight(x) + weight(y)) {
			return tooCostly()
		}
		for i := range overloads {
			if o := &overloads[i]; o.x&x.Kind() != 0 && o.y&y.Kind() == y.Kind() {
				return o.apply(m, x, y)
			}
		}
		return notEvaluable()
	}
}

func (c *compiler) misfit(e ast.Expr, name string, overloads []overload, operands []node) error {
	given := []string{"nothing"}
	for i, operand := range operands {
		given = append(given[:i], describe(operand.kinds))
	}
	if symbol, ok := operators.FindReverse(name); ok && symbol != "" {
		name = symbol
	}
	if strings.ContainsAny(name, "<>") && operands[0].kinds == value.Bool {
		return c.errorf(e, "comparisons cannot be chained; join them with &&, as in value >= 2 && value <= 8")
	}
	var wanted []string
	for _, o := range overloads {
		wanted = append(wanted, strings.TrimSuffix(describe(o.x)+" and "+describe(o.y), " and "))
	}
	return c.errorf(e, "%s cannot take %s; give it %s", strings.ReplaceAll(name, operators.Index, "[ ]"),
		strings.Join(given, " and "), strings.Join(wanted, ", or "))
}

func functionNames() []string {
	names := slices.AppendSeq([]string{operators.Has, "matches"}, maps.Keys(functions))
	return slices.AppendSeq(slices.AppendSeq(names, maps.Keys(loops)), maps.Keys(timeParts))
}
