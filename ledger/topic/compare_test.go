package topic

import "testing"

// sequences returns every run of one to depth of the given levels.
func sequences(depth int, levels ...string) (all []string) {
	for _, level := range levels {
		all = append(all, level)
		if depth > 1 {
			for _, rest := range sequences(depth-1, levels...) {
				all = append(all, level+"/"+rest)
			}
		}
	}
	return all
}

func TestIncludesAndOverlapAgreeWithMatch(t *testing.T) {
	names, filters := sequences(4, "a", "$b", "c"), sequences(3, "a", "$b", "+", "#")
	for _, x := range filters {
		for _, y := range filters {
			if CheckFilter(x) != nil || CheckFilter(y) != nil {
				continue
			}
			includes, overlap := true, false
			for _, name := range names {
				includes, overlap = includes && (Match(x, name) || !Match(y, name)), overlap || (Match(x, name) && Match(y, name))
			}
			// "+/#" does cover all that "#" does, but rights need not know that.
			if got := Includes(x, y); got != includes && (got || y != "#") || Overlap(x, y) != overlap {
				t.Errorf("%s and %s: includes %v, want %v; overlap %v, want %v", x, y, got, includes, Overlap(x, y), overlap)
			}
		}
	}
}
