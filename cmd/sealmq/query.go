package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/ledger/rpc"
)

// queryFlags are the flags of every command that asks a node one question.
type queryFlags struct {
	url    string
	asJSON bool
	login  credentialFlags
}

func (f *queryFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "rpc", "http://127.0.0.1:8080", "`URL` of a node's HTTP port")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the node's result as JSON")
	f.login.addTo(cmd)
}

// runQuery asks the node and prints its answer, for people unless the flags ask for JSON.
func runQuery[T any](out io.Writer, f *queryFlags, ask func(*rpc.Client) (T, error), show func(io.Writer, T) error) error {
	client, err := f.login.client(f.url)
	if err != nil {
		return err
	}
	result, err := ask(client)
	switch {
	case loginAdvice(err) != "":
		return fmt.Errorf("%s%s", printable(err.Error()), loginAdvice(err))
	case errors.Is(err, rpc.ErrUnreachable):
		return fmt.Errorf("%w\nStart a network with `sealmq dev`, or give a running node's HTTP port with --rpc", err)
	case err != nil:
		return errors.New(printable(err.Error()))
	case !f.asJSON:
		return show(out, result)
	}
	if err := rpc.Encode(out, result, jsontext.WithIndent("  ")); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out)
	return err
}
