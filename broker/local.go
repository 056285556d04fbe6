package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	localRoot = "$local"
	// There is no ledger behind $local for a slow subscriber to fall back on. When its queue
	// is full, publishers wait for it. If it does not move, it is closed: nothing is skipped in silence.
	localQueueBytes = 4 << 20
	localPatience   = 2 * time.Second

	localRetainedBytes = 64 << 20
	localOverhead      = 384 // what a message takes besides its topic and payload
)

var (
	errTooSlow      = codec.Refuse(packets.ErrQuotaExceeded, "the client is too slow for its $local or $SYS subscriptions")
	errRetainedFull = codec.Refuse(packets.ErrQuotaExceeded, fmt.Sprintf("$local holds its limit of %d MiB of retained messages; clear some", localRetainedBytes>>20))
)

// localBus carries $local and $SYS, which stay on this node and outside the ledger.
type localBus struct {
	mu            sync.Mutex
	subscribers   subscriberIndex
	retained      topic.Tree[*ledger.Record]
	retainedBytes int
	nextExpiry    ledger.Time // no retained message expires before it; 0 if none does
	lastIndex     uint64
	wills         map[claim]*localWill // delayed
}

type localWill struct {
	timer *time.Timer
	fire  func()
}

func recordWeight(r *ledger.Record) int {
	weight := localOverhead + len(r.Topic) + len(r.Payload)
	if r.Properties != nil {
		weight += len(r.Properties.Append(nil))
	}
	return weight
}

func localWeight(d *session.Delivery) int { return recordWeight(d.Record) }

func localRecord(name string, body ledger.Body) *ledger.Record {
	// The copies are deep, since both may point into a read buffer.
	return &ledger.Record{Header: ledger.Header{Topic: strings.Clone(name)}, Body: body.Clone()}
}

// publish delivers a client's message, then waits until its subscribers have room for more.
func (l *localBus) publish(ctx context.Context, name string, body ledger.Body) *codec.Refusal {
	r := localRecord(name, body)
	if r.Retain && len(r.Payload) > 0 && !l.canRetain(r) {
		return errRetainedFull
	}
	full := l.fanOut(r)
	if len(full) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, localPatience, errTooSlow)
	defer cancel()
	for c, room := range full {
		select {
		case <-room:
		case <-c.ctx.Done():
		case <-ctx.Done():
			select {
			case <-room:
			default:
				if errors.Is(context.Cause(ctx), errTooSlow) {
					c.close(errTooSlow)
				}
			}
		}
	}
	return nil
}

// fanOut returns the subscribers whose queues are full, each with a channel that closes when it moves.
func (l *localBus) fanOut(r *ledger.Record) (full map[*conn]chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastIndex++
	if r.Index = l.lastIndex; r.Retain {
		l.retain(r)
	}
	var takers []*subscriber
	l.subscribers.filters.Covering(r.Topic, func(subscribers *[]*subscriber) {
		for _, s := range *subscribers {
			if !s.conn.isEcho(s.sub, r) {
				takers = append(takers, s)
			}
		}
	})
	slices.SortFunc(takers, func(a, b *subscriber) int { return cmp.Compare(a.conn.number, b.conn.number) })
	for len(takers) > 0 {
		c, d := takers[0].conn, session.Delivery{Record: r, Topic: r.Topic}
		for ; len(takers) > 0 && takers[0].conn == c; takers = takers[1:] {
			d.Add(takers[0].sub)
		}
		if room := c.queueLocal(d); room != nil {
			if full == nil {
				full = map[*conn]chan struct{}{}
			}
			full[c] = room
		}
	}
	return full
}

// isEcho reports whether No Local holds the client's own message back [MQTT-3.8.3-3].
func (c *conn) isEcho(sub *session.Subscription, r *ledger.Record) bool {
	return sub.NoLocal && r.Device == c.client
}

// retainedBytesWith returns what the retained messages would take if r replaced its topic's.
func (l *localBus) retainedBytesWith(r *ledger.Record) int {
	bytes := l.retainedBytes
	if old, ok := l.retained.Get(r.Topic); ok {
		bytes -= recordWeight(old)
	}
	if len(r.Payload) > 0 {
		bytes += recordWeight(r)
	}
	return bytes
}

func (l *localBus) canRetain(r *ledger.Record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.retainedBytesWith(r) <= localRetainedBytes
}

// retain leaves a margin above the limit for wills and $SYS, whose senders cannot be refused.
func (l *localBus) retain(r *ledger.Record) {
	bytes := l.retainedBytesWith(r)
	switch {
	case len(r.Payload) == 0:
		l.retained.Delete(r.Topic)
	case bytes <= localRetainedBytes+localRetainedBytes/4:
		l.retained.Set(r.Topic, r)
		l.noteExpiry(r)
	default:
		return
	}
	l.retainedBytes = bytes
}

func (l *localBus) noteExpiry(r *ledger.Record) {
	if at, expires := r.Expiry(); expires && (l.nextExpiry == 0 || at < l.nextExpiry) {
		l.nextExpiry = at
	}
}

// dropExpired frees the room of the retained messages that have expired.
func (l *localBus) dropExpired(now ledger.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nextExpiry == 0 || l.nextExpiry > now {
		return
	}
	l.nextExpiry = 0
	for _, r := range slices.Concat(l.retainedUnder(localRoot+"/#"), l.retainedUnder(bridgeStates)) {
		if at, expires := r.Expiry(); expires && at <= now {
			l.retained.Delete(r.Topic)
			l.retainedBytes -= recordWeight(r)
		} else {
			l.noteExpiry(r)
		}
	}
}

func (l *localBus) retainedUnder(filter string) (records []*ledger.Record) {
	l.retained.CoveredBy(filter, func(r *ledger.Record) { records = append(records, r) })
	return records
}

// counts returns the numbers of subscriptions and retained messages.
func (l *localBus) counts() (subscriptions, retained int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.subscribers.len(), l.retained.Len()
}

// queueLocal queues a delivery. If the queue is then full, it returns a channel that closes when it moves.
func (c *conn) queueLocal(d session.Delivery) (room chan struct{}) {
	d.Replicated = false
	c.mu.Lock()
	bytes := c.inbox.localBytes + localWeight(&d)
	// Publishers stop at the first bound. The second is for what cannot wait: retained messages and $SYS.
	overflows := bytes > 2*localRetainedBytes
	if !overflows {
		c.inbox.deliveries, c.inbox.localBytes = append(c.inbox.deliveries, d), bytes
	}
	if bytes > localQueueBytes {
		if c.localRoom == nil {
			c.localRoom = make(chan struct{})
		}
		room = c.localRoom
	}
	c.mu.Unlock()
	if overflows {
		c.close(errTooSlow)
	}
	signal(c.wake)
	return room
}

// subscribe puts subscriptions in force or ends them. It calls acknowledge when nothing more
// can be missed, and before the retained messages or any new one are queued.
func (l *localBus) subscribe(c *conn, subs []*session.Subscription, acknowledge func()) {
	if len(subs) > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
	}
	acknowledge()
	for _, sub := range subs {
		if !l.subscribers.put(c, sub) || !sub.Prelude.Retained || sub.End != session.Unending {
			continue
		}
		retained := slices.DeleteFunc(l.retainedUnder(sub.Topics), func(r *ledger.Record) bool { return c.isEcho(sub, r) })
		slices.SortFunc(retained, func(a, b *ledger.Record) int { return cmp.Compare(a.Index, b.Index) })
		for _, r := range retained {
			d := session.Delivery{Record: r, Topic: r.Topic, Retain: true}
			d.Add(sub)
			c.queueLocal(d)
		}
	}
	if len(subs) > 0 {
		l.subscribers.removeEnded(c, subs)
	}
}

func (l *localBus) removeConn(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribers.removeConn(c)
}

// publishWill publishes a will on $local after its delay, or when its session ends if that is sooner.
func (l *localBus) publishWill(client claim, will *session.Will, expirySeconds uint32) {
	w := &localWill{fire: func() {
		will.Body.Received = ledger.TimeOf(time.Now())
		l.fanOut(localRecord(will.Topic, will.Body))
	}}
	delay := time.Duration(min(will.DelaySeconds, expirySeconds)) * time.Second
	l.mu.Lock()
	if delay == 0 || len(l.wills) >= maxLocalWills {
		l.mu.Unlock()
		w.fire()
		return
	}
	defer l.mu.Unlock()
	if l.wills == nil {
		l.wills = map[claim]*localWill{}
	}
	l.wills[client], w.timer = w, time.AfterFunc(delay, func() { l.settleWill(client, false) })
}

// maxLocalWills bounds the delayed wills on $local. Past it, a will fires without its delay.
const maxLocalWills = 10_000

// settleWill ends the wait of a client's delayed will: it fires, unless the session was resumed.
func (l *localBus) settleWill(client claim, resumed bool) {
	l.mu.Lock()
	w := l.wills[client]
	delete(l.wills, client)
	l.mu.Unlock()
	if w != nil {
		w.timer.Stop()
		if !resumed {
			w.fire()
		}
	}
}
