package broker

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// annotateProperty is the user property with which a SUBSCRIBE or a CONNECT asks for the ledger.* properties.
const annotateProperty = "ledger.properties"

func asksForAnnotations(pk *codec.Packet) bool {
	return slices.Contains(pk.Properties.User, packets.UserProperty{Key: annotateProperty, Val: "true"})
}

var (
	errTooManyFilters       = codec.Refuse(packets.ErrQuotaExceeded, fmt.Sprintf("a packet may have at most %d filters", session.MaxFilters))
	errTooManySubscriptions = codec.Refuse(packets.ErrQuotaExceeded,
		fmt.Sprintf("a session may have %d subscriptions, and a shared one %d members", session.MaxSubscriptions, session.MaxGroupMembers))
)

// replicates reports whether the whole network must know of a subscription with this filter.
func (c *conn) replicates(filter string) bool {
	return c.open.Stored() || topic.Root(filter) == "$share"
}

// checkFilterCount says why a SUBSCRIBE or UNSUBSCRIBE cannot be answered.
func (r *reader) checkFilterCount(filters int) error {
	switch {
	case filters > session.MaxFilters:
		return errTooManyFilters
	case !r.encoder.FitsCodes(filters):
		return codec.Refuse(packets.ErrPacketTooLarge, "the answer would exceed the client's Maximum Packet Size; send fewer filters at once")
	}
	return nil
}

// badFilter refuses one filter. MQTT 3 has no code for wrong syntax, which ends the connection ([MQTT-4.8.0-1] of 3.1.1).
func (r *reader) badFilter(filter string, cause error) *codec.Refusal {
	code := packets.ErrTopicFilterInvalid
	if !r.open.MQTT5 && topic.CheckFilter(filter) != nil {
		code = packets.ErrProtocolViolation
	}
	return codec.Refuse(code, "bad filter: "+cause.Error())
}

func (r *reader) subscribe(pk *codec.Packet) error {
	if err := r.checkFilterCount(len(pk.Filters)); err != nil {
		return err
	}
	c, id, annotate := r.conn, pk.PacketID, r.annotates || asksForAnnotations(pk)
	codes, reason := make([]byte, len(pk.Filters)), ""
	requests := make([]*session.Request, len(pk.Filters)) // nil where refused
	event, onLedger := &session.Event{Kind: session.EventSubscribe}, false
	for i, filter := range pk.Filters {
		request, refusal := r.request(filter, annotate)
		if refusal != nil {
			if refusal.Code == packets.ErrProtocolViolation.Code {
				return refusal
			}
			codes[i], reason = refusal.Code, refusal.Text
			continue
		}
		codes[i], requests[i] = request.QoS, request
		onLedger = onLedger || !session.IsNodeTopic(request.Filter)
		if r.replicates(request.Filter) {
			event.Requests = append(event.Requests, *request)
		}
	}
	return r.atOneIndex(event, len(event.Requests) > 0, onLedger, func(o ledger.Outcome) {
		for i, request := range requests {
			switch {
			case request == nil:
			case o.Status == ledger.OverLimit || (c.localSubs.Len() >= session.MaxSubscriptions && !c.replicates(request.Filter)):
				codes[i], reason = errTooManySubscriptions.Code, errTooManySubscriptions.Text
			case !c.replicates(request.Filter):
				c.broker.stageSubscriptions(c, c.localSubs.Subscribe(*request, o.Index))
			}
		}
		c.staged.replies = c.encoder.Suback(c.staged.replies, id, codes, reason)
	})
}

// request checks one filter of a SUBSCRIBE.
func (r *reader) request(asked packets.Subscription, annotate bool) (*session.Request, *codec.Refusal) {
	filter, err := session.ParseFilter(asked.Filter)
	request := &session.Request{
		Filter: asked.Filter, QoS: asked.Qos, RetainHandling: asked.RetainHandling, NoLocal: asked.NoLocal,
		RetainAsPublished: asked.RetainAsPublished, ID: uint32(asked.Identifier), Annotate: annotate,
	}
	if r.bridge { // the options that a bridge would ask for in MQTT 5
		request.NoLocal, request.RetainAsPublished = filter.Group == "", true
	}
	if err == nil && filter.From != "" {
		request.From, err = r.broker.replayStart(filter.From)
	}
	switch {
	case err != nil:
		return nil, r.badFilter(asked.Filter, err)
	case filter.Group != "" && asked.NoLocal: // [MQTT-3.8.3-4]
		return nil, codec.Refuse(packets.ErrProtocolViolation, "a shared subscription cannot have No Local")
	case filter.Group != "" && !r.caller.MayReadAll(filter.Topics): // else it could swallow the group's messages
		return nil, errMayNotShare
	case session.IsNodeTopic(filter.Topics) && r.open.Stored():
		request.QoS = min(request.QoS, 1) // no other node could finish a QoS 2 exchange
	}
	return request, nil
}

// replayStart returns the index that the <from> of a replay names: itself, or the first at or after a time.
func (b *Broker) replayStart(from string) (uint64, error) {
	if index, err := strconv.ParseUint(from, 10, 63); err == nil {
		return index, nil
	}
	at, err := time.Parse(time.RFC3339, from)
	if err != nil {
		return 0, fmt.Errorf("%q is neither an index nor a time such as 2026-03-01T08:15:00Z", from)
	}
	if at.After(time.Now()) {
		return 0, fmt.Errorf("%s is in the future", from)
	}
	head := b.cfg.Log.Head()
	index := head.Size
	for low, high := uint64(1), head.Height+1; low < high; {
		middle := low + (high-low)/2
		block, err := b.cfg.Log.Block(middle)
		if err != nil {
			return 0, err
		}
		if block.Time < ledger.TimeOf(at) {
			low = middle + 1
		} else {
			high, index = middle, block.First
		}
	}
	return index, nil
}

func (r *reader) unsubscribe(pk *codec.Packet) error {
	if err := r.checkFilterCount(len(pk.Filters)); err != nil {
		return err
	}
	c, id, filters, codes := r.conn, pk.PacketID, pk.Filters, make([]byte, len(pk.Filters))
	event, onLedger := &session.Event{Kind: session.EventUnsubscribe}, false
	for i, filter := range filters {
		if _, err := session.ParseFilter(filter.Filter); err != nil {
			refusal := r.badFilter(filter.Filter, err)
			if refusal.Code == packets.ErrProtocolViolation.Code {
				return refusal
			}
			codes[i] = refusal.Code
			continue
		}
		onLedger = onLedger || !session.IsNodeTopic(filter.Filter)
		if r.replicates(filter.Filter) {
			event.Filters = append(event.Filters, filter.Filter)
		}
	}
	return r.atOneIndex(event, len(event.Filters) > 0, onLedger, func(o ledger.Outcome) {
		missing := o.Missing
		for i, filter := range filters {
			if codes[i] != 0 {
				continue
			}
			existed := false
			if c.replicates(filter.Filter) {
				existed, missing = !missing[0], missing[1:]
			} else {
				ended := c.localSubs.Unsubscribe(filter.Filter, o.Index)
				c.broker.stageSubscriptions(c, ended)
				existed = len(ended) > 0
			}
			if !existed {
				codes[i] = packets.CodeNoSubscriptionExisted.Code
			}
		}
		c.staged.replies = c.encoder.Unsuback(c.staged.replies, id, codes)
	})
}

// atOneIndex runs apply, under the follower's lock, at an index that follows the connection's
// earlier publishes and precedes its later ones. It goes through the chain only if it must.
func (r *reader) atOneIndex(event *session.Event, replicated, onLedger bool, apply func(ledger.Outcome)) error {
	if onLedger {
		r.usesLedger.Store(true)
	}
	if replicated {
		return r.submit(event, apply)
	}
	r.mu.Lock()
	waits := onLedger && r.pending > 0
	r.mu.Unlock()
	if waits {
		return r.submit(&session.Event{Kind: session.EventMark}, apply)
	}
	b := r.broker
	b.follower.Lock()
	defer b.follower.Unlock()
	apply(ledger.Outcome{Index: b.size.Load()})
	r.post(b.size.Load())
	return nil
}
