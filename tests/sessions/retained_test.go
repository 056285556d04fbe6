package sessions

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/testnet"
)

// retained returns a retained message for each payload, on the topic prefix/payload.
func retained(prefix string, payloads []string) []*packets.Publish {
	list := messages("", 1, payloads)
	for _, p := range list {
		p.Topic, p.Retain = prefix+"/"+string(p.Payload), true
	}
	return list
}

func (d *device) expectRetained(want []*packets.Publish) {
	d.t.Helper()
	for _, p := range want {
		if got := d.take(); !got.Retain || got.Topic != p.Topic || string(got.Payload) != string(p.Payload) {
			d.t.Fatalf("got %v, want %q retained on %s", got, p.Payload, p.Topic)
		}
	}
}

// Part way, the subscriber moves and the last topics change. It must still get what was retained when it subscribed.
func testManyRetained(t *testing.T, nodes []*testnet.Node) {
	want, publisher := retained("many", numbers(0, 40_000)), connect(t, nodes[0], clean())
	must(t, publisher.publishAll(want))
	hello := persistent()
	hello.Properties.ReceiveMaximum = new(uint16(10))
	d := connect(t, nodes[1], hello)
	d.Subscribe("many/#", 1)
	d.expectRetained(want[:20_000])
	for range 10 {
		d.Message()
	}
	d.Ping() // the window is full
	d.Disconnect()

	publisher.PublishWith(&packets.Publish{Topic: "many/39998", QoS: 1, Retain: true})
	publisher.PublishWith(&packets.Publish{Topic: "many/39999", QoS: 1, Retain: true, Payload: []byte("changed")})
	d.resume(nodes[2])
	d.expectRetained(want[20_000:])
	d.expect("", "changed")
}

// Wherever a subscription falls in a run of values, it gets one retained value and then each later one.
func testRetainedThenLive(t *testing.T, nodes []*testnet.Node) {
	const last = 3000
	values := messages("counter", 1, numbers(0, last+1))
	for _, p := range values {
		p.Retain = true
	}
	must(t, connect(t, nodes[0], clean()).publishAll(values[:1]))
	wait := publishMeanwhile(t, nodes[0], values[1:])
	var devices []*device
	for _, n := range nodes {
		stored := connect(t, n, persistent())
		stored.Subscribe("counter", 1)
		devices = append(devices, stored, listen(t, n, "counter", 1))
	}
	wait()
	for _, d := range devices {
		first := d.take()
		value, err := strconv.Atoi(string(first.Payload))
		if err != nil || !first.Retain {
			t.Fatalf("the first message is %v, want a retained value", first)
		}
		d.expect(numbers(value+1, last+1)...)
	}
}

func testRestartOfAll(t *testing.T) {
	network := testnet.Start(t, testnet.Options{})
	nodes := network.Nodes
	d := connect(t, nodes[0], persistent())
	d.Subscribe("backlog", 2)
	d.Disconnect()
	var want []*packets.Publish
	for round, halt := range []func(){
		func() { testnet.Kill(t, nodes...) },
		func() {
			for _, n := range nodes {
				n.Stop(t)
			}
		},
	} {
		added, publisher := retained(fmt.Sprint("kept/", round), numbers(0, 500)), connect(t, nodes[1], clean())
		must(t, publisher.publishAll(added))
		publisher.PublishWith(&packets.Publish{Topic: added[0].Topic, QoS: 1, Retain: true})
		publisher.Publish("backlog", fmt.Sprint(round), 2)
		want = append(want, added[1:]...)

		halt()
		start(t, network, nodes)
		for _, n := range nodes {
			reader := listen(t, n, "kept/#", 1)
			reader.expectRetained(want)
			publish(t, n, "kept/end", 1, "end")
			reader.expect("end")
		}
	}
	d.resume(nodes[3])
	d.expect("0", "1")
}
