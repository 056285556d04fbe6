package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/keyfile"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

func newDeviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "device",
		Short: "Make a device's signing key, and sign its messages",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newDeviceKeyCommand(), newDeviceSignCommand())
	return cmd
}

func newDeviceKeyCommand() *cobra.Command {
	var show bool
	cmd := &cobra.Command{
		Use:     "key FILE",
		Short:   "Make a device's signing key, and print its public key",
		Long:    "Make a device's signing key in FILE. Standard output gets the public key alone.",
		Example: "  sealmq device key truck-7.sign",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the key's file, as in `sealmq device key truck-7.sign`")
			}
			open := keyfile.WriteNew
			if show {
				open = keyfile.Read
			}
			key, err := open(args[0])
			if err != nil {
				return err
			}
			public := ledger.PublicKeyOf(key)
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%x\n", public[:]); err != nil || show {
				return err
			}
			cmd.PrintErrf("Wrote the private key to %s. Keep it on the device, and register the public key under the device's client id:\n"+
				"  sealmq act propose set-devices --member MEMBER --device ID=%x\n", shellquote.Join(args[0]), public[:])
			return nil
		},
	}
	cmd.Flags().BoolVar(&show, "show", false, "print the public key of an existing file")
	return cmd
}

func newDeviceSignCommand() *cobra.Command {
	var genesis genesisFlag
	var m governance.DeviceMessage
	var keyPath, text, file string
	cmd := &cobra.Command{
		Use:   "sign --genesis FILE --key FILE --member NAME --device ID --topic TOPIC --message TEXT",
		Short: "Print the value of a message's " + governance.SignatureProperty + " user property",
		Example: "  signature=$(sealmq device sign --genesis genesis.json --key truck-7.sign --member acme -i truck-7 -t acme/temp -m 4.2)\n" +
			"  mosquitto_pub -V 5 -q 1 -i truck-7 -t acme/temp -m 4.2 -D publish user-property " + governance.SignatureProperty + ` "$signature"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("message") == (file != "") {
				return errors.New("give the payload with one of --message and --file")
			}
			if err := checkSigned(&m); err != nil {
				return err
			}
			network, err := genesis.load()
			if err != nil {
				return err
			}
			key, err := keyfile.Read(keyPath)
			if err != nil {
				return fmt.Errorf("--key: %w", err)
			}
			switch m.ChainID = network.ChainID; file {
			case "":
				m.Payload = []byte(text)
			case "-":
				m.Payload, err = io.ReadAll(cmd.InOrStdin())
			default:
				m.Payload, err = os.ReadFile(file)
			}
			if err != nil {
				return fmt.Errorf("--file: %w", err)
			}
			if !cmd.Flags().Changed("counter") {
				m.Counter = uint64(time.Now().UnixMicro())
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), m.Sign(key))
			return err
		},
	}
	genesis.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&keyPath, "key", "", "the `FILE` of the device's signing key (required)")
	flags.StringVar(&m.Member, "member", "", "the `NAME` of the device's member (required)")
	flags.StringVarP(&m.Device, "device", "i", "", "the device's MQTT client `ID` (required)")
	flags.StringVarP(&m.Topic, "topic", "t", "", "the message's `TOPIC` (required)")
	flags.StringVarP(&text, "message", "m", "", "the payload, as `TEXT`")
	flags.StringVarP(&file, "file", "f", "", "the payload, as the exact bytes of `FILE`; - is standard input")
	flags.BoolVarP(&m.Retain, "retain", "r", false, "the message will be published with the retain flag")
	flags.Uint64Var(&m.Counter, "counter", 0, "a `NUMBER` greater than in the key's last message (default: microseconds since 1970)")
	for _, name := range []string{"key", "member", "device", "topic"} {
		_ = cmd.MarkFlagRequired(name) // fails only for a flag that does not exist
	}
	return cmd
}

// checkSigned refuses fields that no record can have.
func checkSigned(m *governance.DeviceMessage) error {
	if err := ledger.CheckName(m.Member); err != nil {
		return fmt.Errorf("--member: %w", err)
	}
	if m.Device == "" || topic.CheckShown(m.Device) != nil {
		return fmt.Errorf("--device: %q cannot be a client id", m.Device)
	}
	if err := topic.CheckName(m.Topic); err != nil {
		return fmt.Errorf("--topic: %w", err)
	}
	return nil
}
