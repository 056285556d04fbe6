package readings

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/width"
)

// The values of Options.Decimal.
const (
	decimalPoint = "point"
	decimalComma = "comma"
)

// Each pattern gives the whole part, the fraction and the exponent. A leading zero marks a code, not a number.
var (
	withPoint = regexp.MustCompile(`^(0|[1-9]\d*|[1-9]\d{0,2}(?:[,'’ \x{a0}\x{202f}]\d{3})+|)(?:\.(\d+))?([eE][+-]?\d+)?$`)
	withComma = regexp.MustCompile(`^(0|[1-9]\d*|[1-9]\d{0,2}(?:[.'’ \x{a0}\x{202f}]\d{3})+|)(?:,(\d+))?([eE][+-]?\d+)?$`)
)

// cutSign knows the ways in which spreadsheets show a negative number.
func cutSign(cell string) (sign, rest string) {
	for _, marks := range [...][2]string{{"-", ""}, {"−", ""}, {"", "-"}, {"(", ")"}} {
		if strings.HasPrefix(cell, marks[0]) && strings.HasSuffix(cell, marks[1]) {
			return "-", cell[len(marks[0]) : len(cell)-len(marks[1])]
		}
	}
	return "", strings.TrimPrefix(cell, "+")
}

// numberAs returns the JSON number that a cell is under one convention, or "".
func numberAs(convention *regexp.Regexp, cell string) string {
	sign, rest := cutSign(width.Fold.String(cell))
	parts := convention.FindStringSubmatch(rest)
	if parts == nil || parts[1]+parts[2] == "" {
		return ""
	}
	whole := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, parts[1])
	if whole == "" {
		whole = "0"
	}
	if parts[2] != "" {
		whole += "." + parts[2]
	}
	return sign + whole + parts[3]
}

// provenMark returns the decimal mark of a cell that can have only one, or "".
func provenMark(cell string) string {
	switch point, comma := numberAs(withPoint, cell), numberAs(withComma, cell); {
	case point != "" && comma == "":
		return decimalPoint
	case comma != "" && point == "":
		return decimalComma
	}
	return ""
}

// parseNumber returns a cell as a JSON number, or "" if it is not a number.
func (f *file) parseNumber(cell string) (string, error) {
	point, comma := numberAs(withPoint, cell), numberAs(withComma, cell)
	if point == "" || comma == "" || point == comma {
		return max(point, comma), nil
	}
	if f.Decimal == "" {
		f.survey()
	}
	switch {
	case f.Decimal == decimalComma:
		return comma, nil
	case f.Decimal == decimalPoint, f.commas && point == cell: // 1.234 between commas is how programs write
		return point, nil
	}
	return "", fmt.Errorf("%q may be %s or %s, and the rest of the file does not settle it; give --decimal point for the first or --decimal comma for the second", cell, point, comma)
}
