package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/quota"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
)

const (
	connectTimeout  = 10 * time.Second // from accept to a whole CONNECT
	maxConnectBytes = 256 << 10
	openTimeout     = 8 * time.Second // for the chain to open a session
	// verdictTimeout bounds a wait for the chain that the connection can do without.
	verdictTimeout = 3 * time.Second
	// handoverTimeout is how long another node gets to close a session's old connection in good order.
	handoverTimeout = time.Second
	maxPacketBytes  = 5 + 268_435_455 // the most that MQTT can express
)

// handshake reads the CONNECT, opens the session and answers. It returns the writer, not yet started.
func (r *reader) handshake() (*writer, error) {
	w, connack, err := r.accept()
	if refusal, ok := errors.AsType[*codec.Refusal](err); ok {
		connack = r.encoder.RefuseConnect(nil, refusal)
	}
	if len(connack) > 0 {
		_ = r.socket.SetWriteDeadline(time.Now().Add(connectTimeout))
		// A failed write also fails the next read, which ends the connection the usual way.
		n, _ := r.socket.Write(connack)
		r.broker.stats.bytesOut.Add(uint64(n))
		r.mu.Lock()
		_ = r.socket.SetWriteDeadline(r.closesAt)
		r.mu.Unlock()
	}
	return w, err
}

func (r *reader) accept() (w *writer, connack []byte, err error) {
	cfg := &r.broker.cfg
	pk, err := r.packets.Next()
	r.encoder = codec.Encoder{Version: r.packets.Version, MaxBytes: maxPacketBytes, Tally: &r.broker.stats.encoded}
	if pk != nil { // even a refusal must fit [MQTT-3.2.2-19]
		r.encoder.MaxBytes = int(min(cmp.Or(pk.Properties.MaximumPacketSize, maxPacketBytes), maxPacketBytes))
		r.broker.stats.connects.Add(1)
		r.received.packets++
		r.flush()
	}
	if err != nil {
		return nil, nil, err
	}
	r.packets.MaxBytes = cfg.MaxPacketBytes
	r.encoder.Terse = pk.Has(packets.PropRequestProblemInfo) && pk.Properties.RequestProblemInfo == 0
	r.annotates, r.bridge = asksForAnnotations(pk), pk.Bridge

	granted := packets.Properties{ReceiveMaximum: receiveMaximum, TopicAliasMaximum: codec.MaxTopicAlias, MaximumPacketSize: uint32(cfg.MaxPacketBytes)}
	if r.client = strings.Clone(pk.Connect.ClientIdentifier); r.client == "" {
		if pk.ProtocolVersion == codec.MQTT31 || (pk.ProtocolVersion == codec.MQTT311 && !pk.Connect.Clean) { // [MQTT-3.1.3-8] of 3.1.1
			return nil, nil, codec.Refuse(packets.ErrClientIdentifierNotValid, "this connection needs a client id")
		}
		r.client = "auto-" + rand.Text()
		granted.AssignedClientID = r.client
	}
	if err := r.login(pk); err != nil {
		return nil, nil, err
	}
	keepAlive := pk.Connect.Keepalive
	if limit := cfg.MaxKeepAlive; pk.ProtocolVersion == codec.MQTT5 && limit > 0 && (keepAlive == 0 || keepAlive > limit) {
		keepAlive, granted.ServerKeepAlive, granted.ServerKeepAliveFlag = limit, limit, true
	}
	if !r.encoder.FitsConnack(granted) {
		return nil, nil, codec.Refuse(packets.ErrPacketTooLarge, "the client's Maximum Packet Size has no room for a CONNACK")
	}
	r.silenceLimit, r.connected = time.Duration(keepAlive)*1500*time.Millisecond, true // [MQTT-3.1.2-22]

	if err := r.describeSession(pk); err != nil {
		return nil, nil, err
	}
	if err := r.takeClientID(); err != nil {
		return nil, nil, err
	}
	if err := r.chargeWill(); err != nil {
		return nil, nil, err
	}
	resumed, err := r.openSession()
	if err != nil {
		return nil, nil, err
	}
	r.broker.local.settleWill(r.claim, resumed)
	w = newWriter(r.conn, int(cmp.Or(pk.Properties.ReceiveMaximum, math.MaxUint16)))
	return w, r.encoder.Connack(nil, resumed, granted), nil
}

func (r *reader) describeSession(pk *codec.Packet) error {
	r.open = session.Open{
		Clean: pk.Connect.Clean, MQTT5: pk.ProtocolVersion == codec.MQTT5, ExpirySeconds: pk.Properties.SessionExpiryInterval,
		Seen: r.broker.height.Load(), At: ledger.TimeOf(time.Now()), User: r.claim.owner,
	}
	if !r.open.MQTT5 && !r.open.Clean {
		r.open.ExpirySeconds = session.KeepForever
	}
	r.farewell.ExpirySeconds = r.open.ExpirySeconds
	if !pk.Connect.WillFlag {
		return nil
	}
	will := &session.Will{Topic: pk.Connect.WillTopic, Body: pk.WillMessage(), DelaySeconds: pk.Connect.WillProperties.WillDelayInterval}
	will.Body.Device, will.Body.Received = r.client, r.open.At
	if refusal := r.checkPublish(will.Topic, &will.Body); refusal != nil {
		return &codec.Refusal{Code: refusal.Code, Text: "bad will: " + refusal.Text}
	}
	if session.IsNodeTopic(will.Topic) {
		r.localWill = will
	} else {
		r.open.Will = will
	}
	return nil
}

// takeClientID takes the client id on this node.
func (c *conn) takeClientID() error {
	b := c.broker
	b.mu.Lock()
	if holder := b.holders[c.claim.Key]; holder != nil && holder.claim != c.claim {
		b.mu.Unlock()
		return errOthersSession
	}
	old := b.clients[c.claim]
	b.clients[c.claim] = c
	b.mu.Unlock()
	if old != nil {
		old.evict(errTakenOver)
		<-old.gone // bounded by the grace and the farewell timeout
	}
	return nil
}

// chargeWill waits until the quota has room for the will, which the chain stores whether or not it fires.
// It comes after takeClientID, so that a client's next attempt ends this one and is not evicted by it later.
func (r *reader) chargeWill() error {
	if will := r.open.Will; will != nil && r.quota.Wait(r.ctx, quota.Size(will.Topic, &will.Body)) != nil {
		return context.Cause(r.ctx)
	}
	return nil
}

// openSession takes the client id in the network.
func (c *conn) openSession() (resumed bool, err error) {
	if !c.open.Stored() && c.open.Will == nil {
		return false, c.claimID()
	}
	ctx, cancel := context.WithTimeoutCause(c.ctx, openTimeout, errCutOff)
	defer cancel()
	c.usesLedger.Store(true)
	for busySince := (time.Time{}); ; time.Sleep(time.Since(busySince) / 2) {
		status, err := c.awaitOpen(ctx, !busySince.IsZero() && time.Since(busySince) > handoverTimeout)
		switch {
		case err != nil:
			return false, context.Cause(ctx)
		case status == ledger.Applied || status == ledger.Resumed:
			return status == ledger.Resumed, nil
		case status == ledger.OverLimit:
			return false, errTooManySessions
		case status == ledger.Denied:
			return false, errDenied
		case status != ledger.Busy:
			return false, errCutOff
		case busySince.IsZero(): // only now has the other node been asked
			busySince = time.Now()
		}
	}
}

// claimID opens a session with nothing to resume and nothing to promise, so only its claim to the id is ordered.
// The verdict is waited for only if another user could hold the id, and the chain can answer.
func (c *conn) claimID() error {
	cfg, settled := &c.broker.cfg, make(chan struct{})
	c.claimed = true
	cfg.Chain.SubmitNow(c.openEntry(true), ledger.WaiterFunc(func(o ledger.Outcome) {
		if c.settleOpen(o.Status) && o.Status == ledger.OverLimit {
			c.close(errTooManySessions)
		}
		close(settled)
	}))
	if c.caller.Unchecked || !cfg.CanCommit() {
		return nil
	}
	select {
	case <-settled:
	case <-c.ctx.Done():
	case <-time.After(verdictTimeout):
	}
	return context.Cause(c.ctx)
}

// settleOpen is settle for the opening of a session.
func (c *conn) settleOpen(status ledger.Status) bool {
	if b := c.broker; (status == ledger.Applied || status == ledger.Resumed) && !c.detached {
		b.mu.Lock()
		b.holders[c.claim.Key] = c
		b.mu.Unlock()
	}
	return c.settle(status)
}

func (c *conn) awaitOpen(ctx context.Context, force bool) (ledger.Status, error) {
	outcome := make(chan ledger.Status, 1)
	err := c.broker.cfg.Chain.Submit(ctx, c.openEntry(force), ledger.WaiterFunc(func(o ledger.Outcome) {
		c.settleOpen(o.Status)
		outcome <- o.Status
	}), 0)
	if err != nil {
		return 0, err
	}
	c.claimed = true
	select {
	case status := <-outcome:
		return status, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (c *conn) openEntry(force bool) *ledger.Entry {
	event := &session.Event{Kind: session.EventOpen, Open: c.open}
	event.Open.Force = force
	return c.entry(event)
}

var errTooManySessions = codec.Refuse(packets.ErrQuotaExceeded, fmt.Sprintf("the client's member, or the whole of an open network, has its limit of %d sessions", session.MaxSessions))
