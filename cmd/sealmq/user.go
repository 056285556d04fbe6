package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/internal/textfile"
)

// userFlags say which password file is meant.
type userFlags struct{ home, file string }

func newUserCommand() *cobra.Command {
	var flags userFlags
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Manage the users in a node's password file",
		Long: "Manage a password file in Mosquitto's format. A running node takes up a change within two seconds.\n" +
			"A password is asked for on the terminal, or else is the first line of standard input.",
		Example: "  sealmq user add truck7 --home node0\n  sealmq user passwd truck7 --file passwords < secret.txt",
	}
	cmd.PersistentFlags().StringVar(&flags.home, "home", ".", "use the password_file of the node in this `DIRECTORY`")
	cmd.PersistentFlags().StringVar(&flags.file, "file", "", "use this `FILE` in place of a node's")
	cmd.AddCommand(
		flags.editCommand("add", "Add a user, and make the file if there is none", false, setPassword),
		flags.editCommand("passwd", "Change a user's password, which ends its connections", true, setPassword),
		flags.editCommand("remove", "Remove a user, which ends its connections", true, func(_ *cobra.Command, file *access.Passwords, user string) error {
			file.Remove(user)
			return nil
		}),
		&cobra.Command{Use: "list", Short: "Print the users' names", Args: cobra.NoArgs, RunE: flags.list},
	)
	return cmd
}

func (f *userFlags) path() (string, error) {
	if f.file != "" {
		return f.file, nil
	}
	home, err := node.OpenHome(f.home)
	if err != nil {
		return "", fmt.Errorf("%w\nGive a node's directory with --home, or a password file with --file", err)
	}
	if home.Config.PasswordFile == "" {
		return "", fmt.Errorf(`%s has no password file: set password_file = "passwords" in its config.toml, add a user, and restart the node`, f.home)
	}
	return home.Path(home.Config.PasswordFile), nil
}

func (f *userFlags) list(cmd *cobra.Command, _ []string) error {
	path, err := f.path()
	if err != nil {
		return err
	}
	file, err := access.ReadPasswords(path)
	if err != nil {
		return err
	}
	for _, user := range file.Users() {
		fmt.Fprintln(cmd.OutOrStdout(), user)
	}
	return nil
}

// editCommand returns a command that changes one user, who either must exist or must not.
func (f *userFlags) editCommand(verb, short string, exists bool, edit func(*cobra.Command, *access.Passwords, string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one user's name and nothing else; a password is read from the terminal or standard input")
			}
			path, err := f.path()
			if err != nil {
				return err
			}
			file, err := access.ReadPasswords(path)
			switch user := args[0]; {
			case errors.Is(err, fs.ErrNotExist) && !exists:
				file = &access.Passwords{}
			case err != nil:
				return err
			case exists && !file.Has(user):
				return fmt.Errorf(`%s has no user %q: "sealmq user list" shows those that it has`, path, user)
			case !exists && file.Has(user):
				return fmt.Errorf(`%s has the user %q already: "sealmq user passwd" changes a password`, path, user)
			}
			if err := edit(cmd, file, args[0]); err != nil {
				return err
			}
			return file.Write(path)
		},
	}
}

func setPassword(cmd *cobra.Command, file *access.Passwords, user string) error {
	password, err := readPassword(cmd)
	if err != nil {
		return err
	}
	return file.Set(user, password)
}

func readPassword(cmd *cobra.Command) ([]byte, error) {
	terminal, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(terminal.Fd())) {
		lines := bufio.NewScanner(textfile.NewReader(cmd.InOrStdin()))
		lines.Scan()
		return lines.Bytes(), lines.Err()
	}
	var typed [2][]byte
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(cmd.ErrOrStderr(), prompt)
		var err error
		typed[i], err = term.ReadPassword(int(terminal.Fd()))
		if fmt.Fprintln(cmd.ErrOrStderr()); err != nil {
			return nil, err
		}
	}
	if !bytes.Equal(typed[0], typed[1]) {
		return nil, errors.New("the two passwords differ; nothing was changed")
	}
	return typed[0], nil
}
