package expr

import (
	"math"
	"regexp"
	"strconv"
	"time"

	"cel.dev/cel-go/common/ast"

	"github.com/sealmq/sealmq/contracts/internal/value"
)

// CEL's timestamps run from year 1 to year 9999.
const (
	firstSecond = -62135596800
	lastSecond  = 253402300799
)

const offsetSyntax = `[+-]([01]\d|2[0-3]):[0-5]\d`

// Package time accepts more than these, and what more differs between releases.
var (
	timeSyntax     = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|` + offsetSyntax + `)$`)
	zoneSyntax     = regexp.MustCompile(`^` + offsetSyntax + `$`)
	durationSyntax = regexp.MustCompile(`^(-?)(?:(\d{1,5})d)?((?:\d+(?:\.\d{1,3})?(?:h|m|s|ms|us)|\d+ns)*)$`)
)

// timeParts count as CEL does: months, days of the month and of the year from 0, and Sunday is 0.
var timeParts = map[string]func(time.Time) int{
	"getFullYear":   time.Time.Year,
	"getMonth":      func(t time.Time) int { return int(t.Month()) - 1 },
	"getDate":       time.Time.Day,
	"getDayOfMonth": func(t time.Time) int { return t.Day() - 1 },
	"getDayOfYear":  func(t time.Time) int { return t.YearDay() - 1 },
	"getDayOfWeek":  func(t time.Time) int { return int(t.Weekday()) },
	"getHours":      time.Time.Hour,
	"getMinutes":    time.Time.Minute,
	"getSeconds":    time.Time.Second,
}

func (c *compiler) timePart(e ast.Expr, name string, part func(time.Time) int, args []ast.Expr) (node, error) {
	offset, ok := time.Duration(0), len(args) == 1
	if len(args) == 2 {
		zone, _ := literalText(args[1])
		offset, ok = zoneOffset(zone)
	}
	if !ok {
		return node{}, c.errorf(e, `%s takes "UTC" or a fixed offset, as in timestamp(value.time).%[1]s("+02:00"): named zones differ between machines`, name)
	}
	subject, err := c.compileAs(args[0], value.Time, "what stands before ."+name)
	return node{value.Number, func(m *Machine) value.Value {
		t := subject.eval(m)
		if t.Kind() != value.Time {
			return unusable(t)
		}
		return value.OfInt(int64(part(t.Time().Add(offset))))
	}}, err
}

func zoneOffset(zone string) (offset time.Duration, ok bool) {
	if !zoneSyntax.MatchString(zone) {
		return 0, zone == "UTC"
	}
	offset, err := time.ParseDuration(zone[:3] + "h" + zone[4:] + "m")
	return offset, err == nil
}

// toTime reads RFC 3339 text, or a number of seconds since 1970.
func toTime(m *Machine, x value.Value) value.Value {
	m.spend(conversionSteps + 4*weight(x))
	if x.Kind() == value.Number {
		return timeFromSeconds(&m.store, x)
	}
	t, ok := ParseTime(string(x.Bytes()))
	if !ok {
		return notEvaluable()
	}
	return timeInRange(t)
}

// ParseTime reads RFC 3339 text.
func ParseTime(text string) (time.Time, bool) {
	t, err := time.ParseInLocation(time.RFC3339, text, time.UTC)
	return t, err == nil && timeSyntax.MatchString(text)
}

func timeFromSeconds(s *value.Store, x value.Value) value.Value {
	whole := s.Floor(x)
	seconds, fits := whole.Int()
	if !fits || seconds < firstSecond || seconds > lastSecond {
		return notEvaluable()
	}
	fraction := s.Difference(x, whole)
	if !fraction.Failed() {
		fraction = s.Product(fraction, value.OfInt(int64(time.Second)))
	}
	if fraction.Failed() {
		return fraction
	}
	nanoseconds, _ := s.Truncate(fraction).Int()
	return value.OfTime(time.Unix(seconds, nanoseconds))
}

func timeInRange(t time.Time) value.Value {
	if t.Unix() < firstSecond || t.Unix() > lastSecond {
		return notEvaluable()
	}
	return value.OfTime(t)
}

// ParseDuration reads text such as 90s, 1h30m or 2d12h. It allows three decimals, which time.ParseDuration's floats scale exactly.
func ParseDuration(text string) (time.Duration, bool) {
	parts := durationSyntax.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return 0, false
	}
	days, _ := strconv.Atoi(parts[2]) // 0 if absent
	d, err := time.ParseDuration(parts[1] + strconv.Itoa(24*days) + "h" + parts[3])
	return d, err == nil
}

func toDuration(m *Machine, x value.Value) value.Value {
	if !m.spend(conversionSteps + x.Len()) {
		return tooCostly()
	}
	d, ok := ParseDuration(string(x.Bytes()))
	if !ok {
		return notEvaluable()
	}
	return durationInRange(d)
}

// lengthIn gives a duration as an exact number of units.
func lengthIn(unit time.Duration) overload {
	return unary(value.Duration, value.Number, func(m *Machine, d value.Value) value.Value {
		// Cancelling first keeps sums of such numbers narrow.
		n, per := int64(d.Duration()), int64(unit)
		for n%1000 == 0 && per%1000 == 0 {
			n, per = n/1000, per/1000
		}
		return m.store.Quotient(value.OfInt(n), value.OfInt(per))
	})
}

// scaleDuration multiplies or divides a duration by a number, to the nanosecond.
func scaleDuration(scale func(s *value.Store, x, y value.Value) value.Value) func(m *Machine, d, n value.Value) value.Value {
	return func(m *Machine, d, n value.Value) value.Value {
		scaled := scale(&m.store, value.OfInt(int64(d.Duration())), n)
		if scaled.Failed() {
			return scaled
		}
		nanoseconds, fits := m.store.Truncate(scaled).Int()
		if !fits {
			return notEvaluable()
		}
		return durationInRange(time.Duration(nanoseconds))
	}
}

// durationInRange leaves out the two extremes, at which time.Time.Sub saturates.
func durationInRange(d time.Duration) value.Value {
	if d == math.MinInt64 || d == math.MaxInt64 {
		return notEvaluable()
	}
	return value.OfDuration(d)
}

func timeBetween(_ *Machine, x, y value.Value) value.Value {
	return durationInRange(x.Time().Sub(y.Time()))
}

func shiftTime(sign time.Duration) func(m *Machine, t, d value.Value) value.Value {
	return func(_ *Machine, t, d value.Value) value.Value { return timeInRange(t.Time().Add(sign * d.Duration())) }
}

func addDurations(sign time.Duration) func(m *Machine, x, y value.Value) value.Value {
	return func(_ *Machine, x, y value.Value) value.Value {
		a, b := x.Duration(), sign*y.Duration()
		if (a+b > a) != (b > 0) { // overflow
			return notEvaluable()
		}
		return durationInRange(a + b)
	}
}
