package main

import (
	"fmt"
	"io"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger"
)

func newGenesisCommand() *cobra.Command {
	var path string
	var contractPaths []string
	cmd := &cobra.Command{
		Use:   "genesis CARD...",
		Short: "Assemble the founders' cards into a network's genesis file",
		Long: "Assemble the founders' cards into a network's genesis file. It takes no private key, so anyone can do it.\n" +
			"The network denies by default: each member may publish and read only under its own name, until an act says more.",
		Example: "  sealmq genesis acme.card bolt.card cargo.card delta.card",
		Args:    explainArgs(cobra.MinimumNArgs(1), "the card of every founding node"),
		RunE: func(cmd *cobra.Command, args []string) error {
			genesis, err := assembleGenesis(args, contractPaths)
			if err != nil {
				return err
			}
			data, err := genesis.JSON()
			if err != nil {
				return err
			}
			if err := createPublicFile(path, data); err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if err := showGenesis(out, genesis); err != nil {
				return err
			}
			_, err = fmt.Fprintf(out, "\nWrote %s. Send it to every member. Each compares its fingerprint with the others, by phone or in person, and runs:\n\n"+
				"  sealmq join %s --fingerprint FINGERPRINT\n", path, shellquote.Join(path))
			return err
		},
	}
	cmd.Flags().StringVar(&path, "out", "genesis.json", "the `FILE` to write")
	cmd.Flags().StringArrayVar(&contractPaths, "contract", nil, "contract `FILE` in force from the first block (repeatable)")
	cmd.AddCommand(&cobra.Command{
		Use:   "show GENESIS",
		Short: "Print what a genesis file says, and its fingerprint",
		Args:  argument("one genesis file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			genesis, err := node.ReadGenesis(args[0])
			if err != nil {
				return fromNetwork(err)
			}
			return showGenesis(cmd.OutOrStdout(), genesis)
		},
	})
	return cmd
}

func assembleGenesis(cardPaths, contractPaths []string) (genesis *ledger.Genesis, err error) {
	cards := make([]*founding.Card, len(cardPaths))
	for i, path := range cardPaths {
		if cards[i], err = founding.ReadCard(path); err != nil {
			return nil, fromNetwork(err)
		}
	}
	if genesis, err = founding.Assemble(cards, time.Now()); err != nil {
		return nil, err
	}
	files, err := node.ReadContracts(contractPaths)
	if err != nil {
		return nil, err
	}
	return genesis, node.AddContracts(genesis, files)
}

func showGenesis(out io.Writer, genesis *ledger.Genesis) error {
	charter, err := governance.Found(genesis)
	if err != nil {
		return fromNetwork(err)
	}
	if err := showCharter(out, charter); err != nil {
		return err
	}
	for _, source := range genesis.Contracts {
		fmt.Fprintf(out, "\nThis contract is in force from the start:\n%s", quoted(source))
	}
	_, err = fmt.Fprintf(out, "\nFingerprint: %s\n", genesis.Hash())
	return err
}
