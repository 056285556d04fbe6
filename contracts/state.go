package contracts

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
)

const (
	// maxKeys bounds the state of one contract. A message that needs one more key fails.
	maxKeys = 500_000
	// maxKeyBytes bounds a key, and the topic that is kept with it.
	maxKeyBytes = 1024
)

// running is a contract in force, with its state.
type running struct {
	InForce
	set       *Set
	instances map[string]*instance
	keys      *btree.BTreeG[string] // for listing

	scope, deadlineScope scope
}

// instance is a contract's state for one key.
type instance struct {
	owner  *running
	key    string
	fields []value.Kept
	dues   []ledger.Time // for each deadline: 0 while it is not running, and missed once it has passed

	// Of the last delivered message.
	topic            string
	salt             ledger.Salt
	seen, originTime ledger.Time

	deadlineSlot, forgetSlot agenda.Slot
	dirty                    bool
}

func byContractAndKey(a, b *instance) int {
	if a.owner != b.owner {
		return cmp.Compare(a.owner.Contract.Name, b.owner.Contract.Name)
	}
	return cmp.Compare(a.key, b.key)
}

func newRunning(set *Set, f InForce) *running {
	r := &running{InForce: f, set: set, instances: map[string]*instance{}, keys: btree.NewOrderedG[string](32)}
	c := f.Contract
	for _, s := range []*scope{&r.scope, &r.deadlineScope} {
		*s = scope{
			contract: c, machine: &set.machine, fields: make([]value.Kept, len(c.fields)),
			values: make([]value.Value, c.levels+len(c.fields)), dues: make([]ledger.Time, len(c.deadlines)),
		}
	}
	return r
}

// begin points the scope at the state that a message is about. It appends the deadlines that the message is too late for.
func (r *running) begin(m *Message, missed []Output) []Output {
	s := &r.scope
	if s.begin(&r.set.view); r.Contract.key == nil {
		return missed
	}
	if s.key = s.findKey(); s.key.Failed() {
		return missed
	}
	found := r.instances[string(s.key.Bytes())]
	if found != nil {
		// Blocks take only so many deadlines each, so this one's may still be waiting.
		if missed = found.expire(m.Now, missed); found.forgetAt() <= m.Now {
			found.forget()
			found = nil
		}
	}
	if found == nil && len(r.instances) >= maxKeys {
		if r.set.forgetDue(m.Now, math.MaxInt); len(r.instances) >= maxKeys {
			s.key = value.Failure(ledger.TooCostly)
		}
	}
	s.load(found)
	return missed
}

func (s *scope) findKey() (key value.Value) {
	var reason ledger.Reason
	defer func() {
		if reason != 0 {
			key = value.Failure(reason)
		}
	}()
	defer contain(&reason)
	switch key = s.eval(s.contract.key); {
	case key.Failed():
	case key.Kind()&(value.Text|value.Number) == 0:
		reason = ledger.NotEvaluable
	default:
		if key = s.store.Text(s.store.Spell(key).Bytes()); key.Len() > maxKeyBytes || len(s.view.message.Topic) > maxKeyBytes {
			reason = ledger.TooCostly
		}
	}
	return key
}

// keep makes the scope's copy of the state the real one, because its message is delivered.
func (r *running) keep(m *Message) {
	s := &r.scope
	if s.key.Failed() {
		return
	}
	i := s.instance
	if i == nil {
		i = r.add(string(s.key.Bytes()))
	}
	if i.topic != m.Topic {
		i.topic = strings.Clone(m.Topic)
	}
	i.salt, i.seen, i.originTime = m.Salt, m.Now, s.originTime()
	i.update(s)
}

func (r *running) add(key string) *instance {
	i := &instance{owner: r, key: key, fields: make([]value.Kept, len(r.Contract.fields)), dues: make([]ledger.Time, len(r.Contract.deadlines))}
	r.instances[key] = i
	r.keys.ReplaceOrInsert(key)
	return i
}

// takeEmitted appends what the contract has emitted in a scope.
func (r *running) takeEmitted(s *scope, cause ledger.Salt, outputs []Output) []Output {
	for _, output := range s.emitted {
		output.Check, output.Cause = r.check(), cause
		outputs = append(outputs, output)
	}
	return outputs
}

func (i *instance) update(s *scope) {
	copy(i.fields, s.fields)
	copy(i.dues, s.dues)
	i.schedule()
	i.markDirty()
}

func (i *instance) markDirty() {
	if set := i.owner.set; !i.dirty {
		i.dirty, set.dirty = true, append(set.dirty, i)
	}
}

func (i *instance) schedule() {
	_, due := i.nextDeadline()
	i.owner.set.deadlines.Schedule(i, &i.deadlineSlot, due)
	i.owner.set.forgetting.Schedule(i, &i.forgetSlot, i.forgetAt())
}

// forgetAt is never while a deadline is running.
func (i *instance) forgetAt() ledger.Time {
	after := i.owner.Contract.forgetAfter
	if after == 0 || slices.ContainsFunc(i.dues, isRunning) {
		return agenda.Never
	}
	return i.seen.Add(after)
}

func (i *instance) forget() {
	r := i.owner
	delete(r.instances, i.key)
	r.keys.Delete(i.key)
	r.set.deadlines.Schedule(i, &i.deadlineSlot, agenda.Never)
	r.set.forgetting.Schedule(i, &i.forgetSlot, agenda.Never)
	i.markDirty()
}
