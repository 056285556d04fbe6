package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/keyfile"
	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
)

// publicKeyFlag is a flag that takes a public key in hexadecimal.
type publicKeyFlag struct{ key *ledger.PublicKey }

func (f publicKeyFlag) Type() string { return "HEX" }

func (f publicKeyFlag) String() string {
	if f.key == nil || *f.key == (ledger.PublicKey{}) {
		return ""
	}
	return keyText(*f.key)
}

func (f publicKeyFlag) Set(text string) error {
	if f.key.UnmarshalText([]byte(text)) != nil || *f.key == (ledger.PublicKey{}) {
		return errors.New("a public key is 64 hexadecimal digits")
	}
	return nil
}

func keyText(key ledger.PublicKey) string { return fmt.Sprintf("%x", key[:]) }

// argument requires one argument, and says what it is.
func argument(what string) cobra.PositionalArgs {
	return explainArgs(cobra.ExactArgs(1), what)
}

func explainArgs(check cobra.PositionalArgs, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("give %s: %s", what, cmd.UseLine())
		}
		return nil
	}
}

func addMemberKeyFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "key", "member.key", "`FILE` with your organisation's member key")
}

func readMemberKey(path string) (ed25519.PrivateKey, error) {
	key, err := keyfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: give your member key with --key", err)
	}
	return key, err
}

// readAct reads copies of one act, and gathers their approvals.
func readAct(paths ...string) (act *governance.Act, err error) {
	for _, path := range paths {
		data, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		other, err := governance.ParseAct(data)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %s", path, printable(err.Error()))
		case act == nil:
			act = other
		case !act.Merge(other):
			return nil, fmt.Errorf("%s and %s are not copies of one act: compare them with \"sealmq act show\"", paths[0], path)
		}
	}
	return act, nil
}

// createPublicFile never overwrites, since the file that is there may hold what others have agreed to.
func createPublicFile(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists: name another file with --out, or delete it", path)
	}
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
