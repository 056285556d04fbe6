package consensus

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	cmtconsensus "github.com/cometbft/cometbft/consensus"
	cstypes "github.com/cometbft/cometbft/consensus/types"
	"github.com/cometbft/cometbft/p2p"
	cmtcons "github.com/cometbft/cometbft/proto/tendermint/consensus"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"

	"github.com/sealmq/sealmq/internal/consensus/mesh"
	"github.com/sealmq/sealmq/internal/consensus/signer"
)

// gossip moves proposals and votes. Each node pushes its own to every peer at once, and a
// receiver holds those that come early. That is all a healthy network needs. A node that
// stalls tells its peers where it stands, and only then do CometBFT's own loops run, to
// relay whatever it lacks.
type gossip struct {
	roster *roster
	pacer  *pacer
	comet  *comet

	proposed round // the last in which we signed a proposal; for the consensus goroutine
	lastSeen progress
}

// progress changes whenever consensus takes a step or counts a vote.
type progress struct {
	round  round
	step   cstypes.RoundStepType
	events uint64
}

// voter is the signer, with a hook on each signature.
type voter struct {
	*signer.Signer
	gossip      *gossip
	beforeBlock func()
}

// SignVote sends the vote before CometBFT has logged it. That is safe: all that led to it
// is synced to the log already, so replay arrives at the same lock and the same vote.
func (v *voter) SignVote(chainID string, vote *cmtproto.Vote) error {
	v.gossip.pushProposal() // a locked proposer skips ProcessProposal
	if err := v.Signer.SignVote(chainID, vote); err != nil {
		return refusal(err)
	}
	v.gossip.roster.broadcast(encodeComet(cmtconsensus.VoteChannel, &cmtcons.Vote{Vote: vote}))
	if vote.Type == cmtproto.PrecommitType && v.beforeBlock != nil {
		v.beforeBlock()
	}
	return nil
}

func (v *voter) SignProposal(chainID string, proposal *cmtproto.Proposal) error {
	if err := v.Signer.SignProposal(chainID, proposal); err != nil {
		return refusal(err)
	}
	v.gossip.proposed = round{proposal.Height, proposal.Round}
	return nil
}

// refusal ends consensus on a disk error, where CometBFT would carry on without ever voting.
func refusal(err error) error {
	if !errors.Is(err, signer.ErrRefused) {
		panic(err)
	}
	return err
}

// pushProposal sends our proposal and its block, once. It runs under the consensus lock.
func (g *gossip) pushProposal() {
	rs := &g.comet.state.RoundState
	parts := rs.ProposalBlockParts
	if g.proposed != (round{rs.Height, rs.Round}) || rs.Proposal == nil || rs.ProposalBlock == nil ||
		!bytes.Equal(parts.Hash(), rs.Proposal.BlockID.PartSetHeader.Hash) {
		return
	}
	g.proposed = round{}
	messages := []mesh.Message{encodeComet(cmtconsensus.DataChannel, &cmtcons.Proposal{Proposal: *rs.Proposal.ToProto()})}
	for i := range int(parts.Total()) {
		part, _ := parts.GetPart(i).ToProto() // fails only for nil, and the block is complete
		messages = append(messages, encodeComet(cmtconsensus.DataChannel, &cmtcons.BlockPart{Height: rs.Height, Round: rs.Round, Part: *part}))
	}
	g.roster.broadcast(messages...)
}

// receive takes a consensus message, and returns the height that it shows the peer to have stored.
func (g *gossip) receive(p *peer, m mesh.Message) (stored int64, err error) {
	var wrapped cmtcons.Message
	if err := wrapped.Unmarshal(m.Body); err != nil {
		return 0, fmt.Errorf("it sent a bad consensus message: %w", err)
	}
	message, err := wrapped.Unwrap()
	if err != nil {
		return 0, fmt.Errorf("it sent a bad consensus message: %w", err)
	}
	envelope := p2p.Envelope{ChannelID: m.Kind, Message: message}
	var due round
	switch message := message.(type) {
	case *cmtcons.Vote:
		due = round{height: message.GetVote().GetHeight()} // votes of a later round are how we get there
	case *cmtcons.Proposal:
		due = round{message.Proposal.Height, message.Proposal.Round}
	case *cmtcons.BlockPart:
		due = round{message.Height, message.Round}
	case *cmtcons.NewRoundStep:
		p.handTo(g.comet.reactor, envelope)
		p.gate.open()
		if message.Step > uint32(cstypes.RoundStepNewHeight) {
			g.join(p, message.Height)
		}
		return 0, nil
	default:
		p.handTo(g.comet.reactor, envelope)
		return 0, nil
	}
	stored = max(due.height, 1) - 1
	g.roster.raiseHeight(p, stored)
	g.deliver(p, earlyMessage{envelope, due, len(m.Body)})
	return stored, nil
}

// deliver hands consensus those of a peer's messages, held or new, that it is ready for.
func (g *gossip) deliver(p *peer, arrived ...earlyMessage) {
	p.early.pass(g.pacer.round, arrived, func(m earlyMessage) {
		p.handTo(g.comet.reactor, m.envelope)
		if m.envelope.ChannelID == cmtconsensus.VoteChannel {
			g.join(p, m.due.height)
		}
	})
}

// join takes a validator's word that a height has started. A follower's batches speak for themselves.
func (g *gossip) join(p *peer, height int64) {
	if g.roster.isValidator(p.link.Name) {
		g.pacer.join(height)
	}
}

func (g *gossip) releaseHeld(ctx context.Context) {
	for {
		select {
		case <-g.pacer.moved:
			for _, p := range g.roster.peers() {
				g.deliver(p)
			}
		case <-ctx.Done():
			return
		}
	}
}

// askIfStalled asks for repair if a height is under way and nothing has happened since the last call.
func (g *gossip) askIfStalled() {
	rs := g.comet.state.GetRoundState()
	before := g.lastSeen
	g.lastSeen = progress{round{rs.Height, rs.Round}, rs.Step, g.comet.host.progress.Load()}
	if g.lastSeen != before || rs.Step == cstypes.RoundStepNewHeight {
		return
	}
	messages := []mesh.Message{encodeComet(cmtconsensus.StateChannel, &cmtcons.NewRoundStep{
		Height: rs.Height, Round: rs.Round, Step: uint32(rs.Step), LastCommitRound: rs.LastCommit.GetRound(),
	})}
	if parts := rs.ProposalBlockParts; parts != nil {
		header := parts.Header()
		messages = append(messages, encodeComet(cmtconsensus.StateChannel, &cmtcons.NewValidBlock{
			Height: rs.Height, Round: rs.Round, IsCommit: rs.Step == cstypes.RoundStepCommit,
			BlockPartSetHeader: header.ToProto(), BlockParts: parts.BitArray().ToProto(),
		}))
	}
	g.roster.broadcast(messages...)
}
