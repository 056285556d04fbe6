package topic_test

import (
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger/topic"
)

func TestChecks(t *testing.T) {
	for _, tc := range []struct {
		name, text       string
		isName, isFilter bool
	}{
		{"plain", "a/b", true, true},
		{"empty levels", "//", true, true},
		{"non-ASCII", "größe/温度", true, true},
		{"longest", strings.Repeat("a", topic.MaxBytes), true, true},
		{"deepest", strings.Repeat("/", topic.MaxLevels-1), true, true},
		{"wildcards", "+/a/#", false, true},
		{"everything", "#", false, true},
		{"empty", "", false, false},
		{"too long", strings.Repeat("a", topic.MaxBytes+1), false, false},
		{"too deep", strings.Repeat("/", topic.MaxLevels), false, false},
		{"NUL", "a\x00", false, false},
		{"surrogate", "\xed\xa0\x80", false, false},
		{"+ within a level", "a+/b", false, false},
		{"# within a level", "a/b#", false, false},
		{"# before the end", "a/#/", false, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if err := topic.CheckName(tc.text); (err == nil) != tc.isName {
				t.Errorf("CheckName: %v, want valid = %v", err, tc.isName)
			}
			if err := topic.CheckFilter(tc.text); (err == nil) != tc.isFilter {
				t.Errorf("CheckFilter: %v, want valid = %v", err, tc.isFilter)
			}
		})
	}
}

func TestMatch(t *testing.T) {
	for _, tc := range []struct{ filter, covers, misses string }{
		{"a/b", "a/b", "a a/b/ a/B a/bc /a/b"},
		{"a/#", "a a/ a/b a/b/c a/$b", "ab b /a"},
		{"a/+", "a/ a/b a/$b", "a a/b/c"},
		{"a/+/#", "a/ a/b a/b/c", "a"},
		{"+", "a", "/a a/ $a"},
		{"+/+", "/a a/ / a/b", "a $a/b"},
		{"#", "a / a/b", "$a $a/b"},
		{"$a/#", "$a $a/b", "a $b"},
	} {
		t.Run(tc.filter, func(t *testing.T) {
			for names, want := range map[string]bool{tc.covers: true, tc.misses: false} {
				for name := range strings.FieldsSeq(names) {
					if got := topic.Match(tc.filter, name); got != want {
						t.Errorf("Match(%q, %q) = %v, want %v", tc.filter, name, got, want)
					}
				}
			}
		})
	}
}
