package value

import (
	"bytes"
	"math/big"
	"strconv"

	"github.com/sealmq/sealmq/ledger"
)

const (
	maxNumberBytes = 400
	maxExponent    = 400
	narrowDigits   = 18 // any number of this many digits fits an int64
)

// ParseNumber reads text by JSON's number grammar (RFC 8259, section 6).
// A number that overflows a 64-bit float, as it would in most subscribers,
// or is written past the limits above, is a number but a failure.
func (s *Store) ParseNumber(text []byte) (v Value, isNumber bool) {
	rest, negative := cutByte(text, '-')
	whole, rest := cutDigits(rest)
	if len(whole) == 0 || len(whole) > 1 && whole[0] == '0' {
		return Value{}, false
	}
	var fraction []byte
	rest, hasPoint := cutByte(rest, '.')
	if hasPoint {
		if fraction, rest = cutDigits(rest); len(fraction) == 0 {
			return Value{}, false
		}
	}
	if len(rest) > 0 && !isExponent(rest) {
		return Value{}, false
	}
	if len(rest) > 0 || len(whole)+len(fraction) > narrowDigits {
		return s.parseWide(text, rest), true
	}
	numerator, denominator := int64(0), int64(1)
	for _, digit := range whole {
		numerator = numerator*10 + int64(digit-'0')
	}
	for _, digit := range fraction {
		numerator, denominator = numerator*10+int64(digit-'0'), denominator*10
	}
	if negative {
		numerator = -numerator
	}
	return narrow(numerator, denominator), true
}

func (s *Store) parseWide(text, exponent []byte) Value {
	if len(text) > maxNumberBytes {
		return Failure(ledger.BadPayload)
	}
	if len(exponent) > 0 {
		if e, err := strconv.Atoi(string(exponent[1:])); err != nil || e < -maxExponent || e > maxExponent {
			return Failure(ledger.BadPayload)
		}
	}
	r, ok := new(big.Rat).SetString(string(text))
	if _, err := strconv.ParseFloat(string(text), 64); err != nil || !ok {
		return Failure(ledger.BadPayload)
	}
	return s.wideNumber(r)
}

func cutByte(text []byte, b byte) (rest []byte, found bool) {
	if len(text) > 0 && text[0] == b {
		return text[1:], true
	}
	return text, false
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

func isExponent(text []byte) bool {
	if text[0] != 'e' && text[0] != 'E' {
		return false
	}
	rest, negative := cutByte(text[1:], '-')
	if !negative {
		rest = bytes.TrimPrefix(rest, []byte("+"))
	}
	digits, rest := cutDigits(rest)
	return len(digits) > 0 && len(rest) == 0
}

// FormatNumber spells x in decimal with no spare zeros. It fails for a number,
// such as 1/3, whose digits never end.
func (s *Store) FormatNumber(x Value) Value {
	r := x.rat()
	digits, exact := r.FloatPrec()
	if !exact {
		return Failure(ledger.NotEvaluable)
	}
	return s.String(r.FloatString(digits))
}
