package tests

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/testnet"
)

// assertIntact requires that all nodes agree on a ledger that holds what the publishers were promised.
func assertIntact(t *testing.T, network *testnet.Network, publishers load) {
	t.Helper()
	network.AssertSameRoot(t)
	for _, n := range network.Nodes {
		publishers.assertRecorded(t, n.Ledger(t))
	}
}

func TestKillEachNodeUnderLoad(t *testing.T) {
	t.Parallel()
	network := testnet.Start(t, testnet.Options{})
	var all load
	for i, victim := range network.Nodes {
		others, prefix := slices.Delete(slices.Clone(network.Nodes), i, i+1), "kill-"+victim.Name
		subscriber := subscribe(t, others[0], mqtt311, 1, prefix+"/#")
		doomed, survivors := startLoad(t, prefix, victim), startLoad(t, prefix, others...)
		all = slices.Concat(all, doomed, survivors)
		doomed.advance(t)

		victim.Kill(t)
		survivors.advance(t) // three of four go on
		victim.Start(t)
		victim.WaitHealthy(t)
		survivors.finish(t)
		network.AssertSameRoot(t)
		subscriber.expect(t, messagesOf(recorded(t, victim, prefix+"/#"))...)
	}
	assertIntact(t, network, all)
}

func TestKillAllNodesUnderLoad(t *testing.T) {
	t.Parallel()
	network := testnet.Start(t, testnet.Options{})
	var all load
	for round := range 3 {
		prefix := fmt.Sprint("round", round)
		subscriber, publishers := subscribe(t, network.Nodes[round], mqtt311, 1, prefix+"/#"), startLoad(t, prefix, network.Nodes...)
		all = append(all, publishers...)
		publishers.advance(t)
		testnet.Kill(t, network.Nodes...)
		for _, n := range network.Nodes {
			n.Start(t)
		}
		network.WaitHealthy(t)
		network.AssertSameRoot(t)

		// What was delivered had been committed, so it has survived too.
		kept := messagesOf(recorded(t, network.Nodes[3], prefix+"/#"))
		delivered := subscriber.unread()
		if delivered > len(kept) {
			t.Fatalf("%d messages were delivered, and %d are recorded", delivered, len(kept))
		}
		subscriber.expect(t, kept[:delivered]...)
	}
	last := startLoad(t, "last", network.Nodes...)
	last.advance(t)
	last.finish(t)
	assertIntact(t, network, append(all, last...))
}

func waitForNoQuorum(t *testing.T, n *testnet.Node) {
	t.Helper()
	testnet.Eventually(t, func() error {
		if fault := n.Health(); fault == nil || !strings.Contains(fault.Error(), "503 no quorum") {
			return errors.Join(errors.New("/healthz does not report the lost quorum"), fault)
		}
		return nil
	})
}

func TestTwoNodesDownAndBack(t *testing.T) {
	t.Parallel()
	network := testnet.Start(t, testnet.Options{})
	up, down := network.Nodes[:2], network.Nodes[2:]
	subscribers := []*client{subscribe(t, up[0], mqtt5, 2, "waiting/#"), subscribe(t, up[1], mqtt311, 2, "waiting/#")}
	testnet.Kill(t, down...)

	var sent []message
	answers := make(chan error, 2*len(versions)+1)
	for i, v := range versions {
		for qos := range byte(3) {
			sender, m := connect(t, up[i%2], v), message{"waiting/" + v.String(), "x", qos}
			sent = append(sent, m)
			if qos == 0 {
				must(t, sender.send(m))
			} else {
				go func() { answers <- sender.send(m) }()
			}
		}
	}
	sent = append(sent, message{"waiting/rpc", "x", 1})
	go func() {
		_, err := up[0].RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: "waiting/rpc", Payload: []byte("x"), QoS: 1})
		answers <- err
	}()
	time.Sleep(2 * time.Second) // many times what a commit takes
	for i, n := range up {
		waitForNoQuorum(t, n)
		if records := recorded(t, n, "waiting/#"); len(answers)+subscribers[i].unread()+len(records) > 0 {
			t.Fatalf("with no quorum, %d messages were answered, and %s delivered %d and recorded %d", len(answers), n.Name, subscribers[i].unread(), len(records))
		}
	}

	for _, n := range down {
		n.Start(t)
	}
	for range cap(answers) {
		must(t, testnet.Receive(t, answers, "an acknowledgement"))
	}
	delivered := subscribers[0].take(t, len(sent))
	network.WaitHealthy(t)
	network.AssertSameRoot(t)
	kept := messagesOf(recorded(t, down[0], "waiting/#"))
	byText := func(a, b message) int { return strings.Compare(a.String(), b.String()) }
	for what, got := range map[string][]message{"recorded": kept, "delivered": delivered, "delivered next door": subscribers[1].take(t, len(sent))} {
		if !slices.Equal(slices.SortedFunc(slices.Values(got), byText), slices.SortedFunc(slices.Values(sent), byText)) {
			t.Errorf("%s: %v\nsent: %v", what, got, sent)
		}
	}
}

func TestOverloadSlowsPublishersAndDropsNothing(t *testing.T) {
	t.Parallel()
	// A node holds 16 MiB that await a commit. The rest allows for the kernel's socket buffers.
	const mostTaken = 64 << 20
	network := testnet.Start(t, testnet.Options{})
	streams := []stream{{topic: "flood/large", qos: 1, padding: 64 << 10}, {topic: "flood/small", qos: 0, padding: 1 << 10}}
	var subscribers []*client
	for i, s := range streams {
		subscribers = append(subscribers, subscribe(t, network.Nodes[1-i], mqtt311, s.qos, s.topic))
	}
	stalled := network.Nodes[2:]
	for _, n := range stalled {
		n.Pause(t)
	}
	var publishers load
	for i, s := range streams {
		publishers = append(publishers, startPublisher(t, network.Nodes[i], s))
	}
	waitUntilStill(t, "the number of bytes taken", time.Second, func() (total int64) {
		for _, p := range publishers {
			taken := p.sent.Load() * int64(p.padding)
			if taken > mostTaken || p.acked.Load() > 0 {
				t.Fatalf("%s: with no quorum, the node took %d bytes and acknowledged %d messages", p.topic, taken, p.acked.Load())
			}
			total += taken
		}
		return total
	})

	for _, p := range publishers {
		p.stopSending()
	}
	for _, n := range stalled {
		n.Resume(t)
	}
	publishers.finish(t)
	for i, p := range publishers {
		for j := range int(p.sent.Load()) {
			subscribers[i].expect(t, p.message(j))
		}
	}
	network.WaitHealthy(t)
	network.AssertSameRoot(t)
}
