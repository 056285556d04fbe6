package session_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// world is a network with no goroutines: a log, the registry, and clients on one node.
// The registry is rebuilt from its stored state at random.
type world struct {
	t        *testing.T
	random   *rand.Rand
	log      []ledger.Record
	seq      map[string]uint64
	state    ledger.MemoryState
	registry *session.Registry
	clients  []*client
	lastConn uint64
	removed  []string // realms
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), seq: map[string]uint64{}, state: ledger.MemoryState{}, log: make([]ledger.Record, 1)}
	w.log[0].Topic = ledger.GenesisTopic
	w.registry = session.NewRegistry(w, "node")
	return w
}

func (w *world) Height() uint64            { return 1 }
func (w *world) Now() ledger.Time          { return 1 }
func (w *world) Size() uint64              { return uint64(len(w.log)) }
func (w *world) InEpoch(session.Conn) bool { return true }

func (w *world) HasRealm(realm string) bool { return !slices.Contains(w.removed, realm) }

func (w *world) PublishWill(string, string, *session.Will, ledger.Salt) {
	w.t.Fatal("nobody has a will")
}

func (w *world) Read(index uint64) ([]ledger.Record, error) {
	return w.log[index:min(index+1+uint64(w.random.IntN(8)), w.Size())], nil
}

func (w *world) RetainedAt(filter string, size uint64) ([]uint64, error) {
	latest := map[string]uint64{}
	for _, r := range w.log[:size] {
		if r.Retain && r.Verdict != ledger.Rejected && topic.Match(filter, r.Topic) {
			latest[r.Topic] = r.Index
		}
	}
	return slices.Sorted(maps.Values(latest)), nil
}

func (w *world) publish(name string, qos byte, retain bool, verdict ledger.Verdict) *ledger.Record {
	w.registry.Settle()
	w.seq[name]++
	w.log = append(w.log, ledger.Record{
		Header: ledger.Header{Index: w.Size(), Topic: name, Seq: w.seq[name], Verdict: verdict}, Body: ledger.Body{QoS: qos, Retain: retain},
	})
	w.commit()
	for _, c := range w.clients {
		if c.conn != nil {
			c.conn.stream.Extend(session.Spans{{From: w.Size() - 1, Until: w.Size()}}, w.Size())
		}
	}
	return &w.log[w.Size()-1]
}

// apply commits one event, by way of its encoding.
func (w *world) apply(c *client, number uint64, e session.Event) {
	e.Client, e.Conn = c.id, number
	parsed, err := session.ParseEvent(e.Entry().Event)
	if err != nil {
		w.t.Fatal(err)
	}
	outcome := w.registry.Apply(session.Key{Client: c.id}, session.Conn{Node: "node", N: number}, parsed, ledger.Salt{})
	if outcome.Status > ledger.Resumed {
		w.t.Fatalf("event %+v got status %d", e, outcome.Status)
	}
	w.commit()
}

func (w *world) commit() {
	for _, change := range w.registry.Flush(w.state) {
		for _, c := range w.clients {
			if c.conn == nil || c.conn.number != change.Conn {
				continue
			}
			if s := change.Snapshot; s != nil {
				c.conn.stream, c.conn.window = session.NewStream(w, session.Key{Client: c.id}, *s), session.NewWindow(true, 1+w.random.IntN(12), *s)
				c.conn.stream.Extend(session.Spans{}, w.Size())
				if cursor := s.Progress.Cursor.Index; cursor < w.Size() {
					c.conn.stream.Extend(session.Spans{{From: cursor, Until: w.Size()}}, w.Size())
				}
			}
			for _, sub := range change.Subscriptions {
				c.conn.stream.Update(sub)
			}
		}
	}
	if w.random.IntN(20) == 0 {
		w.restart()
	}
}

func (w *world) restart() {
	w.registry = session.NewRegistry(w, "node")
	if err := w.registry.Load(w.state); err != nil {
		w.t.Fatal(err)
	}
}

// client keeps its side of a session as the specification asks.
type client struct {
	*world
	id       string
	conn     *connection
	held     map[uint16]bool // QoS 2 ids between PUBLISH and PUBREL
	received []message
}

type message struct {
	index    uint64
	topic    string
	retained bool
}

func (m message) String() string { return fmt.Sprintf("%d:%s:%v", m.index, m.topic, m.retained) }

type connection struct {
	number uint64
	stream *session.Stream
	window *session.Window
	down   []func() // packets on their way to the client
	up     []func() // and its answers, which arrive in any order
	report *session.Progress
}

func (w *world) newClient(id string) *client {
	c := &client{world: w, id: id, held: map[uint16]bool{}}
	w.clients = append(w.clients, c)
	return c
}

// connect abandons any connection that the client has, as if its node had died.
func (c *client) connect() {
	c.lastConn++
	c.conn = &connection{number: c.lastConn}
	c.apply(c, c.conn.number, session.Event{Kind: session.EventOpen, Open: session.Open{Force: true, ExpirySeconds: session.KeepForever}})
}

// disconnect loses what is on the wire, but the node reports what it knows.
func (c *client) disconnect(expiry uint32) {
	conn := c.conn
	c.commitReport()
	c.conn = nil
	c.apply(c, conn.number, session.Event{
		Kind: session.EventClose, Close: session.Close{ExpirySeconds: expiry, Sent: conn.stream.Position()}, Progress: conn.window.Report(conn.stream.Position()),
	})
}

func (c *client) subscribe(filter string, qos byte, from uint64) {
	c.apply(c, c.conn.number, session.Event{Kind: session.EventSubscribe, Requests: []session.Request{{Filter: filter, QoS: qos, From: from}}})
}

func (c *client) unsubscribe(filter string) {
	c.apply(c, c.conn.number, session.Event{Kind: session.EventUnsubscribe, Filters: []string{filter}})
}

func (c *client) send() {
	conn := c.conn
	for _, id := range conn.window.TakeReleases() {
		conn.down = append(conn.down, func() {
			delete(c.held, id)
			conn.up = append(conn.up, func() { conn.window.Pubcomp(id) })
		})
	}
	d, _, _ := conn.stream.Peek()
	if d == nil {
		return
	}
	action, id := conn.window.Offer(d, true)
	if action == session.Wait {
		return
	}
	m, qos := message{d.Record.Index, d.Topic, d.Retain}, d.QoS
	if conn.stream.Pop(); action == session.Drop {
		return
	}
	conn.down = append(conn.down, func() {
		if qos < 2 || !c.held[id] {
			c.received = append(c.received, m)
		}
		switch qos {
		case 1:
			conn.up = append(conn.up, func() { conn.window.Puback(id) })
		case 2:
			c.held[id] = true
			conn.up = append(conn.up, func() { conn.window.Pubrec(id, true) })
		}
	})
}

func (c *client) commitReport() {
	if conn := c.conn; conn.report != nil {
		c.apply(c, conn.number, session.Event{Kind: session.EventProgress, Progress: *conn.report})
		conn.report = nil
		conn.window.Confirm()
	}
}

// step moves one packet or one report a little further.
func (c *client) step() {
	conn := c.conn
	switch choice := c.random.IntN(7); {
	case choice < 2:
		c.send()
	case choice < 4 && len(conn.down) > 0:
		packet := conn.down[0]
		conn.down = conn.down[1:]
		packet()
	case choice < 6 && len(conn.up) > 0:
		i := c.random.IntN(len(conn.up))
		conn.up[i]()
		conn.up = slices.Delete(conn.up, i, i+1)
	case choice == 6 && conn.report == nil:
		conn.report = new(conn.window.Report(conn.stream.Position()))
	case choice == 6:
		c.commitReport()
	}
}

// settle runs the connected clients until none has received anything for a long while.
func (w *world) settle() {
	for quiet := 0; quiet < 400; quiet++ {
		for _, c := range w.clients {
			if before := len(c.received); c.conn != nil {
				if c.step(); len(c.received) > before || len(c.conn.up)+len(c.conn.down) > 0 {
					quiet = 0
				}
			}
		}
	}
}
