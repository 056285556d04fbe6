package sessions

import (
	"fmt"
	"slices"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

// exchange is one message's passage between a client and its node, which an interruption cuts in two.
type exchange struct {
	name   string
	device *device
	last   packets.Packet      // if set, it is sent just before the interruption
	finish func(*testnet.Node) // after the client has resumed on that node
}

// halfReceived takes a subscriber through the first packets of a delivery.
func halfReceived(t *testing.T, nodes []*testnet.Node, hello *packets.Connect, qos byte, steps int) exchange {
	topic := hello.ClientID
	d := connect(t, nodes[0], hello)
	d.Subscribe(topic, qos)
	publish(t, nodes[1], topic, qos, "message")
	first := d.Message()
	x, id := exchange{device: d}, first.PacketID
	d.accept(first)
	switch {
	case steps == 2 && qos == 1:
		x.last = &packets.Puback{PacketID: id}
	case steps == 2:
		x.last = &packets.Pubrec{PacketID: id}
	case steps >= 3:
		d.Send(&packets.Pubrec{PacketID: id})
		rawmqtt.Expect[*packets.Pubrel](d.Client)
		delete(d.held, id)
		if steps == 4 {
			x.last = &packets.Pubcomp{PacketID: id}
		}
	}
	x.finish = func(n *testnet.Node) {
		publish(d.t, n, topic, qos, "end")
		var resent, released int
		for ended := false; !ended; {
			switch p := d.step().(type) {
			case *packets.Pubrel:
				if p.PacketID == id {
					released++
				}
			case *packets.Publish:
				if ended = string(p.Payload) == "end"; !ended {
					if resent++; p.PacketID != id || !p.Duplicate {
						d.t.Errorf("got %v, want DUP and packet id %d", p, id)
					}
				}
			}
		}
		if resent > 1 || (steps == 1 && resent == 0) || (steps >= 3 && resent > 0) || (steps == 3 && released != 1) {
			d.t.Errorf("the PUBLISH came again %d times, and its PUBREL %d times", resent, released)
		}
		if got := payloads(d.takeUntil("end")); qos == 2 && !slices.Equal(got, []string{"message"}) {
			d.t.Errorf("the application got %q", got)
		}
		d.finish()
	}
	return x
}

// halfPublished takes a publisher through the first packets of a retained publish.
func halfPublished(t *testing.T, nodes []*testnet.Node, hello *packets.Connect, qos byte, steps int) exchange {
	topic := hello.ClientID
	witness := connect(t, nodes[1], persistent())
	witness.Subscribe(topic, 2)
	witness.Disconnect()
	d := connect(t, nodes[0], hello)
	message, release := &packets.Publish{Topic: topic, Payload: []byte("message"), QoS: qos, Retain: true, PacketID: 1}, &packets.Pubrel{PacketID: 1}
	x := exchange{device: d, last: message}
	if steps > 1 {
		d.Send(message)
		d.Next()
		x.last = nil
	}
	switch steps {
	case 3:
		x.last = release
	case 4:
		d.Send(release)
		rawmqtt.Expect[*packets.Pubcomp](d.Client)
	}
	x.finish = func(n *testnet.Node) {
		if message.Duplicate = true; steps == 1 {
			d.Send(message)
			d.Next()
		}
		if qos == 2 && steps < 4 {
			d.Send(release)
			rawmqtt.Expect[*packets.Pubcomp](d.Client)
		}
		d.Publish(topic, "end", qos) // under packet id 1 again, which must be free
		witness.resume(n)
		got := payloads(witness.takeUntil("end"))
		if mayRepeat := qos == 1 && steps == 1; mayRepeat {
			got = slices.Compact(got)
		}
		if !slices.Equal(got, []string{"message"}) {
			d.t.Errorf("a subscriber got %q", got)
		}
		listen(d.t, n, topic, 0).expectRetained([]*packets.Publish{message})
	}
	return x
}

// beginExchanges leaves a client of the first node at each step of each exchange.
func beginExchanges(t *testing.T, nodes []*testnet.Node, version byte) (all []exchange) {
	for _, qos := range []byte{1, 2} {
		names := [][]string{{"PUBLISH", "PUBACK"}, {"PUBLISH", "PUBREC", "PUBREL", "PUBCOMP"}}[qos-1]
		for i, packet := range names {
			for role, begin := range map[string]func(*testing.T, []*testnet.Node, *packets.Connect, byte, int) exchange{
				"subscriber": halfReceived, "publisher": halfPublished,
			} {
				name := fmt.Sprintf("level %d %s at QoS %d after %s", version, role, qos, packet)
				x := begin(t, nodes, rawmqtt.Persistent(version, t.Name()+name), qos, i+1)
				x.name = name
				all = append(all, x)
			}
		}
	}
	return all
}

func testInterruptedExchanges(t *testing.T) {
	network := testnet.Start(t, testnet.Options{})
	nodes := network.Nodes
	for _, tc := range []struct {
		name             string
		version          byte
		drop             bool
		killed, restarts []*testnet.Node // the latter before the clients resume
		resumeOn         *testnet.Node
	}{
		{name: "reconnect", version: rawmqtt.V311, drop: true, resumeOn: nodes[0]},
		{name: "failover", version: rawmqtt.V5, drop: true, resumeOn: nodes[2]},
		{name: "takeover", version: rawmqtt.V311, resumeOn: nodes[2]},
		{name: "kill and failover", version: rawmqtt.V5, killed: nodes[:1], resumeOn: nodes[2]},
		{name: "kill and restart", version: rawmqtt.V311, killed: nodes[:1], restarts: nodes[:1], resumeOn: nodes[0]},
		{name: "kill all", version: rawmqtt.V5, killed: nodes, restarts: nodes, resumeOn: nodes[3]},
	} {
		t.Run(tc.name, func(t *testing.T) {
			exchanges := beginExchanges(t, nodes, tc.version)
			for _, x := range exchanges {
				if x.last != nil {
					x.device.Send(x.last)
				}
				if tc.drop {
					x.device.Close()
				}
			}
			testnet.Kill(t, tc.killed...)
			start(t, network, tc.restarts)
			defer start(t, network, tc.killed[len(tc.restarts):])
			// Each client of a dead node waits out the handover, so they all ask first.
			for _, x := range exchanges {
				x.device.Client = rawmqtt.Dial(t, tc.resumeOn.MQTT, tc.version)
				x.device.Send(x.device.hello)
			}
			for _, x := range exchanges {
				t.Log(x.name)
				if connack := rawmqtt.Expect[*packets.Connack](x.device.Client); !connack.SessionPresent {
					t.Fatalf("got %v, want the session resumed", connack)
				}
				x.finish(tc.resumeOn)
			}
		})
	}
	network.AssertSameRoot(t)
}

func start(t *testing.T, network *testnet.Network, nodes []*testnet.Node) {
	t.Helper()
	for _, n := range nodes {
		n.Start(t)
	}
	network.WaitHealthy(t)
}

// A node is killed in the middle of a stream, with many exchanges at every step.
func testKillInMidStream(t *testing.T) {
	nodes := testnet.Start(t, testnet.Options{}).Nodes
	const count = 6000
	atLeastOnce, exactlyOnce := connect(t, nodes[0], persistent()), connect(t, nodes[0], persistent())
	atLeastOnce.Subscribe("stream", 1)
	exactlyOnce.Subscribe("stream", 2)
	wait := publishMeanwhile(t, nodes[1], messages("stream", 2, numbers(0, count)))
	for _, payload := range numbers(0, count/2) {
		atLeastOnce.expect(payload)
		exactlyOnce.expect(payload)
	}
	nodes[0].Kill(t)

	exactlyOnce.resume(nodes[2])
	exactlyOnce.expect(numbers(count/2, count)...)
	exactlyOnce.finish()
	atLeastOnce.resume(nodes[3])
	for _, p := range atLeastOnce.takeUntil(fmt.Sprint(count / 2)) {
		if !p.Duplicate {
			t.Fatalf("%v came again without DUP", p)
		}
	}
	atLeastOnce.expect(numbers(count/2+1, count)...)
	wait()
}
