package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/internal/textfile"
)

func newContractCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "contract",
		Short: "Check, test and try contracts, and show those of a network",
		// Without these two, cobra would answer a misspelt subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newContractCheckCommand(), newContractTestCommand(), newContractTryCommand(), newContractListCommand(), newContractStateCommand())
	return cmd
}

func loadContract(path string) (*contracts.Contract, error) {
	source, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the contract: %w", err)
	}
	return contracts.Parse(path, source)
}

// testSuffix comes before the extension in the name of a contract's test file.
const testSuffix = ".test"

// pairOf returns the contract and the test file that path is one of.
func pairOf(path string) (contract, tests string) {
	extension := filepath.Ext(path)
	stem := strings.TrimSuffix(strings.TrimSuffix(path, extension), testSuffix)
	return stem + extension, stem + testSuffix + extension
}

// contractPaths names each contract once, though a pattern such as *.yaml brings in its test file too.
func contractPaths(cmd *cobra.Command, args []string) (paths []string, err error) {
	if len(args) == 0 {
		return nil, errors.New("give one or more contract files, as in `" + cmd.CommandPath() + " cold-chain.yaml`")
	}
	seen := map[string]bool{}
	for _, arg := range args {
		if path, _ := pairOf(arg); !seen[filepath.Clean(path)] {
			seen[filepath.Clean(path)], paths = true, append(paths, path)
		}
	}
	return paths, nil
}
