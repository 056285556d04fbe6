package main

import (
	"fmt"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/internal/node"
)

// networkFlags are the flags that dev and testnet share.
type networkFlags struct {
	node.Testnet
	contractPaths []string
}

func (f *networkFlags) register(cmd *cobra.Command, defaultDir string) {
	flags := cmd.Flags()
	flags.IntVar(&f.Nodes, "nodes", 4, "number of validators")
	flags.StringVar(&f.Dir, "dir", defaultDir, "directory for the network's files")
	flags.IntVar(&f.Ports.MQTT, "mqtt-port", node.DefaultPorts.MQTT, "MQTT port of node 0; node i listens on this plus i")
	flags.IntVar(&f.Ports.HTTP, "http-port", node.DefaultPorts.HTTP, "HTTP port of node 0")
	flags.IntVar(&f.Ports.P2P, "p2p-port", node.DefaultPorts.P2P, "consensus port of node 0")
	flags.StringArrayVar(&f.contractPaths, "contract", nil, "contract `file` in force from the first block (repeatable)")
	flags.StringVar(&f.PasswordFile, "password-file", "", "Mosquitto password `file`; every node then requires a log-in")
	flags.StringVar(&f.ACLFile, "acl-file", "", "Mosquitto ACL `file`; every node then allows only what it grants")
}

func newTestnetCommand() *cobra.Command {
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "testnet",
		Short: "Write the files of an open network on this machine, to run with start",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if network.Contracts, err = node.ReadContracts(network.contractPaths); err != nil {
				return err
			}
			if err := network.Write(); err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			fmt.Fprintf(out, "Wrote %s. %s Start each node:\n\n", network.GenesisPath(), tolerance(network.Nodes))
			for i := range network.Nodes {
				fmt.Fprintf(out, "  sealmq start --home %s\n", shellquote.Join(network.HomeDir(i)))
			}
			return nil
		},
	}
	network.register(cmd, "sealmq-testnet")
	return cmd
}

func tolerance(validators int) string {
	if validators < 4 {
		return "With fewer than 4 validators, the network stops if any fails."
	}
	return fmt.Sprintf("Of its %d validators, %d may fail.", validators, (validators-1)/3)
}
