package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/quota"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// ackOrder keeps acknowledgements in the order of their publishes [MQTT-4.6.0-2, -3].
// The chain settles in order, so only those that need no commit have to be held back.
type ackOrder struct {
	submitted, settled uint64 // publishes of QoS 1 and 2
	deferred           []deferredAck
}

type deferredAck struct {
	after   uint64 // it is due when this many are settled
	publish publishToken
	refusal *codec.Refusal
}

// publishToken is a publish's QoS and packet id.
type publishToken uint32

func (t publishToken) qos() byte  { return byte(t >> 16) }
func (t publishToken) id() uint16 { return uint16(t) }

// bridgeStates is where a Mosquitto bridge says that it is up, and by its will that it is down.
const bridgeStates = "$SYS/broker/connection/+/state"

// checkPublish says why the client may not publish a message.
func (c *conn) checkPublish(name string, body *ledger.Body) *codec.Refusal {
	if err := topic.CheckName(name); err != nil {
		return codec.Refuse(packets.ErrTopicNameInvalid, "bad topic: "+err.Error())
	}
	if topic.IsReserved(name) && topic.Root(name) != localRoot && !topic.Match(bridgeStates, name) {
		return codec.Refuse(packets.ErrNotAuthorized, topic.Root(name)+" belongs to the broker; publish to another topic")
	}
	if !c.caller.MayWrite(name) {
		return errMayNotPublish
	}
	if err := ledger.CheckBody(body); err != nil {
		return codec.Refuse(bodyFault(body.Properties), err.Error())
	}
	return nil
}

// bodyFault returns the reason code for a body that the ledger refuses.
func bodyFault(p *ledger.Properties) packets.Code {
	switch {
	case p != nil && slices.ContainsFunc(p.User, ledger.UserProperty.IsReserved):
		return packets.ErrNotAuthorized
	case p != nil && p.ResponseTopic != nil && topic.CheckName(*p.ResponseTopic) != nil:
		return packets.ErrTopicNameInvalid
	}
	return packets.ErrQuotaExceeded
}

func (r *reader) publish(pk *codec.Packet) error {
	r.received.publishes++
	r.received.payloadBytes += uint64(len(pk.Payload))
	name, err := r.resolveAlias(pk)
	if err != nil {
		return err
	}
	e := &r.published
	*e = ledger.Entry{Kind: ledger.EntryPublish, Member: r.caller.Member, Topic: name, Body: pk.Message()}
	defer func() { *e = ledger.Entry{} }() // it must not pin a large read buffer
	e.Body.Device, e.Body.Received = r.client, r.readAt
	token := publishToken(e.Body.QoS)<<16 | publishToken(pk.PacketID)
	if refusal := r.checkPublish(name, &e.Body); refusal != nil {
		return r.answerAtOnce(token, refusal)
	}

	local := session.IsNodeTopic(name)
	replicated := r.open.Stored() && !local && token.qos() > 0
	if replicated {
		e.Conn, e.PacketID = r.number, pk.PacketID*uint16(token.qos()-1)
	}
	if token.qos() == 2 {
		again, err := r.hold(pk.PacketID, replicated)
		if err != nil {
			return err
		}
		if again && !replicated { // [MQTT-4.3.3-10]
			return r.answerAtOnce(token, nil)
		}
	}
	r.flush()
	if local {
		return r.answerAtOnce(token, r.broker.local.publish(r.ctx, name, e.Body))
	}
	if err := r.quota.Wait(r.ctx, quota.Size(name, &e.Body)); err != nil {
		return err
	}
	if !r.usesLedger.Load() {
		r.usesLedger.Store(true)
	}
	r.mu.Lock()
	r.pending++
	r.acks.submitted += uint64(min(token.qos(), 1))
	r.mu.Unlock()
	return r.broker.cfg.Chain.Submit(r.ctx, e, r.conn, uint32(token))
}

func (r *reader) resolveAlias(pk *codec.Packet) (string, error) {
	alias := pk.Properties.TopicAlias
	switch {
	case alias == 0:
		return pk.TopicName, nil
	case pk.TopicName != "":
		if r.aliases == nil {
			r.aliases = map[uint16]string{}
		}
		r.aliases[alias] = strings.Clone(pk.TopicName)
	case r.aliases[alias] == "": // [MQTT-3.3.2-7]
		return "", codec.Refuse(packets.ErrProtocolViolation, fmt.Sprintf("topic alias %d has not been set on this connection", alias))
	}
	return r.aliases[alias], nil
}

// hold notes a QoS 2 packet id until its PUBREL, and reports whether it was noted already.
func (r *reader) hold(id uint16, replicated bool) (again bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, again = r.held[id]; !again && r.open.MQTT5 && len(r.held) >= receiveMaximum {
		return false, codec.Refuse(packets.ErrReceiveMaximum, fmt.Sprintf("more than %d QoS 2 messages await PUBREL", receiveMaximum))
	}
	if r.held == nil {
		r.held = map[uint16]bool{}
	}
	r.held[id] = replicated
	return again, nil
}

// answerAtOnce acknowledges a publish that does not go to the chain. Where no acknowledgement
// can carry a refusal, it ends the connection, since success or silence would be untrue.
func (r *reader) answerAtOnce(token publishToken, refusal *codec.Refusal) error {
	if refusal != nil && (token.qos() == 0 || !r.open.MQTT5) {
		r.awaitSettled()
		return refusal
	}
	if token.qos() > 0 {
		r.mu.Lock()
		r.acks.deferred = append(r.acks.deferred, deferredAck{r.acks.submitted, token, refusal})
		r.releaseDeferred()
		r.mu.Unlock()
		r.mustWake = true
	}
	return nil
}

// Settled answers a publish, now that its block is committed. It runs on the follower.
func (c *conn) Settled(token uint32, outcome ledger.Outcome) {
	var refusal *codec.Refusal
	if outcome.Status == ledger.Denied { // an act took the right away while the publish was on its way
		c.broker.touch(c)
		if refusal = errMayNotPublish; publishToken(token).qos() == 0 || !c.open.MQTT5 {
			c.close(refusal)
			c.unanswered = true
		}
	} else if !c.settle(outcome.Status) {
		return
	}
	if c.unanswered {
		return
	}
	if r := outcome.Record; r != nil && r.Verdict == ledger.Rejected && c.open.MQTT5 {
		refusal = codec.Refuse(packets.ErrImplementationSpecificError, "rejected by contract: "+ledger.Breaches(r.Checks))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending--
	if publishToken(token).qos() > 0 {
		c.acknowledge(publishToken(token), refusal)
		c.acks.settled++
		c.releaseDeferred()
	}
}

func (c *conn) releaseDeferred() {
	for a := &c.acks; len(a.deferred) > 0 && a.deferred[0].after <= a.settled; a.deferred = a.deferred[1:] {
		c.acknowledge(a.deferred[0].publish, a.deferred[0].refusal)
	}
}

func (c *conn) acknowledge(token publishToken, refusal *codec.Refusal) {
	kind := packets.Puback
	if token.qos() == 2 {
		if kind = packets.Pubrec; refusal != nil { // [MQTT-4.3.3-9]
			delete(c.held, token.id())
		}
	}
	c.inbox.replies = c.encoder.Ack(c.inbox.replies, kind, token.id(), refusal)
}

var errUnknownID = codec.Refuse(packets.ErrPacketIdentifierNotFound, "")

// release answers a PUBREL. If the chain holds the id, PUBCOMP waits until it is free on every node.
func (r *reader) release(id uint16) error {
	r.mu.Lock()
	replicated, known := r.held[id]
	delete(r.held, id)
	r.mu.Unlock()
	c := r.conn
	complete := func(known bool) {
		refusal := errUnknownID
		if known {
			refusal = nil
		}
		c.reply(func(b []byte) []byte { return c.encoder.Ack(b, packets.Pubcomp, id, refusal) })
	}
	if replicated || (!known && r.open.Stored()) {
		return r.submit(&session.Event{Kind: session.EventRelease, PacketID: id}, func(o ledger.Outcome) { complete(o.Status == ledger.Applied) })
	}
	complete(known)
	r.mustWake = true
	return nil
}
