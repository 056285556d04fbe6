package codec

import (
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/sealmq/sealmq/ledger"
)

func TestEncoding(t *testing.T) {
	v3, v5 := Encoder{Version: MQTT311, MaxBytes: 1 << 20}, Encoder{Version: MQTT5, MaxBytes: 1 << 20}
	terse, small := Encoder{Version: MQTT5, MaxBytes: 1 << 20, Terse: true}, Encoder{Version: MQTT5, MaxBytes: 11}
	denied, why := Refuse(packets.ErrNotAuthorized, "why"), properties("\x1F"+text("why"))
	message := &Publish{Topic: "t", QoS: 2, Retain: true, Payload: []byte("x"),
		Properties: AppendProperties(nil, &ledger.Properties{ContentType: new("")}, []int{1, 128})}
	for name, test := range map[string]struct {
		got  []byte
		want string
	}{
		"PUBREL":                    {v5.Ack(nil, packets.Pubrel, 258, nil), "\x62\x02\x01\x02"},
		"refusal":                   {v5.Ack(nil, packets.Pubrec, 1, denied), frame(0x50, "\x00\x01\x87"+why)},
		"refusal in MQTT 3":         {v3.Ack(nil, packets.Puback, 1, denied), "\x40\x02\x00\x01"},
		"reason declined":           {terse.Ack(nil, packets.Puback, 1, denied), "\x40\x03\x00\x01\x87"},
		"reason one byte too large": {small.Ack([]byte("before"), packets.Puback, 1, denied), "before\x40\x03\x00\x01\x87"},
		"reason cut in a character": {v5.Disconnect(nil, &Refusal{0x80, "x" + strings.Repeat("é", 40_000)}),
			frame(0xE0, "\x80"+properties("\x1F"+text("x"+strings.Repeat("é", 1023))))},
		"SUBACK in MQTT 3":           {v3.Suback(nil, 1, []byte{2, 0x8F}, "why"), frame(0x90, "\x00\x01\x02\x80")},
		"UNSUBACK in MQTT 3":         {v3.Unsuback(nil, 1, []byte{0x11}), "\xB0\x02\x00\x01"},
		"DISCONNECT in MQTT 3":       {v3.Disconnect(nil, denied), ""},
		"DISCONNECT keeps reason":    {terse.Disconnect(nil, denied), frame(0xE0, "\x87"+why)},
		"DISCONNECT when cut off":    {v5.Disconnect(nil, Refuse(packets.ErrServerUnavailable, "")), "\xE0\x02\x89\x00"},
		"CONNACK when taken over":    {v5.RefuseConnect(nil, Refuse(packets.ErrSessionTakenOver, "")), "\x20\x03\x00\x88\x00"},
		"CONNACK when shutting down": {v3.RefuseConnect(nil, Refuse(packets.ErrServerShuttingDown, "")), "\x20\x02\x00\x03"},
		"CONNACK to a stranger":      {Encoder{}.RefuseConnect(nil, denied), ""},
		"PUBLISH in MQTT 3":          {v3.Publish(nil, message, 7, false), frame(0x35, text("t")+"\x00\x07x")},
		"PUBLISH again":              {v5.Publish(nil, message, 7, true), frame(0x3D, text("t")+"\x00\x07"+properties("\x03\x00\x00\x0B\x01\x0B\x80\x01")+"x")},
	} {
		if string(test.got) != test.want {
			t.Errorf("%s: got % x, want % x", name, test.got, test.want)
		}
	}
}

func TestFitsIsExact(t *testing.T) {
	for _, version := range []byte{MQTT311, MQTT5} {
		for size := range 300 {
			p := &Publish{Topic: "t", QoS: byte(size % 3), Properties: make([]byte, size), Payload: make([]byte, size*60)}
			e := Encoder{Version: version}
			e.MaxBytes = len(e.Publish(nil, p, 1, false))
			fits := e.Fits(p)
			if e.MaxBytes--; !fits || e.Fits(p) {
				t.Fatalf("level %d: wrong about a packet of %d bytes", version, e.MaxBytes+1)
			}
		}
	}
}
