// Package contracts parses the contracts that members agree on, and judges
// messages by them. docs/contracts.md describes the form.
//
// The package is pure: a verdict depends only on the contracts, their state and
// the message, and is the same on every machine.
package contracts

import (
	"slices"
	"time"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/schema"
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// RulesVersion names the way verdicts are reached. Any change that could alter
// a verdict or its reason, or whether a contract loads, needs a new one.
const RulesVersion = 1

// Contract is a compiled contract. It is read-only, and Sets may share it.
type Contract struct {
	Name    string
	Topics  []string // MQTT filters, with + in place of each named level
	Parties []string // empty if the file names none

	// variables are the built-in ones, then the named levels, the fields of the state and the names from let.
	variables []expr.Variable
	levels    int     // how many are named
	levelAt   [][]int // for each filter and named level, its position in the topic, or -1
	fields    []field
	key       *expr.Program // nil if the contract keeps nothing between messages

	rules       []rule
	deadlines   []deadline
	forgetAfter time.Duration // 0 for never
}

func (c *Contract) firstField() int { return builtinCount + c.levels }

// field is one declared part of the state.
type field struct {
	name    string
	initial value.Kept
	kinds   value.Kind
}

// rule is a test (require or schema) or a step (actions).
type rule struct {
	name      string
	when      *expr.Program // nil for always
	require   *expr.Program
	schema    *schema.Schema
	otherwise ledger.Verdict
	actions

	readsPayload bool // it is about what messages carry, and not only their topic or sender
}

func (r *rule) isTest() bool { return r.require != nil || r.schema != nil }

// programs returns all of the rule's expressions.
func (r *rule) programs() []*expr.Program { return append(r.actions.programs(), r.when, r.require) }

type actions struct {
	set  []assignment
	emit *emission
}

func (a *actions) programs() (programs []*expr.Program) {
	for _, assignment := range a.set {
		programs = append(programs, assignment.value)
	}
	if a.emit != nil {
		for _, part := range slices.Concat(a.emit.levels, a.emit.payload) {
			programs = append(programs, part.value)
		}
	}
	return programs
}

type assignment struct {
	field int
	value *expr.Program
}

// emission describes a message that the contract publishes.
type emission struct {
	filter  string // covers every topic that it can have
	levels  []part // each is its text, or else its value
	payload []part // the fields of a JSON object, or one value with no text
	object  bool
	retain  bool
}

type part struct {
	text  string
	value *expr.Program
}

// deadline expects a message, or a change of state, in time.
type deadline struct {
	name    string
	while   *expr.Program // nil for always
	limit   time.Duration
	renewed bool // by every message
	actions
}

// reads reports whether any of the programs, which may be nil, mentions any of the variables.
func reads(programs []*expr.Program, variables ...int) bool {
	return slices.ContainsFunc(programs, func(p *expr.Program) bool { return p != nil && slices.ContainsFunc(variables, p.Reads) })
}

// programs returns all of the contract's expressions but its key.
func (c *Contract) programs() (programs []*expr.Program) {
	for i := range c.rules {
		programs = append(programs, c.rules[i].programs()...)
	}
	for _, d := range c.deadlines {
		programs = append(append(programs, d.programs()...), d.while)
	}
	return programs
}

// UsesPrevious reports whether the contract reads previous.
func (c *Contract) UsesPrevious() bool { return reads(append(c.programs(), c.key), previousVariable) }

// emitter is a rule or a deadline that publishes.
type emitter struct{ name, filter string }

func (c *Contract) emitters() (emitters []emitter) {
	add := func(name string, a actions) {
		if a.emit != nil {
			emitters = append(emitters, emitter{name, a.emit.filter})
		}
	}
	for _, r := range c.rules {
		add(r.name, r.actions)
	}
	for _, d := range c.deadlines {
		add(d.name, d.actions)
	}
	return emitters
}

// Filters returns the filters of all topics that the contract covers or emits on.
func (c *Contract) Filters() []string {
	filters := slices.Clone(c.Topics)
	for _, e := range c.emitters() {
		filters = append(filters, e.filter)
	}
	return filters
}

// Touches reports whether the contract covers or emits on any topic under a filter.
func (c *Contract) Touches(filter string) bool {
	return slices.ContainsFunc(c.Filters(), func(own string) bool { return topic.Overlap(own, filter) })
}
