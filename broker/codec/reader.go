// Package codec reads and writes MQTT 3.1, 3.1.1 and 5 packets. It builds on
// mochi-mqtt's packet codec, and adds the checks that the specification asks of a server.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/mochi-mqtt/server/v2/packets"
)

// Protocol levels.
const (
	MQTT31  = 3
	MQTT311 = 4
	MQTT5   = 5
)

// Refusal is a fault that has an MQTT 5 reason code. Its text is for the client and the log.
type Refusal struct {
	Code byte
	Text string
}

func (r *Refusal) Error() string { return r.Text }

// Refuse returns a refusal with the given code.
func Refuse(code packets.Code, text string) *Refusal { return &Refusal{code.Code, text} }

const (
	idleBuffer = 1 << 10 // keeps an idle connection small
	busyBuffer = 32 << 10
)

// Reader reads the packets of one connection.
type Reader struct {
	Version  byte // set by the CONNECT
	MaxBytes int

	source     io.Reader
	buf        []byte
	start, end int
	lastRead   int
	packet     Packet
}

// NewReader returns a reader that refuses packets of more than maxBytes.
func NewReader(source io.Reader, maxBytes int) *Reader {
	return &Reader{source: source, MaxBytes: maxBytes}
}

// Next returns the next packet, or the source's error, or a *Refusal. The packet is valid
// until the next call, and so is the memory that a PUBLISH points into.
func (r *Reader) Next() (*Packet, error) {
	r.packet = Packet{} // before waiting, or the last packet would pin a large buffer
	if err := r.fill(2); err != nil {
		return nil, err
	}
	pk := &r.packet
	pk.ProtocolVersion = r.Version
	if err := r.decodeFirstByte(r.buf[r.start]); err != nil {
		return nil, err
	}
	headerBytes, err := r.readLength()
	if err != nil {
		return nil, err
	}
	size := headerBytes + pk.FixedHeader.Remaining
	if size > r.MaxBytes {
		return nil, Refuse(packets.ErrPacketTooLarge, fmt.Sprintf("the packet has %d bytes and the limit is %d", size, r.MaxBytes))
	}
	if err := r.fill(size); err != nil {
		return nil, err
	}
	body := r.buf[r.start+headerBytes : r.start+size : r.start+size]
	r.start += size
	if kind := pk.FixedHeader.Type; kind == packets.Connect || kind == packets.Subscribe || kind == packets.Unsubscribe {
		body = bytes.Clone(body)
	}
	err = pk.decode(body)
	if pk.FixedHeader.Type == packets.Connect && r.Version == 0 {
		r.Version = pk.ProtocolVersion
	}
	return pk, err
}

func (r *Reader) decodeFirstByte(first byte) error {
	kind := first >> 4
	if (kind == packets.Connect) != (r.Version == 0) { // [MQTT-3.1.0-1, -2]
		return Refuse(packets.ErrProtocolViolation, "CONNECT must be the first packet, and come only once")
	}
	if r.Version == MQTT31 && kind != packets.Publish {
		first &^= 1 << 3 // 3.1 sets DUP on any packet that it resends
	}
	if err := r.packet.FixedHeader.Decode(first); err != nil || kind == packets.Reserved { // [MQTT-2.1.3-1], [MQTT-3.3.1-2, -4]
		return malformed(fmt.Sprintf("no packet starts with the byte 0x%02X", first))
	}
	return nil
}

// readLength sets the packet's remaining length and returns the size of its fixed header.
func (r *Reader) readLength() (int, error) {
	for n := 1; n <= 4; n++ {
		if err := r.fill(n + 1); err != nil {
			return 0, err
		}
		digit := r.buf[r.start+n]
		r.packet.FixedHeader.Remaining |= int(digit&0x7f) << (7 * (n - 1))
		if digit == 0 && n > 1 && r.Version == MQTT5 { // [MQTT-1.5.5-1]
			break
		}
		if digit < 0x80 {
			return n + 1, nil
		}
	}
	return 0, Refuse(packets.ErrMalformedPacket, "the packet's length is not a valid variable byte integer")
}

// fill reads until n bytes are buffered. The buffer grows with the bytes that
// really arrive, never with a length that a client only claims.
func (r *Reader) fill(n int) error {
	for r.end-r.start < n {
		held, size := r.buf[r.start:r.end], len(r.buf)
		switch {
		case len(held) == size:
			size = max(idleBuffer, min(4*size, max(n, busyBuffer)))
		case r.end == size && size < busyBuffer:
			size = busyBuffer
		case len(held) == 0 && r.lastRead < idleBuffer/4:
			size = idleBuffer
		case len(held) == 0: // the client may fall silent after a large packet
			size = min(size, busyBuffer)
		}
		if size != len(r.buf) {
			r.buf = make([]byte, size)
			r.start, r.end = 0, copy(r.buf, held)
		} else if r.start > 0 {
			r.start, r.end = 0, copy(r.buf, held)
		}
		var err error
		r.lastRead, err = r.source.Read(r.buf[r.end:])
		if r.end += r.lastRead; err != nil && r.lastRead == 0 {
			return err
		}
	}
	return nil
}

func asRefusal(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	code := packets.ErrMalformedPacket
	errors.As(err, &code)
	return Refuse(code, err.Error())
}
