// Package topic implements MQTT topic names and filters (MQTT 5, section 4.7).
package topic

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// MaxBytes is the longest string that MQTT can carry.
	MaxBytes = 65535
	// MaxLevels bounds the work of matching one topic.
	MaxLevels = 200
)

// CheckText reports why s cannot travel as an MQTT string [MQTT-1.5.4-1, -2].
func CheckText(s string) error {
	switch {
	case len(s) > MaxBytes:
		return fmt.Errorf("it has %d bytes and the limit is %d", len(s), MaxBytes)
	case !utf8.ValidString(s):
		return errors.New("it is not UTF-8")
	case strings.IndexByte(s, 0) >= 0:
		return errors.New("it contains a NUL character")
	}
	return nil
}

// HasDisallowed reports whether text has a control character or a Unicode non-character.
// A client may close its connection over one (MQTT 5, section 1.5.4), so no message may carry any.
func HasDisallowed(text string) bool {
	for _, c := range text {
		if c < ' ' || (c > '~' && (c <= 0x9f || (0xfdd0 <= c && c <= 0xfdef) || c&0xfffe == 0xfffe)) {
			return true
		}
	}
	return false
}

// CheckShown is CheckText for a string that subscribers are sent.
func CheckShown(s string) error {
	if HasDisallowed(s) {
		return errors.New("it contains a control character or a Unicode non-character")
	}
	return CheckText(s)
}

func checkLevels(s string) error {
	if s == "" {
		return errors.New("it is empty")
	}
	if len(s) >= MaxLevels && strings.Count(s, "/") >= MaxLevels {
		return fmt.Errorf("it has more than %d levels", MaxLevels)
	}
	return CheckShown(s)
}

// CheckName reports why name is not a topic that a message can have.
func CheckName(name string) error {
	if strings.IndexByte(name, '+') >= 0 || strings.IndexByte(name, '#') >= 0 {
		return errors.New("+ and # are wildcards, which only a subscription may use")
	}
	return checkLevels(name)
}

// CheckFilter reports why filter is not a topic filter.
func CheckFilter(filter string) error {
	if err := checkLevels(filter); err != nil {
		return err
	}
	for rest, more := filter, true; more; {
		var level string
		level, rest, more = strings.Cut(rest, "/")
		if len(level) > 1 && strings.ContainsAny(level, "+#") {
			return fmt.Errorf("a wildcard must fill a whole level, unlike in %q", level)
		}
		if level == "#" && more {
			return errors.New("# must be the last level")
		}
	}
	return nil
}

// IsSystem reports whether name starts with $, which hides it from filters
// that start with a wildcard [MQTT-4.7.2-1].
func IsSystem(name string) bool { return name != "" && name[0] == '$' }

// Root returns the first level of a name or filter.
func Root(name string) string {
	root, _, _ := strings.Cut(name, "/")
	return root
}

// IsReserved reports whether a name or filter lies where no client's message is recorded.
func IsReserved(name string) bool {
	return IsSystem(name) && slices.Contains([]string{"$ledger", "$local", "$share", "$SYS"}, Root(name))
}

// Match reports whether a valid filter covers name.
func Match(filter, name string) bool {
	if IsSystem(name) && !IsSystem(filter) {
		return false
	}
	for {
		want, filterRest, filterMore := strings.Cut(filter, "/")
		if want == "#" {
			return true
		}
		level, nameRest, nameMore := strings.Cut(name, "/")
		if want != "+" && want != level {
			return false
		}
		if !filterMore || !nameMore {
			return filterMore == nameMore || filterRest == "#"
		}
		filter, name = filterRest, nameRest
	}
}

// Includes reports whether the filter outer covers every name that the filter inner does.
func Includes(outer, inner string) bool {
	// Read as a name, a + in inner fits only a wildcard in outer. A # fits only a #.
	return Match(outer, inner) && (!strings.HasSuffix(inner, "#") ||
		(strings.HasSuffix(outer, "#") && strings.Count(outer, "/") <= strings.Count(inner, "/")))
}

// Overlap reports whether some name is covered by both filters.
func Overlap(a, b string) bool {
	if IsSystem(a) != IsSystem(b) {
		return false
	}
	for {
		x, aRest, aMore := strings.Cut(a, "/")
		y, bRest, bMore := strings.Cut(b, "/")
		switch {
		case x == "#" || y == "#":
			return true
		case x != y && x != "+" && y != "+":
			return false
		case !aMore || !bMore:
			return aMore == bMore || aRest == "#" || bRest == "#"
		}
		a, b = aRest, bRest
	}
}
