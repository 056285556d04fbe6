package value

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"

	"github.com/sealmq/sealmq/ledger"
)

// A Number is an exact fraction, so 4.4 - 3.9 is 0.5 and not a little more.
// It is narrow, two int64s that need not be in lowest terms, until a result
// overflows them; then it is wide, a big.Rat in a store.

// maxWideBits bounds the numerator and denominator of a result together.
const maxWideBits = 4096

// OfInt returns a whole number above math.MinInt64.
func OfInt(n int64) Value { return narrow(n, 1) }

func narrow(numerator, denominator int64) Value {
	return Value{kind: Number, a: numerator, b: denominator}
}

func (s *Store) wideNumber(r *big.Rat) Value {
	if bitLen(r) > maxWideBits {
		return Failure(ledger.TooCostly)
	}
	s.wide = append(s.wide, r)
	return Value{kind: Number, a: int64(len(s.wide) - 1), store: s}
}

func bitLen(r *big.Rat) int { return r.Num().BitLen() + r.Denom().BitLen() }

func bothNarrow(x, y Value) bool { return x.store == nil && y.store == nil }

// rat returns a Number as a big.Rat that must not be changed.
func (v Value) rat() *big.Rat {
	if v.store != nil {
		return v.store.wide[v.a]
	}
	return big.NewRat(v.a, v.b)
}

// WideBits returns the size of a wide Number, and 0 for a narrow one.
func (v Value) WideBits() int {
	if v.store == nil {
		return 0
	}
	return bitLen(v.rat())
}

// Sign returns -1, 0 or 1 for a Number.
func (v Value) Sign() int {
	if v.store != nil {
		return v.rat().Sign()
	}
	return cmp.Compare(v.a, 0)
}

// Int returns a Number that is whole and fits an int64.
func (v Value) Int() (n int64, ok bool) {
	if v.store != nil {
		r := v.rat()
		return r.Num().Int64(), r.IsInt() && r.Num().IsInt64()
	}
	return v.a / v.b, v.a%v.b == 0
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

// product and sum never yield math.MinInt64, so a narrow number can always be negated.
func product(x, y int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(x), magnitude(y))
	return x * y, high == 0 && low <= math.MaxInt64
}

func sum(x, y int64) (int64, bool) {
	return x + y, (x < 0) != (y < 0) || magnitude(x)+magnitude(y) <= math.MaxInt64
}

// CompareNumbers returns -1, 0 or 1 as x is below, at or above y.
func CompareNumbers(x, y Value) int {
	if !bothNarrow(x, y) {
		return x.rat().Cmp(y.rat())
	}
	if x.b == y.b || (x.a < 0) != (y.a < 0) {
		return cmp.Compare(x.a, y.a)
	}
	xHigh, xLow := bits.Mul64(magnitude(x.a), uint64(y.b))
	yHigh, yLow := bits.Mul64(magnitude(y.a), uint64(x.b))
	order := cmp.Compare(xLow, yLow)
	if xHigh != yHigh {
		order = cmp.Compare(xHigh, yHigh)
	}
	if x.a < 0 {
		return -order
	}
	return order
}

// Negate returns -x.
func (s *Store) Negate(x Value) Value {
	if x.store == nil {
		return narrow(-x.a, x.b)
	}
	return s.wideNumber(new(big.Rat).Neg(x.rat()))
}

// Sum returns x + y.
func (s *Store) Sum(x, y Value) Value {
	if bothNarrow(x, y) {
		if x.b < y.b {
			x, y = y, x
		}
		xScale, yScale := y.b, x.b
		if x.b%y.b == 0 { // as with any two decimals
			xScale, yScale = 1, x.b/y.b
		}
		left, leftFits := product(x.a, xScale)
		right, rightFits := product(y.a, yScale)
		numerator, numeratorFits := sum(left, right)
		denominator, denominatorFits := product(x.b, xScale)
		if leftFits && rightFits && numeratorFits && denominatorFits {
			return narrow(numerator, denominator)
		}
	}
	return s.wideNumber(new(big.Rat).Add(x.rat(), y.rat()))
}

// Difference returns x - y.
func (s *Store) Difference(x, y Value) Value { return s.Sum(x, s.Negate(y)) }

// Product returns x * y.
func (s *Store) Product(x, y Value) Value {
	if bothNarrow(x, y) {
		numerator, numeratorFits := product(x.a, y.a)
		denominator, denominatorFits := product(x.b, y.b)
		if numeratorFits && denominatorFits {
			return narrow(numerator, denominator)
		}
	}
	return s.wideNumber(new(big.Rat).Mul(x.rat(), y.rat()))
}

// Quotient returns x / y, and fails if y is 0.
func (s *Store) Quotient(x, y Value) Value {
	switch sign := int64(y.Sign()); {
	case sign == 0:
		return Failure(ledger.NotEvaluable)
	case y.store == nil:
		return s.Product(x, narrow(sign*y.b, sign*y.a))
	}
	return s.wideNumber(new(big.Rat).Quo(x.rat(), y.rat()))
}

// Remainder returns x % y, which has the sign of x, and fails if y is 0.
func (s *Store) Remainder(x, y Value) Value {
	quotient := s.Quotient(x, y)
	if quotient.Failed() {
		return quotient
	}
	multiple := s.Product(s.Truncate(quotient), y)
	if multiple.Failed() {
		return multiple
	}
	return s.Difference(x, multiple)
}

// Abs returns x without its sign.
func (s *Store) Abs(x Value) Value {
	if x.Sign() < 0 {
		return s.Negate(x)
	}
	return x
}

// Truncate returns x without its fraction.
func (s *Store) Truncate(x Value) Value {
	if x.store == nil {
		return OfInt(x.a / x.b)
	}
	r := x.rat()
	return s.wideNumber(new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom())))
}

// Floor returns the greatest whole number that is not above x.
func (s *Store) Floor(x Value) Value {
	whole := s.Truncate(x)
	if CompareNumbers(whole, x) > 0 {
		return s.Sum(whole, OfInt(-1))
	}
	return whole
}

// Ceil returns the least whole number that is not below x.
func (s *Store) Ceil(x Value) Value { return s.Negate(s.Floor(s.Negate(x))) }

// Round returns the whole number nearest to x; a half goes away from 0.
func (s *Store) Round(x Value) Value {
	shifted := s.Sum(x, narrow(int64(x.Sign()), 2))
	if shifted.Failed() {
		return shifted
	}
	return s.Truncate(shifted)
}
