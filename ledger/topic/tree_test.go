package topic

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomKey(rng *rand.Rand, valid func(string) error) string {
	choices := []string{"a", "b", "", "$s", "+", "#"}
	for {
		levels := make([]string, 1+rng.IntN(4))
		for i := range levels {
			levels[i] = choices[rng.IntN(len(choices))]
		}
		if key := strings.Join(levels, "/"); valid(key) == nil {
			return key
		}
	}
}

func TestTreeAgreesWithMatch(t *testing.T) {
	for _, tc := range []struct {
		name          string
		stored, asked func(string) error
		search        func(*Tree[string], string, func(string))
		match         func(stored, asked string) bool
	}{
		{"filters covering a name", CheckFilter, CheckName, (*Tree[string]).Covering, Match},
		{
			"names covered by a filter", CheckName, CheckFilter, (*Tree[string]).CoveredBy,
			func(name, filter string) bool { return Match(filter, name) },
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 1))
			var tree Tree[string]
			keys := map[string]bool{}
			for step := range 3000 {
				key := randomKey(rng, tc.stored)
				if value, ok := tree.Get(key); ok != keys[key] || (ok && value != key) || tree.Len() != len(keys) {
					t.Fatalf("step %d: Get(%q) = %q, %v among %d keys, want %v among %d", step, key, value, ok, tree.Len(), keys[key], len(keys))
				}
				if rng.IntN(3) == 0 {
					tree.Set(key, key)
					keys[key] = true
				} else {
					tree.Delete(key)
					delete(keys, key)
				}
				asked := randomKey(rng, tc.asked)
				var got, want []string
				tc.search(&tree, asked, func(key string) { got = append(got, key) })
				for key := range keys {
					if tc.match(key, asked) {
						want = append(want, key)
					}
				}
				slices.Sort(got)
				if slices.Sort(want); !slices.Equal(got, want) {
					t.Fatalf("step %d: %q finds %q, want %q", step, asked, got, want)
				}
			}
			for key := range keys {
				tree.Delete(key)
			}
			if root := tree.root; len(root.children) > 0 || root.plus != nil || root.hash != nil {
				t.Errorf("an emptied tree keeps branches: %+v", root)
			}
		})
	}
}
