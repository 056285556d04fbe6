package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/ledger/rpc"
)

func newTokenCommand() *cobra.Command {
	var flags queryFlags
	var request rpc.TokenRequest
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Get a short-lived token with a part of your rights, for a phone or a browser",
		Long:    "Get a JWT that is limited to the given topics. A client uses it as its MQTT password, or as an HTTP bearer token.",
		Example: "  SEALMQ_PASSWORD=... sealmq token --user backend --read 'fleet/7/#' --write fleet/7/ack --lifetime 10m",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(request.Read)+len(request.Write) == 0 {
				return errors.New("say what the token is for, with --read FILTER or --write FILTER")
			}
			if lifetime < time.Second || lifetime > time.Hour {
				return fmt.Errorf("--lifetime is %v: choose from 1s to 1h", lifetime)
			}
			request.Seconds = uint32(lifetime / time.Second)
			ask := func(c *rpc.Client) (*rpc.Token, error) { return c.IssueToken(cmd.Context(), request) }
			return runQuery(cmd.OutOrStdout(), &flags, ask, func(out io.Writer, token *rpc.Token) error {
				_, err := fmt.Fprintln(out, printable(token.Token))
				return err
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringArrayVar(&request.Read, "read", nil, "let the token read the topics under this `FILTER` (repeatable)")
	cmd.Flags().StringArrayVar(&request.Write, "write", nil, "let the token publish under this `FILTER` (repeatable)")
	cmd.Flags().DurationVar(&lifetime, "lifetime", 15*time.Minute, "how long the token lasts, up to 1h")
	return cmd
}
