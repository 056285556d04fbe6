package main

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/internal/keyfile"
	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger"
)

// initFlags are the flags that init and init node share.
type initFlags struct {
	card               founding.Card
	dir, memberKeyPath string
	follower           bool
}

func (f *initFlags) addTo(cmd *cobra.Command, memberKeyUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&f.card.Member, "name", "", "your organisation's `NAME`, which its records carry for good (required)")
	flags.StringVar(&f.card.Address, "address", "", "`HOST:PORT` at which the other members' nodes reach this one (required)")
	flags.StringVar(&f.dir, "home", ".", "the node's `DIRECTORY`")
	flags.StringVar(&f.memberKeyPath, "member-key", "", memberKeyUsage)
	flags.Var(publicKeyFlag{&f.card.MemberKey}, "member-public-key", "the public half of a member key that stays on another machine")
	cmd.MarkFlagsMutuallyExclusive("member-key", "member-public-key")
}

func newInitCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init --name NAME --address HOST:PORT",
		Short: "Make your organisation's keys, and the public card that you send to the others",
		Long: "Make your organisation's keys, and the public card that you send to the others.\n" +
			"The member key approves changes to the network, and no node needs it. The node key stays on the server.\n" +
			"Until you join a network, you can run this again to change the card: it keeps the keys.",
		Example: "  sealmq init --name acme --address node.acme.example:26656",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.card.Node, f.card.Validator = cmp.Or(f.card.Node, f.card.Member+"-1"), !f.follower
			return f.run(cmd.OutOrStdout(), func() (ed25519.PrivateKey, error) {
				return ensureMemberKey(cmd.OutOrStdout(), cmp.Or(f.memberKeyPath, node.MemberKeyPath(f.dir)))
			})
		},
	}
	f.addTo(cmd, "keep the member key in this `FILE`, or use the one that is there (default member.key in the home)")
	cmd.Flags().StringVar(&f.card.Node, "node", "", "the node's `NAME` (default: the organisation's, and -1)")
	cmd.Flags().BoolVar(&f.follower, "follower", false, "the node keeps the ledger and serves clients, and does not vote")
	cmd.AddCommand(newInitNodeCommand(), newInitKeyCommand(), newInitSignCommand())
	return cmd
}

func newInitNodeCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "node --name NAME --node NAME --address HOST:PORT --member-key FILE",
		Short: "Make the key and card of a further node, or a new key for a node that has lost its own",
		Long: "Make the key and card of a further node, or a new key for a node that has lost its own.\n" +
			"Give the card to \"sealmq act propose add-node\" or \"replace-node-key\".",
		Example: "  sealmq init node --name acme --node acme-2 --address spare.acme.example:26656 --member-key /media/safe/member.key",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.card.Node == "" || (f.memberKeyPath == "" && f.card.MemberKey == ledger.PublicKey{}) {
				return errors.New("give the node's name with --node, and the member key that you already have with --member-key or --member-public-key")
			}
			return f.run(cmd.OutOrStdout(), func() (ed25519.PrivateKey, error) { return keyfile.Read(f.memberKeyPath) })
		},
	}
	f.addTo(cmd, "`FILE` with the member key that you already have")
	cmd.Flags().StringVar(&f.card.Node, "node", "", "the node's `NAME`: a new one, or that of the node whose key is replaced (required)")
	cmd.Flags().BoolVar(&f.card.Validator, "validator", false, "the node votes; a member may have one that does")
	return cmd
}

func (f *initFlags) run(out io.Writer, loadMemberKey func() (ed25519.PrivateKey, error)) (err error) {
	card, path := &f.card, node.CardPath(f.dir)
	if card.Member == "" || card.Address == "" {
		return errors.New("give your organisation's name and your node's address, as in --name acme --address node.acme.example:26656")
	}
	if err := card.CheckForm(); err != nil {
		return err
	}
	if err := node.PrepareHome(f.dir); err != nil {
		return err
	}
	var memberKey ed25519.PrivateKey
	if card.MemberKey == (ledger.PublicKey{}) {
		if memberKey, err = loadMemberKey(); err != nil {
			return err
		}
		card.MemberKey = ledger.PublicKeyOf(memberKey)
	}
	if err = node.Introduce(f.dir, card); err == nil && memberKey != nil {
		err = card.SignAsMember(memberKey)
	}
	if err != nil {
		return err
	}
	if err := node.WriteCard(path, card); err != nil {
		return err
	}
	fmt.Fprintf(out, "The node key is %s. It is secret and stays on this server.\n", node.KeyPath(f.dir))
	fmt.Fprintf(out, "Wrote %s, the card of %s.\n", path, founding.Describe(card.AsNode()))
	if memberKey == nil {
		fmt.Fprintln(out, "Take it to the machine with the member key, and run there: sealmq init sign card.json --key member.key")
	} else {
		fmt.Fprintln(out, "It holds no secret. Send it, and no other file, to whoever assembles the network or proposes adding you.")
	}
	return nil
}

func ensureMemberKey(out io.Writer, path string) (ed25519.PrivateKey, error) {
	key, made, err := keyfile.Ensure(path)
	switch {
	case err != nil:
	case made:
		fmt.Fprintf(out, "Made the member key %s. It is secret. No node needs it, so back it up and keep it off the server.\n", path)
	default:
		fmt.Fprintf(out, "Kept the member key in %s.\n", path)
	}
	return key, err
}

func newInitKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "key FILE",
		Short: "Make a member key alone, or keep the one in FILE, and print its public half",
		Long: "Make a member key alone, or keep the one in FILE, and print its public half.\n" +
			"Give that to \"sealmq init --member-public-key\" or \"sealmq act propose rotate-member-key\".",
		Args: argument("the file for the key"),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := ensureMemberKey(cmd.ErrOrStderr(), args[0])
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), keyText(ledger.PublicKeyOf(key)))
			}
			return err
		},
	}
}

func newInitSignCommand() *cobra.Command {
	var keyPath string
	cmd := &cobra.Command{
		Use:   "sign CARD --key FILE",
		Short: "Sign a card with a member key that is kept on another machine than the node",
		Args:  argument("one card"),
		RunE: func(cmd *cobra.Command, args []string) error {
			card, err := founding.ReadCard(args[0])
			if err != nil {
				return err
			}
			key, err := readMemberKey(keyPath)
			if err != nil {
				return err
			}
			if err := card.SignAsMember(key); err != nil {
				return err
			}
			if err := node.WriteCard(args[0], card); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Signed %s, the card of %s, with the node key %s.\n",
				args[0], founding.Describe(card.AsNode()), keyText(card.NodeKey))
			return err
		},
	}
	addMemberKeyFlag(cmd, &keyPath)
	return cmd
}
