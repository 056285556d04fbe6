package bench

import (
	"math/rand/v2"
	"testing"
)

func TestStreamAgreesWithASet(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var s stream
		seen, highest := map[uint64]bool{}, uint64(0)
		for step := range uint64(200) {
			seq := step/2 + random.Uint64N(1+seed%40)
			want := inOrder
			if seen[seq] {
				want = doubled
			} else if seq < highest {
				want = outOfOrder
			}
			seen[seq], highest = true, max(highest, seq)
			if got := s.observe(seq, 1000); got != want {
				t.Fatalf("seed %d, step %d: message %d is %d, want %d", seed, step, seq, got, want)
			}
		}
	}
}

func TestStreamBoundsItsGaps(t *testing.T) {
	var s stream
	for seq := uint64(1); seq < 1000; seq += 2 {
		s.observe(seq, 8)
	}
	if len(s.gaps) != 8 || s.observe(998, 8) != outOfOrder {
		t.Errorf("kept %v, want the newest 8 gaps", s.gaps)
	}
}
