package store

import (
	"slices"
	"strings"
)

// column is one field of the page that is being filled.
type column struct {
	rows  []uint16 // for each record, the number of its term
	terms []string
	known map[string]uint16
	text  strings.Builder // holds the terms, so that none is allocated by itself or keeps a batch alive
}

func (c *column) add(value string) {
	if n := len(c.rows); n > 0 && c.terms[c.rows[n-1]] == value && len(value) <= maxTermBytes {
		c.rows = append(c.rows, c.rows[n-1])
		return
	}
	term := termOf(value)
	number, ok := c.known[term]
	if !ok {
		c.text.WriteString(term)
		number, term = uint16(len(c.terms)), c.text.String()[c.text.Len()-len(term):]
		c.terms, c.known[term] = append(c.terms, term), number
	}
	c.rows = append(c.rows, number)
}

func (c *column) reset() {
	size := c.text.Len()
	clear(c.known)
	clear(c.terms)
	*c = column{rows: c.rows[:0], terms: c.terms[:0], known: c.known}
	c.text.Grow(size)
}

// mark adds the rows that meet a condition to a set, and returns how many terms it tried.
func (c *column) mark(want *condition, set rowSet) (tried int) {
	meets := make([]bool, len(c.terms))
	if want.accepts != nil {
		tried = len(c.terms)
		for number, term := range c.terms {
			meets[number] = want.meets(term)
		}
	} else if number, ok := c.known[want.prefix]; ok {
		meets[number] = true
	}
	for row, number := range c.rows {
		if meets[number] {
			set.add(row)
		}
	}
	return tried
}

// invert visits the terms in order, each with its rows in order.
func (c *column) invert(visit func(term string, rows []uint16)) {
	// A counting sort: bounds[n] moves from the end of term n's rows to their start.
	bounds, rows := make([]int32, len(c.terms)+1), make([]uint16, len(c.rows))
	for _, number := range c.rows {
		bounds[number]++
	}
	for number := range c.terms {
		bounds[number+1] += bounds[number]
	}
	for row, number := range slices.Backward(c.rows) {
		bounds[number]--
		rows[bounds[number]] = uint16(row)
	}
	order := make([]int32, len(c.terms))
	for number := range order {
		order[number] = int32(number)
	}
	slices.SortFunc(order, func(a, b int32) int { return strings.Compare(c.terms[a], c.terms[b]) })
	for _, number := range order {
		visit(c.terms[number], rows[bounds[number]:bounds[number+1]])
	}
}
