package broker

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/quota"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
)

// reader is the goroutine that handles what a client sends.
type reader struct {
	*conn
	packets      *codec.Reader
	connected    bool
	silenceLimit time.Duration // 0 for none
	readAt       ledger.Time   // when the socket last gave bytes
	mustWake     bool          // the inbox has news that the writer has not been told of
	received     received      // not yet added to the broker's figures

	via    transport
	quota  *quota.Client
	expiry *time.Timer // ends the connection with its certificate or token

	annotates bool
	bridge    bool
	aliases   map[uint16]string
	localWill *session.Will
	farewell  session.Close
	published ledger.Entry // reused, to spare an allocation
}

func newReader(c *conn, via transport) *reader {
	c.broker.stats.sockets.Add(1)
	r := &reader{conn: c, via: via}
	r.packets = codec.NewReader(r, min(maxConnectBytes, c.broker.cfg.MaxPacketBytes))
	return r
}

var errSilent = codec.Refuse(packets.ErrKeepAliveTimeout, "the client was silent for too long")

// Read reads from the socket. The keep-alive runs only here, so it is suspended while the node is not reading.
func (r *reader) Read(p []byte) (int, error) {
	r.flush()
	r.mu.Lock()
	deadline := r.closesAt
	switch {
	case !deadline.IsZero():
	case !r.connected:
		deadline = r.accepted.Add(connectTimeout)
	case r.silenceLimit > 0:
		deadline = time.Now().Add(r.silenceLimit)
	}
	err := r.socket.SetReadDeadline(deadline)
	r.mu.Unlock()
	if err != nil {
		return 0, err
	}
	n, err := r.socket.Read(p)
	r.readAt = ledger.TimeOf(time.Now())
	r.broker.stats.bytesIn.Add(uint64(n))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errSilent
	}
	return n, err
}

// flush wakes the writer. Doing so only before the reader may block lets one write answer many packets.
func (r *reader) flush() {
	if r.mustWake {
		r.mustWake = false
		signal(r.wake)
	}
	if r.received.packets > 0 {
		r.broker.stats.add(r.received)
		r.received = received{}
	}
}

// run handles packets, and returns why it stopped.
func (r *reader) run() error {
	defer r.flush()
	for {
		pk, err := r.packets.Next()
		if err == nil {
			err = r.awaitRoom()
		}
		if err == nil {
			err = r.handle(pk)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) handle(pk *codec.Packet) error {
	r.received.packets++
	switch kind := pk.FixedHeader.Type; kind {
	case packets.Publish:
		return r.publish(pk)
	case packets.Pubrel:
		return r.release(pk.PacketID)
	case packets.Subscribe:
		return r.subscribe(pk)
	case packets.Unsubscribe:
		return r.unsubscribe(pk)
	case packets.Disconnect:
		return r.disconnect(pk)
	case packets.Pingreq:
		r.reply(r.encoder.Pingresp)
	default:
		r.mu.Lock()
		r.inbox.clientAcks = append(r.inbox.clientAcks, clientAck{kind, pk.PacketID, pk.ReasonCode < packets.ErrUnspecifiedError.Code})
		r.mu.Unlock()
	}
	r.mustWake = true
	return nil
}

func (r *reader) disconnect(pk *codec.Packet) error {
	if pk.Has(packets.PropSessionExpiryInterval) {
		if r.open.ExpirySeconds == 0 && pk.Properties.SessionExpiryInterval != 0 { // section 3.14.2.2.2
			return codec.Refuse(packets.ErrProtocolViolation, "a session that had no expiry interval at CONNECT cannot get one at DISCONNECT")
		}
		r.farewell.ExpirySeconds = pk.Properties.SessionExpiryInterval
	}
	r.farewell.DropWill = pk.ReasonCode == packets.CodeDisconnect.Code // [MQTT-3.14.4-3]
	return io.EOF
}

// unreadLimit is how long a client may leave its replies unread before it counts as dead.
const unreadLimit = 2 * time.Minute

// awaitRoom is the backpressure: it returns once the connection's queues are within their bounds.
func (r *reader) awaitRoom() error {
	for {
		r.mu.Lock()
		closed, waits := !r.closesAt.IsZero(), r.pending > receiveMaximum || len(r.acks.deferred) > receiveMaximum
		unread := len(r.inbox.replies) > maxUnsentReplies || len(r.inbox.clientAcks) > 4*session.MaxWindow
		r.mu.Unlock()
		if closed {
			return context.Cause(r.ctx)
		}
		if !waits && !unread {
			return nil
		}
		r.flush()
		select {
		case <-r.room:
		case <-r.ctx.Done():
		case <-time.After(unreadLimit):
			if unread {
				return errSilent
			}
		}
	}
}

// awaitSettled gives the connection's earlier publishes a while to be acknowledged, so that the client need not send them again.
func (r *reader) awaitSettled() {
	r.flush()
	ctx, cancel := context.WithTimeout(r.ctx, verdictTimeout)
	defer cancel()
	for {
		r.mu.Lock()
		pending := r.pending
		r.mu.Unlock()
		if pending == 0 {
			return
		}
		select {
		case <-r.room:
		case <-ctx.Done():
			return
		}
	}
}

// submit orders a session event, and runs settled on the follower unless the outcome ends the connection.
func (r *reader) submit(event *session.Event, settled func(ledger.Outcome)) error {
	r.mu.Lock()
	r.pending++
	r.mu.Unlock()
	r.flush()
	c := r.conn
	return c.broker.cfg.Chain.Submit(c.ctx, c.entry(event), ledger.WaiterFunc(func(o ledger.Outcome) {
		if c.settle(o.Status) {
			settled(o)
		}
		c.mu.Lock()
		c.pending--
		c.mu.Unlock()
	}), 0)
}
