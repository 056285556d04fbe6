package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
)

const (
	writeBytes = 64 << 10 // how much is gathered for one write
	// reportDelay coalesces a session's progress. It is how much QoS 1 traffic may come again if the node dies.
	reportDelay = 100 * time.Millisecond
)

// writeBuffers are shared, so that an idle connection holds none.
var writeBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, writeBytes+4<<10)) }}

// writer is the goroutine that sends to a client. It alone may wait for the socket.
type writer struct {
	*conn
	log    *logView
	stream *session.Stream
	window *session.Window

	out        []byte
	clientAcks []clientAck
	local      []session.Delivery
	localSent  int  // bytes of local deliveries that the inbox still counts
	muted      bool // the connection is ending: send no more deliveries
	broken     bool // a write has failed
	forfeit    bool // the session is to end with the connection
	renderer   renderer
	delivered  uint64 // not yet added to the broker's figures

	tracked    bool        // the network keeps a cursor for this connection
	progressed bool        // since the last report
	reporting  bool        // a report awaits its commit
	reportWait *time.Timer // running while a report is being coalesced
	reportAt   time.Time
	reported   session.Progress
}

func newWriter(c *conn, receiveMaximum int) *writer {
	b := c.broker
	b.follower.Lock() // the block that opened the session is then fully dispatched
	snapshot := session.Snapshot{Progress: session.Progress{Cursor: session.Position{Index: b.size.Load()}}}
	if c.snapshot != nil {
		snapshot = *c.snapshot
	}
	b.follower.Unlock()
	log := &logView{retained: &b.retained}
	return &writer{
		conn: c, tracked: len(snapshot.Progress.Releasing) > 0, reported: snapshot.Progress, renderer: renderer{encoder: c.encoder},
		log: log, stream: session.NewStream(log, c.claim.Key, snapshot),
		window: session.NewWindow(c.open.Stored(), receiveMaximum, snapshot),
	}
}

func (w *writer) run() {
	// Closing also ends the reader. On WebSocket it can take seconds, which a successor must not wait for.
	defer func() { go w.socket.Close() }()
	for {
		closing := w.ctx.Err() != nil
		buffer := writeBuffers.Get().(*[]byte)
		w.out = (*buffer)[:0]
		w.takeInbox()
		more := !closing && !w.muted && !w.broken && w.deliver()
		if refusal, ok := errors.AsType[*codec.Refusal](context.Cause(w.ctx)); ok && closing {
			w.out = w.encoder.Disconnect(w.out, refusal)
		}
		if !closing {
			w.report()
		}
		w.write()
		w.out = nil
		writeBuffers.Put(buffer)
		if closing {
			return
		}
		if !more {
			w.sleep()
		}
	}
}

func (w *writer) sleep() {
	var reportTime <-chan time.Time
	if w.reportWait != nil {
		reportTime = w.reportWait.C
	}
	select {
	case <-w.wake:
	case <-reportTime:
	case <-w.ctx.Done():
	}
}

// write leaves a broken connection to the reader, which may have the client's last publishes still to read.
func (w *writer) write() {
	if len(w.out) > 0 && !w.broken {
		n, err := w.socket.Write(w.out)
		w.broker.stats.bytesOut.Add(uint64(n))
		w.broken = err != nil
	}
}

func (w *writer) takeInbox() {
	// Read first: every note for the blocks up to this size is then in the inbox.
	size := w.broker.size.Load()
	w.mu.Lock()
	in := w.inbox
	w.out = append(w.out, in.replies...)
	w.inbox = inbox{clientAcks: w.clientAcks[:0], localBytes: in.localBytes - w.localSent}
	if cap(in.replies) <= 1<<10 || len(in.replies) > cap(in.replies)/8 { // keep only a buffer that earns its size
		w.inbox.replies = in.replies[:0]
	}
	if w.localSent > 0 && w.localRoom != nil {
		close(w.localRoom)
		w.localRoom = nil
	}
	w.muted = w.evicted != nil
	w.mu.Unlock()
	signal(w.room)

	w.clientAcks, w.localSent = in.clientAcks, 0
	w.local = append(w.local, in.deliveries...)
	for _, sub := range in.subscriptions {
		w.stream.Update(sub)
		if w.replicates(sub.Filter) {
			// A report lets the network forget a subscription that has ended.
			w.tracked, w.progressed = true, w.progressed || sub.End != session.Unending
		}
	}
	if w.stream.Clogged() {
		w.close(errTooManySubscriptions)
	}
	w.stream.Extend(in.spans, max(size, in.head))
	if in.confirmed {
		w.reporting = false
		w.window.Confirm()
	}
	w.progressed = w.progressed || (w.tracked && (in.mustReport || len(in.clientAcks) > 0))
	for _, ack := range in.clientAcks {
		w.takeAck(ack)
	}
	for _, id := range w.window.TakeReleases() {
		w.out = w.encoder.Ack(w.out, packets.Pubrel, id, nil)
	}
}

func (w *writer) takeAck(ack clientAck) {
	switch ack.kind {
	case packets.Puback:
		w.window.Puback(ack.id)
	case packets.Pubcomp:
		w.window.Pubcomp(ack.id)
	case packets.Pubrec:
		if !w.window.Pubrec(ack.id, ack.success) && ack.success {
			w.out = w.encoder.Ack(w.out, packets.Pubrel, ack.id, errUnknownID)
		}
	}
}

// deliver fills the buffer with deliveries, and reports whether more are ready.
func (w *writer) deliver() (more bool) {
	w.renderer.now = ledger.TimeOf(time.Now())
	defer func() {
		w.broker.stats.publishesOut.Add(w.delivered)
		w.delivered = 0
	}()
	for len(w.local) > 0 && len(w.out) < writeBytes && w.offer(&w.local[0]) {
		w.localSent += localWeight(&w.local[0])
		w.local[0], w.local = session.Delivery{}, w.local[1:]
	}
	// Dropped deliveries fill no buffer, so they need a bound of their own.
	for range session.MaxWindow {
		if len(w.out) >= writeBytes {
			break
		}
		d, more, err := w.stream.Peek()
		if err != nil {
			w.broker.cfg.Logger.Error("cannot read the ledger for a subscriber", zap.Error(err))
			w.close(errUnreadable)
		}
		if d == nil && !more {
			w.log.past = nil
		}
		if d == nil || !w.offer(d) {
			return (d == nil && more) || w.localSent > 0
		}
		w.stream.Pop()
	}
	return true
}

// offer sends or drops a delivery, or returns false if it must wait.
func (w *writer) offer(d *session.Delivery) bool {
	deliverable, carryOn := w.mayRead(d)
	if !carryOn {
		return false
	}
	var publish *codec.Publish
	if deliverable {
		publish, deliverable = w.renderer.render(d)
	}
	action, id := w.window.Offer(d, deliverable)
	if action == session.Wait {
		return false
	}
	if action != session.Drop {
		w.out = w.encoder.Publish(w.out, publish, id, action == session.Resend)
		w.delivered++
	}
	w.progressed = w.progressed || d.Replicated
	return true
}

// report tells the chain of the session's progress: at once if QoS 2 waits for it, else after a delay.
func (w *writer) report() {
	if w.reporting || !w.progressed {
		return
	}
	if !w.window.Urgent() {
		if w.reportWait == nil {
			w.reportAt = time.Now().Add(reportDelay) // first, so that the timer cannot fire before it
			w.reportWait = time.NewTimer(reportDelay)
		}
		if time.Now().Before(w.reportAt) { // a busy writer never sleeps on the timer
			return
		}
	}
	urgent := w.window.Urgent()
	w.progressed, w.reportWait = false, nil
	progress := w.window.Report(w.stream.Position())
	if !urgent && progress.Equal(&w.reported) {
		return
	}
	w.reported, w.reporting = progress, true
	c := w.conn
	c.broker.cfg.Chain.SubmitNow(c.entry(&session.Event{Kind: session.EventProgress, Progress: progress}), ledger.WaiterFunc(func(o ledger.Outcome) {
		if c.settle(o.Status) {
			c.mu.Lock()
			c.inbox.confirmed = true
			c.mu.Unlock()
		}
	}))
}

// lastReport says how far the connection got. Call it when both goroutines have ended.
func (w *writer) lastReport() (sent session.Position, progress session.Progress) {
	w.takeInbox()
	_, _, _ = w.stream.Peek() // moves an idle cursor up to the head; after an error it stays where it was
	return w.stream.Position(), w.window.Report(w.stream.Position())
}
