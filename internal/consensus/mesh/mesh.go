// Package mesh keeps one TLS 1.3 connection to each other node of a network. Both ends
// prove their node key, and nobody else is admitted.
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

var errReplaced = errors.New("a newer connection replaced this one")

// Config describes a node's place in the mesh.
type Config struct {
	Key      ed25519.PrivateKey
	Protocol string               // both ends must name the same
	Listen   string               // host:port
	Dial     map[string]string    // node name to host:port
	Nodes    func() []ledger.Node // who may connect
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
	Heard time.Time // when it last sent anything; zero if never
	Err   error     // why the last link or attempt ended; nil while a link is open
}

type contact struct {
	heard atomic.Pointer[time.Time]
	link  *Link
	err   error
}

// Mesh is one node's listener, dialers and links.
type Mesh struct {
	cfg      Config
	tls      *tls.Config
	listener net.Listener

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
	m := &Mesh{cfg: cfg, contacts: map[string]*contact{}}
	var err error
	if m.tls, err = m.tlsConfig(); err != nil {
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
	for name, address := range m.cfg.Dial {
		group.Go(func() { m.redial(ctx, name, address, open) })
	}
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
			link, err := m.handshake(ctx, tls.Server(conn, m.tls), false)
			<-handshakes
			if err == nil {
				m.serve(ctx, link, open)
			}
		})
	}
}

// Contact reports on the named node.
func (m *Mesh) Contact(name string) Contact {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.contact(name)
	return Contact{Heard: *c.heard.Load(), Err: c.err}
}

// contact needs m.mu held.
func (m *Mesh) contact(name string) *contact {
	c := m.contacts[name]
	if c == nil {
		c = &contact{}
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

func (m *Mesh) redial(ctx context.Context, name, address string, open func(*Link) Receiver) {
	for ; ctx.Err() == nil; pause(ctx) {
		m.mu.Lock()
		c := m.contact(name)
		link := c.link
		m.mu.Unlock()
		if link != nil {
			<-link.done
			continue
		}
		link, err := m.dial(ctx, name, address)
		if err == nil {
			m.serve(ctx, link, open)
			continue
		}
		m.mu.Lock()
		if c.link == nil {
			c.err = err
		}
		m.mu.Unlock()
	}
}

func (m *Mesh) dial(ctx context.Context, name, address string) (*Link, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	link, err := m.handshake(ctx, tls.Client(conn, m.tls), true)
	if err != nil {
		return nil, fmt.Errorf("handshake with %s: %w; check the address, and that both nodes have the same genesis file", address, err)
	}
	if link.Name != name {
		conn.Close()
		return nil, fmt.Errorf("%s is the address of %s; correct the list of peers", address, link.Name)
	}
	return link, nil
}

func (m *Mesh) handshake(ctx context.Context, conn *tls.Conn, dialed bool) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	var node ledger.Node
	err := conn.HandshakeContext(ctx)
	if err == nil {
		node, err = m.identify(conn.ConnectionState())
	}
	if err != nil {
		conn.NetConn().Close()
		return nil, err
	}
	own := ledger.PublicKeyOf(m.cfg.Key)
	return &Link{
		Name:      node.Name,
		conn:      conn,
		preferred: dialed == (bytes.Compare(own[:], node.Key[:]) < 0),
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
	c := m.contact(link.Name)
	if old := c.link; old != nil {
		if old.preferred && !link.preferred && link.opened.Sub(old.opened) < crossingWindow {
			return false
		}
		old.Close(errReplaced)
	}
	c.link, c.err, link.heard = link, nil, &c.heard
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
	if c := m.contact(link.Name); c.link == link {
		c.link, c.err = nil, link.err
	}
}
