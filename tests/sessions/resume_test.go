package sessions

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

func testBacklogThenLive(t *testing.T, nodes []*testnet.Node) {
	for _, version := range []byte{rawmqtt.V311, rawmqtt.V5} {
		for qos := range byte(3) {
			t.Run(fmt.Sprintf("level %d at QoS %d", version, qos), func(t *testing.T) {
				topic := t.Name()
				d := connect(t, nodes[0], rawmqtt.Persistent(version, topic))
				d.Subscribe(topic, qos)
				d.Disconnect()
				publish(t, nodes[1], topic, qos, numbers(0, 10_000)...)
				wait := publishMeanwhile(t, nodes[2], messages(topic, qos, numbers(10_000, 10_500)))
				d.resume(nodes[3])
				d.expect(numbers(0, 10_500)...)
				wait()
				publish(t, nodes[0], topic, qos, "live")
				d.expect("live")
			})
		}
	}
}

// Each CONNECT races with the DISCONNECT and the last acknowledgement, which went to another node.
func testQuickMoves(t *testing.T, nodes []*testnet.Node) {
	wills := listen(t, nodes[0], "moves/will", 1)
	d := connect(t, nodes[0], withWill(persistent(), "moves/will", "gone"))
	d.Subscribe("moves/data", 1)
	for i := range 12 {
		publish(t, nodes[2], "moves/data", 1, fmt.Sprint(i))
		d.expect(fmt.Sprint(i))
		d.Send(&packets.Disconnect{})
		d.resume(nodes[(i*3+i/4)%4])
	}
	publish(t, nodes[1], "moves/data", 1, "end")
	d.expect("end")
	publish(t, nodes[1], "moves/will", 1, "end")
	wills.expect("end")
}

// A clean session with no will is answered at once, so its claim can be ordered before the DISCONNECT.
func testMovesWithoutWill(t *testing.T, nodes []*testnet.Node) {
	wills := listen(t, nodes[0], "willless", 1)
	move := func(from, to *testnet.Node, will string, farewell ...packets.Packet) {
		hello := withWill(clean(), "willless", will)
		connect(t, from, hello).Send(farewell...)
		connect(t, to, rawmqtt.Hello(rawmqtt.V5, hello.ClientID)).Publish("sync", "", 1)
	}
	for i := range 12 {
		move(nodes[i%4], nodes[(i+1+i/4)%4], "polite", &packets.Disconnect{})
	}
	move(nodes[0], nodes[1], "taken over")
	wills.expectOnce(nodes[0], "willless", []string{"taken over"})
}

func testTakeover(t *testing.T, nodes []*testnet.Node) {
	wills := listen(t, nodes[2], "takeover/will", 1)
	for name, hello := range map[string]*packets.Connect{"clean": clean(), "persistent": persistent()} {
		old := connect(t, nodes[0], withWill(hello, "takeover/will", name))
		successor := connect(t, nodes[1], hello)
		old.ExpectDisconnect(packets.DisconnectSessionTakenOver)
		successor.Publish("takeover/will", "end", 1)
		wills.expect(name, "end")
		successor.Disconnect()
	}
}

// bulk is more than the buffers of a socket hold.
func bulk() []string {
	list := numbers(0, 400)
	for i := range list {
		list[i] += strings.Repeat(".", 50_000)
	}
	return list
}

// The old node is blocked in a write when it is asked to hand the session over.
func testStuckTakeover(t *testing.T, nodes []*testnet.Node) {
	d, want := connect(t, nodes[0], persistent()), bulk()
	d.Subscribe("stuck-takeover", 1)
	publish(t, nodes[0], "stuck-takeover", 1, want...)
	d.resume(nodes[1])
	d.expect(want...)
}

func testStuckSubscriber(t *testing.T, nodes []*testnet.Node) {
	unreading, unanswering := listen(t, nodes[0], "stuck", 0), connect(t, nodes[0], persistent())
	unanswering.hello.Properties.ReceiveMaximum = new(uint16(5))
	unanswering.resume(nodes[0])
	unanswering.Subscribe("stuck", 1)
	neighbour := listen(t, nodes[0], "stuck", 1)

	want := append(bulk(), numbers(0, 20_000)...)
	publish(t, nodes[0], "stuck", 1, want...)
	neighbour.expect(want...)
	unreading.expect(want...)
	unanswering.expect(want...)
}

func testTimers(t *testing.T, nodes []*testnet.Node) {
	wills := listen(t, nodes[3], "timers", 1)
	dropped := func(will string, delay, expiry uint32) *device {
		hello := withWill(persistent(), "timers", will)
		hello.WillProperties.WillDelayInterval, hello.Properties.SessionExpiryInterval = &delay, &expiry
		d := connect(t, nodes[0], hello)
		d.Close()
		return d
	}
	returning := dropped("never", 3600, 3600)
	returning.resume(nodes[1])
	returning.Disconnect()

	start := time.Now()
	delayed := dropped("delayed", 1, 3600)
	if wills.expect("delayed"); time.Since(start) < time.Second {
		t.Errorf("a will with a delay of 1 s came after %v", time.Since(start))
	}
	delayed.resume(nodes[2])
	delayed.Disconnect()

	expired := dropped("expired", 3600, 1)
	wills.expect("expired")
	if connect(t, nodes[2], expired.hello).Connack.SessionPresent {
		t.Error("a session outlived its expiry interval")
	}
}
