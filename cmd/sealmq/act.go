package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
)

func newActCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "act",
		Short: "Change a network's members, rights and contracts, by the approval of those concerned",
		Long: "An act is a file that describes one change to the network. Anyone proposes it and sends it round.\n" +
			"Each member concerned reads it and approves it with its member key, which needs no connection.\n" +
			"Anyone then submits it, and it takes effect on every node at one index of the ledger.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newActProposeCommand(), newActShowCommand(), newActApproveCommand(), newActSubmitCommand(), newActListCommand())
	return cmd
}

func newActShowCommand() *cobra.Command {
	var flags queryFlags
	cmd := &cobra.Command{
		Use:   "show FILE...",
		Short: "Say in plain words what an act does and, with --rpc, whose approval it needs and has",
		Args:  explainArgs(cobra.MinimumNArgs(1), "an act, or several copies of one"),
		RunE: func(cmd *cobra.Command, args []string) error {
			act, err := readAct(args...)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if !flags.asJSON {
				showAct(out, act)
			}
			if !flags.asJSON && !cmd.Flags().Changed("rpc") {
				names := make([]string, len(act.Approvals))
				for i, approval := range act.Approvals {
					names[i] = approval.Member
				}
				_, err := fmt.Fprintf(out, "\nIt has signatures under the names %q. Add --rpc to check them, and to see whose it needs.\n", names)
				return err
			}
			ask := func(c *rpc.Client) (*governance.Standing, error) { return c.ReviewAct(cmd.Context(), act) }
			return runQuery(out, &flags, ask, func(out io.Writer, s *governance.Standing) error {
				showStanding(out, s)
				return nil
			})
		},
	}
	flags.addTo(cmd)
	rpcFlag := cmd.Flag("rpc")
	rpcFlag.DefValue, rpcFlag.Usage = "", "ask the node at this `URL` whose approval the act needs and has"
	return cmd
}

func newActSubmitCommand() *cobra.Command {
	var flags queryFlags
	cmd := &cobra.Command{
		Use:   "submit FILE...",
		Short: "Put an approved act in force, gathering the approvals from all its copies",
		Args:  explainArgs(cobra.MinimumNArgs(1), "an act, or several copies of one"),
		RunE: func(cmd *cobra.Command, args []string) error {
			act, err := readAct(args...)
			if err != nil {
				return err
			}
			ask := func(c *rpc.Client) (*rpc.Record, error) { return c.SubmitAct(cmd.Context(), act) }
			return runQuery(cmd.OutOrStdout(), &flags, ask, func(out io.Writer, r *rpc.Record) error {
				_, err := fmt.Fprintf(out, "%s\nThe act took effect at index %d, in block %d.\n", headline(&act.Terms), r.Index, r.Height)
				return err
			})
		},
	}
	flags.addTo(cmd)
	return cmd
}

func newActListCommand() *cobra.Command {
	var flags queryFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the acts that have taken effect",
		Long:  "List the acts that have taken effect. --json has each record, whose payload is the act's file.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ask := func(c *rpc.Client) (records []rpc.Record, err error) {
				for record, err := range c.Records(cmd.Context(), rpc.Query{Topic: ledger.ActTopicPrefix + "#"}) {
					if err != nil {
						return nil, err
					}
					records = append(records, record)
				}
				return records, nil
			}
			return runQuery(cmd.OutOrStdout(), &flags, ask, showActs)
		},
	}
	flags.addTo(cmd)
	return cmd
}

func showActs(out io.Writer, records []rpc.Record) error {
	if len(records) == 0 {
		_, err := fmt.Fprintln(out, "No act has taken effect: the network is as it was founded.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "INDEX\tTIME\tDIGEST\tACT")
	for _, r := range records {
		digest, words := "-", printable(r.Topic)+" (you may not read it)"
		if r.Content != nil {
			act, err := governance.ParseAct(r.Payload)
			if err != nil {
				return fmt.Errorf("record %d: %w", r.Index, fromNetwork(err))
			}
			digest, words = act.Digest().String(), headline(&act.Terms)
		}
		fmt.Fprintf(table, "%d\t%s\t%.12s\t%s\n", r.Index, r.Time.Format(time.RFC3339), digest, words)
	}
	return table.Flush()
}
