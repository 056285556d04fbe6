package proof_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger/audit/audittest"
	"github.com/sealmq/sealmq/ledger/proof"
)

func TestEveryStretchHoldsOnlyInItsPlace(t *testing.T) {
	c := audittest.New(t, true)
	for range 17 {
		c.Block(time.Second, audittest.Publish("shown", "x"))
		checkpoint, _ := c.Sign().GetCheckpoint(t.Context())
		for from := range checkpoint.Size {
			for until := from + 1; until <= checkpoint.Size; until++ {
				s, _ := c.GetStretch(t.Context(), from, until, checkpoint.Size, "shown")
				if leaves, err := s.Verify(checkpoint.Size, checkpoint.Root, nil); err != nil || uint64(len(leaves)) != until-from {
					t.Fatalf("[%d, %d) of %d gives %d leaves and %v", from, until, checkpoint.Size, len(leaves), err)
				}
				for _, ends := range [][2]uint64{{from + 1, until}, {from, until + 1}, {from + 1, until + 1}, {from - 1, until - 1}} {
					s.From, s.Until = ends[0], ends[1]
					if _, err := s.Verify(checkpoint.Size, checkpoint.Root, nil); !errors.Is(err, proof.ErrAltered) {
						t.Fatalf("[%d, %d) of %d passes for %v", from, until, checkpoint.Size, ends)
					}
				}
			}
		}
	}
}
