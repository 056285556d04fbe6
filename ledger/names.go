package ledger

import (
	"fmt"
	"slices"
	"strings"
)

// names spells the values of a small enumeration that starts at 1.
type names[T ~uint8] []string

func (n names[T]) of(v T) string {
	if v == 0 || int(v) >= len(n) {
		return fmt.Sprintf("unknown-%d", uint8(v))
	}
	return n[v]
}

func (n names[T]) parse(v *T, text []byte) error {
	i := slices.Index(n, string(text))
	if i < 1 {
		return fmt.Errorf("%q is not one of: %s", text, strings.Join(n[1:], ", "))
	}
	*v = T(i)
	return nil
}
