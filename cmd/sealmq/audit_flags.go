package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/rpc"
)

// auditorFlags are the flags of the commands that read a ledger from nodes that they do not trust.
type auditorFlags struct {
	genesis genesisFlag
	urls    []string
	maxAge  time.Duration
	login   credentialFlags
}

func (f *auditorFlags) addTo(cmd *cobra.Command, rpcUsage string) {
	f.genesis.addTo(cmd)
	f.login.addTo(cmd)
	cmd.Flags().StringArrayVar(&f.urls, "rpc", []string{"http://127.0.0.1:8080"}, rpcUsage)
	cmd.Flags().DurationVar(&f.maxAge, "max-age", 0, "fail if a checkpoint is older than this `DURATION`, such as 5m")
}

func (f *auditorFlags) open() (*audit.Network, []audit.Node, error) {
	if f.maxAge < 0 {
		return nil, nil, errors.New("--max-age cannot be negative: write it as in 5m")
	}
	var nodes []audit.Node
	for _, address := range f.urls {
		client, err := f.login.client(address)
		if err != nil {
			return nil, nil, err
		}
		parsed, err := url.Parse(address)
		if err != nil {
			return nil, nil, fmt.Errorf("--rpc: %w", err)
		}
		nodes = append(nodes, audit.Node{Name: parsed.Redacted(), Source: client, LoggedIn: client.LogsIn()})
	}
	network, err := f.genesis.load()
	return network, nodes, err
}

// checkAge fails if a checkpoint that was asked for at the given time was stale. One from the future says nothing of freshness.
func (f *auditorFlags) checkAge(view audit.View, asked time.Time) error {
	switch age := asked.Sub(view.Checkpoint.SignedAt()); {
	case f.maxAge == 0:
	case age > f.maxAge:
		return fmt.Errorf("the checkpoint from %s is %s, and --max-age is %s: the node is behind or is hiding newer records, or the network has stopped; ask another node",
			view.Name, describeAge(view.Checkpoint, asked), f.maxAge)
	case -age > max(f.maxAge, time.Minute):
		return fmt.Errorf("the checkpoint from %s is %s, so --max-age cannot be checked: set this computer's clock", view.Name, describeAge(view.Checkpoint, asked))
	}
	return nil
}

func describeAge(c *audit.Signed, asked time.Time) string {
	age := asked.Sub(c.SignedAt()).Round(time.Second)
	if age < -time.Minute {
		return fmt.Sprintf("%s ahead of this computer's clock", -age)
	}
	return fmt.Sprintf("%s old", max(age, 0))
}

// fromNetwork makes an error that may quote a node safe to print, and adds the next step if no node was there.
func fromNetwork(err error) error {
	if advice := loginAdvice(err); advice != "" {
		return errors.New(printable(err.Error()) + advice)
	}
	if errors.Is(err, rpc.ErrUnreachable) {
		return fmt.Errorf("%s\nGive a running node's HTTP port with --rpc", printable(err.Error()))
	}
	return errors.New(printable(err.Error()))
}

// checkDestination finds a mistyped path before the long work whose result would go there.
func checkDestination(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not an ordinary file: name a file to write", path)
	}
	_, err := os.Stat(filepath.Dir(path))
	return err
}
