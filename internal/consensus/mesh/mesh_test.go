package mesh

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

func key(i int) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(i)}, ed25519.SeedSize))
}

// end is a mesh whose links and messages a test can wait for.
type end struct {
	*Mesh
	links    chan *Link
	messages chan Message
	nodes    atomic.Pointer[[]ledger.Node]
	lost     atomic.Bool
}

func (e *end) Receive(m Message) error { e.messages <- m; return nil }
func (*end) Closed()                   {}

// listen makes node i of a network that knows nodes 0 to 2.
func listen(t *testing.T, i int, protocol string) *end {
	e := &end{links: make(chan *Link, 100), messages: make(chan Message, 100)}
	e.list(node("node0", 0), node("node1", 1), node("node2", 2))
	var err error
	e.Mesh, err = Listen(Config{
		Key: key(i), Protocol: protocol, Listen: "127.0.0.1:0", Lost: e.lost.Load, Nodes: func() []ledger.Node { return *e.nodes.Load() },
	})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func node(name string, i int) ledger.Node {
	return ledger.Node{Name: name, Key: ledger.PublicKeyOf(key(i))}
}

func (e *end) list(nodes ...ledger.Node) {
	if e.nodes.Store(&nodes); e.Mesh != nil {
		e.Refresh()
	}
}

func waitFor(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (e *end) dials(name string, other *end) *end {
	e.cfg.Dial = map[string]string{name: other.listener.Addr().String()}
	return e
}

func run(t *testing.T, ends ...*end) {
	var group sync.WaitGroup
	t.Cleanup(group.Wait)
	for _, e := range ends {
		group.Go(func() { e.Run(t.Context(), func(l *Link) Receiver { e.links <- l; return e }) })
	}
}

func next[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(30 * time.Second):
		t.Fatalf("no %T came", value)
	}
	return value
}

func TestMessagesArriveInOrderAndABrokenLinkIsRedialed(t *testing.T) {
	b := listen(t, 1, "p")
	a := listen(t, 0, "p").dials("node1", b)
	run(t, a, b)
	for range 2 {
		link := next(t, a.links)
		sizes := []int{0, 1, 1 << 20, 5}
		for i, size := range sizes {
			link.SendBulk(Message{byte(i), bytes.Repeat([]byte{byte(i)}, size)})
		}
		for i, size := range sizes {
			if m := next(t, b.messages); m.Kind != byte(i) || !bytes.Equal(m.Body, bytes.Repeat([]byte{byte(i)}, size)) {
				t.Fatalf("message %d came as kind %d with %d bytes", i, m.Kind, len(m.Body))
			}
		}
		next(t, b.links).Close(context.Canceled)
	}
}

func TestStrangersAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		key              int
		protocol, expect string
	}{
		"an unknown key":       {7, "p", "node1"},
		"another network":      {0, "q", "node1"},
		"the listener's key":   {1, "p", "node2"},
		"the wrong node there": {0, "p", "node2"},
	} {
		t.Run(name, func(t *testing.T) {
			host := listen(t, 1, "p")
			stranger := listen(t, c.key, c.protocol).dials(c.expect, host)
			run(t, host, stranger)
			waitFor(t, "the refusal", func() bool { return stranger.Contact(c.expect).Err != nil })
			if name != "the wrong node there" && len(host.links) > 0 {
				t.Error("the host admitted it")
			}
		})
	}
}

func TestLinksFollowTheList(t *testing.T) {
	for name, after := range map[string][]ledger.Node{
		"removed":      {node("node1", 1)},
		"key replaced": {node("node1", 1), node("node0", 7)},
	} {
		t.Run(name, func(t *testing.T) {
			host, added := listen(t, 1, "p"), listen(t, 8, "p")
			gone := listen(t, 0, "p").dials("node1", host)
			run(t, host, gone, added)
			link := next(t, host.links)
			newcomer := node("node8", 8)
			newcomer.Address = added.listener.Addr().String()
			host.list(append(after, newcomer)...)
			select {
			case <-link.Done():
			default:
				t.Error("the link outlived the change")
			}
			waitFor(t, "the node to learn that it is refused", func() bool { return gone.Contact("node1").Refuses })
			if link := next(t, host.links); link.Name != "node8" {
				t.Errorf("the next link is to %s", link.Name)
			}
		})
	}
}

func TestOnlyALostNodeTakesAGuide(t *testing.T) {
	rekeyed := listen(t, 7, "p")
	stale := listen(t, 0, "p").dials("node1", rekeyed)
	run(t, rekeyed, stale)
	waitFor(t, "the unknown key to be refused", func() bool { return errors.Is(stale.Contact("node1").Err, errStranger) })
	stale.lost.Store(true)
	guide := next(t, stale.links)
	if !guide.Guide || guide.Name == "node1" {
		t.Fatalf("an unknown key was taken for %s", guide.Name)
	}
	stale.list(node("node0", 0), node("node1", 7))
	if link := next(t, stale.links); link.Guide || link.Name != "node1" {
		t.Errorf("once its key is known, the link is to %s", link.Name)
	}
}

func TestLimitsEndTheLink(t *testing.T) {
	b := listen(t, 1, "p")
	a := listen(t, 0, "p").dials("node1", b)
	run(t, a, b)
	next(t, a.links).Send(Message{Body: make([]byte, MaxMessageBytes+1)})
	refused := next(t, b.links)
	next(t, refused.Done())
	if want := fmt.Sprint("the limit is ", MaxMessageBytes); !bytes.Contains([]byte(refused.err.Error()), []byte(want)) {
		t.Errorf("an oversized message ended the link with %v", refused.err)
	}

	link, large := next(t, a.links), Message{Body: make([]byte, maxQueuedBytes+1)}
	link.Send(large)
	next(t, link.Done())
	if !errors.Is(link.err, errBacklog) {
		t.Errorf("a full queue ended the link with %v", link.err)
	}
}
