package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/ledger/rpc"
)

func newCharterCommand() *cobra.Command {
	var flags queryFlags
	cmd := &cobra.Command{
		Use:   "charter",
		Short: "Print a network's members, nodes and rights as they stand",
		Long:  "Print a network's members, nodes and rights as they stand. \"sealmq contract list\" prints its contracts.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ask := func(c *rpc.Client) (*governance.Charter, error) { return c.GetCharter(cmd.Context()) }
			return runQuery(cmd.OutOrStdout(), &flags, ask, showCharter)
		},
	}
	flags.addTo(cmd)
	return cmd
}

func showCharter(out io.Writer, c *governance.Charter) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = printable(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	fmt.Fprintf(table, "Network %s, under rules version %d.\n%s\n", printable(c.ChainID), c.Rules, tolerance(len(c.Validators())))
	if c.Open {
		fmt.Fprintln(table, "It is open: anyone may publish and read anywhere.")
	}
	fmt.Fprintln(table, "\nMEMBER\tKEY")
	for _, name := range c.MemberNames() {
		row(name, keyText(c.Members[name].Key))
	}
	fmt.Fprintln(table, "\nNODE\tMEMBER\tROLE\tADDRESS\tKEY")
	for _, n := range c.NodeList() {
		row(n.Name, n.Member, founding.Role(n.Validator), n.Address, keyText(n.Key))
	}
	fmt.Fprintln(table, "\nTOPICS\tMEMBER\tRIGHT")
	for _, namespace := range slices.Sorted(maps.Keys(c.Namespaces)) {
		row(namespace+"/#", c.Namespaces[namespace], "owner")
	}
	for _, g := range c.Grants {
		row(g.Topics, g.Member, string(g.Access))
	}
	heading := "\nMEMBER\tSETTING\n"
	for _, name := range c.MemberNames() {
		for _, setting := range memberSettings(c.Members[name]) {
			fmt.Fprint(table, heading)
			heading = ""
			row(name, setting)
		}
	}
	return table.Flush()
}

func memberSettings(m governance.Member) (settings []string) {
	if len(m.Hosts) > 0 {
		settings = append(settings, "also served by "+strings.Join(m.Hosts, ", "))
	}
	if m.Quota != (governance.Quota{}) {
		settings = append(settings, "may publish "+describeQuota(m.Quota))
	}
	for _, ca := range describeCAs(m.Trust.CAs) {
		settings = append(settings, "trusts "+ca)
	}
	if n := len(m.Trust.Revoked); n > 0 {
		settings = append(settings, fmt.Sprintf("certificates revoked: %d", n))
	}
	if m.Trust.Issuer != "" {
		settings = append(settings, fmt.Sprintf("accepts tokens from %q for %q", m.Trust.Issuer, m.Trust.Audience))
	}
	return settings
}
