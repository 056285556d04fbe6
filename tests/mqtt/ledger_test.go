package mqtt

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
)

var ledgerScenarios = []func(*stage){replay, repeatedReplay, verdicts, annotations}

// record publishes over the RPC, which tells where in the ledger the message is.
func (s *stage) record(topic, payload string) *rpc.Record {
	s.Helper()
	record, err := s.network.Nodes[0].RPC.DeliverTransaction(s.Context(), rpc.Message{Topic: topic, Payload: []byte(payload)})
	equal(s, "error", err, nil)
	return record
}

func replay(s *stage) {
	s.record(s.own("a"), "0")
	second := s.record(s.own("b"), "1")
	s.record(s.own("not/matched"), "-")
	s.record(s.own("a"), "2")
	wants := map[*rawmqtt.Client][]string{}
	for from, want := range map[string][]string{
		"0": {"0", "1", "2"}, fmt.Sprint(second.Index): {"1", "2"}, fmt.Sprint(second.Index + 1): {"2"},
		"1960-01-01T00:00:00Z":                                     {"0", "1", "2"},
		second.Time.Format(time.RFC3339Nano):                       {"1", "2"},
		second.Time.Add(time.Microsecond).Format(time.RFC3339Nano): {"2"},
	} {
		wants[s.subscriber("$ledger/from/"+from+"/"+s.own("+"), 1)] = want
	}
	future := s.subscriber("$ledger/from/999999999/"+s.own("+"), 1)
	s.record(s.own("a"), "live")
	for sub, want := range wants {
		for _, payload := range want {
			equal(s, "retain flag", s.take(sub, payload).Retain, false)
		}
		equal(s, "topic", s.take(sub, "live").Topic, s.own("a"))
		s.expectNoMore(sub)
	}
	s.expectNoMore(future)
}

func repeatedReplay(s *stage) {
	s.inEachSession(func(s *stage, hello *packets.Connect) {
		s.publisher().Publish(s.own("t"), "history", 1)
		c, filter := s.connect(1, hello), "$ledger/from/0/"+s.own("t")
		c.Subscribe(filter, 1)
		s.take(c, "history")
		c.Subscribe(filter, 1)
		s.expectNoMore(c)
		c.Unsubscribe(filter)
		c.Subscribe(filter, 1)
		s.take(c, "history")
	})
}

func verdicts(s *stage) {
	topic := "judged/" + s.own("t")
	sub, notices := s.subscriber(topic, 1), s.subscriber("$ledger/+/"+topic, 1)
	pub := s.connect(0, s.hello(v311, "has no error codes"))
	s.retain(pub, topic, "1")
	flagged := s.record(topic, "50")
	s.retain(pub, topic, "123456.5")
	s.take(sub, "1")
	s.take(sub, "50")
	s.expectNoMore(sub)
	s.take(s.subscriber(topic, 1), "1") // a rejected message replaces no retained one

	for _, c := range []*rawmqtt.Client{notices, s.subscriber("$ledger/from/0/$ledger/+/"+topic, 1)} {
		m := c.Message()
		equal(s, "topic", m.Topic, "$ledger/flagged/"+topic)
		equal(s, "QoS", m.QoS, 1)
		equal(s, "content type", m.Properties.ContentType, "application/json")
		equal(s, "notice", string(m.Payload), fmt.Sprintf(`{"index":%d,"height":%d,"time":%q,"topic":%q,"member":"org0","verdict":"flagged",`+
			`"checks":[{"contract":"range","version":1,"failed":[{"rule":"usual","reason":"unmet"}]}]}`,
			flagged.Index, flagged.Height, flagged.Time.Format(time.RFC3339Nano), topic))

		m = c.Message()
		equal(s, "topic", m.Topic, "$ledger/rejected/"+topic)
		equal(s, "retain flag", m.Retain, false)
		if !json.Valid(m.Payload) || strings.Contains(string(c.LastRead), "123456.5") {
			s.Errorf("the notice is not JSON, or shows the rejected payload: %s", m.Payload)
		}
		s.expectNoMore(c)
	}
}

func annotations(s *stage) {
	topic, ask := "judged/"+s.own("t"), &packets.Properties{User: []packets.User{{Key: "ledger.properties", Value: "true"}}}
	hello := s.hello(v5, "asks in CONNECT")
	hello.Properties = ask
	inConnect, inSubscribe, plain := s.connect(2, hello), s.connect(3, s.persistent(v5, "asks in SUBSCRIBE")), s.subscriber(topic, 0)
	inConnect.Subscribe(topic, 0)
	inSubscribe.SubscribeWith(ask, packets.SubOptions{Topic: topic})
	record := s.record(topic, "50")
	for _, c := range []*rawmqtt.Client{inConnect, inSubscribe} {
		equal(s, "user properties", s.take(c, "50").Properties.User, []packets.User{
			{Key: "ledger.index", Value: strconv.FormatUint(record.Index, 10)},
			{Key: "ledger.height", Value: strconv.FormatUint(record.Height, 10)},
			{Key: "ledger.time", Value: record.Time.Format(time.RFC3339Nano)},
			{Key: "ledger.member", Value: "org0"},
			{Key: "ledger.verdict", Value: "flagged"},
		})
	}
	equal(s, "user properties", s.take(plain, "50").Properties.User, nil)

	inConnect.Subscribe("$local/"+topic, 0)
	inConnect.Publish("$local/"+topic, "unverified", 0)
	equal(s, "user properties", s.take(inConnect, "unverified").Properties.User, nil)
}
