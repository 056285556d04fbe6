package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sealmq/sealmq/contracts/trial"
	"github.com/sealmq/sealmq/internal/readings"
	"github.com/sealmq/sealmq/ledger"
)

func newContractTryCommand() *cobra.Command {
	var (
		options readings.Options
		url     string
		format  reportFormat
	)
	fileFlags := readingsFlags(&options)
	var login credentialFlags
	cmd := &cobra.Command{
		Use:   "try FILE [READINGS]",
		Short: "Show what a contract would make of a file of readings, or of a ledger's history",
		Long: "Show what a contract would have flagged, rejected and emitted. Nothing is published.\n" +
			"READINGS is a CSV or JSON Lines file with a time, a topic and a value in each row; without it, standard input is read.",
		Example: "  sealmq contract try examples/cold-chain.yaml examples/cold-chain.csv\n" +
			"  sealmq contract try cold-chain.yaml logger.csv --topic fleet/truck1/temp\n" +
			"  sealmq contract try cold-chain.yaml --rpc http://127.0.0.1:8080",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return errors.New("give a contract and a file of readings, as in `sealmq contract try cold-chain.yaml readings.csv`")
			}
			hasFile := len(args) == 2
			fileFlags.VisitAll(func(f *pflag.Flag) { hasFile = hasFile || f.Changed })
			if url != "" && hasFile {
				return errors.New("--rpc reads a ledger's history, so leave out the file of readings and its flags")
			}
			contract, err := loadContract(args[0])
			if err != nil {
				return err
			}
			report := newReport(cmd.OutOrStdout(), contract, format)
			run, err := trial.NewRun(contract, report.observe)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			var notes []string
			if url != "" {
				err = tryHistory(cmd.Context(), &login, url, run, report)
			} else {
				notes, err = tryReadings(cmd, args[1:], options, run, report)
			}
			if err != nil {
				return errors.Join(err, report.out.Flush())
			}
			return report.finish(cmd.ErrOrStderr(), notes)
		},
	}
	cmd.Flags().StringVar(&url, "rpc", "", "try the history of the node at this `URL` in place of a file")
	cmd.Flags().BoolVar(&format.asJSON, "json", false, "print JSON Lines: one for each finding, and then the summary")
	cmd.Flags().BoolVar(&format.summaryOnly, "summary", false, "print only the summary")
	cmd.Flags().AddFlagSet(fileFlags)
	login.addTo(cmd)
	return cmd
}

func readingsFlags(o *readings.Options) *pflag.FlagSet {
	flags := pflag.NewFlagSet("readings", pflag.ContinueOnError)
	flags.StringVar(&o.Topic, "topic", "", "the `TOPIC` of every row; {name} stands for the cell in that column")
	flags.StringVar(&o.Member, "member", trial.DefaultMember, "the `MEMBER` of rows that name none")
	flags.StringVar(&o.Device, "device", "", "the `DEVICE` of rows that name none")
	flags.StringVar(&o.TimeColumn, "time-column", "", "`NAME` of the column with the time")
	flags.StringVar(&o.TopicColumn, "topic-column", "", "`NAME` of the column with the topic")
	flags.StringVar(&o.MemberColumn, "member-column", "", "`NAME` of the column with the member")
	flags.StringVar(&o.DeviceColumn, "device-column", "", "`NAME` of the column with the device")
	flags.StringArrayVar(&o.ValueColumns, "value-column", nil, "`NAME` of the column with the value; repeat it to make a JSON object")
	flags.StringVar(&o.DateOrder, "date-order", "", "`ORDER` of dates such as 01/02/2026: dmy, mdy or ymd")
	flags.StringVar(&o.Decimal, "decimal", "", "decimal `MARK` of numbers such as 1,234: point or comma")
	flags.StringVar(&o.UTCOffset, "utc-offset", "", "`OFFSET` of times that state none, such as +01:00 (default UTC)")
	return flags
}

func tryReadings(cmd *cobra.Command, paths []string, options readings.Options, run *trial.Run, report *report) (notes []string, err error) {
	name, input := "standard input", os.Stdin
	if len(paths) > 0 && paths[0] != "-" {
		name = paths[0]
		if input, err = os.Open(name); err != nil {
			return nil, fmt.Errorf("cannot read the readings: %w", err)
		}
		defer input.Close()
	} else if info, err := input.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return nil, errors.New("give a file of readings after the contract, pipe one in, or name a node with --rpc")
	}
	return readings.Read(cmd.Context(), name, input, options, func(r *readings.Reading) error {
		report.place = place{Line: r.Line}
		err := run.Publish(&ledger.Record{
			Header: ledger.Header{Kind: ledger.KindPublish, Time: r.Time, Topic: r.Topic, Member: r.Member},
			Body:   ledger.Body{Received: r.Time, Device: r.Device, Payload: r.Payload},
		})
		return errors.Join(err, report.err, cmd.Context().Err())
	})
}

// tryHistory replays what clients published, whatever its verdict was, up to the block that is newest now.
func tryHistory(ctx context.Context, login *credentialFlags, url string, run *trial.Run, report *report) error {
	client, err := login.client(url)
	if err != nil {
		return err
	}
	head, err := client.GetCurrentBlockHeight(ctx)
	if err != nil {
		return errors.New(printable(err.Error()))
	}
	for height := uint64(1); height <= head.Height && report.err == nil; height++ {
		block, err := client.GetBlock(ctx, height)
		if err != nil {
			return fmt.Errorf("block %d: %s", height, printable(err.Error()))
		}
		for _, record := range block.Records {
			if record.Kind != ledger.KindPublish && record.Kind != ledger.KindWill {
				continue
			}
			leaf, err := record.Leaf()
			if err != nil {
				return fmt.Errorf("record %d: %w", record.Index, err)
			}
			if leaf.Withheld && run.Covers(leaf.Topic) {
				return fmt.Errorf("the node withholds the payload of record %d on %s, so the result would be wrong; ask a node that lets you read it", leaf.Index, printable(leaf.Topic))
			}
			report.place = place{Index: leaf.Index}
			if err := run.Publish(&leaf.Record); err != nil {
				return err
			}
		}
	}
	return run.AdvanceTo(ledger.TimeOf(head.Time))
}
