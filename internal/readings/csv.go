package readings

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// preambleBytes is how far into a file its header may lie.
const preambleBytes = 64 << 10

var (
	separatorLine = regexp.MustCompile(`(?i)^"?sep=(.)`)
	totalLabel    = regexp.MustCompile(`(?i)^((grand |sub)?total|sum|average|mean|min(imum)?|max(imum)?):?$`)
)

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	reader.LazyQuotes = true // loggers write JSON into a cell without quoting it
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func trimCells(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// findHeader reads up to the first line that names a time column and another, and so passes over titles.
func (f *file) findHeader(text *bufio.Reader) (names []string, separator rune, line int, err error) {
	separators := ";\t,|"
	for read := 0; read < preambleBytes && err == nil; {
		var raw []byte
		raw, err = text.ReadSlice('\n')
		line, read = line+1, read+len(raw)
		if stated := separatorLine.FindSubmatch(raw); stated != nil {
			separators = string(stated[1])
			continue
		}
		for _, candidate := range separators {
			cells, _ := newCSVReader(strings.NewReader(string(raw)), candidate).Read() // a line that is no CSV is no header
			if cells = trimCells(cells); len(cells) > max(1, len(names)) && slices.ContainsFunc(cells, f.namesTime) && !slices.ContainsFunc(cells, spelledTime.MatchString) {
				names, separator = cells, candidate
			}
		}
		if names != nil {
			return names, separator, line, nil
		}
	}
	if f.TimeColumn != "" {
		return nil, 0, 0, fmt.Errorf("%s has no header row with the column %q: check --time-column", f.name, f.TimeColumn)
	}
	return nil, 0, 0, fmt.Errorf("%s has no header row with a time column: give a CSV file that starts like \"time,topic,value\", or JSON Lines, or name the column with --time-column", f.name)
}

func (f *file) eachCSVRow(text *bufio.Reader, visit func(*row) error) error {
	names, separator, headerLine, err := f.findHeader(text)
	if err != nil {
		return err
	}
	f.commas = separator == ','
	r := &row{}
	if r.layout, err = f.newLayout(names); err != nil {
		return f.at(headerLine, err)
	}
	reader := newCSVReader(text, separator)
	for first := true; ; {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read %s: %w", f.name, err)
		}
		line, _ := reader.FieldPos(0)
		r.line, r.cells = headerLine+line, trimCells(cells)
		if len(r.cells) == 0 || slices.Equal(r.cells, names) {
			continue
		}
		if untimed := !strings.ContainsAny(f.timeText(r), "0123456789"); untimed && strings.HasPrefix(r.cells[0], "#") {
			continue
		} else if untimed && slices.ContainsFunc(r.cells, totalLabel.MatchString) {
			f.note("line %d was left out, as it sums up other rows", r.line)
			continue
		} else if untimed && first && !strings.ContainsAny(strings.Join(r.cells, ""), "0123456789") {
			f.note("line %d was taken for part of the header", r.line)
			continue
		}
		if len(r.cells) > len(names) {
			return f.at(r.line, fmt.Errorf("this row has %d cells and the header has %d; put a value that contains %q in double quotes", len(r.cells), len(names), separator))
		}
		if first = false; slices.ContainsFunc(r.cells, swallowsRows(separator)) {
			return f.at(r.line, errors.New("a double quote opens here and takes in the rows after it; close or remove it"))
		}
		if err := visit(r); err != nil {
			return err
		}
	}
}

// swallowsRows spots a cell whose closing quote is missing, which lazy quoting does not report.
func swallowsRows(separator rune) func(string) bool {
	return func(cell string) bool {
		_, rest, found := strings.Cut(cell, "\n")
		return found && strings.ContainsRune(rest, separator) && strings.ContainsAny(rest, "0123456789") && !isStructure(cell)
	}
}
