package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger"
)

func newActApproveCommand() *cobra.Command {
	var keyPath, member string
	var yes bool
	cmd := &cobra.Command{
		Use:   "approve FILE --key member.key",
		Short: "Read an act, and add your organisation's signature to its file",
		Long: "Read an act, and add your organisation's signature to its file. It needs no connection.\n" +
			"On a terminal it asks first. An approval cannot be taken back before the act expires.",
		Args: argument("one act"),
		RunE: func(cmd *cobra.Command, args []string) error {
			act, err := readAct(args[0])
			if err != nil {
				return err
			}
			key, err := readMemberKey(keyPath)
			if err != nil {
				return err
			}
			if member, err = approverName(member, keyPath, ledger.PublicKeyOf(key), &act.Terms); err != nil {
				return err
			}
			showAct(cmd.OutOrStdout(), act)
			if !yes && !confirmed(cmd, "Approve this as "+member+"?") {
				return errors.New("not approved; the file is as it was")
			}
			act.Approve(member, key)
			data, err := act.JSON()
			if err != nil {
				return err
			}
			if err := os.WriteFile(args[0], data, 0o644); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "\nApproved as %s. Send %s to the next member, or to whoever submits it.\n", member, args[0])
			return err
		},
	}
	addMemberKeyFlag(cmd, &keyPath)
	cmd.Flags().StringVar(&member, "as", "", "your organisation's `NAME` (default: from the card.json beside the key)")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask before signing")
	return cmd
}

// approverName finds under which name a key approves, and catches a key that is known not to count.
func approverName(given, keyPath string, key ledger.PublicKey, t *governance.Terms) (string, error) {
	card, err := founding.ReadCard(node.CardPath(filepath.Dir(keyPath)))
	switch {
	case err == nil && card.NodeKey == key:
		return "", fmt.Errorf("%s is a node's key, which cannot approve: give the member key with --key", keyPath)
	case t.Kind == governance.RotateMemberKey && t.Key == key:
		return "", fmt.Errorf("%s is the new key, which counts only after this act: approve with the old one, or ask the other members to", keyPath)
	case given != "":
		return given, ledger.CheckName(given)
	case err == nil && card.MemberKey == key:
		return card.Member, nil
	}
	return "", fmt.Errorf("no card beside %s says whose key it is: give your organisation's name with --as", keyPath)
}

// confirmed asks a person at a terminal. A script has said yes by running the command.
func confirmed(cmd *cobra.Command, question string) bool {
	in, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) {
		return true
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s Type yes to sign: ", question)
	answers := make(chan string, 1)
	go func() { // the read cannot be interrupted, and ends with the process
		answer, _ := bufio.NewReader(in).ReadString('\n')
		answers <- answer
	}()
	select {
	case answer := <-answers:
		return strings.EqualFold(strings.TrimSpace(answer), "yes")
	case <-cmd.Context().Done():
		return false
	}
}
