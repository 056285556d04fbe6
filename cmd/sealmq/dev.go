package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/examples"
	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger"
)

func newDevCommand() *cobra.Command {
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole network in this process, keeping its data between runs",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			homes, err := openDevNetwork(cmd, network)
			if err != nil {
				return err
			}
			tuneGC()
			err = node.Run(cmd.Context(), homes, newLogger(cmd.ErrOrStderr()), func() { welcome(cmd.OutOrStdout(), network.Dir, homes) })
			if errors.Is(err, syscall.EADDRINUSE) {
				return fmt.Errorf("%w\nTo move every node's port, give --mqtt-port, --http-port or --p2p-port", err)
			}
			return err
		},
	}
	network.register(cmd, "sealmq-dev")
	return cmd
}

// openDevNetwork makes the network on the first run. Later runs may change its ports and access files, and nothing else.
func openDevNetwork(cmd *cobra.Command, network networkFlags) (homes []*node.Home, err error) {
	if network.Contracts, err = node.ReadContracts(network.contractPaths); err != nil {
		return nil, err
	}
	if !network.Exists() {
		if len(network.Contracts) == 0 {
			network.Contracts = []node.ContractFile{{Name: "cold-chain.yaml", Source: examples.ColdChain}}
		}
		if err := network.Write(); err != nil {
			return nil, err
		}
	}
	given := cmd.Flags().Changed
	for flag, port := range map[string]*int{"mqtt-port": &network.Ports.MQTT, "http-port": &network.Ports.HTTP, "p2p-port": &network.Ports.P2P} {
		if !given(flag) {
			*port = 0
		}
	}
	if homes, err = network.OpenHomes(); err != nil {
		return nil, err
	}
	const advice = "choose another --dir, or delete this one to start afresh"
	if given("nodes") && len(homes) != network.Nodes {
		return nil, fmt.Errorf("%s holds a network of %d nodes: %s", network.Dir, len(homes), advice)
	}
	same := func(file node.ContractFile, source string) bool { return string(file.Source) == source }
	if given("contract") && !slices.EqualFunc(network.Contracts, homes[0].Genesis.Contracts, same) {
		return nil, fmt.Errorf("%s holds a network with other contracts: %s", network.Dir, advice)
	}
	return homes, nil
}

func welcome(out io.Writer, dir string, homes []*node.Home) {
	fmt.Fprintf(out, "sealmq is running, with its data in %s. %s\n\n", dir, tolerance(len(homes)))
	for _, home := range homes {
		fmt.Fprintf(out, "  %s (%s)  mqtt://%s  http://%s\n", home.Self.Name, home.Self.Member, home.Config.MQTT.Listen, home.Config.HTTP.Listen)
	}
	at := func(home *node.Home) string {
		host, port, _ := net.SplitHostPort(home.Config.MQTT.Listen)
		return fmt.Sprintf("-h %s -p %s", host, port)
	}
	fmt.Fprintf(out, "\nSubscribe on one node, and publish on another:\n\n")
	fmt.Fprintf(out, "  mosquitto_sub %s -v -t '#' -t '$ledger/#'\n", at(homes[len(homes)-1]))
	fmt.Fprintf(out, "  mosquitto_pub %s -q 1 -t fleet/truck1/temp -m 4.5\n\n", at(homes[0]))
	if homes[0].Config.PasswordFile != "" {
		fmt.Fprint(out, "The nodes have a password file, so add -u USER -P PASSWORD.\n")
	}
	if hasExample(homes[0].Genesis) {
		fmt.Fprint(out, "The example contract covers fleet/+/temp: it accepts 4.5, flags 11 and rejects 400.\n")
	}
	fmt.Fprint(out, "Press Ctrl-C to stop.\n")
}

func hasExample(genesis *ledger.Genesis) bool {
	return slices.Contains(genesis.Contracts, string(examples.ColdChain))
}
