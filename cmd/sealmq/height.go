package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/ledger/rpc"
)

func newHeightCommand() *cobra.Command {
	var flags queryFlags
	cmd := &cobra.Command{
		Use:     "height",
		Short:   "Print the height of a node's newest block",
		Example: "  sealmq height\n  sealmq block $(sealmq height)",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ask := func(c *rpc.Client) (*rpc.Head, error) { return c.GetCurrentBlockHeight(cmd.Context()) }
			return runQuery(cmd.OutOrStdout(), &flags, ask, func(out io.Writer, head *rpc.Head) error {
				_, err := fmt.Fprintln(out, head.Height)
				return err
			})
		},
	}
	flags.addTo(cmd)
	return cmd
}
