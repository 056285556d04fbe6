// Package sheet writes records as CSV that is safe to open in a spreadsheet.
package sheet

import (
	"encoding/base64"
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// Writer writes one header row, and then a row for each record.
type Writer struct{ csv *csv.Writer }

// NewWriter starts a sheet with its header row.
func NewWriter(w io.Writer) (*Writer, error) {
	out := csv.NewWriter(w)
	return &Writer{out}, out.Write([]string{
		"index", "time", "topic", "seq", "verdict", "breaches", "payload", "encoding",
		"kind", "height", "member", "node", "device", "received", "qos", "retain",
	})
}

// Write adds a record's row.
func (w *Writer) Write(leaf *proof.Leaf) error {
	payload, encoding, received, qos, retain := "", "withheld", "", "", ""
	if !leaf.Withheld {
		payload, encoding = spell(leaf.Payload)
		received, qos, retain = stamp(leaf.Received), strconv.Itoa(int(leaf.QoS)), strconv.FormatBool(leaf.Retain)
	}
	row := [...]string{
		strconv.FormatUint(leaf.Index, 10), stamp(leaf.Time), leaf.Topic, strconv.FormatUint(leaf.Seq, 10),
		leaf.Verdict.String(), ledger.Breaches(leaf.Checks), payload, encoding,
		leaf.Kind.String(), strconv.FormatUint(leaf.Height, 10), leaf.Member, leaf.Node, leaf.Device, received, qos, retain,
	}
	for i, cell := range row {
		row[i] = defuse(cell)
	}
	return w.csv.Write(row[:])
}

// Flush writes the rows that are still buffered.
func (w *Writer) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}

// stamp has a fixed width, so that sorting the text sorts the times.
func stamp(t ledger.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z07:00") }

// spell gives text as it is, and anything else in base64.
func spell(payload []byte) (cell, encoding string) {
	text := string(payload)
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isBinary) {
		return text, "text"
	}
	return base64.StdEncoding.EncodeToString(payload), "base64"
}

func isBinary(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }

var number = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$`)

// formulaStarts includes the full-width forms, which East Asian spreadsheets accept.
const formulaStarts = "=+-@＝＋－＠"

// defuse puts an apostrophe before a cell that a spreadsheet could run. A cell that starts with
// an apostrophe gets one too, so removing one always gives back the text.
func defuse(cell string) string {
	visible := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	first, _ := utf8.DecodeRuneInString(visible)
	if strings.HasPrefix(cell, "'") || (strings.ContainsRune(formulaStarts, first) && !number.MatchString(visible)) {
		return "'" + cell
	}
	return cell
}
