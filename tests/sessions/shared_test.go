package sessions

import (
	"fmt"
	"slices"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/testnet"
)

// group is a shared subscription on the topic name. Each member also has an ordinary one, for markers.
type group struct {
	t    *testing.T
	name string
	via  *testnet.Node // for publishing
}

func (g group) filter() string { return "$share/g/" + g.name }

func (g group) join(n *testnet.Node, hello *packets.Connect) *device {
	g.t.Helper()
	d := connect(g.t, n, hello)
	d.Subscribe(g.name+"/marker", 1)
	d.Subscribe(g.filter(), 1)
	return d
}

// expect requires that the members have been dealt just these messages, and returns how many each got.
func (g group) expect(want []string, members ...*device) (shares []int) {
	g.t.Helper()
	marker := fmt.Sprint("after ", want[0])
	publish(g.t, g.via, g.name+"/marker", 0, marker)
	var got []string
	for _, d := range members {
		share := slices.DeleteFunc(d.takeUntil(marker), func(p *packets.Publish) bool { return p.Topic != g.name })
		got, shares = append(got, payloads(share)...), append(shares, len(share))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		g.t.Fatalf("the group got %q, want %q", got, want)
	}
	return shares
}

func (g group) expectBalance(want []string, members ...*device) {
	g.t.Helper()
	publish(g.t, g.via, g.name, 1, want...)
	if shares := g.expect(want, members...); slices.Min(shares) != slices.Max(shares) {
		g.t.Fatalf("the members got %v messages", shares)
	}
}

func testSharedSubscription(t *testing.T, nodes []*testnet.Node) {
	g := group{t, "shared", nodes[0]}
	stayer, quitter := g.join(nodes[1], persistent()), g.join(nodes[2], clean())
	sleeper, dropper := g.join(nodes[0], persistent()), g.join(nodes[3], withWill(clean(), "shared-will", "gone"))
	g.expectBalance(numbers(0, 120), stayer, quitter, sleeper, dropper)

	quitter.Unsubscribe(g.filter())
	g.expectBalance(numbers(200, 320), stayer, sleeper, dropper)

	// One drops out with its share unacknowledged.
	wills := listen(t, nodes[0], "shared-will", 1)
	publish(t, nodes[2], g.name, 1, numbers(400, 430)...)
	dropper.Message()
	dropper.Close()
	wills.expect("gone")
	g.expect(numbers(400, 430), stayer, sleeper)

	// Another goes offline in the same state, and its session stays.
	publish(t, nodes[2], g.name, 1, numbers(500, 530)...)
	for range 15 {
		sleeper.Message()
	}
	sleeper.Disconnect()
	for len(stayer.inbox) < 30 {
		stayer.step()
	}
	g.expect(numbers(500, 530), stayer)
	g.expectBalance(numbers(600, 630), stayer)

	// With nobody online the messages wait, in order, for the first to return.
	stayer.Disconnect()
	publish(t, nodes[1], g.name, 1, numbers(700, 730)...)
	sleeper.resume(nodes[3])
	for _, want := range numbers(700, 730) {
		if stray := slices.IndexFunc(sleeper.takeUntil(want), func(p *packets.Publish) bool { return p.Topic == g.name }); stray >= 0 {
			t.Fatalf("another message came before %s", want)
		}
	}
	stayer.resume(nodes[2])
	g.expectBalance(numbers(800, 830), stayer, sleeper)
}
