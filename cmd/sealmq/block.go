package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
)

func newBlockCommand() *cobra.Command {
	var flags queryFlags
	cmd := &cobra.Command{
		Use:     "block HEIGHT",
		Short:   "Print a block and its records",
		Long:    "Print a block and its records. Long payloads are cut short; --json has every field in full.",
		Example: "  sealmq block 1\n  sealmq block $(sealmq height) --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one height, as in `sealmq block 1`; `sealmq height` prints the newest")
			}
			height, err := strconv.ParseUint(args[0], 10, 64)
			if err != nil || height == 0 {
				return fmt.Errorf("%q is not a height: give a whole number from 1 up", args[0])
			}
			ask := func(c *rpc.Client) (*rpc.Block, error) { return c.GetBlock(cmd.Context(), height) }
			return runQuery(cmd.OutOrStdout(), &flags, ask, showBlock)
		},
	}
	flags.addTo(cmd)
	return cmd
}

func showBlock(w io.Writer, block *rpc.Block) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "block    %d\ntime     %s\nhash     %s\nroot     %s\nrecords  %d (%d in the ledger so far)\n",
		block.Height, block.Time.Format(time.RFC3339Nano), block.Hash, block.Root, len(block.Records), block.Size)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(block.Records) > 0 {
		fmt.Fprint(table, "\nINDEX\tMEMBER\tTOPIC\tVERDICT\tPAYLOAD\n")
	}
	for _, r := range block.Records {
		verdict := r.Verdict.String()
		if breaches := ledger.Breaches(r.Checks); breaches != "" {
			verdict += ": " + printable(breaches)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", r.Index, printable(r.Member), preview([]byte(r.Topic)), verdict, preview(r.Payload))
	}
	return errors.Join(table.Flush(), out.Flush())
}
