package contracts

import (
	"cmp"
	"strings"
	"time"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// An expression's budget of steps grows with the bytes that it may have to look at.
const (
	baseSteps    = 10_000
	stepsPerByte = 16
	maxSteps     = 2_000_000
)

const (
	// maxMessageSteps is for all contracts together on one message or deadline. Past it, no further rule is evaluated.
	maxMessageSteps = 16_000_000
	// entrySteps is what a check, a failure or an emitted record costs beyond its bytes, so that steps also bound a block's memory.
	entrySteps = 48
)

func (s *scope) exhausted() bool { return s.machine.Work-s.view.workBefore > maxMessageSteps }

// scope is one contract's work on one message or deadline. It changes a
// copy of the state, which is kept only if the message is delivered.
type scope struct {
	contract *Contract
	view     *view
	machine  *expr.Machine
	store    value.Store

	key      value.Value // a failure if there is no state to work on
	instance *instance   // nil if the key is new
	fields   []value.Kept
	values   []value.Value // the named levels and the fields, once read
	dues     []ledger.Time
	undo     []value.Kept
	emitted  []Output
}

func (s *scope) begin(v *view) {
	s.store.Reset()
	s.view, s.instance, s.key, s.emitted = v, nil, value.Failure(ledger.NotEvaluable), s.emitted[:0]
	clear(s.values)
}

// load starts from an instance's state, or with nil from the declared one.
func (s *scope) load(from *instance) {
	s.instance = from
	if from != nil {
		copy(s.fields, from.fields)
		copy(s.dues, from.dues)
		return
	}
	for i := range s.fields {
		s.fields[i] = s.contract.fields[i].initial
	}
	clear(s.dues)
}

// Variable implements expr.Inputs.
func (s *scope) Variable(index int) value.Value {
	field := index - s.contract.firstField()
	switch {
	case index < keyVariable:
		return s.view.variable(index)
	case index == keyVariable || (s.key.Failed() && (index == elapsedVariable || field >= 0)):
		return s.key
	case index == elapsedVariable:
		if s.instance == nil {
			return value.OfDuration(0)
		}
		return value.OfDuration(time.Duration(s.originTime()-s.instance.originTime) * time.Microsecond)
	}
	v := &s.values[index-builtinCount]
	switch {
	case !v.Failed():
	case field >= 0:
		*v = s.store.Restore(&s.fields[field])
	default:
		*v = s.level(index - builtinCount)
	}
	return *v
}

// originTime is the message's time for elapsed. The sender's node sees the true gaps between
// readings even when they commit together, but may neither go back nor run ahead of the ledger.
func (s *scope) originTime() ledger.Time {
	m := s.view.message
	at := min(m.Received, m.Now)
	if s.instance != nil {
		at = max(at, s.instance.originTime)
	}
	return at
}

// level returns a named level by the first filter that matches, or null if that filter lacks it.
func (s *scope) level(named int) value.Value {
	c, name := s.contract, s.view.message.Topic
	filter := 0
	for filter < len(c.Topics)-1 && !topic.Match(c.Topics[filter], name) {
		filter++
	}
	position := c.levelAt[filter][named]
	for level := range strings.SplitSeq(name, "/") {
		if position == 0 {
			return s.store.String(level)
		}
		position--
	}
	return value.OfNull()
}

// eval's result is valid until the next eval.
func (s *scope) eval(p *expr.Program) value.Value {
	if s.exhausted() {
		return value.Failure(ledger.TooCostly)
	}
	m := s.view.message
	size := len(m.Topic) + len(m.Payload)
	if p.Reads(previousVariable) {
		// Such a payload cannot become previous, so passing it would let the next message escape the rule.
		if len(m.Payload) > MaxPreviousBytes {
			return value.Failure(ledger.TooCostly)
		}
		size += len(m.Previous)
	}
	return s.machine.Eval(p, s, min(baseSteps+stepsPerByte*size, maxSteps))
}

// holds evaluates a condition; nil holds. The reason is 0 unless it cannot be evaluated.
func (s *scope) holds(p *expr.Program) (bool, ledger.Reason) {
	if p == nil {
		return true, 0
	}
	switch v := s.eval(p); {
	case v.Failed():
		return false, v.Reason()
	case v.Kind() != value.Bool:
		return false, ledger.NotEvaluable
	default:
		return v.Is(true), 0
	}
}

// contain turns a panic into a failure. Every node would meet the same fault in the
// same block, again at each restart, so it must fail the rule and not stop the network.
func contain(reason *ledger.Reason) {
	if recover() != nil {
		*reason = ledger.NotEvaluable
	}
}

// run returns 0 if the rule is met or does not apply, and else why not.
func (s *scope) run(r *rule) (reason ledger.Reason) {
	defer contain(&reason)
	if applies, reason := s.holds(r.when); !applies {
		return reason
	}
	switch {
	case r.require != nil:
		if holds, reason := s.holds(r.require); !holds {
			return cmp.Or(reason, ledger.Unmet)
		}
		return 0
	case r.schema != nil && s.exhausted():
		return ledger.TooCostly
	case r.schema != nil:
		reason, _ = r.schema.Check(s.Variable(valueVariable), maxSteps)
		s.machine.Work += r.schema.Work(len(s.view.message.Payload), maxSteps)
		return reason
	}
	return s.act(r.name, &r.actions)
}

// act carries out all of the actions or none.
func (s *scope) act(name string, a *actions) (reason ledger.Reason) {
	s.undo = append(s.undo[:0], s.fields...)
	defer func() {
		if reason != 0 {
			copy(s.fields, s.undo)
			clear(s.values)
		}
	}()
	defer contain(&reason)
	for _, assignment := range a.set {
		if reason := s.assign(assignment); reason != 0 {
			return reason
		}
	}
	if a.emit != nil {
		return s.emit(name, a.emit)
	}
	return 0
}

func (s *scope) assign(a assignment) ledger.Reason {
	if s.key.Failed() {
		return s.key.Reason()
	}
	kept, reason := s.store.Keep(s.eval(a.value), &s.fields[a.field])
	if reason == 0 && kept.Kind()&s.contract.fields[a.field].kinds == 0 {
		return ledger.NotEvaluable
	}
	s.fields[a.field], s.values[s.contract.firstField()-builtinCount+a.field] = kept, value.Value{}
	return reason
}
