package contracts

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// statePrefix is followed by a contract's name, a slash and a key.
const statePrefix = "contract-state/"

// Flush writes the state that has changed.
func (s *Set) Flush(state ledger.State) {
	// A key that was forgotten and made again stands here twice, in that order.
	for _, i := range s.dirty {
		key := statePrefix + i.owner.Contract.Name + "/" + i.key
		if i.dirty = false; i.owner.instances[i.key] == i {
			state.Set(key, i.encode())
		} else {
			state.Delete(key)
		}
	}
	clear(s.dirty)
	s.dirty = s.dirty[:0]
}

// encode names each field and deadline, so that a later version of the contract can take them over.
func (i *instance) encode() []byte {
	c := i.owner.Contract
	b := append(wire.AppendBytes(make([]byte, 0, 64+len(i.topic)+24*(len(i.fields)+len(i.dues))), i.topic), i.salt[:]...)
	b = wire.AppendUint(wire.AppendUint(wire.AppendUint(b, i.seen), i.originTime), len(i.fields))
	for n := range i.fields {
		b = i.fields[n].Append(wire.AppendBytes(b, c.fields[n].name))
	}
	b = wire.AppendUint(b, len(i.dues))
	for n, due := range i.dues {
		b = wire.AppendUint(wire.AppendBytes(b, c.deadlines[n].name), due)
	}
	return b
}

// read keeps each stored field whose name and type the contract still declares, and each deadline whose name it has.
func (i *instance) read(r *wire.Reader) {
	c := i.owner.Contract
	i.topic = r.Text()
	copy(i.salt[:], r.Fixed(len(i.salt)))
	i.seen, i.originTime = ledger.ReadTime(r), ledger.ReadTime(r)
	for n := range c.fields {
		i.fields[n] = c.fields[n].initial
	}
	for range r.UintUpTo(math.MaxUint8) {
		var kept value.Kept
		name := r.Text()
		kept.Read(r)
		if n := slices.IndexFunc(c.fields, func(f field) bool { return f.name == name && f.kinds&kept.Kind() != 0 }); n >= 0 {
			i.fields[n] = kept
		}
	}
	for range r.UintUpTo(math.MaxUint8) {
		name, due := r.Text(), ledger.ReadTime(r)
		if n := slices.IndexFunc(c.deadlines, func(d deadline) bool { return d.name == name }); n >= 0 {
			i.dues[n] = due
		}
	}
}

// Load fills a new set with the stored state of its contracts.
func (s *Set) Load(state ledger.State) error {
	return ledger.ReadState(state, statePrefix, func(name string, r *wire.Reader) error {
		contract, key, _ := strings.Cut(name, "/")
		owner := s.find(contract)
		if owner == nil {
			return errors.New("it is of no contract in force")
		}
		i := owner.add(key)
		i.read(r)
		i.schedule()
		return nil
	})
}
