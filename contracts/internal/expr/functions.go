package expr

import (
	"bytes"
	"time"
	"unicode/utf8"

	"github.com/sealmq/sealmq/contracts/internal/value"
)

var functions = map[string][]overload{
	"type": {unary(value.Any, value.Type, func(_ *Machine, x value.Value) value.Value { return value.OfType(x.Kind()) })},
	"size": {unary(value.Text|value.List|value.Object, value.Number, size)},

	"abs":   {numeric((*value.Store).Abs)},
	"ceil":  {numeric((*value.Store).Ceil)},
	"floor": {numeric((*value.Store).Floor)},
	"round": {numeric((*value.Store).Round)},
	"min":   extreme(-1),
	"max":   extreme(1),

	"seconds": {lengthIn(time.Second)},
	"minutes": {lengthIn(time.Minute)},
	"hours":   {lengthIn(time.Hour)},
	"days":    {lengthIn(24 * time.Hour)},

	"contains":   {textTest(bytes.Contains)},
	"startsWith": {textTest(bytes.HasPrefix)},
	"endsWith":   {textTest(bytes.HasSuffix)},
	"lowerAscii": {changeCase('A', 'Z')},
	"upperAscii": {changeCase('a', 'z')},
	"trim":       {unary(value.Text, value.Text, func(_ *Machine, x value.Value) value.Value { return x.Slice(value.TrimmedRange(x.Bytes())) })},
	"split":      {{value.Text, value.Text, value.List, split}},

	"double":    {unary(value.Number|value.Text, value.Number, toNumber)},
	"int":       {unary(value.Number|value.Text|value.Time, value.Number, toWhole)},
	"string":    {unary(value.Scalar&^value.Null, value.Text, toText)},
	"timestamp": {unary(value.Number|value.Text, value.Time, toTime)},
	"duration":  {unary(value.Text, value.Duration, toDuration)},
}

func size(_ *Machine, x value.Value) value.Value {
	if x.Kind() == value.Text {
		return value.OfInt(int64(utf8.RuneCount(x.Bytes())))
	}
	return value.OfInt(int64(x.Len()))
}

func textTest(holds func(text, part []byte) bool) overload {
	return predicate(value.Text, value.Text, func(_ *Machine, x, y value.Value) bool { return holds(x.Bytes(), y.Bytes()) })
}

// changeCase flips the case of the letters from first to last. Other letters
// stay, because Unicode's case tables change between Go releases.
func changeCase(first, last byte) overload {
	return unary(value.Text, value.Text, func(m *Machine, x value.Value) value.Value {
		changed := m.store.Text(x.Bytes())
		letters := changed.Bytes()
		for i, b := range letters {
			if first <= b && b <= last {
				letters[i] ^= 'a' - 'A'
			}
		}
		return changed
	})
}

func split(m *Machine, text, separator value.Value) value.Value {
	if !m.spend(1 + bytes.Count(text.Bytes(), separator.Bytes())) {
		return tooCostly()
	}
	mark, from := m.store.OpenList(), 0
	for part := range bytes.SplitSeq(text.Bytes(), separator.Bytes()) {
		m.store.Add(text.Slice(from, from+len(part)))
		from += len(part) + separator.Len()
	}
	return m.store.CloseList(mark)
}

// toNumber reads text as a payload's number, but allows the zeros in front that serial numbers have.
func toNumber(m *Machine, x value.Value) value.Value {
	if x.Kind() == value.Number {
		return x
	}
	m.spend(conversionSteps)
	digits := x.Bytes()
	for len(digits) > 1 && digits[0] == '0' && '0' <= digits[1] && digits[1] <= '9' {
		digits = digits[1:]
	}
	number, isNumber := m.store.ParseNumber(digits)
	if !isNumber || number.Failed() {
		return notEvaluable()
	}
	return number
}

func toWhole(m *Machine, x value.Value) value.Value {
	if x.Kind() == value.Time {
		return value.OfInt(x.Time().Unix())
	}
	if x = toNumber(m, x); x.Failed() {
		return x
	}
	return m.store.Truncate(x)
}

func toText(m *Machine, x value.Value) value.Value {
	m.spend(conversionSteps)
	return m.store.Spell(x)
}
