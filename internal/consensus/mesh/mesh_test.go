package mesh

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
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
}

func (e *end) Receive(m Message) error { e.messages <- m; return nil }
func (*end) Closed()                   {}

// listen makes node i of a network that knows nodes 0 and 1.
func listen(t *testing.T, i int, protocol string) *end {
	m, err := Listen(Config{Key: key(i), Protocol: protocol, Listen: "127.0.0.1:0", Nodes: func() []ledger.Node {
		return []ledger.Node{{Name: "node0", Key: ledger.PublicKeyOf(key(0))}, {Name: "node1", Key: ledger.PublicKeyOf(key(1))}}
	}})
	if err != nil {
		t.Fatal(err)
	}
	return &end{m, make(chan *Link, 100), make(chan Message, 100)}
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
		"the listener's key":   {1, "p", "node1"},
		"the wrong node there": {0, "p", "node5"},
	} {
		t.Run(name, func(t *testing.T) {
			host := listen(t, 1, "p")
			stranger := listen(t, c.key, c.protocol).dials(c.expect, host)
			run(t, host, stranger)
			for deadline := time.Now().Add(30 * time.Second); stranger.Contact(c.expect).Err == nil; time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("the connection was not refused")
				}
			}
			if c.expect == "node1" && len(host.links) > 0 {
				t.Error("the host admitted it")
			}
		})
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
