package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/trial"
	"github.com/sealmq/sealmq/ledger"
)

type reportFormat struct{ asJSON, summaryOnly bool }

// report prints a dry run as it goes.
type report struct {
	reportFormat
	contract *contracts.Contract
	out      *bufio.Writer
	place    place // of the message in hand
	summary  trial.Summary
	err      error // of writing
}

// place is a line of a file, or a record of a ledger.
type place struct {
	Line  int    `json:"line,omitzero"`
	Index uint64 `json:"index,omitzero"`
}

// finding is any record but an accepted message.
type finding struct {
	Event string    `json:"event"` // flagged, rejected, missed or emitted
	Time  time.Time `json:"time"`
	place
	Topic   string              `json:"topic"`
	Payload string              `json:"payload"`
	Failed  []trial.Explanation `json:"failed,omitempty"`
}

func newReport(out io.Writer, contract *contracts.Contract, format reportFormat) *report {
	return &report{reportFormat: format, contract: contract, out: bufio.NewWriter(out)}
}

func (r *report) observe(record *ledger.Record, failed []trial.Explanation) {
	r.summary.Count(record, failed)
	if r.summaryOnly || (record.Verdict == ledger.Accepted && record.Kind != ledger.KindEmit) {
		return
	}
	f := finding{Time: record.Time.UTC(), Topic: record.Topic, Payload: string(record.Payload), Failed: failed}
	switch record.Kind {
	case ledger.KindEmit:
		f.Event = "emitted"
	case ledger.KindDeadline:
		f.Event, f.Topic = "missed", strings.TrimPrefix(f.Topic, ledger.MissedTopicPrefix)
	default:
		f.Event, f.place = record.Verdict.String(), r.place
	}
	if r.asJSON {
		writeJSONLine(r, &f)
	} else {
		r.show(&f)
	}
}

func (r *report) printf(format string, args ...any) { _, r.err = fmt.Fprintf(r.out, format, args...) }

func writeJSONLine[T any](r *report, value T) {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	r.printf("%s\n", line)
	r.err = cmp.Or(err, r.err)
}

func (r *report) show(f *finding) {
	detail := preview([]byte(f.Payload))
	var miss struct {
		Key         string `json:"key"`
		LastMessage string `json:"last_message"`
	}
	switch {
	case f.Line > 0:
		detail += fmt.Sprintf("  (line %d)", f.Line)
	case f.Index > 0:
		detail += fmt.Sprintf("  (record %d)", f.Index)
	case f.Event == "missed" && json.Unmarshal([]byte(f.Payload), &miss) == nil:
		detail = fmt.Sprintf("(key %s, last heard at %s)", printable(miss.Key), miss.LastMessage)
	}
	r.printf("%s  %-8s  %s  %s\n", f.Time.Format(time.RFC3339Nano), f.Event, printable(f.Topic), detail)
	for _, failure := range f.Failed {
		r.printf("    %s: %s\n", failure.Rule, printable(failure.Why))
	}
}

// finish prints the summary, and then to warnings whatever puts it in doubt.
func (r *report) finish(warnings io.Writer, notes []string) error {
	s := &r.summary
	if r.asJSON {
		writeJSONLine(r, map[string]*trial.Summary{"summary": s})
	} else {
		r.showSummary()
	}
	err := cmp.Or(r.err, r.out.Flush())
	for _, note := range notes {
		fmt.Fprintln(warnings, "note:", printable(note))
	}
	switch {
	case s.Messages == 0:
		fmt.Fprintln(warnings, "warning: nothing was judged, because nothing has been published")
	case s.Uncovered == s.Messages:
		fmt.Fprintf(warnings, "warning: nothing was judged, because no message is on a topic that %s covers. It covers %s, and the first message is on %s. For a file, --topic sets the topic.\n",
			r.contract.Name, strings.Join(r.contract.Topics, ", "), printable(s.UncoveredTopic))
	}
	return err
}

func (r *report) showSummary() {
	s := &r.summary
	if !r.summaryOnly && s.Flagged+s.Rejected+s.Missed+s.Emitted > 0 {
		r.printf("\n")
	}
	r.printf("messages          %d", s.Messages)
	if s.Messages > 0 {
		r.printf(", from %s to %s", s.First.Format(time.RFC3339), s.Last.Format(time.RFC3339))
	}
	r.printf("\n  accepted        %d\n  flagged         %d\n  rejected        %d\n", s.Accepted, s.Flagged, s.Rejected)
	if s.Uncovered > 0 {
		r.printf("  not covered     %d, the first on %s\n", s.Uncovered, printable(s.UncoveredTopic))
	}
	r.printf("missed deadlines  %d\nemitted messages  %d\n", s.Missed, s.Emitted)
	var failures []string
	for _, rule := range slices.Sorted(maps.Keys(s.Failures)) {
		failures = append(failures, fmt.Sprint(rule, " ", s.Failures[rule]))
	}
	r.printf("%s", clause("failures          ", strings.Join(failures, ", "), "\n"))
}
