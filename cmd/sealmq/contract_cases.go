package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/contracts/trial"
	"github.com/sealmq/sealmq/internal/textfile"
)

const exampleCase = `cases:
  - name: a warm reading is flagged
    steps:
      - publish: fleet/truck1/temp
        payload: 11
        verdict: flagged
        failed: [in-range]`

func newContractTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "test FILE...",
		Short:   "Run the cases written beside each contract",
		Long:    "Run the cases written beside each contract. Those of cold-chain.yaml are in cold-chain.test.yaml:\n\n" + exampleCase,
		Example: "  sealmq contract test examples/*.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := contractPaths(cmd, args)
			if err != nil {
				return err
			}
			out, total, failed := cmd.OutOrStdout(), 0, 0
			for _, path := range paths {
				cases, fault := loadCases(path)
				if fault != nil {
					err = errors.Join(err, fault)
					continue
				}
				fmt.Fprintln(out, path)
				for _, c := range cases {
					differences, fault := c.Play()
					if fault != nil {
						return fmt.Errorf("%s: %w", path, fault)
					}
					mark := "ok"
					if total++; differences != nil {
						mark, failed = "FAIL", failed+1
					}
					fmt.Fprintf(out, "  %-4s  %s\n", mark, printable(c.Name))
					for _, difference := range differences {
						fmt.Fprintf(out, "        %s\n", printable(difference))
					}
				}
			}
			if failed > 0 {
				err = errors.Join(err, fmt.Errorf("%d of %d cases failed", failed, total))
			}
			if err == nil {
				fmt.Fprintf(out, "%d of %[1]d cases passed\n", total)
			}
			return err
		},
	}
}

func loadCases(contractPath string) ([]trial.Case, error) {
	contract, err := loadContract(contractPath)
	if err != nil {
		return nil, err
	}
	_, path := pairOf(contractPath)
	source, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no tests: write %s, like this:\n\n%s", contractPath, path, exampleCase)
	} else if err != nil {
		return nil, err
	}
	return trial.ParseCases(path, source, contract)
}
