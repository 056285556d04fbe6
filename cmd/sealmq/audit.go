package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/internal/durable"
	"github.com/sealmq/sealmq/ledger/audit"
)

const (
	followInterval = time.Second
	// saveInterval bounds the work that a killed --follow must do again.
	saveInterval = 30 * time.Second
)

// auditJob is one use of the audit command.
type auditJob struct {
	auditorFlags
	resumePath string
	follow     bool

	network  *audit.Network
	nodes    []audit.Node
	auditor  *audit.Auditor
	out, log io.Writer
}

func newAuditCommand() *cobra.Command {
	var job auditJob
	cmd := &cobra.Command{
		Use:   "audit --genesis FILE --rpc URL",
		Short: "Check the whole ledger, trusting no node",
		Long: "Read the whole ledger from a node and check it against the genesis file: the signatures, the tree,\n" +
			"each record's place, time and sender, each topic's sequence, and every verdict, by running the contracts again.\n" +
			"The exit status is 0 only if it holds. Otherwise the first bad record is named.",
		Example: "  sealmq audit --genesis genesis.json --rpc http://127.0.0.1:8080\n" +
			"  sealmq audit --genesis genesis.json --rpc http://127.0.0.1:8080 --rpc http://127.0.0.1:8081 --resume audit.json --max-age 5m --follow",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			job.out, job.log = cmd.OutOrStdout(), cmd.ErrOrStderr()
			if err := job.prepare(); err != nil {
				return err
			}
			return errors.Join(job.run(cmd.Context()), job.save())
		},
	}
	job.addTo(cmd, "`URL` of a node's HTTP port; repeat it to compare nodes")
	cmd.Flags().StringVar(&job.resumePath, "resume", "", "go on from the audit saved in this `FILE`, if it exists, and save this one there")
	cmd.Flags().BoolVar(&job.follow, "follow", false, "keep checking new records until interrupted")
	return cmd
}

func (j *auditJob) prepare() (err error) {
	if j.network, j.nodes, err = j.open(); err != nil {
		return err
	}
	if err := checkDestination(j.resumePath); err != nil {
		return fmt.Errorf("--resume: %w", err)
	}
	saved, err := os.ReadFile(j.resumePath)
	if errors.Is(err, fs.ErrNotExist) {
		j.auditor, err = audit.NewAuditor(j.network)
		return err
	}
	if err == nil {
		j.auditor, err = audit.Resume(j.network, saved)
	}
	if err != nil {
		return fmt.Errorf("--resume: cannot go on from %s: %s\nName a new file to audit from the start", j.resumePath, printable(err.Error()))
	}
	return nil
}

func (j *auditJob) save() error {
	if j.resumePath == "" {
		return nil
	}
	saved, err := j.auditor.Save()
	if err == nil && saved != nil {
		err = durable.WriteFile(j.resumePath, saved)
	}
	if err != nil {
		return fmt.Errorf("--resume: the audit is not saved: %w", err)
	}
	return nil
}

func (j *auditJob) run(ctx context.Context) error {
	tuneGC()
	progress := newAuditProgress(j.log)
	j.auditor.Progress = progress.show
	asked := time.Now()
	report, err := j.auditor.Run(ctx, j.nodes...)
	progress.erase()
	j.auditor.Progress = nil
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("the audit was interrupted; with --resume it goes on from where it stopped")
	case err != nil:
		return j.failed(err)
	case len(report.Silent) > 0 && !j.follow:
		return fromNetwork(fmt.Errorf("the %d records from %s hold, but not every node could be compared: %w", report.Tally.Records, report.Name, report.Silent[0]))
	}
	if err := j.checkAges(report, asked); err != nil {
		return fmt.Errorf("the %d records shown hold, but %w", report.Tally.Records, err)
	}
	if _, err := io.WriteString(j.out, describeAudit(j.network, report, asked)); err != nil || !j.follow {
		return err
	}
	return j.keepUp(ctx, report)
}

// failed explains why an audit ended. It writes out the evidence of a fork, which a node may never show again.
func (j *auditJob) failed(err error) error {
	fork, forked := errors.AsType[*audit.Fork](err)
	if !forked {
		return fromNetwork(err)
	}
	lines := jsontext.NewEncoder(j.out)
	return errors.Join(
		fmt.Errorf("%w\nThe two signed checkpoints are the last two lines of standard output", fromNetwork(err)),
		json.MarshalEncode(lines, fork.Older.Checkpoint.Checkpoint), json.MarshalEncode(lines, fork.Newer.Checkpoint.Checkpoint),
	)
}

func (j *auditJob) checkAges(report *audit.Report, asked time.Time) error {
	for _, view := range report.Views {
		if err := j.checkAge(view, asked); err != nil {
			return err
		}
	}
	return nil
}

// keepUp audits what is added until ctx ends. It waits for nodes that are down, for as long as --max-age allows.
func (j *auditJob) keepUp(ctx context.Context, last *audit.Report) error {
	var trouble string
	var savedAt time.Time
	for {
		if time.Since(savedAt) > saveInterval {
			if err := j.save(); err != nil {
				return err
			}
			savedAt = time.Now()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
		asked := time.Now()
		report, silence := j.auditor.Run(ctx, j.nodes...)
		switch {
		case silence == nil:
			if err := j.showAdded(last, report, asked); err != nil {
				return err
			}
			last, silence = report, errors.Join(report.Silent...)
		case ctx.Err() != nil && errors.Is(silence, ctx.Err()):
			return nil
		case !errors.Is(silence, audit.ErrNoAnswer):
			return j.failed(silence)
		}
		if err := j.checkAges(last, asked); err != nil {
			return err
		}
		trouble = j.showTrouble(trouble, silence)
	}
}

func (j *auditJob) showAdded(last, report *audit.Report, asked time.Time) error {
	was, is := last.Tally, report.Tally
	if is.Records == was.Records {
		return nil
	}
	_, err := fmt.Fprintf(j.out, "%s  the ledger holds up to record %d: %d new, %d flagged, %d rejected, %d withheld; the checkpoint is %s\n",
		report.Checkpoint.SignedAt().Format(time.RFC3339), is.Records-1, is.Records-was.Records,
		is.Flagged-was.Flagged, is.Rejected-was.Rejected, is.Withheld-was.Withheld, describeAge(report.Checkpoint, asked))
	return err
}

// showTrouble says when nodes stop or start answering, and returns what it now knows.
func (j *auditJob) showTrouble(known string, silence error) string {
	if silence == nil {
		if known != "" {
			fmt.Fprintln(j.log, "Every node answers again.")
		}
		return ""
	}
	if silence.Error() != known {
		fmt.Fprintf(j.log, "Still following, with %s\n", printable(silence.Error()))
	}
	return silence.Error()
}

func describeAudit(network *audit.Network, report *audit.Report, asked time.Time) string {
	var text strings.Builder
	t := report.Tally
	fmt.Fprintf(&text, "The ledger holds: %s, of which %d flagged and %d rejected.\n", counted(t.Records, "record"), t.Flagged, t.Rejected)
	text.WriteString("Each is in its place and in time order, from a node of its member, with no gap in any topic.\n")
	if t.Withheld > 0 {
		fmt.Fprintf(&text, "The node withheld the body of %s. Their headers are checked.\n", counted(t.Withheld, "record"))
	}
	if len(t.Blinded) == 0 {
		text.WriteString("Running the contracts again gave the same verdicts, emitted messages and missed deadlines.\n")
	} else {
		fmt.Fprintf(&text, "So %s could not be checked, under the contracts %s. Running the other contracts again gave the same verdicts.\n",
			counted(t.Unjudged, "verdict"), strings.Join(t.Blinded, ", "))
	}
	if report.Before > 0 {
		fmt.Fprintf(&text, "It extends the ledger of the saved audit, which had checked %d of them.\n", report.Before)
	}
	fmt.Fprintf(&text, "\n%s", describeCheckpoint(network, report.Checkpoint))
	fmt.Fprintf(&text, "The checkpoint is %s. The records came from %s.\n", describeAge(report.Checkpoint, asked), report.Name)
	if len(report.Views) > 1 {
		fmt.Fprintf(&text, "\nThese %d nodes show the same ledger:\n", len(report.Views))
		for _, view := range report.Views {
			fmt.Fprintf(&text, "  %s  %s, in a checkpoint that is %s\n", view.Name, counted(view.Checkpoint.Size, "record"), describeAge(view.Checkpoint, asked))
		}
	}
	return text.String()
}
