package contracts

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/ledger"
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

// Set is all the contracts in force. A Set and its Covers share working
// memory, so only one goroutine at a time may use them.
type Set struct {
	contracts []InForce            // sorted by name
	byFilter  topic.Tree[[]uint16] // positions in contracts
	covers    map[string]*Cover    // by the positions of their contracts

	view    view
	machine expr.Machine
}

// NewSet indexes contracts by their topics. It refuses two of one name.
func NewSet(contracts []InForce) (*Set, error) {
	if len(contracts) > maxContracts {
		return nil, fmt.Errorf("there are %d contracts and the limit is %d; merge some", len(contracts), maxContracts)
	}
	s := &Set{contracts: slices.Clone(contracts), covers: map[string]*Cover{}}
	slices.SortFunc(s.contracts, func(a, b InForce) int { return cmp.Compare(a.Contract.Name, b.Contract.Name) })
	for i, c := range s.contracts {
		if i > 0 && s.contracts[i-1].Contract.Name == c.Contract.Name {
			return nil, fmt.Errorf("two contracts are named %q; rename or remove one", c.Contract.Name)
		}
		for _, filter := range c.Contract.Topics {
			positions, _ := s.byFilter.Get(filter)
			s.byFilter.Set(filter, append(positions, uint16(i)))
		}
	}
	return s, nil
}

// Cover returns the contracts that cover a topic name, or nil if none does.
// Topics under the same contracts share a Cover.
func (s *Set) Cover(name string) *Cover {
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
		c := s.contracts[position]
		cover.contracts = append(cover.contracts, c.Contract)
		cover.passed = append(cover.passed, ledger.Check{Contract: c.Contract.Name, Version: c.Version})
		for _, r := range c.Contract.rules {
			cover.usesPrevious = cover.usesPrevious || r.require.Reads(previousVariable)
		}
	}
	return cover
}
