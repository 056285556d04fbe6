package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
)

// The first byte of each packet, with the flags that it must carry (MQTT 5, section 2.1).
const (
	connect    byte = 0x10
	connack    byte = 0x20
	publish    byte = 0x30 // its low four bits vary
	puback     byte = 0x40
	pubrec     byte = 0x50
	pubrel     byte = 0x62
	pubcomp    byte = 0x70
	subscribe  byte = 0x82
	suback     byte = 0x90
	pingreq    byte = 0xc0
	pingresp   byte = 0xd0
	disconnect byte = 0xe0
)

// firstFailure is the least reason code that reports a failure.
const firstFailure = 0x80

var errMalformed = errors.New("the broker sent a malformed packet")

func errUnexpected(first byte) error {
	return fmt.Errorf("the broker sent an unexpected packet (first byte 0x%02x)", first)
}

// appendHeader starts a packet. MQTT's variable byte integer is Go's uvarint.
func appendHeader(b []byte, first byte, length int) []byte {
	return binary.AppendUvarint(append(b, first), uint64(length))
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(text))), text...)
}

func appendAck(b []byte, first byte, id uint16) []byte {
	return append(b, first, 2, byte(id>>8), byte(id))
}

// appendNoProperties appends the empty list of properties that MQTT 5 needs and 3.1.1 lacks.
func appendNoProperties(b []byte, v5 bool) []byte {
	if v5 {
		return append(b, 0)
	}
	return b
}

func connectPacket(cfg *Config, clientID string) []byte {
	const cleanStart, hasPassword, hasUsername = 0x02, 0x40, 0x80
	v5, level := cfg.Protocol == MQTT5, byte(4)
	if v5 {
		level = 5
	}
	flags, payload := byte(cleanStart), appendText(nil, clientID)
	if cfg.Username != "" {
		flags, payload = flags|hasUsername, appendText(payload, cfg.Username)
	}
	if cfg.Password != "" {
		flags, payload = flags|hasPassword, appendText(payload, cfg.Password)
	}
	body := binary.BigEndian.AppendUint16(append(appendText(nil, "MQTT"), level, flags), uint16(keepAlive/time.Second))
	body = append(appendNoProperties(body, v5), payload...)
	return append(appendHeader(nil, connect, len(body)), body...)
}

func subscribePacket(filter string, qos byte, v5 bool) []byte {
	body := append(appendText(appendNoProperties([]byte{0, 1}, v5), filter), qos)
	return append(appendHeader(nil, subscribe, len(body)), body...)
}

// fields reads a packet's body. A read past the end gives zeros and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

// number reads a big-endian integer of the given width in bytes.
func (f *fields) number(width uint64) (n uint64) {
	for _, b := range f.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (f *fields) text() []byte { return f.take(f.number(2)) }

// properties reads a list of MQTT 5 properties without looking into it.
func (f *fields) properties() []byte {
	length, width := binary.Uvarint(f.rest)
	if width <= 0 {
		f.short = true
		return nil
	}
	f.rest = f.rest[width:]
	return f.take(length)
}

// answer is a reason code, and what the properties after it say.
type answer struct {
	code           byte
	reason         string
	receiveMaximum int
	maximumQoS     int
	maxPacketBytes uint64
	keepAlive      time.Duration
}

// readAnswer reads the end of a CONNACK, acknowledgement or DISCONNECT, where each part may be absent.
func (f *fields) readAnswer() answer {
	a := answer{receiveMaximum: math.MaxUint16, maximumQoS: 2, maxPacketBytes: math.MaxUint32, keepAlive: keepAlive}
	if len(f.rest) > 0 {
		a.code = byte(f.number(1))
	}
	if len(f.rest) == 0 {
		return a
	}
	// The identifiers are those of MQTT 5, section 2.2.2.2.
	list := fields{rest: f.properties()}
	for len(list.rest) > 0 {
		switch list.number(1) {
		case 0x13:
			a.keepAlive = time.Duration(list.number(2)) * time.Second
		case 0x1f:
			a.reason = string(list.text())
		case 0x21:
			a.receiveMaximum = int(list.number(2))
		case 0x24:
			a.maximumQoS = int(list.number(1))
		case 0x27:
			a.maxPacketBytes = list.number(4)
		case 0x25, 0x28, 0x29, 0x2a:
			list.take(1)
		case 0x22:
			list.take(2)
		case 0x11:
			list.take(4)
		case 0x12, 0x15, 0x16, 0x1a, 0x1c:
			list.text()
		case 0x26:
			list.text()
			list.text()
		default:
			list = fields{short: true}
		}
	}
	f.short = f.short || list.short || a.receiveMaximum == 0
	return a
}

// String names the code. Those below 6 are MQTT 3.1.1's refusals of a connection.
func (a answer) String() string {
	text := fmt.Sprintf("code 0x%02x", a.code)
	switch a.code {
	case 0x01, 0x84:
		text += ", unsupported MQTT version: try the other one"
	case 0x03, 0x88, 0x89:
		text += ", server unavailable or busy"
	case 0x04, 0x05, 0x86, 0x87:
		text += ", not authorised: check the user name, the password and their rights"
	case 0x8b:
		text += ", server shutting down"
	case 0x90:
		text += ", topic not allowed: try another prefix"
	case 0x93, 0x96, 0x97:
		text += ", over one of the broker's limits"
	case 0x95:
		text += ", packet too large: lower the size"
	case 0x99:
		text += ", payload not valid"
	}
	if a.reason != "" {
		text += fmt.Sprintf(", %.300q", a.reason)
	}
	return text
}
