package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/ledger/rpc"
)

// credentialFlags are the flags of every command that calls a node. Each falls back on an environment variable.
type credentialFlags struct {
	user, password, token     string
	caFile, certFile, keyFile string
}

func (f *credentialFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.user, "user", "", "log in under this `NAME` (or set SEALMQ_USER)")
	flags.StringVar(&f.password, "password", "", "the user's `PASSWORD`; better set SEALMQ_PASSWORD, which other users cannot see")
	flags.StringVar(&f.token, "token", "", "log in with this `JWT`; better set SEALMQ_TOKEN")
	flags.StringVar(&f.caFile, "ca-file", "", "trust the CAs in this `FILE` for an https URL (or set SEALMQ_CA_FILE)")
	flags.StringVar(&f.certFile, "cert", "", "log in with the client certificate in this `FILE` (or set SEALMQ_CERT)")
	flags.StringVar(&f.keyFile, "key", "", "`FILE` with the client certificate's key (or set SEALMQ_KEY)")
}

// client returns a client that logs in to the node at url.
func (f *credentialFlags) client(url string) (*rpc.Client, error) {
	or := func(flag, variable string) string { return cmp.Or(flag, os.Getenv("SEALMQ_"+variable)) }
	login := rpc.Login{User: or(f.user, "USER"), Password: or(f.password, "PASSWORD"), Token: f.token}
	if f.user == "" {
		login.Token = or(f.token, "TOKEN")
	}
	if f.password != "" && login.User == "" {
		return nil, errors.New("--password needs --user")
	}
	var err error
	if login.TLS, err = certs.ClientConfig(or(f.caFile, "CA_FILE"), or(f.certFile, "CERT"), or(f.keyFile, "KEY")); err != nil {
		return nil, err
	}
	client, err := rpc.NewClient(url, rpc.WithLogin(login))
	if err != nil {
		return nil, fmt.Errorf("--rpc: %w", err)
	}
	return client, nil
}

// loginAdvice returns what to add to the error of a call that failed over TLS or credentials, or else "".
func loginAdvice(err error) string {
	if refusal, ok := errors.AsType[*rpc.Error](err); ok && refusal.Code == rpc.CodeDenied {
		return "\nCredentials are given with --user and SEALMQ_PASSWORD, with --token, or with --cert and --key"
	}
	if !errors.Is(err, rpc.ErrUnreachable) {
		return ""
	}
	return strings.TrimPrefix(certs.Explain(err).Error(), err.Error())
}
