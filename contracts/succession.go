package contracts

import (
	"math"
	"slices"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Enact replaces the contracts in force, and voids every Cover. A new version takes over the state of the one
// before it. A retired contract's state is dropped, since its name may next be taken by other parties.
// The work is that of the contracts that change.
func (s *Set) Enact(inForce []InForce, now ledger.Time) error {
	next, err := NewSet(inForce)
	if err != nil {
		return err
	}
	s.forgetDue(now, math.MaxInt)
	successors := next.contracts
	for n, fresh := range successors {
		if successors[n] = s.find(fresh.Contract.Name); successors[n] == nil || successors[n].InForce != fresh.InForce {
			successors[n] = newRunning(s, fresh.InForce)
		}
	}
	for _, old := range s.contracts {
		if successor := next.find(old.Contract.Name); successor != old {
			old.handOver(successor)
		}
	}
	s.contracts, s.byFilter, s.covers, s.reserved = successors, next.byFilter, next.covers, next.reserved
	return nil
}

// handOver moves the state of each key to the successor, which may be nil or keep none.
func (r *running) handOver(successor *running) {
	for key, more := r.keys.Min(); more; key, more = r.keys.Min() {
		old := r.instances[key]
		old.forget()
		encoded := old.encode()
		r.set.machine.Work += uint64(entrySteps + len(encoded))
		if successor == nil || successor.Contract.key == nil {
			continue
		}
		i := successor.add(key)
		i.read(wire.NewReader(encoded))
		// A miss is recorded under its topic, whose owner may no longer be a party.
		if !slices.ContainsFunc(successor.Contract.Topics, func(filter string) bool { return topic.Match(filter, i.topic) }) {
			clear(i.dues)
		}
		i.schedule()
		i.markDirty()
	}
}
