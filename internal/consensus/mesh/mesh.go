// Package mesh keeps one TLS 1.3 connection to each other node of a network. Both ends
// prove their node key, and nobody else is admitted.
//
// A node whose list is out of date may know none of the present keys. While it is lost it
// keeps a link to whoever answers at an address that it dials, marked as a guide.
package mesh

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

const (
	redialInterval   = 500 * time.Millisecond
	dialTimeout      = 2 * time.Second
	handshakeTimeout = 5 * time.Second
	// Further inbound connections wait in the kernel's queue.
	maxHandshakes = 64
	// Two connections that open this close together are both nodes dialing at once.
	crossingWindow = 2 * time.Second
)

var (
	errReplaced = errors.New("a newer connection replaced this one")
	errStranger = errors.New("its key belongs to no node of this network")
	errRelisted = errors.New("the network's list of nodes has changed")
	errRefused  = errors.New("it does not know this node's key")
)

// Config describes a node's place in the mesh.
type Config struct {
	Key      ed25519.PrivateKey
	Protocol string               // both ends must name the same
	Listen   string               // host:port
	Dial     map[string]string    // node name to host:port, in place of the node's Address
	Nodes    func() []ledger.Node // who may connect; call Refresh after a change
	Lost     func() bool          // whether guides are wanted
}

// Receiver takes what one link delivers, on that link's goroutine.
type Receiver interface {
	// Receive may keep the message. An error ends the link.
	Receive(Message) error
	// Closed is the last call.
	Closed()
}

// Contact is what is known of another node.
type Contact struct {
	Heard   time.Time // when it last sent anything; zero if never
	Since   time.Time // when this node began to listen for it
	Refuses bool      // it has refused this node's key since it was last heard
	Err     error     // why the last link or attempt ended; nil while a link is open
}

type contact struct {
	heard          atomic.Pointer[time.Time]
	key            ledger.PublicKey // of the last link
	since, refused time.Time
	link           *Link
	err            error
}

// Mesh is one node's listener, dialers and links.
type Mesh struct {
	cfg                Config
	dialing, accepting *tls.Config
	relisted           chan struct{}
	listener           net.Listener

	mu       sync.Mutex
	contacts map[string]*contact
}

// Listen binds the port. The caller owes a call of Run or Close.
func Listen(cfg Config) (*Mesh, error) {
	for name, address := range cfg.Dial {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, fmt.Errorf("peer %s needs an address as host:port: %w", name, err)
		}
	}
	m := &Mesh{cfg: cfg, contacts: map[string]*contact{}, relisted: make(chan struct{}, 1)}
	err := m.configureTLS()
	if err != nil {
		return nil, err
	}
	if m.listener, err = net.Listen("tcp", cfg.Listen); err != nil {
		return nil, fmt.Errorf("cannot listen for peers on %s: %w", cfg.Listen, err)
	}
	return m, nil
}

// Close frees the port.
func (m *Mesh) Close() { m.listener.Close() }

// Run accepts and dials until ctx ends, hands each new link to open, and returns once all have closed.
func (m *Mesh) Run(ctx context.Context, open func(*Link) Receiver) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { m.dialAll(ctx, open) })
	context.AfterFunc(ctx, m.Close)
	handshakes := make(chan struct{}, maxHandshakes)
	for ctx.Err() == nil {
		conn, err := m.listener.Accept()
		if err != nil {
			pause(ctx) // out of file descriptors, most likely
			continue
		}
		handshakes <- struct{}{}
		group.Go(func() {
			link, err := m.handshake(ctx, tls.Server(conn, m.accepting), false)
			<-handshakes
			if err == nil {
				m.serve(ctx, link, open)
			}
		})
	}
}

// Refresh cuts off every peer that Nodes no longer lists under its key, and dials the new ones.
func (m *Mesh) Refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, c := range m.contacts {
		if c.link != nil && !m.stands(c.link) {
			c.link.Close(errRelisted)
		}
		if m.nameOf(c.key) != name && (c.link == nil || !m.stands(c.link)) {
			delete(m.contacts, name)
		}
	}
	select {
	case m.relisted <- struct{}{}:
	default:
	}
}

// stands reports whether a link's peer is still what it was taken for.
func (m *Mesh) stands(link *Link) bool {
	name := m.nameOf(link.key)
	return name == link.Name || (link.Guide && name == "")
}

// Contact reports on the named node.
func (m *Mesh) Contact(name string) Contact {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.contact(name)
	heard := *c.heard.Load()
	return Contact{Heard: heard, Since: c.since, Refuses: c.refused.After(heard), Err: c.err}
}

// contact needs m.mu held.
func (m *Mesh) contact(name string) *contact {
	c := m.contacts[name]
	if c == nil {
		c = &contact{since: time.Now()}
		c.heard.Store(&time.Time{})
		m.contacts[name] = c
	}
	return c
}

func pause(ctx context.Context) {
	select {
	case <-time.After(redialInterval):
	case <-ctx.Done():
	}
}

func (m *Mesh) handshake(ctx context.Context, conn *tls.Conn, dialed bool) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	var key ledger.PublicKey
	err := conn.HandshakeContext(ctx)
	if err == nil {
		key, err = m.peerKey(conn.ConnectionState())
	}
	if err != nil {
		conn.NetConn().Close()
		return nil, err
	}
	own := ledger.PublicKeyOf(m.cfg.Key)
	return &Link{
		Name:      m.nameOf(key),
		key:       key,
		conn:      conn,
		preferred: dialed == (bytes.Compare(own[:], key[:]) < 0),
		opened:    time.Now(),
		queued:    make(chan struct{}, 1),
		done:      make(chan struct{}),
	}, nil
}

// adopt makes link the one for its peer. The newer connection wins, since the older may
// lead to a machine that lost power; of two that crossed, both ends keep the same one.
func (m *Mesh) adopt(link *Link) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if link.Name == "" || !m.stands(link) { // Refresh may have run during the handshake
		return false
	}
	c := m.contact(link.Name)
	if old := c.link; old != nil {
		if old.preferred && !link.preferred && link.opened.Sub(old.opened) < crossingWindow {
			return false
		}
		old.Close(errReplaced)
	}
	c.link, c.key, c.err, link.heard = link, link.key, nil, &c.heard
	return true
}

func (m *Mesh) serve(ctx context.Context, link *Link, open func(*Link) Receiver) {
	if !m.adopt(link) {
		link.Close(errReplaced)
		return
	}
	defer context.AfterFunc(ctx, func() { link.Close(ctx.Err()) })()
	var writer sync.WaitGroup
	writer.Go(link.write)
	receiver := open(link)
	link.Close(link.read(receiver))
	writer.Wait()
	receiver.Closed()

	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.contacts[link.Name]; c != nil && c.link == link {
		if c.link, c.err = nil, link.err; isRefusal(link.err) {
			c.refused, c.err = time.Now(), errRefused
		}
	}
}
