package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
)

func newContractCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "check FILE...",
		Short:   "Check contracts, alone and together, and say what each does",
		Example: "  sealmq contract check examples/cold-chain.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := contractPaths(cmd, args)
			if err != nil {
				return err
			}
			var all []contracts.InForce
			for _, path := range paths {
				contract, fault := loadContract(path)
				all, err = append(all, contracts.InForce{Contract: contract}), errors.Join(err, fault)
			}
			if err != nil {
				return err
			}
			if _, err := contracts.NewSet(all); err != nil {
				return fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
			}
			for i, path := range paths {
				showOutline(cmd.OutOrStdout(), path, all[i].Contract)
			}
			return nil
		},
	}
}

func showOutline(out io.Writer, path string, c *contracts.Contract) {
	line := func(label, text string) { fmt.Fprintf(out, "  %-8s %s\n", label, printable(text)) }
	o := c.Outline()
	fmt.Fprintf(out, "%s: %s is valid\n", path, c.Name)
	line("covers", strings.Join(c.Topics, ", "))
	if len(c.Parties) > 0 {
		line("parties", strings.Join(c.Parties, ", "))
	}
	if len(o.Fields) > 0 {
		kept := strings.Join(o.Fields, ", ") + " for each " + o.Key
		if o.ForgetAfter > 0 {
			kept += ", until " + plainDuration(o.ForgetAfter) + " after its last message"
		}
		line("keeps", kept)
	}
	for _, r := range o.Rules {
		label, does := "flags", "unless "+r.Require
		if r.Otherwise == ledger.Rejected {
			label = "rejects"
		}
		if r.Schema {
			does = "unless the payload matches its schema"
		} else if r.Require == "" {
			label, does = "acts", plainEffects(r.Effects)
		}
		line(label, r.Name+": "+clause("when ", r.When, ", ")+does)
	}
	for _, d := range o.Deadlines {
		waits := clause("while ", d.While, ", ") + "at most " + plainDuration(d.Limit)
		if d.Renewed {
			waits += " for each next message"
		}
		line("waits", d.Name+": "+waits+clause("; if missed, ", plainEffects(d.Effects), ""))
	}
}

// clause is empty if text is.
func clause(before, text, after string) string {
	if text == "" {
		return ""
	}
	return before + text + after
}

func plainEffects(e contracts.Effects) string {
	return strings.TrimPrefix(clause("sets ", strings.Join(e.Sets, ", "), "")+clause(" and emits on ", e.Emits, ""), " and ")
}

// plainDuration writes 15m and 90d, as a contract would.
func plainDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}
