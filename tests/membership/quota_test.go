package membership

import (
	"fmt"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

func TestAQuotaSlowsAMemberOverTwoNodesAndLosesNothing(t *testing.T) {
	t.Parallel()
	const perSecond = 100
	c := found(t, 1)
	first := c.Nodes[0]
	second, terms := c.newcomer("second", first.Member, first)
	terms.Kind, terms.Member = governance.AddNode, first.Member
	c.enact(first, terms)
	second.Start(t)
	c.welcome(second)
	c.enact(first, governance.Terms{Kind: governance.SetQuota, Member: first.Member, Quota: governance.Quota{Messages: perSecond}})
	c.AssertSameRoot(t)
	time.Sleep(time.Second) // nodes have this long to learn of a quota before they count each other's messages

	reader, start := subscribe(t, second, "reader", "load/a"), time.Now()
	a, b := publish(t, first, "a"), publish(t, second, "b")
	for a.acked.Load()+b.acked.Load() < 10*perSecond {
		a.advance(t)
		b.advance(t)
	}
	// Each node allows a second's worth at once, and learns late of what the other has admitted.
	sent, took := a.acked.Load()+b.acked.Load(), time.Since(start)
	if allowed := (took.Seconds()+3)*perSecond + 2*window; float64(sent) > allowed {
		t.Errorf("%d messages passed in %v, and the quota allows %.0f", sent, took, allowed)
	}
	t.Logf("%d and %d messages in %v", a.acked.Load(), b.acked.Load(), took)

	// At this rate a window would outlast the test's patience, unless a change wakes those who wait.
	c.enact(first, governance.Terms{Kind: governance.SetQuota, Member: first.Member, Quota: governance.Quota{ClientBytes: 1}})
	time.Sleep(200 * time.Millisecond)
	c.enact(first, governance.Terms{Kind: governance.SetQuota, Member: first.Member})
	for _, p := range []*publisher{a, b} {
		p.advance(t)
		p.stop(t)
	}
	c.AssertSameRoot(t)
	for _, n := range []*testnet.Node{first, second} {
		records := n.Ledger(t)
		a.assertRecorded(t, records)
		b.assertRecorded(t, records)
	}
	a.assertDelivered(t, reader)
}

const willBytes = 10_000

func withWill(id, topic string) *packets.Connect {
	hello := rawmqtt.Hello(rawmqtt.V5, id)
	hello.WillFlag, hello.WillTopic, hello.WillMessage = true, topic, make([]byte, willBytes)
	return hello
}

func TestWillsCountAgainstAQuota(t *testing.T) {
	t.Parallel()
	const wills = 4
	c := found(t, 1)
	n := c.Nodes[0]
	limit := func(quota governance.Quota) {
		c.enact(n, governance.Terms{Kind: governance.SetQuota, Member: n.Member, Quota: quota})
	}
	for name, test := range map[string]struct {
		quota governance.Quota
		ids   int
	}{"client": {governance.Quota{ClientBytes: willBytes}, 1}, "member": {governance.Quota{Bytes: willBytes}, wills}} {
		t.Run(name, func(t *testing.T) {
			limit(test.quota)
			reader, start := subscribe(t, n, "reader", name), time.Now()
			for i := range wills {
				rawmqtt.Connect(t, n.MQTT, withWill(fmt.Sprint(name, i%test.ids), name)).Close()
				reader.Message()
			}
			// One second's worth is free, and the last will is paid for afterwards.
			if took := time.Since(start); took < (wills-2)*time.Second {
				t.Errorf("%d seconds' worth of wills passed in %v", wills, took)
			}
		})
	}
	t.Run("the next attempt ends a waiting one", func(t *testing.T) {
		limit(governance.Quota{ClientBytes: 1})
		first := rawmqtt.Connect(t, n.MQTT, withWill("c", "gone"))
		waiting := rawmqtt.Dial(t, n.MQTT, rawmqtt.V5)
		waiting.Send(withWill("c", "gone"))
		rawmqtt.Expect[*packets.Disconnect](first)
		last := rawmqtt.Connect(t, n.MQTT, withWill("c", "$local/gone"))
		if connack := rawmqtt.Expect[*packets.Connack](waiting); connack.ReasonCode < 0x80 {
			t.Errorf("a client far past its quota got %v", connack)
		}
		last.Ping()
	})
}
