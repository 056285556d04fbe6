package mqtt

import (
	"fmt"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
)

var sessionScenarios = []func(*stage){
	sessionPresent, backlogThenLive, resentDeliveries, sessionExpiry, expiryAtDisconnect, takeover,
}

func (s *stage) resume(node int, hello *packets.Connect, present bool) *rawmqtt.Client {
	s.Helper()
	c := s.connect(node, hello)
	equal(s, "session present", c.Connack.SessionPresent, present)
	return c
}

func sessionPresent(s *stage) {
	s.inEachVersion(func(s *stage, version byte) {
		c := s.resume(0, s.persistent(version, "c"), false)
		c.Subscribe(s.own("t"), 1)
		c.Disconnect()
		s.resume(1, s.persistent(version, "c"), true).Disconnect()
		c = s.resume(2, s.hello(version, "c"), false) // [MQTT-3.1.2-4]
		s.publisher().Publish(s.own("t"), "for the old session", 1)
		s.expectNoMore(c)
		c.Disconnect()
		s.expectNoMore(s.resume(3, s.persistent(version, "c"), false))
	})
	s.run("3.1 has no such flag", func(s *stage) {
		c := s.resume(1, s.persistent(v31, "c"), false)
		c.Subscribe(s.own("t"), 1)
		c.Disconnect()
		s.publisher().Publish(s.own("t"), "kept", 1)
		s.take(s.resume(2, s.persistent(v31, "c"), false), "kept")
	})
}

func backlogThenLive(s *stage) {
	s.inEachVersion(func(s *stage, version byte) {
		pub, sub := s.publisher(), s.connect(1, s.persistent(version, "sub"))
		sub.Subscribe(s.own("#"), 1)
		sub.Disconnect()
		for i := range 200 {
			if i == 100 {
				sub = s.dial(2, version)
				sub.Send(s.persistent(version, "sub"))
			}
			pub.Publish(s.own(fmt.Sprint(i%3)), fmt.Sprint(i), byte(i%20/19))
		}
		equal(s, "session present", rawmqtt.Expect[*packets.Connack](sub).SessionPresent, true)
		for i := range 200 {
			s.take(sub, fmt.Sprint(i))
		}
		s.expectNoMore(sub)
	})
}

// resentDeliveries leaves an exchange at each of its steps [MQTT-4.4.0-1].
func resentDeliveries(s *stage) {
	s.inEachVersion(func(s *stage, version byte) {
		pub, sub := s.publisher(), s.connect(1, s.persistent(version, "sub"))
		sub.Subscribe(s.own("t"), 2)
		var sent []*packets.Publish
		for i, qos := range []byte{1, 2, 1, 2, 2} {
			pub.Publish(s.own("t"), fmt.Sprint(i), qos)
			sent = append(sent, s.peek(sub, fmt.Sprint(i)))
		}
		sub.Ack(sent[2])
		sub.Ack(sent[4])
		sub.Send(&packets.Pubrec{PacketID: sent[1].PacketID})
		rawmqtt.Expect[*packets.Pubrel](sub)
		sub.Close()

		sub = s.resume(2, s.persistent(version, "sub"), true)
		equal(s, "id of the PUBREL", rawmqtt.Expect[*packets.Pubrel](sub).PacketID, sent[1].PacketID)
		for _, i := range []int{0, 3} {
			m := s.peek(sub, fmt.Sprint(i))
			equal(s, "packet id", m.PacketID, sent[i].PacketID)
			equal(s, "DUP", m.Duplicate, true)
		}
		s.expectNoMore(sub)
	})
}

func sessionExpiry(s *stage) {
	for seconds, present := range map[uint32]bool{0: false, 1: false, 1000: true} {
		s.run(fmt.Sprint(seconds), func(s *stage) {
			hello := s.persistent(v5, "c")
			hello.Properties.SessionExpiryInterval = &seconds
			c := s.resume(1, hello, false)
			c.Subscribe(s.own("t"), 1)
			time.Sleep(1500 * time.Millisecond) // the interval does not run while the client is connected
			s.publisher().Publish(s.own("t"), "x", 1)
			s.peek(c, "x")
			c.Disconnect()
			s.catchUp(s.connect(1, s.hello(v5, "witness of the close")))
			time.Sleep(2 * time.Second)
			if c = s.resume(2, hello, present); present {
				s.take(c, "x")
			}
			s.expectNoMore(c)
		})
	}
}

func expiryAtDisconnect(s *stage) {
	c := s.connect(1, s.persistent(v5, "c"))
	c.Send(&packets.Disconnect{Properties: &packets.Properties{SessionExpiryInterval: new(uint32)}})
	c.ExpectClosed()
	s.resume(1, s.persistent(v5, "c"), false)

	c = s.connect(1, s.hello(v5, "had none"))
	c.Send(&packets.Disconnect{Properties: &packets.Properties{SessionExpiryInterval: new(uint32(60))}})
	c.ExpectDisconnect(protocolError)
}

// takeover checks [MQTT-3.1.4-3].
func takeover(s *stage) {
	for name, node := range map[string]int{"same node": 1, "other node": 2} {
		s.run(name, func(s *stage) {
			s.inEachSession(func(s *stage, hello *packets.Connect) {
				old := s.connect(1, hello)
				old.Subscribe(s.own("t"), 1)
				c := s.resume(node, hello, !hello.CleanStart)
				old.ExpectDisconnect(takenOver)
				s.publisher().Publish(s.own("t"), "x", 1)
				if !hello.CleanStart {
					s.take(c, "x")
				}
				s.expectNoMore(c)
			})
		})
	}
}
