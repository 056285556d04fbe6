package contracts

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
)

// States returns a contract's state for up to limit keys, in order, starting with the first at or after from.
func (s *Set) States(contract, from string, limit int) []ledger.ContractState {
	r := s.find(contract)
	if r == nil || limit <= 0 {
		return nil
	}
	var states []ledger.ContractState
	r.keys.AscendGreaterOrEqual(from, func(key string) bool {
		states = append(states, r.instances[key].describe())
		return len(states) < limit
	})
	return states
}

func (i *instance) describe() ledger.ContractState {
	c := i.owner.Contract
	state := ledger.ContractState{Key: i.key, Topic: i.topic, LastMessage: i.seen.UTC(), Fields: map[string]jsontext.Value{}, Deadlines: map[string]time.Time{}}
	state.Sources = c.sourcesOf(i.key)
	var store value.Store
	for n := range i.fields {
		state.Fields[c.fields[n].name], _ = store.AppendJSON(nil, store.Restore(&i.fields[n]), 0)
	}
	for n, due := range i.dues {
		if isRunning(due) {
			state.Deadlines[c.deadlines[n].name] = due.UTC()
		}
	}
	return state
}

// sourcesOf returns filters over all topics whose messages can have a key, or nil if the key is the topic.
func (c *Contract) sourcesOf(key string) []string {
	keyedBy := strings.TrimSpace(c.key.Source)
	if keyedBy == builtins[topicVariable].Name {
		return nil
	}
	named := slices.IndexFunc(c.variables[builtinCount:c.firstField()], func(v expr.Variable) bool { return v.Name == keyedBy })
	filters := slices.Clone(c.Topics)
	// A key that an earlier version made may be no level at all.
	for n := 0; n < len(filters) && named >= 0 && !strings.ContainsAny(key, "/+#"); n++ {
		if at := c.levelAt[n][named]; at >= 0 {
			levels := strings.Split(filters[n], "/")
			levels[at] = key
			filters[n] = strings.Join(levels, "/")
		}
	}
	return filters
}

// shownBytes is about as much of a value as an explanation quotes.
const shownBytes = 120

// explain says in words why the named rule, deadline or key has just failed.
func (s *scope) explain(name string, reason ledger.Reason) string {
	if s.exhausted() {
		return "the contracts on this topic have used up the steps that one message may take"
	}
	// Nodes do not explain, so it must cost nothing.
	defer func(work uint64) { s.machine.Work = work }(s.machine.Work)
	c := s.contract
	programs := []*expr.Program{c.key}
	if i := slices.IndexFunc(c.deadlines, func(d deadline) bool { return d.name == name }); i >= 0 {
		programs = []*expr.Program{c.deadlines[i].while}
	} else if i := slices.IndexFunc(c.rules, func(r rule) bool { return r.name == name }); i >= 0 {
		r := &c.rules[i]
		programs = r.programs()
		if applies, _ := s.holds(r.when); !applies {
			programs = []*expr.Program{r.when}
		} else if r.require != nil {
			programs = []*expr.Program{r.require}
		} else if r.schema != nil {
			if _, mismatch := r.schema.Check(s.Variable(valueVariable), maxSteps); mismatch != nil {
				return mismatch.Error()
			}
			return "the schema cannot be applied: the payload is " + s.show(s.Variable(valueVariable))
		}
	}
	programs = slices.DeleteFunc(programs, func(p *expr.Program) bool { return p == nil })
	failing := slices.IndexFunc(programs, func(p *expr.Program) bool { return s.eval(p).Failed() })
	if failing < 0 && reason != ledger.Unmet && name != keyRule && c.key != nil && s.key.Failed() {
		return "there is no state to change, since the key cannot be worked out"
	}
	culprit := programs[max(0, failing)]
	why := strings.Join(strings.Fields(culprit.Source), " ")
	if reason == ledger.Unmet {
		why += " is false"
	} else {
		why += " cannot be worked out or used"
	}
	joint := ", where"
	for index, v := range c.variables {
		if culprit.Reads(index) {
			why += fmt.Sprintf("%s %s is %s", joint, v.Name, s.show(s.Variable(index)))
			joint = ","
		}
	}
	return why
}

func (s *scope) show(v value.Value) string {
	if v.Failed() {
		return "unusable (" + v.Reason().String() + ")"
	}
	text, _ := s.store.AppendJSON(nil, v, shownBytes)
	if len(text) > shownBytes {
		return strings.ToValidUTF8(string(text[:shownBytes]), "") + "…"
	}
	return string(text)
}
