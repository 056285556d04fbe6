package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/internal/durable"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/audit/sheet"
	"github.com/sealmq/sealmq/ledger/proof"
)

// exportJob is one use of the export command.
type exportJob struct {
	auditorFlags
	period     periodFlags
	filters    []string
	format     string
	bundlePath string

	records, withheld uint64
	bundled           []uint64
}

func newExportCommand() *cobra.Command {
	var job exportJob
	cmd := &cobra.Command{
		Use:   "export --genesis FILE --rpc URL --topic FILTER",
		Short: "Write verified records as CSV or JSON Lines, with proof that none is left out",
		Long: "Write the records of some topics to standard output, each only once it is verified against the genesis file.\n" +
			"Standard error says up to which checkpoint the export is complete. The exit status is 0 only if it is.",
		Example: "  sealmq export --genesis genesis.json --topic 'fleet/+/temp' --from 2026-03-01 --until 2026-04-01 > march.csv\n" +
			"  sealmq export --genesis genesis.json --topic 'fleet/s17/#' --bundle s17.json > s17.csv",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return job.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	job.addTo(cmd, "`URL` of a node's HTTP port")
	job.period.addTo(cmd)
	cmd.Flags().StringArrayVar(&job.filters, "topic", []string{"#"}, "export the topics that this MQTT `FILTER` matches; may be repeated")
	cmd.Flags().StringVar(&job.format, "format", "csv", "`csv` or jsonl")
	cmd.Flags().StringVar(&job.bundlePath, "bundle", "", "also write the records with their proofs to this `FILE`, for sealmq verify")
	return cmd
}

func (j *exportJob) run(ctx context.Context, out, log io.Writer) error {
	asked := time.Now()
	from, until, err := j.period.parse(asked)
	switch {
	case err != nil:
		return err
	case j.format != "csv" && j.format != "jsonl":
		return fmt.Errorf("--format: %q is neither csv nor jsonl", j.format)
	case len(j.urls) != 1:
		return errors.New("--rpc: an export reads one node; `sealmq audit` compares several")
	}
	if err := checkDestination(j.bundlePath); err != nil {
		return fmt.Errorf("--bundle: %w", err)
	}
	network, nodes, err := j.open()
	if err != nil {
		return err
	}
	query := audit.Query{Filters: j.filters, From: from, Until: until}
	export, err := audit.NewExport(ctx, network, nodes[0], query)
	if err != nil {
		return fromNetwork(err)
	}
	if err := j.checkAge(audit.View{Name: nodes[0].Name, Checkpoint: export.Checkpoint}, asked); err != nil {
		return err
	}
	if err := j.write(ctx, export, out); err != nil {
		return fmt.Errorf("%w\nThe export is NOT complete: discard it", fromNetwork(err))
	}
	summary := j.describe(query, export.Checkpoint) + "\n" + describeCheckpoint(network, export.Checkpoint) +
		fmt.Sprintf("The checkpoint is %s.\n", describeAge(export.Checkpoint, asked))
	if j.bundlePath != "" {
		if err := j.writeBundle(ctx, export); err != nil {
			return fmt.Errorf("--bundle: %s is not written: %w", j.bundlePath, fromNetwork(err))
		}
		summary += fmt.Sprintf("\nThe evidence bundle is in %s. With the genesis file, anyone can check it by `sealmq verify`.\n", j.bundlePath)
	}
	_, err = io.WriteString(log, summary)
	return err
}

// recordWriter writes records in one format.
type recordWriter interface {
	Write(*proof.Leaf) error
	Flush() error
}

func (j *exportJob) write(ctx context.Context, export *audit.Export, out io.Writer) (err error) {
	var w recordWriter = newRecordLines(out)
	if j.format == "csv" {
		if w, err = sheet.NewWriter(out); err != nil {
			return err
		}
	}
	err = export.Each(ctx, func(leaf *proof.Leaf) error {
		if j.records++; leaf.Withheld {
			j.withheld++
		}
		if j.bundlePath != "" {
			if j.bundled = append(j.bundled, leaf.Index); len(j.bundled) > audit.MaxBundleRecords {
				return fmt.Errorf("a bundle has at most %d records, and more match: make several, with --from and --until", audit.MaxBundleRecords)
			}
		}
		return w.Write(leaf)
	})
	return cmp.Or(err, w.Flush())
}

func (j *exportJob) writeBundle(ctx context.Context, export *audit.Export) error {
	bundle, err := export.Bundle(ctx, j.bundled)
	if err != nil {
		return err
	}
	data, err := json.Marshal(bundle, jsontext.WithIndent(" "))
	if err != nil {
		return err
	}
	return durable.WriteFile(j.bundlePath, append(data, '\n'))
}

func (j *exportJob) describe(query audit.Query, c *audit.Signed) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Exported and verified %s of %s", counted(j.records, "record"), strings.Join(query.Filters, " and "))
	if query.From > 0 {
		fmt.Fprintf(&text, ", from %s", exactTime(query.From.UTC()))
	}
	if query.Until < ledger.MaxTime {
		fmt.Fprintf(&text, ", before %s", exactTime(query.Until.UTC()))
	}
	fmt.Fprintf(&text, ".\nThe export is complete up to the checkpoint below, whose ledger time is %s.\n", exactTime(c.Time))
	if query.Until < ledger.MaxTime && query.Until > ledger.TimeOf(c.Time) {
		text.WriteString("The period ends after that, so it may still gain records.\n")
	}
	if j.withheld > 0 {
		fmt.Fprintf(&text, "The node withheld the body of %s, marked as withheld.\n", counted(j.withheld, "record"))
	}
	return text.String()
}

// recordLines writes records as JSON Lines.
type recordLines struct {
	*bufio.Writer
	encoder *jsontext.Encoder
}

func newRecordLines(out io.Writer) recordLines {
	buffered := bufio.NewWriter(out)
	return recordLines{buffered, jsontext.NewEncoder(buffered)}
}

func (l recordLines) Write(leaf *proof.Leaf) error {
	return json.MarshalEncode(l.encoder, &struct {
		proof.Record
		Withheld bool `json:"withheld,omitzero"`
	}{leaf.Show(), leaf.Withheld})
}
