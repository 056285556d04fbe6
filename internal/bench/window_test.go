package bench

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestWindowNeverReusesAnOpenID(t *testing.T) {
	for _, size := range []int{1, 7, 64, 40_000, math.MaxUint16} {
		random, w := rand.New(rand.NewPCG(1, 0)), newWindow(size)
		var open []uint16
		var isOpen [math.MaxUint16 + 1]bool
		for range 150_000 {
			for len(w.free) > 0 {
				id := w.open(puback)
				if id == 0 || isOpen[id] {
					t.Fatalf("size %d: got id %d", size, id)
				}
				open, isOpen[id] = append(open, id), true
			}
			i := random.IntN(size)
			id := open[i]
			open[i], open, isOpen[id] = open[size-1], open[:size-1], false
			if finished, err := w.acknowledge(puback, id); !finished || err != nil {
				t.Fatalf("size %d: id %d gave %v, %v", size, id, finished, err)
			}
		}
	}
}

func TestWindowRefusesStrayReplies(t *testing.T) {
	w := newWindow(4)
	id := w.open(pubrec)
	for _, step := range []struct {
		name  string
		reply byte
		id    uint16
		ok    bool
	}{
		{"wrong kind", puback, id, false},
		{"another id of the slot", pubrec, id + 4, false},
		{"id 0", pubrec, 0, false},
		{"PUBREC", pubrec, id, true},
		{"PUBCOMP", pubcomp, id, true},
		{"second PUBCOMP", pubcomp, id, false},
	} {
		if _, err := w.acknowledge(step.reply, step.id); (err == nil) != step.ok {
			t.Errorf("%s: got %v", step.name, err)
		}
	}
}
