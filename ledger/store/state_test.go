package store

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestColdKeysReachTheTreeAndHotOnesDoNot(t *testing.T) {
	l := smallLimits()
	l.queueBytes = 1 << 20
	s := mustOpen(t, t.TempDir(), l)
	cold := map[string][]byte{}
	for n := range 2 * l.coldPerBlock {
		cold[testKey(n)] = []byte("cold")
	}
	heat := func(blocks uint64) {
		for i := range blocks {
			commitWrites(t, s, map[string][]byte{"hot": {byte(i)}})
		}
	}
	wantTree := func(when string, size int, version int64) {
		t.Helper()
		if tree := s.state.tree.iavl; tree.Size() != int64(size) || tree.Version() != version {
			t.Fatalf("%s the tree has %d keys at version %d, want %d at %d", when, tree.Size(), tree.Version(), size, version)
		}
	}
	commitWrites(t, s, cold)
	heat(l.coldAfter - 1)
	wantTree("before any key is cold", 0, 0)
	heat(1)
	wantTree("after one share", l.coldPerBlock, 1)
	heat(3 * l.coldAfter)
	wantTree("after all shares", len(cold), 2)
	if n := len(s.state.pending.deltas); n != 1 {
		t.Errorf("%d deltas are queued for one hot key, want 1", n)
	}
	cold["absent"] = nil
	commitWrites(t, s, cold)
	heat(3 * l.coldAfter)
	wantTree("after writes that change nothing", len(cold)-1, 2)
}

func TestPendingSetStaysBounded(t *testing.T) {
	l := smallLimits()
	l.coldAfter, l.pendingBytes, l.queueBytes = 1<<20, 100_000, 200_000
	for _, tc := range []struct {
		name       string
		keys       int
		reachesOut bool
	}{
		{"hot keys that fit stay out of the tree", 450, false},
		{"keys that do not fit move to it", 5000, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rng, s := rand.New(rand.NewPCG(1, 1)), mustOpen(t, t.TempDir(), l)
			commitWrites(t, s, map[string][]byte{"idle": {1}})
			for range 100 {
				writes := map[string][]byte{}
				for range 50 {
					writes[testKey(rng.IntN(tc.keys))] = randomBytes(rng, 100)
				}
				commitWrites(t, s, writes)
				if p := s.state.pending; p.bytes > l.pendingBytes || p.queueBytes > l.queueBytes*5/4 {
					t.Fatalf("%d bytes are pending in a queue of %d", p.bytes, p.queueBytes)
				}
			}
			if size := s.state.tree.iavl.Size(); (size > 0) != tc.reachesOut {
				t.Errorf("the tree has %d keys", size)
			}
		})
	}
}

func TestStateHashCoversEveryWrite(t *testing.T) {
	seen := map[string]string{}
	for name, writes := range map[string]map[string][]byte{
		"none": nil, "value": {"k": {1}}, "other value": {"k": {2}}, "other key": {"j": {1}},
		"empty": {"k": {}}, "deletion": {"k": nil}, "two": {"k": {1}, "j": {1}},
	} {
		hash := commitWrites(t, mustOpen(t, t.TempDir(), smallLimits()), writes).State.String()
		if other, taken := seen[hash]; taken {
			t.Errorf("%q and %q have the same state hash", name, other)
		}
		seen[hash] = name
	}
}

// If this fails, nodes of two releases would disagree on the app hash.
func TestStateHashIsPinned(t *testing.T) {
	s := mustOpen(t, t.TempDir(), defaultLimits())
	for n := range 4200 {
		commitWrites(t, s, map[string][]byte{testKey(n): fmt.Append(nil, n), "hot": {byte(n)}, testKey(n / 100): nil})
	}
	const want = "244f7fa30396521eb6065109f499d2271e9747f298156740850ae8f79a7c0de8"
	if got := s.Commitment().State.String(); got != want || s.state.tree.iavl.Size() == 0 {
		t.Errorf("state hash = %s with %d keys in the tree, want %s with some", got, s.state.tree.iavl.Size(), want)
	}
}

func TestGetSeesThisBlocksWrites(t *testing.T) {
	s := mustOpen(t, t.TempDir(), smallLimits())
	for _, step := range []struct {
		name  string
		write func()
		want  string
		found bool
	}{
		{"set", func() { s.Set("k", []byte("one")) }, "one", true},
		{"delete", func() { s.Delete("k") }, "", false},
		{"set to nil", func() { s.Set("k", nil) }, "", true},
	} {
		step.write()
		if got, ok, err := s.Get("k"); err != nil || ok != step.found || string(got) != step.want {
			t.Errorf("after %s, Get = %q, %v, %v, want %q, %v", step.name, got, ok, err, step.want, step.found)
		}
	}
}
