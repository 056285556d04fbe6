package main

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/internal/certs"
)

const (
	caDays   = 3650
	leafDays = 730 // Apple's systems refuse a server's certificate that lasts over 825
	maxDays  = 36500
)

func newCertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cert",
		Short: "Make a CA, and TLS certificates for nodes and devices",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newCertCACommand(), newCertServerCommand(), newCertDeviceCommand())
	return cmd
}

// certFlags say where a new certificate goes, how long it lasts and who signs it.
type certFlags struct {
	out  string
	days int
	ca   certs.Files
}

func (f *certFlags) addTo(cmd *cobra.Command, out string, days int) {
	cmd.Flags().StringVar(&f.out, "out", out, "write `PATH`.crt and PATH.key")
	cmd.Flags().IntVar(&f.days, "days", days, "how many days the certificate lasts")
}

func (f *certFlags) addSignerTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.ca.Cert, "ca", "ca.crt", "the `FILE` of the CA's certificate")
	cmd.Flags().StringVar(&f.ca.Key, "ca-key", "", "the `FILE` of the CA's key (default: as --ca, ending in .key)")
}

// create runs one of the makers in package certs, and reports what it wrote.
func (f *certFlags) create(cmd *cobra.Command, maker func(out certs.Files, expires time.Time) (*x509.Certificate, error)) (certs.Files, error) {
	out := certs.Files{Cert: f.out + ".crt", Key: f.out + ".key"}
	if f.days < 1 || f.days > maxDays {
		return out, fmt.Errorf("--days must be from 1 to %d", maxDays)
	}
	f.ca.Key = cmp.Or(f.ca.Key, strings.TrimSuffix(f.ca.Cert, filepath.Ext(f.ca.Cert))+".key")
	cert, err := maker(out, time.Now().AddDate(0, 0, f.days))
	if err != nil {
		return out, err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s and its private key %s.\nIt has the serial number %x, and expires on %s.\n\n",
		out.Cert, out.Key, cert.SerialNumber, cert.NotAfter.Format(time.DateOnly))
	return out, err
}

func newCertCACommand() *cobra.Command {
	var flags certFlags
	var member string
	cmd := &cobra.Command{
		Use:     "ca --member NAME",
		Short:   "Make a member's certificate authority",
		Example: "  sealmq cert ca --member acme",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if member == "" {
				return errors.New("give your member's name with --member, exactly as the network has it: the CA counts for that member alone")
			}
			out, err := flags.create(cmd, func(out certs.Files, expires time.Time) (*x509.Certificate, error) {
				return certs.CreateCA(out, member, expires)
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Whoever holds %s can log in as any client of %s, and no node needs it. Next:\n"+
				"  sealmq cert server --ca %[3]s HOST\n  sealmq cert device --ca %[3]s NAME\n"+
				"  sealmq act propose set-trust --member %[2]s --ca %[3]s\n", out.Key, member, shellquote.Join(out.Cert))
			return err
		},
	}
	cmd.Flags().StringVar(&member, "member", "", "the `NAME` of the member whose clients it vouches for (required)")
	flags.addTo(cmd, "ca", caDays)
	return cmd
}

func newCertServerCommand() *cobra.Command {
	var flags certFlags
	cmd := &cobra.Command{
		Use:     "server HOST...",
		Short:   "Make a node's certificate, for each name and address by which clients reach it",
		Example: "  sealmq cert server localhost 127.0.0.1",
		RunE: func(cmd *cobra.Command, hosts []string) error {
			_, err := flags.create(cmd, func(out certs.Files, expires time.Time) (*x509.Certificate, error) {
				return certs.CreateServer(out, flags.ca, hosts, expires)
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Next, name them as cert_file and key_file under [tls] in the node's config.toml, and give clients %s to trust.\n", flags.ca.Cert)
			return err
		},
	}
	flags.addTo(cmd, "server", leafDays)
	flags.addSignerTo(cmd)
	return cmd
}

func newCertDeviceCommand() *cobra.Command {
	var flags certFlags
	cmd := &cobra.Command{
		Use:     "device NAME",
		Short:   "Make a client's certificate, which logs it in as the user NAME",
		Long:    "Make a client's certificate, which logs it in as the user NAME.\nWithout --out, the files are NAME.crt and NAME.key.",
		Example: "  sealmq cert device truck-7",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one name, as in `sealmq cert device truck-7`")
			}
			if flags.out == "" && strings.ContainsAny(args[0], `/\`) {
				return fmt.Errorf("%q cannot be a file's name; say where the files go with --out", args[0])
			}
			flags.out = cmp.Or(flags.out, args[0])
			out, err := flags.create(cmd, func(out certs.Files, expires time.Time) (*x509.Certificate, error) {
				return certs.CreateDevice(out, flags.ca, args[0], expires)
			})
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Once its CA is registered on the ledger, connect with:\n  mosquitto_pub -h HOST -p PORT %s -t TOPIC -m MESSAGE\n",
				shellquote.Join("--cafile", flags.ca.Cert, "--cert", out.Cert, "--key", out.Key))
			return err
		},
	}
	flags.addTo(cmd, "", leafDays)
	flags.addSignerTo(cmd)
	return cmd
}
