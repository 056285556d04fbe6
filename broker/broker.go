// Package broker is the MQTT side of a node. It hands each publish to the chain, and
// acknowledges and delivers only what comes back committed, in the ledger's order.
//
// Each connection has a reader goroutine and a writer goroutine. One more goroutine, the
// follower, takes committed blocks and leaves notes for the writers. It never waits for a client.
package broker

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/internal/quota"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
)

// Chain orders entries. Waiters are told their outcomes from inside Settle, in the order of submission.
type Chain interface {
	// Submit waits while the chain is overloaded.
	Submit(ctx context.Context, entry *ledger.Entry, waiter ledger.Waiter, token uint32) error
	// SubmitNow never waits.
	SubmitNow(entry *ledger.Entry, waiter ledger.Waiter)
	Settle(turn ledger.Turn, receipts []ledger.Receipt, epochLost func())
}

// Log reads committed records.
type Log interface {
	Head() ledger.Block
	Block(height uint64) (ledger.Block, error)
	Read(index uint64) ([]ledger.Record, error)
}

// Config is what a broker needs.
type Config struct {
	Node           string
	MaxPacketBytes int
	MaxConnections int
	// MaxKeepAlive, unless 0, is imposed on MQTT 5 clients that ask for a longer keep-alive or none.
	MaxKeepAlive uint16
	// RequireCertificate refuses a client that comes over TLS without one.
	RequireCertificate bool
	Guard              *access.Guard
	Quotas             *quota.Meter
	// CanCommit reports whether it is worth waiting for the chain.
	CanCommit func() bool
	Chain     Chain
	Log       Log
	Logger    *zap.Logger
}

// Broker serves MQTT clients.
type Broker struct {
	cfg      Config
	updates  chan *session.Update
	stopped  chan struct{}
	retained retainedIndex
	local    localBus
	stats    stats

	// size and height are those of the last block whose notes the writers all have.
	size, height atomic.Uint64

	// follower is held while a block is dispatched, and guards subscribers and touched.
	follower    sync.Mutex
	subscribers subscriberIndex
	touched     []*conn

	mu       sync.Mutex
	conns    map[uint64]*conn // until the chain has settled their close
	seated   map[uint64]*conn // those of them that have logged in
	clients  map[claim]*conn
	holders  map[session.Key]*conn // those of them whose claim the chain has granted
	lastConn uint64
	draining chan struct{} // set by Shutdown, and closed when no connection is left
}

// updateQueue bounds the blocks that await the follower. When it is full, consensus waits.
const updateQueue = 16

// New returns a broker that follows the log from its present head.
func New(cfg Config) *Broker {
	b := &Broker{
		cfg: cfg, updates: make(chan *session.Update, updateQueue), stopped: make(chan struct{}),
		conns: map[uint64]*conn{}, seated: map[uint64]*conn{}, clients: map[claim]*conn{}, holders: map[session.Key]*conn{},
	}
	// While a restarted node catches up, blocks still speak of its last run's connections.
	// Numbers from a fresh range keep their evictions and subscriptions from reaching this run's.
	b.lastConn = rand.Uint64N(1 << 55)
	head := cfg.Log.Head()
	b.size.Store(head.Size)
	b.height.Store(head.Height)
	b.retained.log, b.stats.started = cfg.Log, time.Now()
	b.retained.changedUpTo, b.retained.clearedUpTo = head.Size, head.Size
	return b
}

// Serve accepts clients until the listener is closed. It must come from access.Listen, which bounds those that have not logged in.
func (b *Broker) Serve(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // most often the limit on open files, which passes
			b.cfg.Logger.Warn("cannot accept an MQTT connection", zap.Error(err))
			time.Sleep(100 * time.Millisecond)
		default:
			go b.serveTCP(socket)
		}
	}
}

// admit numbers a socket, or returns nil if the broker is shutting down.
func (b *Broker) admit(socket net.Conn) *conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.draining != nil {
		return nil
	}
	b.lastConn++
	c := newConn(b, socket, b.lastConn)
	b.conns[c.number] = c
	return c
}

func (b *Broker) forget(c *conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.conns, c.number)
	delete(b.seated, c.number)
	if b.draining != nil && len(b.conns) == 0 {
		close(b.draining)
	}
}

func (b *Broker) conn(number uint64) *conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.conns[number]
}

func (b *Broker) eachConn(visit func(*conn)) { b.each(b.conns, visit) }

func (b *Broker) each(set map[uint64]*conn, visit func(*conn)) {
	b.mu.Lock()
	conns := slices.Collect(maps.Values(set))
	b.mu.Unlock()
	for _, c := range conns {
		visit(c)
	}
}

// Shed closes the connections that have depended on the ledger since before the
// given time, so that their clients fail over. Clients of $local alone stay.
func (b *Broker) Shed(before time.Time) {
	b.eachConn(func(c *conn) {
		if c.usesLedger.Load() && c.accepted.Before(before) {
			c.close(errCutOff)
		}
	})
}

// Shutdown closes every connection, and waits until the chain has their last
// acknowledgements and their wills, or until ctx ends. Call it once.
func (b *Broker) Shutdown(ctx context.Context) {
	drained := make(chan struct{})
	b.mu.Lock()
	if b.draining = drained; len(b.conns) == 0 {
		close(drained)
	}
	b.mu.Unlock()
	b.eachConn(func(c *conn) { c.evict(errShuttingDown) })
	select {
	case <-drained:
	case <-ctx.Done():
	}
}

// The refusals that more than one place gives.
var (
	errCutOff       = codec.Refuse(packets.ErrServerUnavailable, "this node cannot commit to the ledger; try another node")
	errShuttingDown = codec.Refuse(packets.ErrServerShuttingDown, "this node is shutting down")
	errTakenOver    = codec.Refuse(packets.ErrSessionTakenOver, "another connection has taken this client id")
	errUnreadable   = codec.Refuse(packets.ErrUnspecifiedError, "this node cannot read its ledger; try another node")
	errNotAdmitted  = codec.Refuse(packets.ErrNotAuthorized, "the validators refused what this node sent for the client")
)
