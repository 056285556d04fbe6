package access

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lobbySize bounds a listener's connections that have not logged in.
	lobbySize = 2048
	// lobbyGrace is how long one of those is safe from being closed to make room.
	lobbyGrace = 2 * time.Second
	// handshakePatience is how long a TLS handshake waits for its turn to be computed.
	handshakePatience = 5 * time.Second
)

// lobby is a listener that keeps strangers from crowding clients out. When it is
// full, it closes the oldest connection that is keeping the node waiting.
type lobby struct {
	net.Listener
	size   int
	grace  time.Duration
	closed atomic.Bool

	mu     sync.Mutex
	guests list.List // oldest first
}

// Listen bounds the connections of inner on which nobody has logged in. Admit takes one out of that count.
// Unless config is nil they speak TLS, by its GetConfigForClient, and only a few handshakes are computed at once.
func Listen(inner net.Listener, config *tls.Config) net.Listener {
	l := &lobby{Listener: inner, size: lobbySize, grace: lobbyGrace}
	if config == nil {
		return l
	}
	slots, bounded := newSlots(), config.Clone()
	bounded.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		ctx, cancel := context.WithTimeout(hello.Context(), handshakePatience)
		defer cancel()
		if !take(ctx, slots) {
			return nil, ErrBusy
		}
		hello.Conn.(*guest).slot.Store(&slots)
		return config.GetConfigForClient(hello)
	}
	return tls.NewListener(l, bounded)
}

// Admit notes that a client has logged in on a connection from Listen.
func Admit(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if g, ok := conn.(*guest); ok {
		g.leave()
	}
}

func (l *lobby) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for !l.makeRoom() && !l.closed.Load() {
		time.Sleep(5 * time.Millisecond) // later connections wait in the kernel's queue
	}
	g := &guest{Conn: conn, lobby: l, arrived: time.Now()}
	l.mu.Lock()
	defer l.mu.Unlock()
	g.place = l.guests.PushBack(g)
	return g, nil
}

func (l *lobby) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

func (l *lobby) makeRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.guests.Front(); l.guests.Len() >= l.size; e = e.Next() {
		if e == nil || time.Since(e.Value.(*guest).arrived) < l.grace {
			return false
		}
		if g := e.Value.(*guest); g.awaited.Load() > 0 {
			l.guests.Remove(e)
			_ = g.Conn.Close() // whoever serves it gets the error
			break
		}
	}
	return true
}

// guest is a connection that came through a lobby.
type guest struct {
	net.Conn
	lobby   *lobby
	place   *list.Element
	arrived time.Time
	awaited atomic.Int32                  // reads and writes that wait for the client
	slot    atomic.Pointer[chan struct{}] // held from its ClientHello until the answer is computed
}

func (g *guest) leave() {
	g.lobby.mu.Lock()
	defer g.lobby.mu.Unlock()
	g.lobby.guests.Remove(g.place) // it does nothing the second time
}

// freeSlot comes before anything that the client could stall.
func (g *guest) freeSlot() {
	if g.slot.Load() == nil {
		return
	}
	if slots := g.slot.Swap(nil); slots != nil {
		<-*slots
	}
}

func (g *guest) Read(p []byte) (int, error) {
	g.freeSlot()
	g.awaited.Add(1)
	defer g.awaited.Add(-1)
	return g.Conn.Read(p)
}

func (g *guest) Write(p []byte) (int, error) {
	g.freeSlot()
	g.awaited.Add(1)
	defer g.awaited.Add(-1)
	return g.Conn.Write(p)
}

func (g *guest) Close() error {
	g.freeSlot()
	g.leave()
	return g.Conn.Close()
}
