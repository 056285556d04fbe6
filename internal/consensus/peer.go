package consensus

import (
	"fmt"
	"math"

	cmtconsensus "github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/evidence"
	"github.com/cometbft/cometbft/p2p"
	cmtproto "github.com/cometbft/cometbft/proto/tendermint/types"

	"github.com/sealmq/sealmq/internal/consensus/mesh"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Our kinds of message. CometBFT's channels, from 0x20, are the others.
const (
	kindHeartbeat = iota + 1 // the sender's last stored height
	kindBatch                // one of the sender's own batches
	kindFetch                // the first height that the sender lacks
	kindBlocks               // the answer: blocks in order, each followed by its commit
	kindHurry                // a height whose header somebody is waiting for
)

// maxCometBytes is CometBFT's own bound on a consensus message, and on evidence.
const maxCometBytes = 1 << 20

func heightMessage(kind byte, height int64) mesh.Message {
	return mesh.Message{Kind: kind, Body: wire.AppendUint(nil, height)}
}

func parseHeight(body []byte) (int64, error) {
	r := wire.NewReader(body)
	height := int64(r.UintUpTo(math.MaxInt64 / 2))
	return height, r.Finish()
}

// peer is another node for the life of one link.
type peer struct {
	engine *Engine
	link   *mesh.Link
	comet  *cometPeer
	gate   *gatedPeer
	early  earlyMessages
	blocks chan []byte // its answer to a fetch
}

func (e *Engine) heartbeat() mesh.Message {
	return heightMessage(kindHeartbeat, e.storage.blocks.Height())
}

func (e *Engine) openPeer(link *mesh.Link) mesh.Receiver {
	p := &peer{engine: e, link: link, comet: &cometPeer{link: link}, blocks: make(chan []byte, 1)}
	p.gate = &gatedPeer{cometPeer: p.comet, opened: make(chan struct{})}
	if link.Guide { // it may be anyone, so it is told nothing but which blocks we lack
		e.roster.join(p)
		return p
	}
	link.Send(e.heartbeat())
	e.comet.reactor.InitPeer(p.comet)
	// Joining comes first, so that no vote or batch falls between the backlog and the broadcasts.
	e.roster.join(p)
	e.comet.reactor.AddPeer(p.gate)
	e.comet.evidence.AddPeer(p.comet)
	p.offer(e.pool.waiting(e.roster.self())...)
	return p
}

// Closed implements mesh.Receiver.
func (p *peer) Closed() { p.engine.roster.leave(p) }

// offer sends our batches to a peer that can propose them.
func (p *peer) offer(batches ...*ledger.Batch) {
	if !p.engine.roster.isValidator(p.link.Name) {
		return
	}
	for _, batch := range batches {
		p.link.SendBulk(mesh.Message{Kind: kindBatch, Body: batch.Tx})
	}
}

// Receive implements mesh.Receiver.
func (p *peer) Receive(m mesh.Message) error {
	e := p.engine
	if p.link.Guide && m.Kind != kindHeartbeat && m.Kind != kindBlocks {
		return nil
	}
	if m.Kind >= cmtconsensus.StateChannel && len(m.Body) > maxCometBytes {
		return fmt.Errorf("it sent a consensus message of %d bytes", len(m.Body))
	}
	switch m.Kind {
	case kindHeartbeat, kindFetch, kindHurry:
		height, err := parseHeight(m.Body)
		if err != nil {
			return fmt.Errorf("it sent a bad height: %w", err)
		}
		return p.receiveHeight(m.Kind, height)
	case kindBatch:
		if err := e.pool.receive(p.link.Name, m.Body); err != nil {
			return err
		}
		e.pacer.poke()
	case kindBlocks:
		select {
		case p.blocks <- m.Body:
		default:
		}
	case cmtconsensus.StateChannel, cmtconsensus.DataChannel, cmtconsensus.VoteChannel, cmtconsensus.VoteSetBitsChannel:
		stored, err := e.gossip.receive(p, m)
		e.fetcher.fetchIfFar(stored)
		return err
	case evidence.EvidenceChannel:
		var list cmtproto.EvidenceList
		if err := list.Unmarshal(m.Body); err != nil {
			return fmt.Errorf("it sent bad evidence: %w", err)
		}
		p.handTo(e.comet.evidence, p2p.Envelope{ChannelID: m.Kind, Message: &list})
	default:
		return fmt.Errorf("it sent a message of unknown kind %d", m.Kind)
	}
	return nil
}

func (p *peer) receiveHeight(kind byte, height int64) error {
	e := p.engine
	switch kind {
	case kindFetch:
		return e.fetcher.serve(p, height)
	case kindHurry:
		e.pacer.hurry(height)
	default:
		e.roster.setHeight(p, height)
		e.fetcher.fetchIfFar(height)
		e.pacer.poke() // it may complete a quorum
	}
	return nil
}

// handTo passes a message to a reactor. Reactors count on a panic costing only the connection.
func (p *peer) handTo(reactor p2p.Reactor, envelope p2p.Envelope) {
	defer func() {
		if cause := recover(); cause != nil {
			p.engine.comet.host.StopPeerForError(p.comet, cause)
		}
	}()
	envelope.Src = p.comet
	reactor.Receive(envelope)
}
