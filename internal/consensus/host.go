package consensus

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cometbft/cometbft/evidence"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cosmos/gogoproto/proto"

	"github.com/sealmq/sealmq/internal/consensus/mesh"
)

// The types here present our links to CometBFT's consensus and evidence reactors. Each
// embeds a nil interface and implements the methods that those two call; check the list
// at every upgrade.

// host stands in for the switch. It keeps the reactor's announcement of each step and vote
// off the network, where they grow with the cube of the validators, and only counts them.
type host struct {
	p2p.Switcher
	progress atomic.Uint64
}

func (h *host) BroadcastAsync(p2p.Envelope) { h.progress.Add(1) }
func (h *host) TryBroadcast(p2p.Envelope)   { h.progress.Add(1) }

// Peers is used only to score peers for an address book, which we do not have.
func (*host) Peers() p2p.IPeerSet { return noPeers{} }

func (*host) StopPeerForError(peer p2p.Peer, reason any) {
	peer.(*cometPeer).link.Close(fmt.Errorf("it broke the protocol: %v", reason))
}

type noPeers struct{ p2p.IPeerSet }

func (noPeers) Get(p2p.ID) p2p.Peer { return nil }

// cometPeer is a link as a p2p.Peer.
type cometPeer struct {
	p2p.Peer
	link   *mesh.Link
	values sync.Map
}

func (p *cometPeer) ID() p2p.ID                  { return p2p.ID(p.link.Name) }
func (p *cometPeer) String() string              { return p.link.Name }
func (p *cometPeer) Quit() <-chan struct{}       { return p.link.Done() }
func (p *cometPeer) Set(key string, value any)   { p.values.Store(key, value) }
func (p *cometPeer) TrySend(e p2p.Envelope) bool { return p.Send(e) }

func (p *cometPeer) Get(key string) any {
	value, _ := p.values.Load(key)
	return value
}

func (p *cometPeer) IsRunning() bool {
	select {
	case <-p.link.Done():
		return false
	default:
		return true
	}
}

func (p *cometPeer) Send(e p2p.Envelope) bool {
	if m := encodeComet(e.ChannelID, e.Message); e.ChannelID == evidence.EvidenceChannel {
		p.link.SendBulk(m)
	} else {
		p.link.Send(m)
	}
	return p.IsRunning()
}

// encodeComet makes a message of CometBFT's, whose channel serves as its kind.
func encodeComet(channel byte, message proto.Message) mesh.Message {
	if wrapper, ok := message.(p2p.Wrapper); ok {
		message = wrapper.Wrap()
	}
	body, err := proto.Marshal(message)
	if err != nil {
		panic(fmt.Errorf("encode %T: %w", message, err)) // CometBFT built it, from checked input
	}
	return mesh.Message{Kind: channel, Body: body}
}

// gatedPeer parks the reactor's polling loops, which ask IsRunning on every pass, except
// for a short while after each call of open.
type gatedPeer struct {
	*cometPeer
	mu     sync.Mutex
	until  time.Time
	opened chan struct{} // closed and replaced by open
}

const gateWindow = 100 * time.Millisecond

func (g *gatedPeer) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.until = time.Now().Add(gateWindow)
	close(g.opened)
	g.opened = make(chan struct{})
}

func (g *gatedPeer) IsRunning() bool {
	g.mu.Lock()
	until, opened := g.until, g.opened
	g.mu.Unlock()
	if time.Now().After(until) {
		select {
		case <-opened:
		case <-g.Quit():
		}
	}
	return g.cometPeer.IsRunning()
}
