package mesh

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

const (
	// MaxMessageBytes bounds one message.
	MaxMessageBytes = 16 << 20
	// A peer that leaves this much unread is disconnected, and recovers as after any break.
	maxQueuedBytes    = 128 << 20
	maxQueuedMessages = 1 << 14
	// A peer that sends nothing for this long is disconnected, so callers must send heartbeats.
	readTimeout = 10 * time.Second
	headerBytes = 5 // kind and length
)

var errBacklog = errors.New("it does not read what we send")

// Message is a body and a byte that says what it is. Links share Body and never change it.
type Message struct {
	Kind byte
	Body []byte
}

// Link is one authenticated connection. Messages of one urgency arrive in order, and
// none is lost unless the link ends.
type Link struct {
	Name string // the peer's
	// Guide marks a link that this node dialed and whose key it does not know. Its Name is no node's.
	Guide bool

	key       ledger.PublicKey
	conn      *tls.Conn
	preferred bool // dialed by the lower key
	opened    time.Time
	heard     *atomic.Pointer[time.Time]

	mu           sync.Mutex
	urgent, bulk []Message
	queuedBytes  int
	queued       chan struct{}

	closeOnce sync.Once
	err       error
	done      chan struct{}
}

// Send queues m ahead of all bulk messages. It never blocks.
func (l *Link) Send(m Message) { l.enqueue(&l.urgent, m) }

// SendBulk queues m to go when nothing urgent waits. It never blocks.
func (l *Link) SendBulk(m Message) { l.enqueue(&l.bulk, m) }

// Backlogged reports whether bulk messages are still waiting.
func (l *Link) Backlogged() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.bulk) > 0
}

// Done is closed when the link has ended.
func (l *Link) Done() <-chan struct{} { return l.done }

// Close ends the link for the given reason. It never blocks.
func (l *Link) Close(reason error) {
	l.closeOnce.Do(func() {
		l.err = reason
		close(l.done)
		// Closing the TLS layer would first write to a peer that may not be reading.
		l.conn.NetConn().Close()
	})
}

func (l *Link) enqueue(queue *[]Message, m Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queuedBytes+len(m.Body) > maxQueuedBytes || len(*queue) == maxQueuedMessages {
		l.Close(errBacklog)
		return
	}
	*queue = append(*queue, m)
	l.queuedBytes += len(m.Body)
	select {
	case l.queued <- struct{}{}:
	default:
	}
}

func (l *Link) dequeue() (Message, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := &l.urgent
	if len(*queue) == 0 {
		queue = &l.bulk
	}
	if len(*queue) == 0 {
		return Message{}, false
	}
	m := (*queue)[0]
	(*queue)[0] = Message{}
	*queue = (*queue)[1:]
	l.queuedBytes -= len(m.Body)
	return m, true
}

// write flushes the moment the queues are empty: no timer delays a lone message, and a burst shares its writes.
func (l *Link) write() {
	w := bufio.NewWriterSize(l.conn, 16<<10)
	var header [headerBytes]byte
	for {
		select {
		case <-l.queued:
		case <-l.done:
			return
		}
		for m, ok := l.dequeue(); ok; m, ok = l.dequeue() {
			header[0] = m.Kind
			binary.BigEndian.PutUint32(header[1:], uint32(len(m.Body)))
			// The writer keeps its first error for Flush.
			_, _ = w.Write(header[:])
			_, _ = w.Write(m.Body)
		}
		if err := w.Flush(); err != nil {
			l.Close(err)
			return
		}
	}
}

func (l *Link) read(receiver Receiver) error {
	r := bufio.NewReader(listener{l})
	var header [headerBytes]byte
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(header[1:])
		if size > MaxMessageBytes {
			return fmt.Errorf("it sent a message of %d bytes, and the limit is %d", size, MaxMessageBytes)
		}
		m := Message{Kind: header[0], Body: make([]byte, size)}
		if _, err := io.ReadFull(r, m.Body); err != nil {
			return err
		}
		if err := receiver.Receive(m); err != nil {
			return err
		}
	}
}

// listener counts any bytes as a sign of life, so a large message on a slow line is not silence.
type listener struct{ *Link }

func (l listener) Read(p []byte) (int, error) {
	if err := l.conn.SetReadDeadline(time.Now().Add(readTimeout)); err != nil {
		return 0, err
	}
	n, err := l.conn.Read(p)
	if n > 0 {
		l.heard.Store(new(time.Now()))
	}
	return n, err
}
