package broker

import (
	"context"
	"time"

	"github.com/sealmq/sealmq/internal/session"
)

// Follow queues a committed block. Blocks must come in order.
func (b *Broker) Follow(update *session.Update) {
	select {
	case b.updates <- update:
	case <-b.stopped:
	}
}

const (
	// An idle session's cursor is moved up this often, if the log has grown this much,
	// so that it has little to search should its node die.
	sweepInterval = time.Minute
	sweepRecords  = 1 << 20
)

// Run is the follower. It returns when ctx ends.
func (b *Broker) Run(ctx context.Context) {
	defer close(b.stopped)
	figures, sweeps := time.NewTicker(statsInterval), time.NewTicker(sweepInterval)
	defer figures.Stop()
	defer sweeps.Stop()
	swept := b.size.Load()
	b.publishStats()
	for {
		select {
		case update := <-b.updates:
			b.dispatch(update)
		case <-figures.C:
			b.publishStats()
		case <-sweeps.C:
			if size := b.size.Load(); size-swept >= sweepRecords {
				swept = size
				b.eachConn((*conn).askForReport)
			}
		case <-ctx.Done():
			return
		}
	}
}

// dispatch gathers what a block means for each connection, and wakes each one once.
func (b *Broker) dispatch(u *session.Update) {
	b.follower.Lock()
	defer b.follower.Unlock()
	for _, change := range u.Changes {
		if c := b.conn(change.Conn); c != nil {
			b.applyChange(c, change, u.Block.First)
		}
	}
	b.cfg.Chain.Settle(u.Turn, u.Receipts, func() { b.eachConn(func(c *conn) { c.close(errCutOff) }) })
	b.retained.apply(u.Records)
	b.noteRecords(u)

	for _, c := range b.touched {
		c.post(u.Block.Size)
	}
	clear(b.touched)
	b.touched = b.touched[:0]
	b.size.Store(u.Block.Size)
	b.height.Store(u.Block.Height)
}

// touch notes that c is to be woken when the block is dispatched.
func (b *Broker) touch(c *conn) {
	if !c.isTouched {
		c.isTouched, b.touched = true, append(b.touched, c)
	}
}

func (b *Broker) applyChange(c *conn, change session.Change, first uint64) {
	if change.Evicted {
		c.evict(errTakenOver)
	}
	b.touch(c)
	if change.Snapshot != nil && c.open.Stored() {
		c.snapshot = change.Snapshot
		if cursor := change.Snapshot.Progress.Cursor.Index; len(change.Subscriptions) > 0 && cursor < first {
			c.staged.spans = c.staged.spans.With(session.Span{From: cursor, Until: first})
		}
	}
	b.stageSubscriptions(c, change.Subscriptions)
}

// stageSubscriptions needs the follower's lock.
func (b *Broker) stageSubscriptions(c *conn, subs []*session.Subscription) {
	if c.detached {
		return
	}
	for _, sub := range subs {
		if session.IsNodeTopic(sub.Topics) {
			c.staged.local = append(c.staged.local, sub)
		} else {
			b.subscribers.put(c, sub)
			c.staged.subscriptions = append(c.staged.subscriptions, sub)
		}
	}
}

// noteRecords tells each subscriber which records of the block to look at.
func (b *Broker) noteRecords(u *session.Update) {
	if b.subscribers.len() == 0 {
		return
	}
	for i := range u.Records {
		r := &u.Records[i]
		note := func(subscribers *[]*subscriber) {
			for _, s := range *subscribers {
				if s.sub.Takes(r) {
					s.conn.staged.spans = s.conn.staged.spans.With(session.Span{From: r.Index, Until: r.Index + 1})
					b.touch(s.conn)
				}
			}
		}
		message, notice := session.Topics(r)
		if message != "" {
			b.subscribers.candidates(message, r, note)
		}
		if notice != "" {
			b.subscribers.candidates(notice, r, note)
		}
	}
}
