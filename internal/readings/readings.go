// Package readings reads the CSV and JSON Lines files that spreadsheets and data loggers write,
// and gives their readings in time order, in memory that does not grow with the file.
//
// Where a date or a number can be read in two ways, the rest of the file decides.
// If it cannot, the error names the line, the value and the flag that will.
package readings

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"

	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
)

// Reading is one message that a file describes.
type Reading struct {
	Line                  int
	Time                  ledger.Time
	Topic, Member, Device string
	Payload               []byte
}

// Options say what a file does not. Errors call each by the name of its command-line flag.
type Options struct {
	Topic          string // in place of a topic column; {name} stands for that column's cell
	Member, Device string // for rows that name none

	TimeColumn, TopicColumn, MemberColumn, DeviceColumn string
	ValueColumns                                        []string

	DateOrder string // dmy, mdy or ymd
	Decimal   string // point or comma
	UTCOffset string // of times that state none, such as +01:00
}

// file is a source of rows that can be read more than once.
type file struct {
	Options
	name   string
	source io.ReaderAt

	offset   int  // seconds east of UTC
	isJSON   bool // its cells are JSON values
	commas   bool // commas separate its cells
	surveyed bool

	blank, firstBlank int // rows with no value, and the line of the first
	notes             []string
}

// row is the cells of one line, which are valid until the next is read.
type row struct {
	line   int
	layout *layout
	cells  []string
}

// Read calls visit with each reading of input, oldest first, once all have proved readable.
// It returns notes on whatever it left out or rearranged.
func Read(ctx context.Context, name string, input io.Reader, options Options, visit func(*Reading) error) (notes []string, err error) {
	f := &file{Options: options, name: name}
	if err := f.checkOptions(); err != nil {
		return nil, err
	}
	if regular, ok := input.(*os.File); ok && isRegular(regular) {
		f.source = regular
	} else {
		spool, err := newScratch()
		if err != nil {
			return nil, err
		}
		defer spool.discard()
		if _, err := io.Copy(spool, input); err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", name, err)
		}
		f.source = spool
	}
	sorted := &sorter{runBytes: runBytes}
	defer sorted.discard()
	err = f.eachRow(func(r *row) error {
		reading, err := f.reading(r)
		switch {
		case errors.Is(err, errNoValue):
			if f.blank++; f.blank == 1 {
				f.firstBlank = r.line
			}
			return nil
		case err != nil:
			return f.at(r.line, err)
		case ctx.Err() != nil:
			return ctx.Err()
		}
		return sorted.add(&reading)
	})
	if err != nil {
		return nil, err
	}
	if sorted.count == 0 {
		return nil, fmt.Errorf("%s has no readings: it needs rows with a time and a value", name)
	}
	if f.blank > 0 {
		f.note("rows with no value were left out: %d, the first on line %d", f.blank, f.firstBlank)
	}
	if sorted.rose && sorted.fell {
		f.note("the rows are not in time order, so they were sorted")
	}
	return f.notes, sorted.each(visit)
}

func isRegular(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (f *file) checkOptions() error {
	var ok bool
	switch f.offset, ok = parseOffset(f.UTCOffset); {
	case !ok:
		return fmt.Errorf("--utc-offset is %q: write it as +01:00 or -05:00", f.UTCOffset)
	case !slices.Contains([]string{"", dayFirst, monthFirst, yearFirst}, f.DateOrder):
		return fmt.Errorf("--date-order is %q: use dmy, mdy or ymd", f.DateOrder)
	case !slices.Contains([]string{"", decimalPoint, decimalComma}, f.Decimal):
		return fmt.Errorf("--decimal is %q: use point or comma", f.Decimal)
	}
	return nil
}

func (f *file) at(line int, err error) error { return fmt.Errorf("%s:%d: %w", f.name, line, err) }

// maxNotes bounds the notes on a file whose every line has other keys.
const maxNotes = 10

func (f *file) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(f.notes) < maxNotes && !slices.Contains(f.notes, note) {
		f.notes = append(f.notes, note)
	}
}

// jsonStart also matches JSON under a comment or in an array, so that the error names that cause.
var jsonStart = regexp.MustCompile(`^\s*((#|//|\x60).*\s+)*(\[\s*)?\{`)

// eachRow reads the file from its start.
func (f *file) eachRow(visit func(*row) error) error {
	text := bufio.NewReaderSize(&lineEnds{source: textfile.NewReader(io.NewSectionReader(f.source, 0, math.MaxInt64))}, preambleBytes)
	start, _ := text.Peek(512) // a fault will come up again
	if f.isJSON = jsonStart.Match(start); f.isJSON {
		return f.eachJSONRow(text, visit)
	}
	return f.eachCSVRow(text, visit)
}

// survey settles the order of dates and the decimal mark, where the whole file agrees on one.
func (f *file) survey() {
	if f.surveyed {
		return
	}
	f.surveyed = true
	orders, marks := map[string]bool{}, map[string]bool{}
	// A fault only cuts the survey short. The reading proper reports it.
	_ = f.eachRow(func(r *row) error {
		orders[provenOrder(f.timeText(r))] = true
		for _, column := range r.layout.values {
			marks[provenMark(r.cell(column))] = true
		}
		return nil
	})
	settle := func(setting *string, seen map[string]bool, a, b string) {
		if *setting == "" && seen[a] != seen[b] {
			if *setting = a; seen[b] {
				*setting = b
			}
		}
	}
	settle(&f.DateOrder, orders, dayFirst, monthFirst)
	settle(&f.Decimal, marks, decimalPoint, decimalComma)
}
