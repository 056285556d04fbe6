package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
)

const defaultActLifetime = 7 * 24 * time.Hour

// proposer is the command that proposes one kind of act. Its flags fill in the terms.
type proposer struct {
	*cobra.Command
	terms governance.Terms
	// complete, if set, fills in the terms that come from arguments, files or the charter.
	complete func(args []string, charter *governance.Charter) error
}

// proposal is what propose has written.
type proposal struct {
	File     string               `json:"file"`
	Act      *governance.Act      `json:"act"`
	Standing *governance.Standing `json:"standing"`
}

func newActProposeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "propose KIND",
		Short: "Write an act for the members to approve; it changes nothing yet",
		// The flags of a mistyped kind are not what is wrong.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("there is no act %q: \"%s --help\" lists the kinds", args[0], cmd.CommandPath())
			}
			return cmd.Help()
		},
	}
	for _, p := range []*proposer{
		proposeAddMember(), proposeRemoveMember(), proposeRotateMemberKey(),
		proposeAddNode(), proposeRemoveNode(), proposeSetValidator(), proposeReplaceNodeKey(), proposeSetHosts(),
		proposeAssignNamespace(), proposeGrant(), proposeRevoke(), proposeAdoptContract(), proposeRetireContract(),
		proposeSetQuota(), proposeSetTrust(), proposeSetDevices(), proposeStartRules(),
	} {
		cmd.AddCommand(p.Command)
	}
	return cmd
}

func newProposer(kind governance.Kind, usage, summary string) *proposer {
	p := &proposer{terms: governance.Terms{Kind: kind}}
	var flags queryFlags
	var path string
	var lifetime time.Duration
	p.Command = &cobra.Command{
		Use: string(kind) + " " + usage, Short: summary, Args: explainArgs(cobra.NoArgs, "flags alone"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if lifetime < time.Second {
				return errors.New("--expires must be a time from now, as in 48h")
			}
			// A fault in the user's own files keeps its line breaks, so it does not pass through runQuery.
			var fault error
			ask := func(c *rpc.Client) (*proposal, error) {
				charter, err := c.GetCharter(cmd.Context())
				if err != nil {
					return nil, err
				}
				if p.complete != nil {
					if fault = p.complete(args, charter); fault != nil {
						return nil, fault
					}
				}
				return writeProposal(cmd.Context(), c, charter.Propose(p.terms, ledger.TimeOf(time.Now().Add(lifetime).Truncate(time.Second))), path)
			}
			err := runQuery(cmd.OutOrStdout(), &flags, ask, showProposal)
			return cmp.Or(fault, err)
		},
	}
	flags.addTo(p.Command)
	p.Flags().StringVar(&path, "out", "", "the `FILE` to write (default: named after the kind and the digest)")
	p.Flags().DurationVar(&lifetime, "expires", defaultActLifetime, "the `DURATION` within which it must be approved and submitted")
	return p
}

// writeProposal writes an act unless no approval could make it take effect.
func writeProposal(ctx context.Context, c *rpc.Client, act *governance.Act, path string) (*proposal, error) {
	standing, err := c.ReviewAct(ctx, act)
	if err != nil {
		return nil, err
	}
	data, err := act.JSON()
	if err != nil {
		return nil, err
	}
	path = cmp.Or(path, fmt.Sprintf("%s-%.8s.act", act.Terms.Kind, act.Digest()))
	return &proposal{path, act, standing}, createPublicFile(path, data)
}

func showProposal(out io.Writer, p *proposal) error {
	showAct(out, p.Act)
	showStanding(out, p.Standing)
	_, err := fmt.Fprintf(out, "\nWrote %s. Send it to those members. Each runs:\n\n  sealmq act approve %s --key member.key\n", p.File, shellquote.Join(p.File))
	return err
}

// require adds a flag that must be given.
func (p *proposer) require(value *string, name, usage string) *proposer {
	p.Flags().StringVar(value, name, "", usage+" (required)")
	_ = p.MarkFlagRequired(name) // it fails only for a flag that does not exist
	return p
}

func (p *proposer) aboutMember() *proposer {
	return p.require(&p.terms.Member, "member", "the member's `NAME`")
}

func (p *proposer) aboutNode() *proposer {
	return p.require(&p.terms.Node, "node", "the node's `NAME`")
}
