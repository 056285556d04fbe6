package mqtt

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/tests/rawmqtt"
)

var publishScenarios = []func(*stage){
	everyQoS, orderOfAcksAndMessages, repeatedIDs, unknownIDs, separateIDSpaces, refusedPublishes, refusedQoS2FreesItsID, reasonStrings,
	allProperties, requestAndResponse, expiryInBacklog, topicAliases, clientsReceiveMaximum, serversReceiveMaximum,
	clientsPacketSize, serversPacketSize,
}

func everyQoS(s *stage) {
	for _, version := range []byte{v31, v311, v5} {
		for granted := range byte(3) {
			s.run(fmt.Sprintf("level %d granted %d", version, granted), func(s *stage) {
				sub, pub := s.connect(1, s.hello(version, "sub")), s.connect(0, s.hello(version, "pub"))
				sub.Subscribe(s.own("t"), granted)
				for sent := range byte(3) {
					s.publish(pub, &packets.Publish{Topic: s.own("t"), Payload: []byte{0, sent}, QoS: sent, Duplicate: sent > 0})
					m := s.take(sub, string([]byte{0, sent}))
					equal(s, "QoS", m.QoS, min(sent, granted)) // [MQTT-3.8.4-8]
					equal(s, "DUP", m.Duplicate, false)        // [MQTT-3.3.1-3]
					equal(s, "has an id", m.PacketID != 0, m.QoS > 0)
				}
			})
		}
	}
}

// orderOfAcksAndMessages mixes publishes that wait for a commit with ones that are answered at once.
func orderOfAcksAndMessages(s *stage) {
	sub, pub := s.subscriber(s.own("#"), 1), s.publisher()
	topics := []string{s.own("a"), "$ledger/refused", s.own("b"), "$local/" + s.own("c")}
	var burst []packets.Packet
	for i := range 200 {
		burst = append(burst, &packets.Publish{Topic: topics[i%4], QoS: 1, PacketID: uint16(1000 - i), Payload: fmt.Append(nil, i)})
	}
	pub.Send(burst...)
	for i := range 200 {
		ack := rawmqtt.Expect[*packets.Puback](pub)
		equal(s, "packet id", ack.PacketID, uint16(1000-i))
		equal(s, "refused", ack.ReasonCode != 0, i%4 == 1)
	}
	for i := 0; i < 200; i += 2 {
		s.take(sub, strconv.Itoa(i))
	}
}

func repeatedIDs(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		sub, pub := s.subscriber(s.own("t"), 0), s.connect(0, hello)
		send := func(qos byte, payload string) {
			pub.Send(&packets.Publish{Topic: s.own("t"), QoS: qos, PacketID: 7, Duplicate: true, Payload: []byte(payload)})
		}
		for range 2 { // after its PUBACK an id is new, whatever the DUP flag [MQTT-4.3.2-5]
			send(1, "equal")
			rawmqtt.Expect[*packets.Puback](pub)
			s.take(sub, "equal")
		}
		for _, payload := range []string{"first", "second"} { // [MQTT-4.3.3-10, -12]
			for range 2 {
				send(2, payload)
				equal(s, "PUBREC", rawmqtt.Expect[*packets.Pubrec](pub).ReasonCode, 0)
			}
			pub.Send(&packets.Pubrel{PacketID: 7})
			equal(s, "PUBCOMP", rawmqtt.Expect[*packets.Pubcomp](pub).ReasonCode, 0)
			s.take(sub, payload)
		}
		s.expectNoMore(sub)
	})
}

func unknownIDs(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		c := s.connect(2, hello)
		c.Send(&packets.Puback{PacketID: 5}, &packets.Pubcomp{PacketID: 6}, &packets.Pubrel{PacketID: 7})
		equal(s, "PUBCOMP", rawmqtt.Expect[*packets.Pubcomp](c).ReasonCode, idNotFound)
		c.Send(&packets.Pubrec{PacketID: 8})
		equal(s, "PUBREL", rawmqtt.Expect[*packets.Pubrel](c).ReasonCode, idNotFound)
	})
}

func separateIDSpaces(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		c, watcher := s.connect(2, hello), s.subscriber(s.own("out"), 0)
		c.Subscribe(s.own("in"), 2)
		s.publisher().Publish(s.own("in"), "delivered", 2)
		delivery := s.peek(c, "delivered")
		id := delivery.PacketID
		c.Send(&packets.Publish{Topic: s.own("out"), QoS: 2, PacketID: id, Payload: []byte("published")})
		equal(s, "PUBREC", rawmqtt.Expect[*packets.Pubrec](c).ReasonCode, 0)
		c.Send(&packets.Pubrel{PacketID: id})
		equal(s, "PUBCOMP", rawmqtt.Expect[*packets.Pubcomp](c).ReasonCode, 0)
		c.Send(&packets.Pubrec{PacketID: id})
		equal(s, "PUBREL", rawmqtt.Expect[*packets.Pubrel](c).ReasonCode, 0)
		s.take(watcher, "published")
	})
}

func refusedPublishes(s *stage) {
	for name, test := range map[string]struct {
		topic      string
		properties *packets.Properties
		code       byte
	}{
		"$ledger":                  {"$ledger/flagged/a", nil, notAuthorized},
		"$share":                   {"$share/g/a", nil, notAuthorized},
		"$SYS":                     {"$SYS/broker/uptime", nil, notAuthorized},
		"201 levels":               {deep("a", 201), nil, topicInvalid},
		"response topic too deep":  {"a", &packets.Properties{ResponseTopic: deep("a", 201)}, topicInvalid},
		"forged verdict":           {"a", &packets.Properties{User: []packets.User{{Key: "ledger.verdict", Value: "accepted"}}}, notAuthorized},
		"too many user properties": {"a", &packets.Properties{User: make([]packets.User, ledger.MaxUserProperties+1)}, quotaExceeded},
	} {
		s.run(name, func(s *stage) {
			c, p := s.publisher(), &packets.Publish{Topic: test.topic, Properties: test.properties}
			for p.QoS = 2; p.QoS > 0; p.QoS-- {
				equal(s, "reason code", c.PublishWith(p), test.code)
			}
			c.Send(p)
			c.ExpectDisconnect(test.code)
			if test.properties == nil {
				old := s.connect(0, s.hello(v311, "old"))
				old.Send(&packets.Publish{Topic: test.topic, QoS: 1, PacketID: 1})
				old.ExpectClosed()
			}
		})
	}
}

func refusedQoS2FreesItsID(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		judged := "judged/" + s.own("t")
		sub, pub := s.subscriber(judged, 0), s.connect(0, hello)
		for _, step := range []struct {
			topic, payload string
			code           byte
		}{{judged, "100", rejectedByContract}, {"$ledger/a", "2", notAuthorized}, {judged, "3", 0}} {
			pub.Send(&packets.Publish{Topic: step.topic, QoS: 2, PacketID: 1, Payload: []byte(step.payload)})
			equal(s, "PUBREC", rawmqtt.Expect[*packets.Pubrec](pub).ReasonCode, step.code)
		}
		s.take(sub, "3") // [MQTT-4.3.3-9]
	})
}

func reasonStrings(s *stage) {
	for name, test := range map[string]struct {
		properties packets.Properties
		want       string
	}{
		"by default": {packets.Properties{}, "rejected by contract: range/plausible (unmet), range/usual (unmet)"},
		"declined":   {packets.Properties{RequestProblemInfo: new(byte)}, ""},      // [MQTT-3.1.2-29]
		"no room":    {packets.Properties{MaximumPacketSize: new(uint32(30))}, ""}, // [MQTT-3.4.2-2]
	} {
		s.run(name, func(s *stage) {
			hello := s.hello(v5, "c")
			hello.Properties = &test.properties
			c := s.connect(0, hello)
			c.Send(&packets.Publish{Topic: "judged/" + s.own("t"), QoS: 1, PacketID: 1, Payload: []byte("100")})
			ack := rawmqtt.Expect[*packets.Puback](c)
			equal(s, "reason code", ack.ReasonCode, rejectedByContract)
			equal(s, "reason", ack.Properties.ReasonString, test.want)
		})
	}
}

// messageProperties returns all that a message can carry unaltered, with as many user properties as are allowed.
func messageProperties() *packets.Properties {
	return &packets.Properties{
		PayloadFormat: new(byte(1)), ContentType: "text/plain", ResponseTopic: "réponse/1", CorrelationData: []byte{0, 0xFF},
		User: append([]packets.User{{Key: "b", Value: "1"}, {Key: "a", Value: "2"}, {Key: "b", Value: "1"}}, make([]packets.User, ledger.MaxUserProperties-3)...),
	}
}

func allProperties(s *stage) {
	hello := s.hello(v5, "terse")
	hello.Properties.RequestProblemInfo = new(byte) // it must not strip a message's user properties
	live, old, pub := s.connect(2, hello), s.connect(3, s.hello(v311, "old")), s.publisher()
	live.Subscribe(s.own("t"), 1)
	old.Subscribe(s.own("t"), 1)
	s.publish(pub, &packets.Publish{Topic: s.own("t"), QoS: 1, Retain: true, Payload: []byte("x"), Properties: messageProperties()})
	equal(s, "live", s.take(live, "x").Properties, messageProperties())
	equal(s, "retained", s.take(s.subscriber(s.own("t"), 1), "x").Properties, messageProperties())
	s.take(old, "x")

	pub.Publish(s.own("t"), "bare", 0)
	equal(s, "of the next message", s.take(live, "bare").Properties, &packets.Properties{})

	// Present but empty is not absent. Paho cannot tell, so compare the bytes.
	body := "\x00" + string(rune(len(s.own("t")))) + s.own("t") + "\x08\x01\x00\x03\x00\x00\x09\x00\x00"
	packet := append([]byte{0x30, byte(len(body))}, body...)
	pub.SendBytes(packet)
	live.Message()
	equal(s, "packet", live.LastRead, packet)
}

func requestAndResponse(s *stage) {
	responder, requester := s.subscriber(s.own("ask"), 1), s.publisher()
	requester.Subscribe(s.own("answer"), 1)
	s.publish(requester, &packets.Publish{Topic: s.own("ask"), Payload: []byte("?"),
		Properties: &packets.Properties{ResponseTopic: s.own("answer"), CorrelationData: []byte("17")}})
	request := s.take(responder, "?").Properties
	s.publish(responder, &packets.Publish{Topic: request.ResponseTopic, Payload: []byte("!"), Properties: &packets.Properties{CorrelationData: request.CorrelationData}})
	equal(s, "correlation data", s.take(requester, "!").Properties.CorrelationData, []byte("17"))
}

func expiring(topic string, seconds uint32) *packets.Publish {
	return &packets.Publish{Topic: topic, QoS: 1, Payload: fmt.Append(nil, seconds), Properties: &packets.Properties{MessageExpiry: &seconds}}
}

// expectAged requires that a message of 1000 s has lost 2 s or more, but no more than has passed [MQTT-3.3.2-6].
func (s *stage) expectAged(c *rawmqtt.Client, published time.Time) {
	s.Helper()
	left := *s.take(c, "1000").Properties.MessageExpiry
	if age := time.Since(published); left > 998 || float64(left) < 1000-age.Seconds() {
		s.Errorf("%d s of 1000 are left after %v", left, age)
	}
}

func expiryInBacklog(s *stage) {
	sub, pub, start := s.connect(1, s.persistent(v5, "sub")), s.publisher(), time.Now()
	sub.Subscribe(s.own("t"), 1)
	sub.Disconnect()
	for _, seconds := range []uint32{1, 1000, 0} {
		s.publish(pub, expiring(s.own("t"), seconds))
	}
	time.Sleep(2 * time.Second)
	for _, c := range []*rawmqtt.Client{s.connect(2, s.persistent(v5, "sub")), s.subscriber("$ledger/from/0/"+s.own("t"), 1)} {
		s.expectAged(c, start)
		s.take(c, "0")
	}
}

func topicAliases(s *stage) {
	aliased := func(alias uint16, topic string) *packets.Publish {
		return &packets.Publish{Topic: topic, QoS: 1, PacketID: 1, Properties: &packets.Properties{TopicAlias: &alias}}
	}
	sub, pub := s.subscriber(s.own("#"), 0), s.connect(0, s.persistent(v5, "pub"))
	for _, step := range []struct {
		alias      uint16
		sent, want string
	}{
		{1, s.own("a"), s.own("a")}, {256, s.own("b"), s.own("b")}, {1, "", s.own("a")},
		{1, s.own("c"), s.own("c")}, {1, "", s.own("c")}, {256, "", s.own("b")},
	} {
		s.publish(pub, aliased(step.alias, step.sent))
		m := sub.Message()
		equal(s, "topic", m.Topic, step.want)
		equal(s, "properties", m.Properties, &packets.Properties{}) // [MQTT-3.1.2-27]
	}
	pub.Disconnect()
	for _, step := range []struct {
		publish *packets.Publish
		code    byte
	}{{aliased(1, ""), protocolError}, {aliased(0, "a"), aliasInvalid}, {aliased(257, "a"), aliasInvalid}} {
		pub = s.connect(0, s.persistent(v5, "pub"))
		pub.Send(step.publish)
		pub.ExpectDisconnect(step.code) // the first is [MQTT-3.3.2-7]
	}
}

func clientsReceiveMaximum(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		hello.Properties.ReceiveMaximum = new(uint16(2))
		sub, pub := s.connect(1, hello), s.publisher()
		sub.Subscribe(s.own("t"), 2)
		for i, qos := range []byte{2, 1, 2, 1, 1, 1} {
			pub.Publish(s.own("t"), strconv.Itoa(i), qos)
		}
		expectBlocked := func() { // other packets still flow [MQTT-3.3.4-9, -10]
			s.Helper()
			s.catchUp(sub)
			sub.Ping()
		}
		first, second := s.peek(sub, "0"), s.peek(sub, "1")
		expectBlocked()
		sub.Send(&packets.Pubrec{PacketID: first.PacketID})
		rawmqtt.Expect[*packets.Pubrel](sub)
		expectBlocked()
		sub.Send(&packets.Pubcomp{PacketID: first.PacketID})
		third := s.peek(sub, "2")
		expectBlocked()
		sub.Send(&packets.Pubrec{PacketID: third.PacketID, ReasonCode: packets.PubrecUnspecifiedError}) // no PUBREL follows
		s.peek(sub, "3")
		expectBlocked()
		sub.Send(&packets.Puback{PacketID: second.PacketID, ReasonCode: packets.PubackUnspecifiedError})
		s.take(sub, "4")
		s.take(sub, "5")
	})
}

// serversReceiveMaximum stays on $local, where thousands of messages cost the network nothing.
func serversReceiveMaximum(s *stage) {
	c := s.connect(3, s.hello(v5, "c"))
	limit := *c.Connack.Properties.ReceiveMaximum
	burst := func(topic string, firstID uint16, code byte) {
		var publishes []packets.Packet
		for i := range limit / 8 {
			publishes = append(publishes, &packets.Publish{Topic: topic, QoS: 2, PacketID: firstID + i})
		}
		c.Send(publishes...)
		for range publishes {
			equal(s, "PUBREC", rawmqtt.Expect[*packets.Pubrec](c).ReasonCode, code)
		}
	}
	burst("$SYS/refused", 10000, notAuthorized) // these take no quota
	for id := uint16(1); id < limit; id += limit / 8 {
		burst("$local/unread", id, 0)
	}
	c.Send(&packets.Publish{Topic: "$local/unread", QoS: 2, PacketID: limit + 1})
	c.ExpectDisconnect(receiveMaxExceeded)
}

func clientsPacketSize(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		hello.Properties.MaximumPacketSize, hello.Properties.ReceiveMaximum = new(uint32(120)), new(uint16(1))
		sub, pub := s.connect(1, hello), s.publisher()
		sub.Subscribe(s.own("t"), 2)
		fits := strings.Repeat("x", 120-7-len(s.own("t")))
		for qos := byte(1); qos <= 2; qos++ {
			pub.Publish(s.own("t"), fits+"x", qos) // it is skipped, and takes no quota [MQTT-3.1.2-25]
			pub.Publish(s.own("t"), fits, qos)
			m := s.peek(sub, fits)
			equal(s, "packet size", len(sub.LastRead), 120)
			sub.Ack(m)
		}
		filters := make([]packets.SubOptions, 116) // their SUBACK would have 121 bytes
		sub.SubscribeWith(nil, filters[:115]...)
		sub.Send(&packets.Subscribe{PacketID: 9, Subscriptions: filters})
		sub.ExpectDisconnect(packetTooLarge)
	})
}

func serversPacketSize(s *stage) {
	sub, pub := s.subscriber(s.own("t"), 1), s.publisher()
	payload := bytes.Repeat([]byte("0123456"), 1<<18)[:1<<20-9-len(s.own("t"))]
	s.publish(pub, &packets.Publish{Topic: s.own("t"), QoS: 1, Payload: payload})
	if !bytes.Equal(sub.Message().Payload, payload) {
		s.Error("the payload has changed")
	}
	equal(s, "packet size", len(sub.LastRead), int(*pub.Connack.Properties.MaximumPacketSize))
}
