package broker

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/sealmq/sealmq/internal/access"
)

// ServeHTTP serves one MQTT connection over WebSocket (MQTT 5, section 6).
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols: []string{"mqtt", "mqttv3.1"},
		// A page from any origin may connect, but with the credentials in its CONNECT alone.
		OriginPatterns: []string{"*"},
	})
	if err != nil {
		return // Accept has answered with the cause
	}
	frames := websocket.NetConn(context.Background(), socket, websocket.MessageBinary)
	received, feed := net.Pipe()
	var feeding sync.WaitGroup
	feeding.Go(func() {
		defer feed.Close()
		// However the copy ends, the reader then sees the end of its input.
		_, _ = io.CopyBuffer(feed, frames, make([]byte, feedBytes))
	})
	via := transport{accepted: access.ConnOf(r), secure: r.TLS != nil}
	if !access.IsCrossOrigin(r) {
		via.chain = access.ChainOf(r)
	}
	b.serve(&webSocket{Conn: frames, socket: socket, received: received}, via)
	feeding.Wait()
}

const feedBytes = 4 << 10

// webSocket reads through a pipe. The library answers an interrupted read by cutting the
// connection, which would leave no way to send a last DISCONNECT or the closing frame.
type webSocket struct {
	net.Conn
	socket   *websocket.Conn
	received net.Conn
}

func (s *webSocket) Read(p []byte) (int, error) { return s.received.Read(p) }

func (s *webSocket) SetReadDeadline(t time.Time) error { return s.received.SetReadDeadline(t) }

func (s *webSocket) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// Close ends reading at once, and then waits some seconds at most for the client's closing frame.
func (s *webSocket) Close() error {
	return errors.Join(s.received.Close(), s.socket.Close(websocket.StatusNormalClosure, ""), s.Conn.Close())
}
