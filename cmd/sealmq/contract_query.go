package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/ledger/rpc"
)

func newContractListCommand() *cobra.Command {
	var flags queryFlags
	cmd := &cobra.Command{
		Use:   "list [NAME]",
		Short: "List a network's contracts and their past versions",
		Long:  "List a network's contracts and their past versions. --json has the source of each.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ask := func(c *rpc.Client) (*rpc.ContractList, error) {
				return c.GetContracts(cmd.Context(), strings.Join(args, ""))
			}
			return runQuery(cmd.OutOrStdout(), &flags, ask, showContracts)
		},
	}
	flags.addTo(cmd)
	return cmd
}

func showContracts(out io.Writer, list *rpc.ContractList) error {
	if len(list.Contracts) == 0 {
		_, err := fmt.Fprintln(out, "This network has no contracts.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tVERSION\tSTATUS\tRECORD\tTOPICS\tPARTIES")
	for _, c := range list.Contracts {
		status := "past"
		if c.InForce {
			status = "in force"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%s\t%s\n", printable(c.Name), c.Version, status, c.Index, printable(strings.Join(c.Topics, ", ")), printable(strings.Join(c.Parties, ", ")))
	}
	return table.Flush()
}

func newContractStateCommand() *cobra.Command {
	var flags queryFlags
	var query rpc.StateQuery
	cmd := &cobra.Command{
		Use:     "state NAME [KEY]",
		Short:   "Show what a contract keeps, and which deadlines are running",
		Example: "  sealmq contract state cold-chain\n  sealmq contract state cold-chain truck1",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return errors.New("give a contract's name, and a key if you want only one; `sealmq contract list` prints the names")
			}
			if query.Contract = args[0]; len(args) == 2 {
				query.Key = &args[1]
			}
			ask := func(c *rpc.Client) (*rpc.StatePage, error) {
				page, err := c.GetContractState(cmd.Context(), query)
				if err == nil && query.Key != nil && len(page.States) == 0 {
					err = fmt.Errorf("%s keeps nothing for the key %q; `sealmq contract state %[1]s` lists the keys", query.Contract, *query.Key)
				}
				return page, err
			}
			return runQuery(cmd.OutOrStdout(), &flags, ask, showStates)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&query.From, "from", "", "start at this `KEY`")
	cmd.Flags().IntVar(&query.Limit, "limit", rpc.MaxStates, "show at most `N` keys")
	return cmd
}

func showStates(out io.Writer, page *rpc.StatePage) error {
	if len(page.States) == 0 {
		_, err := fmt.Fprintf(out, "%s has no state to show at height %d.\n", printable(page.Contract), page.Height)
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tLAST MESSAGE\tSTATE\tDEADLINES")
	for _, s := range page.States {
		var fields, deadlines []string
		for _, name := range slices.Sorted(maps.Keys(s.Fields)) {
			fields = append(fields, name+"="+string(s.Fields[name]))
		}
		for _, name := range slices.Sorted(maps.Keys(s.Deadlines)) {
			deadlines = append(deadlines, name+" due "+s.Deadlines[name].Format(time.RFC3339))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(s.Key), s.LastMessage.Format(time.RFC3339), printable(strings.Join(fields, " ")), printable(strings.Join(deadlines, ", ")))
	}
	if page.Next != "" {
		fmt.Fprintf(table, "More keys follow: add --from %q\n", page.Next)
	}
	return table.Flush()
}
