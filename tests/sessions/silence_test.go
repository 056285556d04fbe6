package sessions

import (
	"slices"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

// expectOnce requires that the next messages are these in any order, and that no more are recorded so far.
func (d *device) expectOnce(via *testnet.Node, topic string, want []string) {
	d.t.Helper()
	for len(d.inbox) < len(want) {
		d.step()
	}
	publish(d.t, via, topic, 1, "end")
	if got := payloads(d.takeUntil("end")); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		d.t.Fatalf("got %q, want each of %q once", got, want)
	}
}

func testKilledNode(t *testing.T) {
	network := testnet.Start(t, testnet.Options{})
	nodes, victim := network.Nodes, network.Nodes[3]
	var watchers []*device
	for i, n := range nodes[:3] {
		watchers = append(watchers, listen(t, n, "wills/+", 1))
		watchers[i].Patience = testnet.Patience
	}
	want := numbers(0, 50)
	for i, name := range want {
		connect(t, victim, withWill([]*packets.Connect{clean(), persistent()}[i%2], "wills/"+name, name))
	}
	connect(t, victim, withWill(clean(), "wills/polite", "polite")).Disconnect()
	patient := withWill(persistent(), "wills/patient", "patient")
	patient.WillProperties.WillDelayInterval = new(uint32(3600))
	mover := connect(t, victim, patient)
	want = append(want, "superseded")
	superseded := connect(t, victim, withWill(clean(), "wills/superseded", "superseded"))
	g := group{t, "work", nodes[0]}
	survivor := g.join(nodes[1], clean())
	g.join(victim, clean())
	g.join(victim, persistent())

	publish(t, victim, g.name, 1, numbers(0, 30)...)
	victim.Kill(t)
	publish(t, nodes[0], g.name, 1, numbers(30, 60)...)
	mover.resume(nodes[2])
	connect(t, nodes[1], rawmqtt.Hello(rawmqtt.V5, superseded.hello.ClientID))
	for _, d := range watchers {
		if d.step(); string(d.inbox[0].Payload) != "superseded" {
			t.Fatalf("got %v, want first the will of the client that came back", d.inbox[0])
		}
	}
	for _, d := range watchers {
		for len(d.inbox) < len(want) {
			d.step()
		}
	}
	g.expect(numbers(0, 60), survivor)

	// The node's return must not fire them again, and it has them in its own ledger too.
	start(t, network, nodes[3:])
	for _, d := range append(watchers, listen(t, victim, "$ledger/from/0/wills/+", 1)) {
		d.expectOnce(victim, "wills/end", want)
	}
	network.AssertSameRoot(t)
}

func testPausedNode(t *testing.T) {
	network := testnet.Start(t, testnet.Options{})
	other, paused := network.Nodes[0], network.Nodes[3]
	watcher := listen(t, other, "will", 1)
	watcher.Patience = testnet.Patience
	d := connect(t, paused, withWill(persistent(), "will", "gone"))
	d.Subscribe("data", 2)

	paused.Pause(t)
	publish(t, other, "data", 2, "meanwhile")
	watcher.expect("gone")
	paused.Resume(t)
	// While it catches up, the node may still deliver on the old connection.
	for {
		packet := d.Next()
		if p, ok := packet.(*packets.Publish); ok {
			d.accept(p)
		} else if p, ok := packet.(*packets.Disconnect); ok && p.ReasonCode == packets.DisconnectServerBusy {
			break
		} else {
			t.Fatalf("got %v, want the connection closed as unavailable", packet)
		}
	}
	// It can look healthy before it has read that its epoch is closed. It can commit only in a new one.
	testnet.Eventually(t, func() error {
		_, err := paused.RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: "sync"})
		return err
	})
	d.resume(paused)
	publish(t, paused, "data", 2, "after")
	d.expect("meanwhile", "after")
	watcher.expectOnce(paused, "will", nil)
	network.AssertSameRoot(t)
}

func testCutOffNode(t *testing.T) {
	network := testnet.Start(t, testnet.Options{})
	lone, others := network.Nodes[0], network.Nodes[1:]
	subscriber, stored := listen(t, lone, "data", 1), connect(t, lone, persistent())
	stored.Subscribe("data", 2)
	local := connect(t, lone, clean())
	local.Subscribe("$local/#", 1)
	publisher := connect(t, lone, persistent())

	testnet.Kill(t, others...)
	message := &packets.Publish{Topic: "data", Payload: []byte("waiting"), QoS: 2, PacketID: 1}
	publisher.Send(message)
	if connack := rawmqtt.Dial(t, lone.MQTT, rawmqtt.V5).Handshake(persistent()); connack.ReasonCode != packets.ConnackServerUnavailable {
		t.Errorf("a persistent session got %v without a quorum", connack)
	}
	for _, d := range []*device{subscriber, stored, publisher} {
		d.ExpectDisconnect(packets.DisconnectServerBusy)
	}
	connect(t, lone, clean()).Publish("$local/alarm", "still here", 1)
	local.expect("still here")

	start(t, network, others)
	publisher.resume(others[0])
	message.Duplicate = true
	publisher.PublishWith(message)
	publisher.Publish("data", "end", 2)
	stored.resume(others[1])
	stored.expect("waiting", "end")
	local.Ping()
}

// While a restarted node catches up, it reads of the takeover of its last run's clients.
func testCatchingUp(t *testing.T) {
	network := testnet.Start(t, testnet.Options{})
	restarted, others := network.Nodes[0], network.Nodes[1:]
	d := connect(t, restarted, persistent())
	restarted.Kill(t)
	d.resume(others[0])
	for _, n := range others {
		n.Pause(t)
	}
	restarted.Start(t)
	testnet.Eventually(t, func() error {
		_, err := restarted.RPC.GetCurrentBlockHeight(t.Context())
		return err
	})
	newcomer := connect(t, restarted, clean())
	for _, n := range others {
		n.Resume(t)
	}
	for _, payload := range numbers(0, 10) {
		newcomer.Publish("data", payload, 1)
	}
}
