package bench

import (
	"slices"
	"sort"
)

// arrival says how a message relates to the earlier ones of its stream.
type arrival int

const (
	inOrder    arrival = iota // after all that came before, though perhaps after a gap
	outOfOrder                // new, and behind a later message
	doubled
)

// gap is the sequence numbers [from, to), which were skipped.
type gap struct{ from, to uint64 }

// stream follows one publisher's messages as one subscriber sees them.
type stream struct {
	next uint64
	gaps []gap // ascending
}

// observe notes a message. Past maxGaps the oldest gap is forgotten: its
// messages stay missing, and count as doubled if they come after all.
func (s *stream) observe(seq uint64, maxGaps int) arrival {
	result := inOrder
	if seq >= s.next {
		if seq > s.next {
			s.gaps = append(s.gaps, gap{s.next, seq})
		}
		s.next = seq + 1
	} else {
		i := sort.Search(len(s.gaps), func(i int) bool { return s.gaps[i].to > seq })
		if i == len(s.gaps) || s.gaps[i].from > seq {
			return doubled
		}
		parts := []gap{{s.gaps[i].from, seq}, {seq + 1, s.gaps[i].to}}
		s.gaps = slices.Replace(s.gaps, i, i+1, slices.DeleteFunc(parts, func(g gap) bool { return g.from == g.to })...)
		result = outOfOrder
	}
	if len(s.gaps) > maxGaps {
		s.gaps = s.gaps[1:]
	}
	return result
}
