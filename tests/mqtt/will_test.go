package mqtt

import (
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
)

var willScenarios = []func(*stage){willByEnding, willContent, willDelay, willOfEndedSession, willOfResumedSession, judgedWill}

func withWill(hello *packets.Connect, topic string) *packets.Connect {
	hello.WillFlag, hello.WillTopic, hello.WillMessage, hello.WillQOS = true, topic, []byte("gone"), 1
	return hello
}

// inBothPaths runs a scenario with a will in the ledger and with one under $local. The watcher is on node 1.
func (s *stage) inBothPaths(scenario func(s *stage, watcher *rawmqtt.Client, node int, topic string)) {
	s.run("ledger", func(s *stage) { scenario(s, s.subscriber(s.own("will"), 1), 2, s.own("will")) })
	s.run("local", func(s *stage) { scenario(s, s.subscriber("$local/"+s.own("will"), 1), 1, "$local/"+s.own("will")) })
}

func willByEnding(s *stage) {
	for name, test := range map[string]struct {
		version byte
		last    string
		fires   bool
	}{
		"dropped":                {v311, "", true},
		"DISCONNECT in 3.1.1":    {v311, "\xE0\x00", false},
		"DISCONNECT":             {v5, "\xE0\x00", false},
		"DISCONNECT with code 0": {v5, "\xE0\x01\x00", false},
		"DISCONNECT with will":   {v5, "\xE0\x01\x04", true},
		"DISCONNECT with error":  {v5, "\xE0\x02\x80\x00", true},
		"malformed DISCONNECT":   {v311, "\xE0\x01\x00", true},
	} {
		s.run(name, func(s *stage) {
			s.inBothPaths(func(s *stage, watcher *rawmqtt.Client, node int, topic string) {
				c := s.connect(node, withWill(s.hello(test.version, "c"), topic))
				if c.SendBytes([]byte(test.last)); test.last != "" {
					c.ExpectClosed()
				}
				c.Close()
				s.connect(node, s.persistent(v5, "c")) // its CONNACK follows the old connection's end
				if test.fires {
					s.take(watcher, "gone")
				}
				s.expectNoMore(watcher)
			})
		})
	}
	s.run("taken over", func(s *stage) {
		watcher := s.subscriber(s.own("will"), 1)
		s.connect(2, withWill(s.persistent(v311, "c"), s.own("will")))
		s.connect(3, s.persistent(v311, "c"))
		s.take(watcher, "gone")
		s.expectNoMore(watcher)
	})
}

func willContent(s *stage) {
	s.inBothPaths(func(s *stage, watcher *rawmqtt.Client, node int, topic string) {
		hello := withWill(s.hello(v5, "c"), topic)
		hello.WillQOS, hello.WillRetain = 2, true
		// Paho does not write a will's message properties, so these go in as bytes: all but the delay are passed on.
		const properties = "\x01\x01" + "\x02\x00\x00\x03\xE8" + "\x03\x00\x01c" + "\x08\x00\x01r" + "\x09\x00\x01d" + "\x18\x00\x00\x00\x00"
		hello.WillProperties.User = []packets.User{{Key: "0123456789", Value: "012345678"}}
		c := s.dial(node, v5)
		packet, err := c.Encode(hello)
		equal(s, "error", err, nil)
		copy(packet[len(packet)-len("gone")-len(topic)-4-len(properties):], properties)
		c.SendBytes(packet)
		equal(s, "reason code", rawmqtt.Expect[*packets.Connack](c).ReasonCode, 0)
		time.Sleep(2 * time.Second)
		dropped := time.Now()
		c.Close()

		got := s.take(watcher, "gone").Properties
		if left := *got.MessageExpiry; float64(left) < 1000-time.Since(dropped).Seconds() {
			s.Errorf("%d s of 1000 are left, but the interval starts when the will is published", left)
		}
		equal(s, "properties", got, &packets.Properties{
			PayloadFormat: new(byte(1)), MessageExpiry: got.MessageExpiry, ContentType: "c", ResponseTopic: "r", CorrelationData: []byte("d"),
		})
		m := s.take(s.subscriber(topic, 2), "gone")
		equal(s, "QoS", m.QoS, 2)
		equal(s, "retain flag", m.Retain, true) // [MQTT-3.1.2-15]
	})
}

func delayedWill(s *stage, topic string, delay, expiry uint32) *packets.Connect {
	hello := withWill(s.persistent(v5, "c"), topic)
	hello.WillProperties.WillDelayInterval, hello.Properties.SessionExpiryInterval = &delay, &expiry
	return hello
}

// willDelay checks that a will waits for its delay or its session's end, whichever is first [MQTT-3.1.2-8].
func willDelay(s *stage) {
	for name, test := range map[string]struct{ delay, expiry uint32 }{"delay": {2, 1000}, "session end": {1000, 2}} {
		s.run(name, func(s *stage) {
			s.inBothPaths(func(s *stage, watcher *rawmqtt.Client, node int, topic string) {
				c, dropped := s.connect(node, delayedWill(s, topic, test.delay, test.expiry)), time.Now()
				c.Close()
				s.take(watcher, "gone")
				if waited := time.Since(dropped); waited < 2*time.Second {
					s.Errorf("the will came after %v", waited)
				}
				s.catchUp(s.connect(node, s.hello(v5, "c"))) // the session's end does not fire it again
				s.expectNoMore(watcher)
			})
		})
	}
}

func willOfEndedSession(s *stage) {
	s.inBothPaths(func(s *stage, watcher *rawmqtt.Client, node int, topic string) {
		s.connect(node, delayedWill(s, topic, 1000, 1000)).Close()
		s.connect(node, s.hello(v5, "c"))
		s.take(watcher, "gone")
	})
}

func willOfResumedSession(s *stage) {
	s.inBothPaths(func(s *stage, watcher *rawmqtt.Client, node int, topic string) {
		s.connect(node, delayedWill(s, topic, 1000, 1000)).Close()
		s.resume(1, s.persistent(v5, "c"), true).Disconnect() // [MQTT-3.1.3-9]
		s.catchUp(s.connect(1, s.hello(v5, "c")))             // ending the session would fire a will that had been kept
		s.expectNoMore(watcher)
	})
}

func judgedWill(s *stage) {
	topic := "judged/" + s.own("will")
	watcher, notices := s.subscriber(topic, 1), s.subscriber("$ledger/rejected/"+topic, 1)
	s.connect(2, withWill(s.hello(v5, "c"), topic)).Close()
	equal(s, "topic", notices.Message().Topic, "$ledger/rejected/"+topic)
	s.expectNoMore(watcher)
}
