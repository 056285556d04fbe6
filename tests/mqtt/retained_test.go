package mqtt

import (
	"fmt"
	"strconv"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
)

var retainedScenarios = []func(*stage){
	retainedLifeCycle, retainOptions, retainedExpiry, retainedBeforeLive, retainedAfterOwnPublish, retainedAcrossReconnect,
}

func retainedLifeCycle(s *stage) {
	pub, live := s.publisher(), s.subscriber(s.own("t"), 0)
	s.retain(pub, s.own("t"), "old")
	s.publish(pub, &packets.Publish{Topic: s.own("t"), Retain: true, Payload: []byte("new")})
	pub.Publish(s.own("t"), "passing", 1) // [MQTT-3.3.1-8]
	late := s.subscriber(s.own("t"), 2)
	m := s.take(late, "new")
	equal(s, "retain flag", m.Retain, true)
	equal(s, "QoS", m.QoS, 0)
	s.expectNoMore(late)

	s.retain(pub, s.own("t"), "")
	for _, payload := range []string{"old", "new", "passing", ""} { // [MQTT-3.3.1-6, -12]
		equal(s, "retain flag", s.take(live, payload).Retain, false)
	}
	s.expectNoMore(s.subscriber(s.own("t"), 0)) // [MQTT-3.3.1-7]
}

// retainOptions checks [MQTT-3.3.1-9] to [MQTT-3.3.1-13].
func retainOptions(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		pub, c := s.publisher(), s.connect(1, hello)
		s.retain(pub, s.own("t"), "kept")
		s.catchUp(c)
		for _, step := range []struct {
			filter   string
			handling byte
			sent     bool
		}{{"t", 1, true}, {"t", 1, false}, {"t", 0, true}, {"+", 2, false}, {"+", 1, false}, {"#", 0, true}} {
			c.SubscribeWith(nil, packets.SubOptions{Topic: s.own(step.filter), QoS: 1, RetainHandling: step.handling, RetainAsPublished: true})
			if step.sent {
				equal(s, "retain flag", s.take(c, "kept").Retain, true)
			}
			s.expectNoMore(c)
		}
		s.retain(pub, s.own("t"), "live")
		equal(s, "retain flag", s.take(c, "live").Retain, true)
		pub.Publish(s.own("t"), "passing", 0)
		equal(s, "retain flag", s.take(c, "passing").Retain, false)
	})
}

func retainedExpiry(s *stage) {
	for name, root := range map[string]string{"ledger": "", "local": "$local/"} {
		s.run(name, func(s *stage) {
			pub, start := s.connect(1, s.hello(v5, "pub")), time.Now()
			s.retain(pub, root+s.own("1"), "replaced, and never to return")
			for _, seconds := range []uint32{1, 1000} {
				p := expiring(root+s.own(fmt.Sprint(seconds)), seconds)
				p.Retain = true
				s.publish(pub, p)
			}
			time.Sleep(2 * time.Second)
			sub := s.subscriber(root+s.own("#"), 1)
			s.expectAged(sub, start)
			s.expectNoMore(sub)
		})
	}
}

// retainedBeforeLive subscribes while a value counts up. From the retained one on, none is missing, repeated or out of turn.
func retainedBeforeLive(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		pub, sub := s.publisher(), s.connect(1, hello)
		s.retain(pub, s.own("t"), "0")
		s.catchUp(sub)
		for i := 1; i <= 100; i++ {
			s.publish(pub, &packets.Publish{Topic: s.own("t"), Retain: true, QoS: byte(i % 10 / 9), Payload: fmt.Append(nil, i)})
			if i == 45 {
				sub.Send(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: s.own("t")}}})
			}
		}
		rawmqtt.Expect[*packets.Suback](sub)
		first := sub.Message()
		equal(s, "retain flag", first.Retain, true)
		value, err := strconv.Atoi(string(first.Payload))
		equal(s, "error", err, nil)
		for value++; value <= 100; value++ {
			equal(s, "retain flag", s.take(sub, strconv.Itoa(value)).Retain, false)
		}
	})
}

// retainedAfterOwnPublish subscribes without waiting for anything, and reads through a window of three.
func retainedAfterOwnPublish(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		const count = 200
		hello.Properties.ReceiveMaximum = new(uint16(3))
		c := s.connect(1, hello)
		var burst []packets.Packet
		for i := range count {
			burst = append(burst, &packets.Publish{Topic: s.own(fmt.Sprint(i)), QoS: 1, PacketID: c.NextID(), Retain: true, Payload: fmt.Append(nil, i)})
		}
		c.Send(append(burst, &packets.Subscribe{PacketID: c.NextID(), Subscriptions: []packets.SubOptions{{Topic: s.own("#"), QoS: 1}}},
			&packets.Publish{Topic: s.own("0"), Payload: []byte("live")})...)
		for range count {
			rawmqtt.Expect[*packets.Puback](c)
		}
		rawmqtt.Expect[*packets.Suback](c)
		for i := range count {
			equal(s, "retain flag", s.take(c, fmt.Sprint(i)).Retain, true)
		}
		s.take(c, "live")
	})
}

// retainedAcrossReconnect moves a publisher to another node between PUBREC and PUBREL.
func retainedAcrossReconnect(s *stage) {
	s.inEachVersion(func(s *stage, version byte) {
		live := s.subscriber(s.own("t"), 0)
		p := &packets.Publish{Topic: s.own("t"), QoS: 2, PacketID: 1, Retain: true, Payload: []byte("once")}
		for _, node := range []int{0, 2} {
			pub := s.connect(node, s.persistent(version, "pub"))
			pub.Send(p)
			equal(s, "PUBREC", rawmqtt.Expect[*packets.Pubrec](pub).ReasonCode, 0)
			pub.Close()
			p.Duplicate = true
		}
		pub := s.connect(3, s.persistent(version, "pub"))
		pub.Send(&packets.Pubrel{PacketID: 1})
		equal(s, "PUBCOMP", rawmqtt.Expect[*packets.Pubcomp](pub).ReasonCode, 0)
		s.take(live, "once")
		s.expectNoMore(live)
		equal(s, "retain flag", s.take(s.subscriber(s.own("t"), 0), "once").Retain, true)
	})
}
