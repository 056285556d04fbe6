package expr

import (
	"bytes"
	"cmp"
	"slices"

	"cel.dev/cel-go/common/operators"

	"github.com/sealmq/sealmq/contracts/internal/value"
)

var operatorOverloads = map[string][]overload{
	operators.LogicalNot: {unary(value.Bool, value.Bool, func(_ *Machine, x value.Value) value.Value { return value.OfBool(x.Is(false)) })},

	operators.Equals:    {predicate(value.Any, value.Any, (*Machine).equal)},
	operators.NotEquals: {predicate(value.Any, value.Any, func(m *Machine, x, y value.Value) bool { return !m.equal(x, y) })},

	operators.Less:          comparison(-1, -1),
	operators.LessEquals:    comparison(-1, 0),
	operators.Greater:       comparison(1, 1),
	operators.GreaterEquals: comparison(0, 1),

	operators.Negate: {numeric((*value.Store).Negate)},
	operators.Multiply: {
		arithmetic((*value.Store).Product),
		{value.Duration, value.Number, value.Duration, scaleDuration((*value.Store).Product)},
		{value.Number, value.Duration, value.Duration, func(m *Machine, x, y value.Value) value.Value { return scaleDuration((*value.Store).Product)(m, y, x) }},
	},
	operators.Divide: {
		arithmetic((*value.Store).Quotient),
		{value.Duration, value.Number, value.Duration, scaleDuration((*value.Store).Quotient)},
	},
	operators.Modulo: {arithmetic((*value.Store).Remainder)},
	operators.Add: {
		arithmetic((*value.Store).Sum),
		{value.Text, value.Text, value.Text, joinTexts},
		{value.List, value.List, value.List, joinLists},
		{value.Time, value.Duration, value.Time, shiftTime(1)},
		{value.Duration, value.Time, value.Time, func(m *Machine, x, y value.Value) value.Value { return shiftTime(1)(m, y, x) }},
		{value.Duration, value.Duration, value.Duration, addDurations(1)},
	},
	operators.Subtract: {
		arithmetic((*value.Store).Difference),
		{value.Time, value.Time, value.Duration, timeBetween},
		{value.Time, value.Duration, value.Time, shiftTime(-1)},
		{value.Duration, value.Duration, value.Duration, addDurations(-1)},
	},

	operators.Index: {
		{value.List, value.Number, value.Any, itemAt},
		{value.Object, value.Text, value.JSON, func(_ *Machine, object, key value.Value) value.Value {
			field, _ := object.Field(key.Bytes())
			return field
		}},
	},
	operators.In: {
		predicate(value.Any, value.List, func(m *Machine, x, list value.Value) bool {
			return m.spend(list.Len()) && slices.ContainsFunc(list.Items(), func(item value.Value) bool { return m.equalPart(x, item) })
		}),
		predicate(value.Any, value.Object, func(_ *Machine, key, object value.Value) bool {
			if key.Kind() != value.Text {
				return false
			}
			_, found := object.Field(key.Bytes())
			return found
		}),
	},
}

func predicate(x, y value.Kind, holds func(m *Machine, x, y value.Value) bool) overload {
	return overload{x, y, value.Bool, func(m *Machine, x, y value.Value) value.Value { return value.OfBool(holds(m, x, y)) }}
}

func numeric(f func(*value.Store, value.Value) value.Value) overload {
	return unary(value.Number, value.Number, func(m *Machine, x value.Value) value.Value { return f(&m.store, x) })
}

func arithmetic(f func(s *value.Store, x, y value.Value) value.Value) overload {
	return overload{value.Number, value.Number, value.Number, func(m *Machine, x, y value.Value) value.Value { return f(&m.store, x, y) }}
}

// comparison holds if the order of its operands (-1, 0 or 1) is between low and high.
func comparison(low, high int) []overload {
	of := func(kind value.Kind, compare func(x, y value.Value) int) overload {
		return overload{kind, kind, value.Bool, func(_ *Machine, x, y value.Value) value.Value {
			order := compare(x, y)
			return value.OfBool(low <= order && order <= high)
		}}
	}
	return []overload{
		of(value.Number, value.CompareNumbers),
		of(value.Text, func(x, y value.Value) int { return bytes.Compare(x.Bytes(), y.Bytes()) }),
		of(value.Time, func(x, y value.Value) int { return x.Time().Compare(y.Time()) }),
		of(value.Duration, func(x, y value.Value) int { return cmp.Compare(x.Duration(), y.Duration()) }),
	}
}

// extreme gives the second of two values if it lies on the given side (-1 or 1) of the first, and else the first.
func extreme(side int) []overload {
	overloads := comparison(side, side)
	for i, beyond := range overloads {
		overloads[i].result = beyond.x
		overloads[i].apply = func(m *Machine, x, y value.Value) value.Value {
			if beyond.apply(m, y, x).Is(true) {
				return y
			}
			return x
		}
	}
	return overloads
}

// equal is false for values of different kinds, as in CEL.
func (m *Machine) equal(x, y value.Value) bool {
	if x.Kind() != y.Kind() {
		return false
	}
	switch x.Kind() {
	case value.Number:
		return value.CompareNumbers(x, y) == 0
	case value.Text:
		return bytes.Equal(x.Bytes(), y.Bytes())
	case value.List:
		return slices.EqualFunc(x.Items(), y.Items(), m.equalPart)
	case value.Object:
		return slices.EqualFunc(x.Members(), y.Members(), func(a, b value.Member) bool {
			return m.equalPart(a.Key, b.Key) && m.equalPart(a.Value, b.Value)
		})
	}
	return x == y
}

// equalPart pays for comparing what lies inside a list or an object.
func (m *Machine) equalPart(x, y value.Value) bool {
	return m.spend(1+weight(x)+weight(y)) && m.equal(x, y)
}

func joinTexts(m *Machine, x, y value.Value) value.Value { return m.store.Text(x.Bytes(), y.Bytes()) }

func joinLists(m *Machine, x, y value.Value) value.Value {
	if !m.spend(x.Len() + y.Len()) {
		return tooCostly()
	}
	mark := m.store.OpenList()
	m.store.Add(x.Items()...)
	m.store.Add(y.Items()...)
	return m.store.CloseList(mark)
}

func itemAt(_ *Machine, list, position value.Value) value.Value {
	i, whole := position.Int()
	if !whole || i < 0 || i >= int64(list.Len()) {
		return notEvaluable()
	}
	return list.Items()[i]
}
