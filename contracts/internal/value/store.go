package value

import (
	"bytes"
	"math/big"
	"slices"

	"github.com/sealmq/sealmq/ledger"
)

// Store owns the memory behind values, so that judging one message after
// another allocates nothing. The zero Store is ready to use.
type Store struct {
	text    []byte
	items   []Value
	members []Member
	wide    []*big.Rat

	// The contents of unfinished lists and objects, innermost last.
	openItems   []Value
	openMembers []Member
}

// Reset invalidates the store's values and keeps their memory for the next ones.
func (s *Store) Reset() {
	s.text, s.items, s.members, s.wide = s.text[:0], s.items[:0], s.members[:0], s.wide[:0]
	s.openItems, s.openMembers = s.openItems[:0], s.openMembers[:0]
}

// Text returns the parts, which must be UTF-8, as one Text.
func (s *Store) Text(parts ...[]byte) Value {
	start := len(s.text)
	for _, part := range parts {
		s.text = append(s.text, part...)
	}
	return s.textFrom(start)
}

// String returns text, which must be UTF-8, as a Text.
func (s *Store) String(text string) Value {
	start := len(s.text)
	s.text = append(s.text, text...)
	return s.textFrom(start)
}

func (s *Store) textFrom(start int) Value {
	return Value{Text, int64(start), int64(len(s.text)), s}
}

// OpenList starts a list, and returns the mark that CloseList needs. Lists may nest.
func (s *Store) OpenList() (mark int) { return len(s.openItems) }

// Add appends to the list that was opened last.
func (s *Store) Add(items ...Value) { s.openItems = append(s.openItems, items...) }

// CloseList returns the list of all that was added since mark.
func (s *Store) CloseList(mark int) Value {
	start := len(s.items)
	s.items = append(s.items, s.openItems[mark:]...)
	s.openItems = s.openItems[:mark]
	return Value{List, int64(start), int64(len(s.items)), s}
}

// smallObject is the most members that are quicker to search than to sort. They are sorted only if a rule walks them.
const smallObject = 16

func byKey(x, y Member) int { return bytes.Compare(x.Key.Bytes(), y.Key.Bytes()) }

// closeObject refuses a repeated key, since readers disagree on which one counts.
func (s *Store) closeObject(mark int) Value {
	members, reach := s.openMembers[mark:], smallObject
	if len(members) > smallObject {
		slices.SortFunc(members, byKey)
		reach = 1
	}
	for i := 1; i < len(members); i++ {
		key := &members[i].Key
		for j := max(0, i-reach); j < i; j++ {
			if other := &members[j].Key; other.Len() == key.Len() && bytes.Equal(other.Bytes(), key.Bytes()) {
				return Failure(ledger.BadPayload)
			}
		}
	}
	start := len(s.members)
	s.members = append(s.members, members...)
	s.openMembers = s.openMembers[:mark]
	return Value{Object, int64(start), int64(len(s.members)), s}
}
