package mqtt

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
)

var subscribeScenarios = []func(*stage){
	topicMatching, dollarTopics, subackCodes, badFiltersInMQTT3, unsubscribing, replacedSubscription,
	overlappingSubscriptions, noLocal, filtersInOnePacket,
}

func topicMatching(s *stage) {
	// The two forms of é, and the one with a byte order mark, are all different [MQTT-4.7.3-4], [MQTT-1.5.4-3].
	topics := []string{"a", "a/", "a//b", "a/b", "a/b/c", "/a", "A", "a b", "a/$b", "\u00E9", "e\u0301", "\uFEFFa"}
	pub := s.publisher()
	for _, topic := range topics {
		s.retain(pub, s.own(topic), topic)
	}
	wants := map[string][]string{
		"a": {"a"}, "a/": {"a/"}, "a//b": {"a//b"}, "a/b": {"a/b"}, "\u00E9": {"\u00E9"}, "#": topics,
		"a/+": {"a/", "a/b", "a/$b"}, "a/+/b": {"a//b"}, "/+": {"/a"}, "+/+": {"a/", "a/b", "/a", "a/$b"},
		"a/#":   {"a", "a/", "a//b", "a/b", "a/b/c", "a/$b"},
		"a/+/#": {"a/", "a//b", "a/b", "a/b/c", "a/$b"},
		"+":     {"a", "A", "a b", "\u00E9", "e\u0301", "\uFEFFa"},
	}
	subs := map[string]*rawmqtt.Client{}
	for filter := range wants {
		subs[filter] = s.subscriber(s.own(filter), 0)
	}
	for _, topic := range topics {
		pub.Publish(s.own(topic), topic, 1)
	}
	for filter, want := range wants {
		for _, topic := range slices.Concat(want, want) { // retained, then live
			equal(s, "topic under "+filter, subs[filter].Message().Topic, s.own(topic))
		}
		s.expectNoMore(subs[filter])
	}

	deepest := deep(s.own("deep"), 200)
	sub := s.subscriber(deepest, 0)
	pub.Publish(deepest, "deep", 0)
	s.take(sub, "deep")
}

func dollarTopics(s *stage) {
	pub, hidden := s.publisher(), "$app/"+s.own("t")
	s.retain(pub, hidden, "retained")
	named, everything := s.subscriber("$app/"+s.own("+"), 0), s.subscriber("#", 0)
	everything.Send(&packets.Subscribe{PacketID: 9, Subscriptions: []packets.SubOptions{{Topic: "+/" + s.own("t")}, {Topic: "$ledger/from/0/+/+"}}})
	pub.Publish(hidden, "live", 1)
	pub.Publish("judged/"+s.own("t"), "50", 1) // it has a notice
	s.take(named, "retained")
	s.take(named, "live")
	everything.Publish("$local/"+s.own("t"), "local", 0)
	everything.Publish(s.own("end/of/test"), "", 0)
	for {
		m, ok := everything.Next().(*packets.Publish)
		if ok && strings.HasPrefix(m.Topic, "$") { // [MQTT-4.7.2-1]
			s.Fatalf("a wildcard matched %s", m.Topic)
		}
		if ok && m.Topic == s.own("end/of/test") {
			return
		}
	}
}

func subackCodes(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		c := s.connect(1, hello)
		filters, want := []packets.SubOptions{{Topic: s.own("a"), QoS: 2}}, []byte{2}
		for _, bad := range []string{
			"", "a+", "a/#/b", "a#", deep("a", 201), "$share/g", "$share//a", "$share/+/a", "$share/g/$local/a",
			"$ledger/from/0", "$ledger/from/soon/a", "$ledger/from/-1/a", "$ledger/from/2999-01-01T00:00:00Z/a", "$ledger/from/0/$SYS/#",
		} {
			filters, want = append(filters, packets.SubOptions{Topic: bad}), append(want, filterInvalid)
		}
		suback := c.SubscribeWith(nil, append(filters, packets.SubOptions{Topic: s.own("b"), QoS: 1})...)
		equal(s, "codes", suback.Reasons, append(want, 1))
		s.publisher().Publish(s.own("b"), "granted", 1)
		s.take(c, "granted")

		c.Send(&packets.Subscribe{PacketID: 9, Subscriptions: []packets.SubOptions{{Topic: "$share/g/a", NoLocal: true}}})
		c.ExpectDisconnect(protocolError) // [MQTT-3.8.3-4]
	})
}

func badFiltersInMQTT3(s *stage) {
	c := s.connect(1, s.hello(v311, "c"))
	equal(s, "codes", c.SubscribeWith(nil, packets.SubOptions{Topic: "$ledger/from/soon/a"}).Reasons, []byte{0x80})
	c.Unsubscribe("$ledger/from/0")
	c.Send(&packets.Subscribe{PacketID: 9, Subscriptions: []packets.SubOptions{{Topic: "a+"}}})
	c.ExpectClosed()
	c = s.connect(1, s.hello(v311, "c"))
	c.Send(&packets.Unsubscribe{PacketID: 9, Topics: []string{"a+"}})
	c.ExpectClosed()
}

func unsubscribing(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		c, pub := s.connect(1, hello), s.publisher()
		c.Subscribe(s.own("a"), 2)
		c.Subscribe(s.own("b"), 0)
		pub.Publish(s.own("a"), "begun", 2)
		begun := s.peek(c, "begun")
		unsuback := c.Unsubscribe(s.own("+"), "a+", s.own("a"), s.own("a"))
		equal(s, "codes", unsuback.Reasons, []byte{noSubscription, filterInvalid, 0, noSubscription})
		c.Ack(begun) // [MQTT-3.10.4-3]
		pub.Publish(s.own("a"), "too late", 1)
		pub.Publish(s.own("b"), "still wanted", 1)
		s.take(c, "still wanted")
	})
}

// replacedSubscription subscribes again and again during a stream [MQTT-3.8.4-3, -4].
func replacedSubscription(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		c, pub := s.connect(1, hello), s.publisher()
		c.SubscribeWith(&packets.Properties{SubscriptionIdentifier: new(5)}, packets.SubOptions{Topic: s.own("t")})
		for i := range 20 {
			pub.Publish(s.own("t"), fmt.Sprint(i), byte(i%2))
			c.Send(&packets.Subscribe{PacketID: uint16(100 + i), Subscriptions: []packets.SubOptions{{Topic: s.own("t"), QoS: 1}}})
		}
		next := 0
		for range 40 {
			if m, ok := c.Next().(*packets.Publish); ok {
				equal(s, "payload", string(m.Payload), fmt.Sprint(next))
				next++
			}
		}
		pub.Publish(s.own("t"), "after", 2)
		m := s.take(c, "after")
		equal(s, "QoS", m.QoS, 1)
		equal(s, "identifier", m.Properties.SubscriptionIdentifier, nil)
		s.expectNoMore(c)
	})
}

func overlappingSubscriptions(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		c, pub := s.connect(1, hello), s.publisher()
		s.retain(pub, s.own("kept/x"), "retained")
		s.catchUp(c)
		c.SubscribeWith(&packets.Properties{SubscriptionIdentifier: new(1)}, packets.SubOptions{Topic: s.own("#")})
		equal(s, "identifier", s.take(c, "retained").Properties.SubscriptionIdentifier, new(1))
		c.SubscribeWith(&packets.Properties{SubscriptionIdentifier: new(268_435_455)}, packets.SubOptions{Topic: s.own("+"), QoS: 1})
		c.Subscribe(s.own("t"), 0)
		pub.Publish(s.own("t"), "x", 2)
		equal(s, "QoS", s.take(c, "x").QoS, 1) // [MQTT-3.3.4-2]
		// Paho keeps one identifier only, so look at the bytes. Their order is free [MQTT-3.3.4-4].
		const least, greatest = "\x0B\x01", "\x0B\xFF\xFF\xFF\x7F"
		if got := string(c.LastRead); !strings.HasSuffix(got, "\x07"+least+greatest+"x") && !strings.HasSuffix(got, "\x07"+greatest+least+"x") {
			s.Errorf("% x lacks the two identifiers", got)
		}
		s.expectNoMore(c)
	})
}

func noLocal(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		c, other := s.connect(1, hello), s.connect(1, s.hello(v5, "other"))
		for _, topic := range []string{s.own("t"), "$local/" + s.own("t")} {
			s.retain(c, topic, "own, retained")
			c.SubscribeWith(nil, packets.SubOptions{Topic: topic, NoLocal: true})
			c.Publish(topic, "own", 1)
			other.Publish(topic, "another's", 1)
			s.take(c, "another's") // [MQTT-3.8.3-3]
		}
	})
}

func filtersInOnePacket(s *stage) {
	var filters []packets.SubOptions
	for i := range 10_001 {
		filters = append(filters, packets.SubOptions{Topic: s.own(fmt.Sprint(i)), QoS: 1})
	}
	c := s.connect(2, s.hello(v5, "c"))
	equal(s, "granted", bytes.Count(c.SubscribeWith(nil, filters[1:]...).Reasons, []byte{1}), 10_000)
	s.publisher().Publish(s.own("10000"), "x", 1)
	s.take(c, "x")
	c.Send(&packets.Subscribe{PacketID: 9, Subscriptions: filters})
	c.ExpectDisconnect(quotaExceeded)
}
