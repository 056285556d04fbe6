package mqtt

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

var connectScenarios = []func(*stage){
	silentSocket, keepAlive, acceptedConnects, refusedConnects, connackProperties, assignedIDs, packetsAroundConnect, protocolFaults, bridge,
}

func acceptedConnects(s *stage) {
	for name, test := range map[string]struct {
		version byte
		edit    func(*packets.Connect)
	}{
		"MQTT 3.1":              {v31, func(*packets.Connect) {}},
		"no id in 3.1.1":        {v311, func(c *packets.Connect) { c.ClientID = "" }},
		"longest id":            {v5, func(c *packets.Connect) { c.ClientID = strings.Repeat("é", 32767) + "!" }},
		"empty credentials":     {v311, func(c *packets.Connect) { c.UsernameFlag, c.PasswordFlag = true, true }},
		"password alone":        {v5, func(c *packets.Connect) { c.PasswordFlag, c.Password = true, []byte{0, 0xFF} }},
		"empty will":            {v311, func(c *packets.Connect) { c.WillFlag, c.WillTopic = true, s.own("will") }},
		"longest keep-alive":    {v311, func(c *packets.Connect) { c.KeepAlive = 65535 }},
		"asks response details": {v5, func(c *packets.Connect) { c.Properties.RequestResponseInfo = new(byte(1)) }},
	} {
		s.run(name, func(s *stage) {
			hello := s.hello(test.version, "c")
			test.edit(hello)
			c := s.connect(2, hello)
			equal(s, "session present", c.Connack.SessionPresent, false)
			c.Publish(s.own("t"), "x", 2)
			c.Disconnect()
		})
	}
}

func refusedConnects(s *stage) {
	const noAnswer = 0
	will := func(topic string, qos byte) func(*packets.Connect) {
		return func(c *packets.Connect) { c.WillFlag, c.WillTopic, c.WillQOS = true, topic, qos }
	}
	for name, test := range map[string]struct {
		version byte
		edit    func(*packets.Connect)
		code    byte
	}{
		"unknown level":            {v311, func(c *packets.Connect) { c.ProtocolVersion = 6 }, 1},
		"name of another level":    {v311, func(c *packets.Connect) { c.ProtocolName = "MQIsdp" }, 1},
		"unknown name":             {v311, func(c *packets.Connect) { c.ProtocolName = "HTTP" }, noAnswer},
		"no id in 3.1":             {v31, func(c *packets.Connect) { c.ClientID = "" }, 2},
		"session without id":       {v311, func(c *packets.Connect) { c.ClientID, c.CleanStart = "", false }, 2},
		"id with NUL":              {v5, func(c *packets.Connect) { c.ClientID = "a\x00" }, malformedPacket},
		"user name not UTF-8":      {v5, func(c *packets.Connect) { c.UsernameFlag, c.Username = true, "\xED\xA0\x80" }, malformedPacket},
		"password alone in 3.1.1":  {v311, func(c *packets.Connect) { c.PasswordFlag = true }, noAnswer},
		"retain without will":      {v311, func(c *packets.Connect) { c.WillRetain = true }, noAnswer},
		"will at QoS 3":            {v5, will("a", 3), malformedPacket},
		"will with wildcard":       {v5, will("a/+", 0), topicInvalid},
		"will without topic":       {v311, will("", 0), noAnswer},
		"will on $ledger":          {v5, will("$ledger/a", 0), notAuthorized},
		"will on $SYS in 3.1.1":    {v311, will("$SYS/a", 0), 5},
		"Receive Maximum 0":        {v5, func(c *packets.Connect) { c.Properties.ReceiveMaximum = new(uint16) }, protocolError},
		"Maximum Packet Size 0":    {v5, func(c *packets.Connect) { c.Properties.MaximumPacketSize = new(uint32) }, protocolError},
		"no room for the CONNACK":  {v5, func(c *packets.Connect) { c.Properties.MaximumPacketSize = new(uint32(10)) }, packetTooLarge},
		"enhanced authentication":  {v5, func(c *packets.Connect) { c.Properties.AuthMethod = "SCRAM-SHA-1" }, badAuthMethod},
		"authentication data only": {v5, func(c *packets.Connect) { c.Properties.AuthData = []byte{1} }, protocolError},
		"no room for the reason": {v5, func(c *packets.Connect) {
			c.Properties.AuthMethod, c.Properties.MaximumPacketSize = "SCRAM-SHA-1", new(uint32(20))
		}, badAuthMethod},
	} {
		s.run(name, func(s *stage) {
			c, hello := s.dial(2, test.version), s.hello(test.version, "c")
			test.edit(hello)
			c.Send(hello, &packets.Pingreq{}) // what follows a refused CONNECT is not processed [MQTT-3.1.4-6]
			if test.code != noAnswer {
				connack := rawmqtt.Expect[*packets.Connack](c)
				equal(s, "reason code", connack.ReasonCode, test.code)
				equal(s, "session present", connack.SessionPresent, false)
				if limit := hello.Properties.MaximumPacketSize; limit != nil && *limit > 0 && len(c.LastRead) > int(*limit) {
					s.Errorf("the CONNACK has %d bytes, and the client takes %d", len(c.LastRead), *limit)
				}
			}
			c.ExpectClosed()
		})
	}
}

func connackProperties(s *stage) {
	// A feature whose property is absent is available.
	equal(s, "properties", s.connect(3, s.hello(v5, "c")).Connack.Properties, &packets.Properties{
		ReceiveMaximum: new(uint16(4096)), TopicAliasMaximum: new(uint16(256)), MaximumPacketSize: new(uint32(1 << 20)),
	})
}

func assignedIDs(s *stage) {
	first, second := s.connect(0, rawmqtt.Persistent(v5, "")), s.connect(1, rawmqtt.Persistent(v5, ""))
	id := first.Connack.Properties.AssignedClientID
	if id == "" || id == second.Connack.Properties.AssignedClientID {
		s.Fatalf("the ids are %q and %q", id, second.Connack.Properties.AssignedClientID)
	}
	first.Disconnect()
	equal(s, "session present", s.connect(2, rawmqtt.Persistent(v5, id)).Connack.SessionPresent, true) // [MQTT-3.1.3-7]
}

func packetsAroundConnect(s *stage) {
	s.inEachVersion(func(s *stage, version byte) {
		early := s.dial(1, version)
		early.Send(&packets.Pingreq{})
		early.ExpectClosed() // [MQTT-3.1.0-1]

		cut := s.dial(1, v311)
		cut.SendBytes([]byte("\x10\x0A\x00\x04MQTT\x04\x02\x00\x00"))
		cut.ExpectClosed() // with no CONNACK: [MQTT-3.1.4-1] of 3.1.1

		huge := s.dial(1, version)
		huge.SendBytes([]byte{0x10, 0x80, 0x80, 0x10}) // a body of 256 KiB
		huge.ExpectClosed()

		// A client need not wait for the CONNACK.
		c, hello := s.dial(1, version), s.persistent(version, "c")
		c.Send(hello, &packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: s.own("t")}}},
			&packets.Publish{Topic: s.own("t"), Payload: []byte("early")})
		rawmqtt.Expect[*packets.Connack](c)
		rawmqtt.Expect[*packets.Suback](c)
		s.take(c, "early")
		c.Send(hello)
		c.ExpectDisconnect(protocolError) // [MQTT-3.1.0-2]
	})
}

// protocolFaults samples each kind of fault. The codec's own tests have the rest.
func protocolFaults(s *stage) {
	for name, test := range map[string]struct {
		packet string
		code   byte
	}{
		"QoS 3":                {"\x36\x06\x00\x01a\x00\x01\x00", malformedPacket},
		"wildcard in a topic":  {"\x30\x04\x00\x01#\x00", protocolError},
		"newline in a topic":   {"\x30\x04\x00\x01\n\x00", malformedPacket},
		"empty topic":          {"\x30\x03\x00\x00\x00", protocolError},
		"PUBREL without flag":  {"\x60\x02\x00\x01", malformedPacket},
		"DISCONNECT with flag": {"\xE1\x00", malformedPacket},
		"PINGRESP":             {"\xD0\x00", protocolError},
		"AUTH":                 {"\xF0\x00", protocolError},
		"five bytes of length": {"\x30\xFF\xFF\xFF\xFF\x01", malformedPacket},
		"over the size limit":  {"\x30\xFD\xFF\x3F", packetTooLarge},
	} {
		s.run(name, func(s *stage) {
			s.inEachVersion(func(s *stage, version byte) {
				c := s.connect(3, s.hello(version, "c"))
				c.SendBytes([]byte(test.packet))
				c.ExpectDisconnect(test.code)
			})
		})
	}
}

func keepAlive(s *stage) {
	s.inEachVersion(func(s *stage, version byte) {
		watcher := s.subscriber(s.own("will"), 0)
		hello := withWill(s.hello(version, "c"), s.own("will"))
		hello.KeepAlive = 4
		c := s.connect(2, hello)
		time.Sleep(time.Second)
		lastPacket := time.Now()
		c.Ping()
		c.ExpectDisconnect(keepAliveTimeout)
		if silence := time.Since(lastPacket); silence < 6*time.Second { // [MQTT-3.1.2-22]
			s.Errorf("closed after %v of silence", silence)
		}
		s.take(watcher, "gone")
	})
}

func silentSocket(s *stage) {
	patient, start := s.connect(3, s.hello(v5, "no keep-alive")), time.Now()
	s.dial(3, v5).ExpectClosed()
	if waited := time.Since(start); waited < 10*time.Second {
		s.Errorf("closed after %v", waited)
	}
	patient.Ping()
}

// bridge sends what a Mosquitto bridge does by default.
func bridge(s *stage) {
	state := "$SYS/broker/connection/edge/state"
	watcher := s.subscriber(state, 1)
	hello := withWill(s.persistent(v311, "edge"), state)
	hello.ProtocolVersion |= 0x80
	c := s.dial(1, v311)
	equal(s, "return code", c.Handshake(hello).ReasonCode, 0)
	s.retain(c, state, "up")
	s.take(watcher, "up")

	c.Subscribe(s.own("#"), 1)
	c.Publish(s.own("out"), "would loop", 1)
	s.retain(s.publisher(), s.own("in"), "passed on")
	equal(s, "retain flag", s.take(c, "passed on").Retain, true)
	c.Close()
	s.take(watcher, "gone")
}

func TestSettings(t *testing.T) {
	t.Parallel()
	s := &stage{t, testnet.Start(t, testnet.Options{Nodes: 1, Configure: func(c *node.Config) {
		c.MQTT.MaxKeepAlive, c.MQTT.MaxConnections, c.MQTT.MaxPacketBytes = 3, 3, 1024
	}})}
	old := s.connect(0, s.hello(v311, "cannot be told of a keep-alive"))
	other := s.connect(0, s.hello(v311, "other"))
	c := s.connect(0, s.hello(v5, "c"))
	equal(s, "maximum packet size", *c.Connack.Properties.MaximumPacketSize, 1024)
	equal(s, "server keep-alive", *c.Connack.Properties.ServerKeepAlive, 3)
	equal(s, "code in MQTT 5", s.dial(0, v5).Handshake(s.hello(v5, "surplus")).ReasonCode, serverBusy)
	equal(s, "code in 3.1.1", s.dial(0, v311).Handshake(s.hello(v311, "surplus")).ReasonCode, 3)
	c.ExpectDisconnect(keepAliveTimeout)
	old.Ping()
	other.Publish("t", strings.Repeat("x", 1024-8), 1)
	other.Publish("t", strings.Repeat("x", 1025-6), 0)
	other.ExpectClosed()

	old.Close()
	for _, asked := range []uint16{2, 3, 4} {
		hello := s.hello(v5, "c")
		hello.KeepAlive = asked
		testnet.Eventually(t, func() error { // a place is free once its connection's end is committed
			if c = s.dial(0, v5); c.Handshake(hello).ReasonCode != 0 {
				return fmt.Errorf("refused: %v", c.Connack)
			}
			return nil
		})
		equal(s, "keep-alive imposed", c.Connack.Properties.ServerKeepAlive != nil, asked > 3)
		c.Close()
	}
}
