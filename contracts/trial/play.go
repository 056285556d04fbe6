package trial

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/ledger"
)

// outcome is what happened during one step.
type outcome struct {
	covered bool
	verdict ledger.Verdict
	failed  []Explanation
	missed  []string
	emits   []emitted
	broken  []Explanation // deadlines whose own actions failed
}

func (o *outcome) observe(r *ledger.Record, failed []Explanation) {
	switch r.Kind {
	case ledger.KindEmit:
		o.emits = append(o.emits, emitted{r.Topic, r.Payload})
	case ledger.KindDeadline:
		o.missed, o.broken = append(o.missed, failed[0].Rule), append(o.broken, failed[1:]...)
	default:
		o.covered, o.verdict, o.failed = len(r.Checks) > 0, r.Verdict, slices.Clone(failed)
	}
}

// Play runs the case from no state. It returns how the first step that went wrong differs from
// what was expected, each difference as "filename:line: what", or nothing if the case passes.
func (c *Case) Play() (differences []string, err error) {
	var got outcome
	run, err := NewRun(c.contract, got.observe)
	if err != nil {
		return nil, err
	}
	now := c.start
	for _, s := range c.steps {
		got, now = outcome{}, now.Add(s.wait)
		differ := func(format string, args ...any) {
			differences = append(differences, fmt.Sprintf("%s:%d: %s", c.file, s.line, fmt.Sprintf(format, args...)))
		}
		if s.message == nil {
			err = run.AdvanceTo(now)
		} else {
			s.message.Time, s.message.Received = now, now
			err = run.Publish(s.message)
			c.compareVerdict(&s, &got, differ)
		}
		compareOutputs(&s, &got, differ)
		for _, want := range s.states {
			state, found := run.State(c.contract.Name, want.key)
			compareState(want, state, found, differ)
		}
		if err != nil || differences != nil {
			break
		}
	}
	return differences, err
}

type reporter func(format string, args ...any)

func (c *Case) compareVerdict(s *step, got *outcome, differ reporter) {
	if !got.covered {
		differ("the contract does not cover %s; it covers %s", s.message.Topic, strings.Join(c.contract.Topics, ", "))
		return
	}
	if got.verdict != s.verdict {
		differ("the message was %s, and should have been %s", got.verdict, s.verdict)
	}
	for _, f := range got.failed {
		if !slices.Contains(s.failed, f.Rule) {
			differ("%s failed, and should have passed: %s", f.Rule, f.Why)
		}
	}
	for _, rule := range s.failed {
		if !slices.ContainsFunc(got.failed, func(f Explanation) bool { return f.Rule == rule }) {
			differ("%s did not fail, and should have", rule)
		}
	}
}

func compareOutputs(s *step, got *outcome, differ reporter) {
	if !slices.Equal(slices.Sorted(slices.Values(got.missed)), slices.Sorted(slices.Values(s.missed))) {
		differ("the missed deadlines were %v, and should have been %v", got.missed, s.missed)
	}
	for _, f := range got.broken {
		differ("the deadline %s is faulty: %s", f.Rule, f.Why)
	}
	for i := range max(len(got.emits), len(s.emits)) {
		switch {
		case i >= len(s.emits):
			differ("the contract emitted %s, which the step does not list under emits", got.emits[i])
		case i >= len(got.emits):
			differ("the contract should have emitted %s, and did not", s.emits[i])
		case got.emits[i].topic != s.emits[i].topic || (s.emits[i].payload != nil && !same(got.emits[i].payload, s.emits[i].payload)):
			differ("the contract emitted %s, and should have emitted %s", got.emits[i], s.emits[i])
		}
	}
}

func (e emitted) String() string { return strings.TrimSpace(e.topic + " " + string(e.payload)) }

func compareState(want keyState, got ledger.ContractState, found bool, differ reporter) {
	switch {
	case found && want.absent:
		differ("there is state for the key %q, and should be none", want.key)
	case !found && !want.absent:
		differ("there is no state for the key %q", want.key)
	default:
		for _, field := range want.fields {
			if value := got.Fields[field.name]; !same(value, field.value) && !sameDuration(value, field.value) {
				differ("%s of %q is %s, and should be %s", field.name, want.key, value, field.value)
			}
		}
	}
}

// same compares JSON whatever its spacing and order of keys, and anything else byte for byte.
func same(a, b []byte) bool {
	x, y := jsontext.Value(a).Clone(), jsontext.Value(b).Clone()
	exactIntegers := jsontext.CanonicalizeRawInts(false)
	return bytes.Equal(a, b) || (x.Canonicalize(exactIntegers) == nil && y.Canonicalize(exactIntegers) == nil && bytes.Equal(x, y))
}

// sameDuration lets 70m stand for 1h10m0s.
func sameDuration(a, b jsontext.Value) bool {
	var x, y string
	if json.Unmarshal(a, &x) != nil || json.Unmarshal(b, &y) != nil {
		return false
	}
	first, firstOK := expr.ParseDuration(x)
	second, secondOK := expr.ParseDuration(y)
	return firstOK && secondOK && first == second
}
