package contracts

import (
	"strings"
	"time"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/ledger"
)

// Outline is what a contract does, for showing to people. Its expressions are as the author wrote them.
type Outline struct {
	Key         string // empty if the contract keeps nothing between messages
	Fields      []string
	ForgetAfter time.Duration // 0 for never
	Rules       []RuleOutline
	Deadlines   []DeadlineOutline
}

// RuleOutline describes a rule.
type RuleOutline struct {
	Name, When, Require string
	Schema              bool
	Otherwise           ledger.Verdict
	Effects
}

// DeadlineOutline describes a deadline.
type DeadlineOutline struct {
	Name, While string
	Limit       time.Duration
	Renewed     bool // by every message
	Effects
}

// Effects are the fields that a rule or a deadline sets, and the filter of what it emits.
type Effects struct {
	Sets  []string
	Emits string
}

// Outline describes the contract.
func (c *Contract) Outline() Outline {
	o := Outline{Key: oneLine(c.key), ForgetAfter: c.forgetAfter}
	for _, f := range c.fields {
		o.Fields = append(o.Fields, f.name)
	}
	for _, r := range c.rules {
		o.Rules = append(o.Rules, RuleOutline{r.name, oneLine(r.when), oneLine(r.require), r.schema != nil, r.otherwise, c.effects(r.actions)})
	}
	for _, d := range c.deadlines {
		o.Deadlines = append(o.Deadlines, DeadlineOutline{d.name, oneLine(d.while), d.limit, d.renewed, c.effects(d.actions)})
	}
	return o
}

func (c *Contract) effects(a actions) (e Effects) {
	for _, assignment := range a.set {
		e.Sets = append(e.Sets, c.fields[assignment.field].name)
	}
	if a.emit != nil {
		e.Emits = a.emit.filter
	}
	return e
}

func oneLine(p *expr.Program) string {
	if p == nil {
		return ""
	}
	return strings.Join(strings.Fields(p.Source), " ")
}
