// Package expr compiles and evaluates the CEL expression of a rule.
//
// cel-go parses the text; the tree is then checked and turned into closures
// here. So the meaning of every operator, and the measure of its work, are
// fixed by this package and cannot move with a library's release. Only what
// is listed in operators and functions can be called.
package expr

import (
	"fmt"

	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
)

// Variable declares a name that expressions may read.
type Variable struct {
	Name  string
	Kinds value.Kind
}

// Inputs supplies variables, by their position in the list given to Compile.
// It is asked only for those that an evaluation reaches.
type Inputs interface {
	Variable(index int) value.Value
}

// Error is a fault in an expression's text.
type Error struct {
	Line    int // within the expression, from 1
	Message string
}

func (e *Error) Error() string { return e.Message }

// Program is a compiled condition. It is immutable.
type Program struct {
	root  node
	reads []bool
}

// Compile checks that source is a condition over variables. Its errors are of type *Error.
func Compile(source string, variables []Variable) (*Program, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	c := compiler{positions: tree.SourceInfo(), variables: variables, reads: make([]bool, len(variables))}
	root, err := c.compile(tree.Expr())
	if err != nil {
		return nil, err
	}
	if root.kinds&value.Bool == 0 {
		return nil, &Error{1, fmt.Sprintf("it gives %s, not true or false; compare it with something, as in value <= 8", describe(root.kinds))}
	}
	return &Program{root, c.reads}, nil
}

// Reads reports whether the program mentions a variable.
func (p *Program) Reads(variable int) bool { return p.reads[variable] }

// Machine is the working memory of an evaluation. The zero Machine is ready to use.
type Machine struct {
	inputs    Inputs
	stepsLeft int
	store     value.Store
	loopItems [maxLoopDepth]value.Value
}

// Check evaluates p within a budget of steps, and says why it does not hold.
func (m *Machine) Check(p *Program, inputs Inputs, steps int) (reason ledger.Reason, holds bool) {
	m.inputs, m.stepsLeft = inputs, steps
	m.store.Reset()
	switch result := p.root.eval(m); {
	case m.stepsLeft < 0:
		return ledger.TooCostly, false
	case result.Is(true):
		return 0, true
	case result.Is(false):
		return ledger.Unmet, false
	default:
		return unusable(result).Reason(), false
	}
}

// unusable is the result of an operation that cannot take v.
func unusable(v value.Value) value.Value {
	if v.Failed() {
		return v
	}
	return notEvaluable()
}

func notEvaluable() value.Value { return value.Failure(ledger.NotEvaluable) }

func tooCostly() value.Value { return value.Failure(ledger.TooCostly) }
