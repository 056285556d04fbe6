package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger"
)

func newJoinCommand() *cobra.Command {
	joining := node.Joining{Config: node.DefaultConfig()}
	var fingerprint string
	cmd := &cobra.Command{
		Use:   "join GENESIS --fingerprint HEX",
		Short: "Check a genesis file, and make your node ready to start on its network",
		Long: "Check that a genesis file has the agreed fingerprint and your card unchanged, and write config.toml.\n" +
			"Get the fingerprint from the other members by another way than the file came, such as a phone call.",
		Args: argument("one genesis file"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if joining.Genesis, err = readAgreedGenesis(args[0], fingerprint); err != nil {
				return err
			}
			home, err := joining.Join()
			if err != nil {
				return fromNetwork(err)
			}
			out := cmd.OutOrStdout()
			if slices.Contains(home.Genesis.Nodes, home.Self) {
				fmt.Fprintf(out, "The fingerprint matches, and the file has your card unchanged. %s\n", tolerance(home.Genesis.Validators()))
			} else {
				fmt.Fprintln(out, "The fingerprint matches. The other nodes will let this one in once the act that names its key is in force.")
			}
			_, err = fmt.Fprintf(out, "Wrote config.toml for %s.\nNo client gets in without credentials, so add a user with \"sealmq user\". Then start the node:\n\n  sealmq start --home %s\n",
				founding.Describe(home.Self), shellquote.Join(home.Dir))
			return err
		},
	}
	flags, config := cmd.Flags(), &joining.Config
	flags.StringVar(&fingerprint, "fingerprint", "", "the genesis file's fingerprint in `HEX`, as the other members have it (required)")
	flags.StringVar(&joining.Dir, "home", ".", "the `DIRECTORY` in which you ran init")
	flags.BoolVar(&joining.ByAct, "by-act", false, "the node is not in the genesis file: an act adds it, or gives it this key")
	flags.StringVar(&config.MQTT.Listen, "mqtt-listen", config.MQTT.Listen, "`HOST:PORT` for MQTT clients")
	flags.StringVar(&config.HTTP.Listen, "http-listen", config.HTTP.Listen, "`HOST:PORT` for the RPC, WebSocket and explorer")
	flags.StringVar(&config.P2P.Listen, "p2p-listen", "", "`HOST:PORT` for the other nodes (default: the card's port)")
	flags.StringVar(&config.TLS.CertFile, "tls-cert", "", "serve MQTT and HTTP over TLS, with the certificate at this `PATH` from the home")
	flags.StringVar(&config.TLS.KeyFile, "tls-key", "", "the `PATH` of that certificate's key, from the home")
	return cmd
}

// readAgreedGenesis never reveals the fingerprint of a file that does not match, lest it be pasted in unchecked.
func readAgreedGenesis(path, fingerprint string) (*ledger.Genesis, error) {
	var agreed ledger.Hash
	if agreed.UnmarshalText([]byte(strings.Join(strings.Fields(fingerprint), ""))) != nil {
		return nil, errors.New("give with --fingerprint all 64 digits of the fingerprint that the other members have: it shows that you all have the same genesis file")
	}
	genesis, err := node.ReadGenesis(path)
	if err != nil {
		return nil, fromNetwork(err)
	}
	if genesis.Hash() != agreed {
		return nil, fmt.Errorf("%s does not have that fingerprint: check the digits; if they are right, it is not the file that the others have, so ask for it again", path)
	}
	if _, err := governance.Found(genesis); err != nil {
		return nil, fmt.Errorf("%s cannot found a network: %w", path, fromNetwork(err))
	}
	return genesis, nil
}
