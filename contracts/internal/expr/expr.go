// Package expr compiles and evaluates the CEL expression of a rule.
//
// cel-go parses the text; the tree is then checked and turned into closures
// here. So the meaning of every operator, and the measure of its work, are
// fixed by this package and cannot move with a library's release. Only what
// is listed in operators and functions can be called.
package expr

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"

	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
)

// Variable declares a name that expressions may read.
type Variable struct {
	Name  string
	Kinds value.Kind
	// Means, if set, is evaluated wherever the name stands.
	Means *Program
	// Unavailable, if set, says why the name cannot be used here.
	Unavailable string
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

// Program is a compiled expression. It is immutable.
type Program struct {
	Source   string
	tree     *ast.AST
	root     node
	nodes    int
	patterns int
	reads    []bool
}

// Compile checks that source is a condition over variables. Its errors are of type *Error.
func Compile(source string, variables []Variable) (*Program, error) {
	return CompileAs(source, variables, value.Bool)
}

// CompileAs is Compile for an expression that must be able to give one of kinds.
func CompileAs(source string, variables []Variable, kinds value.Kind) (*Program, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	c := compiler{positions: tree.SourceInfo(), variables: variables, reads: make([]bool, len(variables))}
	root, err := c.compile(tree.Expr())
	switch {
	case err != nil:
		return nil, err
	case root.kinds&kinds != 0:
		return &Program{source, tree, root, c.nodes, c.patterns, c.reads}, nil
	case kinds == value.Bool:
		return nil, &Error{1, fmt.Sprintf("it gives %s, not true or false; compare it with something, as in value <= 8", describe(root.kinds))}
	}
	return nil, &Error{1, fmt.Sprintf("it gives %s, and must give %s", describe(root.kinds), describe(kinds))}
}

// MaxParts bounds the Parts of a contract's programs together. Names from let can multiply a short file many times over.
const MaxParts = 32768

// Parts measures the memory that the program takes, and the time to compile it.
func (p *Program) Parts() int { return p.nodes + p.patterns }

// IsConstant reports whether the program mentions no variable.
func (p *Program) IsConstant() bool { return !slices.Contains(p.reads, true) }

// Reads reports whether the program mentions a variable.
func (p *Program) Reads(variable int) bool { return variable < len(p.reads) && p.reads[variable] }

// Machine is the working memory of an evaluation. The zero Machine is ready to use.
type Machine struct {
	// Work adds up the steps of all evaluations, with each expression's own size.
	Work uint64

	inputs    Inputs
	stepsLeft int
	store     value.Store
	loopItems [maxLoopDepth]value.Value
}

// Eval evaluates p within a budget of steps. The result is valid until the machine's next evaluation.
func (m *Machine) Eval(p *Program, inputs Inputs, steps int) value.Value {
	m.inputs, m.stepsLeft = inputs, steps
	m.store.Reset()
	result := p.root.eval(m)
	m.Work += uint64(p.nodes + steps - max(m.stepsLeft, 0))
	if m.stepsLeft < 0 {
		return tooCostly()
	}
	return result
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
