package consensus

import (
	"slices"
	"testing"
)

func TestEarlyMessages(t *testing.T) {
	var early earlyMessages
	for _, step := range []struct {
		what          string
		at            round
		arrive, wants []round
		bytes         int
	}{
		{"late, due and early", round{5, 0}, []round{{4, 0}, {5, 1}, {5, 0}, {6, 0}}, []round{{5, 0}}, 1},
		{"the next round", round{5, 1}, nil, []round{{5, 1}}, 1},
		{"the peer runs far ahead", round{5, 1}, []round{{19, 0}, {20, 0}}, nil, 1},
		{"its old messages are gone", round{6, 0}, nil, nil, 1},
		{"its newest are kept", round{19, 0}, nil, []round{{19, 0}}, 1},
		{"too many bytes", round{19, 0}, []round{{20, 1}, {20, 2}}, nil, maxEarlyBytes},
		{"the oldest made room", round{20, 2}, nil, []round{{20, 2}}, 1},
	} {
		var arrived []earlyMessage
		for _, due := range step.arrive {
			arrived = append(arrived, earlyMessage{due: due, bytes: step.bytes})
		}
		var got []round
		early.pass(func() round { return step.at }, arrived, func(m earlyMessage) { got = append(got, m.due) })
		if !slices.Equal(got, step.wants) {
			t.Errorf("%s: delivered %v, want %v", step.what, got, step.wants)
		}
	}
}
