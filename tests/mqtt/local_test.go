package mqtt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

var localScenarios = []func(*stage){localStaysOnItsNode, localInPersistentSession, stuckLocalSubscriber}

func localStaysOnItsNode(s *stage) {
	topic := "$local/" + s.own("t")
	here, there, pub := s.connect(0, s.hello(v5, "here")), s.subscriber(topic, 2), s.publisher()
	here.Subscribe(topic, 2)
	for qos := range byte(3) {
		s.publish(pub, &packets.Publish{Topic: topic, QoS: qos, Retain: true, Payload: []byte("x"), Properties: messageProperties()})
		m := s.take(here, "x")
		equal(s, "QoS", m.QoS, qos)
		equal(s, "properties", m.Properties, messageProperties())
	}
	s.expectNoMore(there)
	here.Subscribe(topic, 0)
	equal(s, "retain flag", s.take(here, "x").Retain, true)
	here.Unsubscribe(topic)
	s.retain(pub, topic, "")
	here.Subscribe(topic, 0)
	s.expectNoMore(here)
}

func localInPersistentSession(s *stage) {
	topic, pub := "$local/"+s.own("t"), s.publisher()
	c := s.connect(0, s.persistent(v5, "c"))
	equal(s, "granted", c.SubscribeWith(nil, packets.SubOptions{Topic: topic, QoS: 2}).Reasons, []byte{1})
	c.Disconnect()
	s.retain(pub, topic, "latest")
	pub.Publish(topic, "missed", 1)
	c = s.resume(0, s.persistent(v5, "c"), true)
	s.take(c, "latest")
	pub.Publish(topic, "live", 2)
	equal(s, "QoS", s.take(c, "live").QoS, 1)
}

func stuckLocalSubscriber(s *stage) {
	topic, hello := "$local/"+s.own("t"), s.hello(v5, "stuck")
	hello.Properties.ReceiveMaximum = new(uint16(1))
	stuck, pub := s.connect(0, hello), s.publisher()
	stuck.Subscribe(topic, 1)
	pub.Publish(topic, "never acknowledged", 1)
	s.peek(stuck, "never acknowledged")
	for range 10 {
		pub.Publish(topic, strings.Repeat("x", 512<<10), 1)
	}
	stuck.ExpectDisconnect(quotaExceeded)
}

// TestLocalWithoutQuorum runs one node of four.
func TestLocalWithoutQuorum(t *testing.T) {
	t.Parallel()
	s := &stage{t, testnet.New(t, testnet.Options{})}
	s.network.Nodes[0].Start(t)
	testnet.Eventually(t, func() error {
		_, err := s.network.Nodes[0].RPC.GetCurrentBlockHeight(t.Context())
		return err
	})
	waiting := s.dial(0, v5)
	waiting.Send(s.persistent(v5, "needs a commit"))

	sub, pub := s.connect(0, s.hello(v5, "sub")), s.connect(0, withWill(s.hello(v5, "pub"), "$local/will"))
	sub.Subscribe("$local/#", 2)
	pub.Publish("$local/t", "x", 2)
	s.take(sub, "x")
	pub.Close()
	s.take(sub, "gone")
	sub.Disconnect()

	// Retained messages fill their store, and give its room back when they expire.
	pub = s.publisher()
	store := func(i int, seconds uint32) byte {
		p := expiring(fmt.Sprint("$local/", i), seconds)
		p.Retain, p.Payload = true, make([]byte, 1<<20-1000)
		return pub.PublishWith(p)
	}
	for i := range 64 {
		equal(s, "reason code", store(i, 1000), 0)
	}
	equal(s, "reason code", store(64, 1000), quotaExceeded)
	equal(s, "reason code", store(0, 1), 0)
	figures := s.connect(0, s.hello(v5, "figures"))
	figures.Subscribe("$SYS/broker/uptime", 0)
	for tries := 0; store(64, 1000) != 0; tries++ {
		if figures.Message(); tries > 5 { // expired messages go when the figures are refreshed
			t.Fatal("an expired message still takes room")
		}
	}

	equal(s, "reason code", rawmqtt.Expect[*packets.Connack](waiting).ReasonCode, packets.ConnackServerUnavailable)
}

// TestSysFigures has a node to itself, so that it knows every packet.
func TestSysFigures(t *testing.T) {
	t.Parallel()
	s := &stage{t, testnet.Start(t, testnet.Options{Nodes: 1})}
	gone, c := s.connect(0, rawmqtt.Hello(v311, "a")), s.connect(0, rawmqtt.Hello(v311, "b")) // 15 bytes in and 4 out, each
	gone.Disconnect()                                                                         // 2 in
	c.Subscribe("$share/g/s", 0)                                                              // 17 in, 5 out
	c.Subscribe("t", 0)                                                                       // 8 in, 5 out
	c.Publish("t", "abc", 0)                                                                  // 8 in
	s.take(c, "abc")                                                                          // 8 out
	s.retain(c, "r", "de")                                                                    // 9 in, 4 out
	c.Ping()                                                                                  // 2 in, 2 out

	c.Subscribe("$SYS/#", 0) // 13 in, 5 out

	// The figures' own messages count as sent, so for those the test keeps each total that a refresh could have seen.
	exact := map[string]string{
		"node": "node0", "clients/connected": "1", "clients/maximum": "2", "subscriptions/count": "2", "shared_subscriptions/count": "1",
		"messages/received": "9", "publish/messages/received": "2", "publish/bytes/received": "5", "bytes/received": "89",
		"publish/messages/dropped": "0", "ledger/records": "3",
	}
	totals := map[string][]int{"messages/sent": {8}, "publish/messages/sent": {1}, "publish/bytes/sent": {3}, "bytes/sent": {37}}
	figures := map[string]string{}
	check := func() error {
		for name, want := range exact {
			if figures[name] != want {
				return fmt.Errorf("%s is %q, want %s", name, figures[name], want)
			}
		}
		for name, possible := range totals {
			if got, _ := strconv.Atoi(figures[name]); !slices.Contains(possible[1:], got) {
				return fmt.Errorf("%s is %d, want one of %v", name, got, possible[1:])
			}
		}
		if load, _ := strconv.ParseFloat(figures["load/messages/received/1min"], 64); load < 4 || load > 9 {
			return fmt.Errorf("the load is %v after 9 packets", load)
		}
		if got, want := figures["retained messages/count"], fmt.Sprint(len(figures)+1); got != want {
			return fmt.Errorf("%s messages are retained, want %s", got, want)
		}
		return nil
	}
	for deadline := time.Now().Add(30 * time.Second); check() != nil; {
		if time.Now().After(deadline) {
			t.Fatal(check())
		}
		m := c.Message()
		figures[strings.TrimPrefix(m.Topic, "$SYS/broker/")] = string(m.Payload)
		for name, growth := range map[string]int{"messages/sent": 1, "publish/messages/sent": 1, "publish/bytes/sent": len(m.Payload), "bytes/sent": len(c.LastRead)} {
			totals[name] = append(totals[name], slices.Max(totals[name])+growth)
		}
	}
}
