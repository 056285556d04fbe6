package contracts

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	maxContracts = 1024
	// maxSharedCovers bounds memory: overlapping filters can combine in very many ways.
	maxSharedCovers = 4096
)

// InForce is a contract at the version that the ledger gave it.
type InForce struct {
	Contract *Contract
	Version  uint32
}

func (f InForce) check(failed ...ledger.Failure) ledger.Check {
	return ledger.Check{Contract: f.Contract.Name, Version: f.Version, Failed: failed}
}

// Set is all the contracts in force, with their state. A Set and its Covers share
// working memory, so only one goroutine at a time may use them.
type Set struct {
	// Explain, if set, is told in words why each failed rule failed. The words are for people and may change.
	Explain func(contract, rule, why string)

	contracts []*running           // sorted by name
	byFilter  topic.Tree[[]uint16] // positions in contracts
	covers    map[string]*Cover    // by the positions of their contracts
	reserved  topic.Tree[*Cover]   // by the filters of what contracts emit

	deadlines, forgetting *agenda.Agenda[*instance]
	dirty                 []*instance

	view, deadlineView view
	machine            expr.Machine
}

// NewSet indexes contracts by their topics, with no state yet. It refuses two of one name.
func NewSet(contracts []InForce) (*Set, error) {
	if len(contracts) > maxContracts {
		return nil, fmt.Errorf("there are %d contracts and the limit is %d; merge some", len(contracts), maxContracts)
	}
	s := &Set{covers: map[string]*Cover{}, deadlines: agenda.New(byContractAndKey), forgetting: agenda.New(byContractAndKey)}
	for i, c := range slices.SortedFunc(slices.Values(contracts), func(a, b InForce) int { return cmp.Compare(a.Contract.Name, b.Contract.Name) }) {
		if i > 0 && s.contracts[i-1].Contract.Name == c.Contract.Name {
			return nil, fmt.Errorf("two contracts are named %q; rename or remove one", c.Contract.Name)
		}
		s.contracts = append(s.contracts, newRunning(s, c))
		for _, filter := range c.Contract.Topics {
			positions, _ := s.byFilter.Get(filter)
			s.byFilter.Set(filter, append(positions, uint16(i)))
		}
	}
	return s, s.reserve()
}

// reserve keeps clients off the topics that contracts emit on, so that nobody can forge an alert or an amount owed.
func (s *Set) reserve() error {
	for _, r := range slices.Backward(s.contracts) {
		for _, e := range r.Contract.emitters() {
			s.reserved.Set(e.filter, &Cover{reserved: true, passed: []ledger.Check{r.check(ledger.Failure{Rule: e.name, Reason: ledger.Reserved})}})
		}
	}
	for _, r := range s.contracts {
		for _, filter := range r.Contract.Topics {
			if cover := s.reservation(filter); cover != nil && filter[len(filter)-1] != '#' {
				return fmt.Errorf("contract %s covers %s, where only contract %s may publish, since it emits there; contracts do not judge each other's messages, so change one of the two topics",
					r.Contract.Name, filter, cover.passed[0].Contract)
			}
		}
	}
	return nil
}

func (s *Set) reservation(name string) (first *Cover) {
	s.reserved.Covering(name, func(cover *Cover) { first = cmp.Or(first, cover) })
	return first
}

// Cover returns the contracts that cover a topic name, or nil if none does.
// Topics under the same contracts share a Cover.
func (s *Set) Cover(name string) *Cover {
	if cover := s.reservation(name); cover != nil {
		return cover
	}
	positions := make([]uint16, 0, 8)
	s.byFilter.Covering(name, func(found []uint16) { positions = append(positions, found...) })
	if len(positions) == 0 {
		return nil
	}
	slices.Sort(positions)
	positions = slices.Compact(positions)
	key := make([]byte, 0, 16)
	for _, position := range positions {
		key = binary.BigEndian.AppendUint16(key, position)
	}
	cover := s.covers[string(key)]
	if cover == nil {
		cover = s.newCover(positions)
		if len(s.covers) < maxSharedCovers {
			s.covers[string(key)] = cover
		}
	}
	return cover
}

func (s *Set) newCover(positions []uint16) *Cover {
	cover := &Cover{set: s}
	for _, position := range positions {
		r := s.contracts[position]
		cover.contracts, cover.passed = append(cover.contracts, r), append(cover.passed, r.check())
		cover.usesPrevious = cover.usesPrevious || r.Contract.UsesPrevious()
	}
	return cover
}

// Work returns the steps that the set has taken so far, where reading a byte of a payload counts as one.
// The difference over a stretch of messages is the same on every node.
func (s *Set) Work() uint64 { return s.machine.Work + s.view.bytesRead }

func (s *Set) find(name string) *running {
	i, found := slices.BinarySearchFunc(s.contracts, name, func(r *running, name string) int { return cmp.Compare(r.Contract.Name, name) })
	if !found {
		return nil
	}
	return s.contracts[i]
}
