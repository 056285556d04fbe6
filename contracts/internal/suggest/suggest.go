// Package suggest words the advice that follows a misspelt name.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Among names the choice that word was probably meant to be, or else lists them all.
func Among(word string, choices []string) string {
	choices = slices.Sorted(slices.Values(choices))
	best, bestDistance := "", min(len(word)/2, 3)+1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	if best == "" {
		return "use one of: " + strings.Join(choices, ", ")
	}
	return fmt.Sprintf("did you mean %q?", best)
}
