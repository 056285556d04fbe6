package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/sealmq/sealmq/contracts/internal/value"
)

const maxLoopDepth = 4

// loopKind is one of CEL's macros over a list's items or an object's sorted keys.
type loopKind struct {
	body, result value.Kind
	run          func(m *Machine, l *loop, over value.Value) value.Value
}

var loops = map[string]loopKind{
	"all":        {value.Bool, value.Bool, search(false)},
	"exists":     {value.Bool, value.Bool, search(true)},
	"exists_one": {value.Bool, value.Bool, existsOne},
	"filter":     {value.Bool, value.List, filter},
	"map":        {value.Any, value.List, transform},
}

type loop struct {
	depth int
	body  node
	steps int // per turn: the number of nodes in the body
}

func (c *compiler) loop(e ast.Expr, name string, kind loopKind, args []ast.Expr) (node, error) {
	if len(args) != 3 || args[1].Kind() != ast.IdentKind {
		return node{}, c.errorf(e, "%s takes a name for each item and an expression, as in value.%[1]s(x, x > 0)", name)
	}
	itemName := args[1].AsIdent()
	if slices.Contains(c.loopNames, itemName) || c.variableIndex(itemName) >= 0 {
		return node{}, c.errorf(e, "the name %q is taken; choose another for the items of %s", itemName, name)
	}
	l := &loop{depth: len(c.loopNames)}
	if l.depth == maxLoopDepth {
		return node{}, c.errorf(e, "loops may nest only %d deep; split the rule", maxLoopDepth)
	}
	source, err := c.compileAs(args[0], value.List|value.Object, "what "+name+" goes through")
	if err != nil {
		return node{}, err
	}
	outer := c.dataLoop
	if args[0].Kind() != ast.ListKind {
		if outer != nil && (!slices.Contains(c.loopNames, *outer) || !isPartOf(args[0], *outer)) {
			return node{}, c.errorf(e, "a loop within a loop may go only through a part of the outer item, as in value.all(e, e.list.all(x, x > 0)), "+
				"or through a list that is written out; else its work could grow with the square of the payload")
		}
		c.dataLoop = &itemName
	}
	nodesBefore := c.nodes
	c.loopNames = append(c.loopNames, itemName)
	l.body, err = c.compileAs(args[2], kind.body, "the condition of "+name)
	c.loopNames, c.dataLoop, l.steps = c.loopNames[:l.depth], outer, c.nodes-nodesBefore
	return node{kind.result, func(m *Machine) value.Value {
		over := source.eval(m)
		if over.Kind()&(value.List|value.Object) == 0 {
			return unusable(over)
		}
		return kind.run(m, l, over)
	}}, err
}

// isPartOf reports whether e starts from a loop's item, or looks it up, as value[key] does.
func isPartOf(e ast.Expr, item string) bool {
	switch e.Kind() {
	case ast.SelectKind:
		return isPartOf(e.AsSelect().Operand(), item)
	case ast.CallKind:
		call := e.AsCall()
		if call.IsMemberFunction() {
			return isPartOf(call.Target(), item)
		}
		return call.FunctionName() == operators.Index && (isPartOf(call.Args()[0], item) || call.Args()[1].AsIdent() == item)
	}
	return e.AsIdent() == item
}

// turn evaluates the body for item i.
func (l *loop) turn(m *Machine, over value.Value, i int) (item, result value.Value) {
	if over.Kind() == value.List {
		item = over.Items()[i]
	} else {
		item = over.Members()[i].Key
	}
	if !m.spend(l.steps) {
		return item, tooCostly()
	}
	m.loopItems[l.depth] = item
	return item, l.body.eval(m)
}

// search joins the turns with || or &&, whichever deciding decides.
func search(deciding bool) func(*Machine, *loop, value.Value) value.Value {
	return func(m *Machine, l *loop, over value.Value) value.Value {
		outcome := value.OfBool(!deciding)
		for i := 0; i < over.Len() && !outcome.Is(deciding) && m.stepsLeft >= 0; i++ {
			_, result := l.turn(m, over, i)
			outcome = either(outcome, result, deciding)
		}
		return outcome
	}
}

func existsOne(m *Machine, l *loop, over value.Value) value.Value {
	matching := filter(m, l, over)
	if matching.Failed() {
		return matching
	}
	return value.OfBool(matching.Len() == 1)
}

func filter(m *Machine, l *loop, over value.Value) value.Value {
	mark := m.store.OpenList()
	for i := range over.Len() {
		item, result := l.turn(m, over, i)
		if result.Kind() != value.Bool {
			m.store.CloseList(mark)
			return unusable(result)
		}
		if result.Is(true) {
			m.store.Add(item)
		}
	}
	return m.store.CloseList(mark)
}

func transform(m *Machine, l *loop, over value.Value) value.Value {
	mark := m.store.OpenList()
	for i := range over.Len() {
		_, result := l.turn(m, over, i)
		if result.Failed() {
			m.store.CloseList(mark)
			return result
		}
		m.store.Add(result)
	}
	return m.store.CloseList(mark)
}
