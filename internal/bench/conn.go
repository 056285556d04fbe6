package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	keepAlive = time.Minute
	// maxPacketBytes bounds a packet from the broker.
	maxPacketBytes = maxSize + 1<<20
)

// conn is one MQTT connection. One goroutine reads it. Any may write whole
// packets, since a net.Conn finishes one write before it starts the next.
type conn struct {
	socket  net.Conn
	v5      bool
	granted answer // the broker's CONNACK
	pinger  *time.Timer
	buffer  []byte
	unread  []byte // within buffer
}

// dial connects and logs in. It keeps the connection alive until close.
func dial(ctx context.Context, cfg *Config, address, clientID string, bufferBytes int) (*conn, error) {
	dialer := net.Dialer{Timeout: cfg.Timeout, KeepAlive: -1}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if errors.Is(err, syscall.EMFILE) {
		return nil, fmt.Errorf("%w: raise the limit with ulimit -n, or use fewer clients", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: check that a broker is running there", err)
	}
	c := &conn{socket: socket, v5: cfg.Protocol == MQTT5, buffer: make([]byte, bufferBytes)}
	if err := c.logIn(ctx, cfg, clientID); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	if period := c.granted.keepAlive / 2; period > 0 {
		c.pinger = time.AfterFunc(period, func() {
			if c.write([]byte{pingreq, 0}) == nil {
				c.pinger.Reset(period)
			}
		})
		c.pinger.Reset(period) // orders the assignment above before the first ping
	}
	return c, nil
}

func (c *conn) logIn(ctx context.Context, cfg *Config, clientID string) error {
	body, err := c.request(ctx, cfg.Timeout, connectPacket(cfg, clientID), connack)
	if err != nil {
		return fmt.Errorf("no CONNACK: %w; check that the port speaks MQTT %s", err, cfg.Protocol)
	}
	body.take(1) // the session-present flag
	c.granted = body.readAnswer()
	switch {
	case body.short:
		return errMalformed
	case c.granted.code != 0:
		return fmt.Errorf("the broker refused the connection (%v)", c.granted)
	case cfg.QoS > c.granted.maximumQoS:
		return fmt.Errorf("the broker goes up to QoS %d: ask for no more", c.granted.maximumQoS)
	case uint64(cfg.Size) >= c.granted.maxPacketBytes:
		return fmt.Errorf("the broker takes packets of up to %d bytes: lower the size", c.granted.maxPacketBytes)
	}
	return nil
}

// request sends a packet and returns the body of the reply. Messages that come
// first are skipped: a broker may send retained ones before its SUBACK.
func (c *conn) request(ctx context.Context, timeout time.Duration, packet []byte, reply byte) (fields, error) {
	if err := c.socket.SetDeadline(time.Now().Add(timeout)); err != nil {
		return fields{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	err := c.write(packet)
	for err == nil {
		var first byte
		var body fields
		switch first, body, err = c.next(); {
		case err != nil, first == pingresp, first&0xf0 == publish && reply == suback:
		case first == 0:
			err = c.fill()
		case first == reply:
			return body, c.socket.SetDeadline(time.Time{})
		default:
			err = errUnexpected(first)
		}
	}
	return fields{}, err
}

// next returns the next packet in the buffer, or a first byte of 0 if none is whole.
// The body is valid until the next fill.
func (c *conn) next() (first byte, body fields, err error) {
	if len(c.unread) < 2 {
		return 0, body, nil
	}
	first = c.unread[0]
	length, width := binary.Uvarint(c.unread[1:])
	end := 1 + width + int(length)
	switch {
	case first == 0 || width < 0:
		return 0, body, errMalformed
	case length > maxPacketBytes:
		return 0, body, fmt.Errorf("the broker sent a packet of %d bytes, and the limit is %d", length, maxPacketBytes)
	case width == 0 || end > len(c.unread):
		return 0, body, nil
	}
	body, c.unread = fields{rest: c.unread[1+width : end]}, c.unread[end:]
	if first == disconnect {
		return 0, body, fmt.Errorf("the broker ended the connection (%v)", body.readAnswer())
	}
	return first, body, nil
}

// fill waits for more bytes.
func (c *conn) fill() error {
	if len(c.unread) == len(c.buffer) {
		c.buffer = make([]byte, 2*len(c.buffer))
	}
	kept := copy(c.buffer, c.unread)
	n, err := c.socket.Read(c.buffer[kept:])
	c.unread = c.buffer[:kept+n]
	return describe(err)
}

// serve passes each packet to handle, and calls flush before each wait for more. It returns why it stopped.
func (c *conn) serve(handle func(first byte, body fields) error, flush func() error) error {
	for {
		first, body, err := c.next()
		switch {
		case err != nil, first == pingresp:
		case first != 0:
			err = handle(first, body)
		default:
			if err = flush(); err == nil {
				err = c.fill()
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) write(packets []byte) error {
	if len(packets) == 0 {
		return nil
	}
	_, err := c.socket.Write(packets)
	return describe(err)
}

// close says goodbye if it can do so by the deadline, and ends all reads and writes.
func (c *conn) close(deadline time.Time) {
	_ = c.socket.SetWriteDeadline(deadline)
	_ = c.write([]byte{disconnect, 0})
	_ = c.socket.Close()
	if c.pinger != nil {
		c.pinger.Stop()
	}
}

func describe(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return errors.New("the broker closed the connection (its log may say why)")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errors.New("the broker did not answer in time")
	}
	return err
}
