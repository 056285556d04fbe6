package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
)

const (
	// receiveMaximum bounds a connection's entries that await a commit. At the bound the node stops reading from it.
	receiveMaximum = 4096
	// maxUnsentReplies stops the reading from a client that does not take its own replies.
	maxUnsentReplies = 256 << 10
	// evictionGrace lets an evicted connection's last packets, already on their way, still count.
	evictionGrace = 25 * time.Millisecond
	// farewellTimeout bounds the writing of a connection's last packets.
	farewellTimeout = time.Second
	// evictedTimeout replaces it when a successor waits. A stuck socket must not use up
	// the handover, or the session is taken by force and its QoS 0 backlog is skipped.
	evictedTimeout = handoverTimeout / 4
)

// conn is one client connection.
type conn struct {
	broker   *Broker
	socket   net.Conn
	number   uint64
	accepted time.Time

	ctx    context.Context // ends when the connection closes; its cause says why
	cancel context.CancelCauseFunc
	wake   chan struct{} // for the writer
	room   chan struct{} // for the reader
	gone   chan struct{} // closed once the chain has been handed the connection's last entry

	usesLedger atomic.Bool

	// Fixed by the handshake.
	client  string
	caller  *access.Caller
	claim   claim
	encoder codec.Encoder
	open    session.Open
	claimed bool // the chain has been asked to open the session

	// Guarded by the follower's lock.
	snapshot  *session.Snapshot // of a stored session, once it is open
	staged    notes
	localSubs session.Subscriptions
	isTouched bool
	detached  bool
	// unanswered is set once a publish has gone without its acknowledgement. Those after it must too [MQTT-4.6.0-2].
	unanswered bool

	mu        sync.Mutex
	inbox     inbox
	acks      ackOrder
	held      map[uint16]bool // the client's QoS 2 ids that await PUBREL; true if the chain holds them too
	pending   int             // entries that await a commit
	localRoom chan struct{}   // closed when a full $local queue moves
	evicted   *codec.Refusal
	closesAt  time.Time // the socket's last deadline
}

// notes are what the follower has for a connection.
type notes struct {
	replies       []byte // encoded packets, which go out before any further delivery
	subscriptions []*session.Subscription
	local         []*session.Subscription // those on $local and $SYS
	spans         session.Spans
}

// inbox is what awaits a connection's writer.
type inbox struct {
	notes
	head       uint64
	clientAcks []clientAck
	deliveries []session.Delivery // of $local and $SYS
	localBytes int                // of those deliveries, and of the ones that the writer holds
	confirmed  bool               // the last progress report is committed
	mustReport bool
}

// clientAck is a PUBACK, PUBREC or PUBCOMP from the client.
type clientAck struct {
	kind    byte
	id      uint16
	success bool
}

func newConn(b *Broker, socket net.Conn, number uint64) *conn {
	c := &conn{
		broker: b, socket: socket, number: number, accepted: time.Now(), localSubs: session.LocalSubscriptions(),
		wake: make(chan struct{}, 1), room: make(chan struct{}, 1), gone: make(chan struct{}),
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

// serve runs one connection to its end.
func (b *Broker) serve(socket net.Conn, via transport) {
	defer socket.Close()
	c := b.admit(socket)
	if c == nil {
		return
	}
	r := newReader(c, via)
	w, err := r.handshake()
	farewell := session.Event{Close: session.Close{DropWill: true, ExpirySeconds: c.open.ExpirySeconds}}
	if err == nil {
		b.stats.clients.Add(1)
		var writing sync.WaitGroup
		writing.Go(w.run)
		err = r.run()
		c.close(err)
		writing.Wait()
		farewell.Close = r.farewell
		farewell.Close.Sent, farewell.Progress = w.lastReport()
		if w.forfeit {
			farewell.Close.ExpirySeconds = 0
		}
		if will := cmp.Or(c.open.Will, r.localWill); will != nil && !c.caller.MayWrite(will.Topic) {
			farewell.Close.DropWill = true
		}
		b.stats.clients.Add(-1)
	}
	c.close(err)
	if r.expiry != nil {
		r.expiry.Stop()
	}
	if refusal, ok := errors.AsType[*codec.Refusal](context.Cause(c.ctx)); ok && refusal != errShuttingDown && refusal != errTakenOver {
		b.cfg.Logger.Info("closed an MQTT connection", zap.String("client", fmt.Sprintf("%.200s", c.client)),
			zap.Stringer("address", socket.RemoteAddr()), zap.String("cause", refusal.Text))
	}
	if !farewell.Close.DropWill && r.localWill != nil {
		b.local.publishWill(c.claim, r.localWill, farewell.Close.ExpirySeconds)
	}
	c.leave(&farewell)
}

// leave takes the connection out of the broker and tells the chain of its end.
func (c *conn) leave(farewell *session.Event) {
	b := c.broker
	b.follower.Lock()
	c.detached = true
	b.subscribers.removeConn(c)
	b.local.removeConn(c)
	b.follower.Unlock()

	if c.claimed {
		farewell.Kind = session.EventClose
		b.cfg.Chain.SubmitNow(c.entry(farewell), ledger.WaiterFunc(func(ledger.Outcome) { b.forget(c) }))
	} else {
		b.forget(c)
	}
	b.mu.Lock()
	if b.clients[c.claim] == c {
		delete(b.clients, c.claim)
	}
	if b.holders[c.claim.Key] == c {
		delete(b.holders, c.claim.Key)
	}
	b.mu.Unlock()
	close(c.gone)
}

func (c *conn) entry(event *session.Event) *ledger.Entry {
	event.Member, event.Client, event.Conn = c.caller.Member, c.client, c.number
	return event.Entry()
}

// close ends the connection. The first cause counts; if it is a refusal, an MQTT 5 client is told. It never blocks.
func (c *conn) close(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	timeout := farewellTimeout
	if c.evicted != nil {
		cause, timeout = c.evicted, evictedTimeout
	}
	c.cancel(cause)
	c.closesAt = time.Now().Add(timeout)
	_ = c.socket.SetDeadline(c.closesAt) // it fails only on a socket that is closed already
}

// evict stops deliveries, and closes the connection as soon as it has read what the client has already sent.
func (c *conn) evict(cause *codec.Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.evicted == nil {
		c.evicted = cause
		time.AfterFunc(evictionGrace, func() { c.close(cause) })
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// post hands the staged notes to the writer. It needs the follower's lock.
func (c *conn) post(head uint64) {
	// Ended subscriptions stayed in the index for the block's earlier records.
	c.broker.subscribers.removeEnded(c, c.staged.subscriptions)
	c.broker.local.subscribe(c, c.staged.local, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		in := &c.inbox
		in.replies = append(in.replies, c.staged.replies...)
		in.subscriptions = append(in.subscriptions, c.staged.subscriptions...)
		for _, span := range c.staged.spans {
			in.spans = in.spans.With(span)
		}
		in.head = head
	})
	c.staged, c.isTouched = notes{spans: c.staged.spans[:0]}, false
	signal(c.wake)
	signal(c.room)
}

// reply queues packets for the client. The caller sees to it that the writer is woken.
func (c *conn) reply(appendPackets func([]byte) []byte) {
	c.mu.Lock()
	c.inbox.replies = appendPackets(c.inbox.replies)
	c.mu.Unlock()
}

func (c *conn) askForReport() {
	c.mu.Lock()
	c.inbox.mustReport = true
	c.mu.Unlock()
	signal(c.wake)
}

// settle ends the wait for one entry, and reports whether the connection may carry on. It runs on the follower.
func (c *conn) settle(status ledger.Status) bool {
	c.broker.touch(c)
	switch status {
	case ledger.Stale:
		c.close(errTakenOver)
	case ledger.Void:
		c.close(errCutOff)
	case ledger.Denied:
		c.close(errDenied)
	case ledger.Invalid:
		c.close(errNotAdmitted)
	default:
		return true
	}
	return false
}
