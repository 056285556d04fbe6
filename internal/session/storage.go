package session

import (
	"bytes"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// A session's will and each subscription have keys of their own, so that a
// change of its cursor rewrites neither.
const (
	sessionPrefix      = "session/"
	willPrefix         = "will/"
	subscriptionPrefix = "subscription/"
)

func (k Key) append(prefix string) []byte {
	return wire.AppendBytes(wire.AppendBytes([]byte(prefix), k.Realm), k.Client)
}

func sessionKey(k Key) string { return string(k.append(sessionPrefix)) }

func subscriptionKey(k Key, serial uint32) string {
	return string(wire.AppendUint(k.append(subscriptionPrefix), serial))
}

// save notes that the session has changed. It is encoded once, when the block ends.
func (g *Registry) save(s *session) {
	g.writes[sessionKey(s.key)] = s.encode
	g.reschedule(s)
}

func (g *Registry) setWill(s *session, will *Will) {
	if key := string(s.key.append(willPrefix)); will != nil {
		g.writes[key] = func() []byte { return will.append(bytes.Clone(s.willSalt[:])) }
	} else if s.will != nil {
		g.writes[key] = nil
	}
	s.will = will
}

// Flush ends a block: it writes what changed to state, and returns the changes for this node.
func (g *Registry) Flush(state ledger.State) []Change {
	g.Settle()
	for key, encode := range g.writes {
		if encode == nil {
			state.Delete(key)
		} else {
			state.Set(key, encode())
		}
	}
	if len(g.writes) > 0 {
		g.writes = map[string]func() []byte{} // a cleared map would stay as slow to walk as at its largest
	}
	changes := g.changes
	g.changes = nil
	return changes
}

func (s *session) encode() []byte {
	b := wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(make([]byte, 0, 64), s.member), s.user), s.conn.Node)
	b = wire.AppendFlags(wire.AppendUint(wire.AppendUint(b, s.conn.Epoch), s.conn.N), s.online, s.mqtt5)
	b = wire.AppendUint(wire.AppendUint(b, s.openedHeight), s.openedAt)
	b = wire.AppendUint(wire.AppendUint(wire.AppendUint(b, s.expirySeconds), s.closedAt), s.subs.lastSerial)
	return appendIDs(s.sent.append(s.progress.append(b)), s.heldIDs())
}

func (s *session) read(r *wire.Reader) {
	s.member, s.user, s.conn = r.Text(), r.Text(), Conn{Node: r.Text(), Epoch: r.Uint(), N: r.Uint()}
	r.Flags(&s.online, &s.mqtt5)
	s.openedHeight, s.openedAt = r.Uint(), ledger.ReadTime(r)
	s.expirySeconds, s.closedAt, s.subs.lastSerial = readUint32(r), ledger.ReadTime(r), readUint32(r)
	s.progress.read(r)
	s.sent.read(r)
	for _, id := range readIDs(r) {
		s.hold(id)
	}
}

// Load fills an empty registry from state.
func (g *Registry) Load(state ledger.State) error {
	for _, part := range []struct {
		prefix string
		read   func(*session, *wire.Reader)
	}{{sessionPrefix, (*session).read}, {willPrefix, (*session).readWill}, {subscriptionPrefix, g.readSubscription}} {
		err := ledger.ReadState(state, part.prefix, func(name string, r *wire.Reader) error {
			keyReader := wire.NewReader([]byte(name))
			key := Key{Realm: keyReader.Text(), Client: keyReader.Text()}
			if g.sessions[key] == nil {
				g.add(&session{key: key})
			}
			part.read(g.sessions[key], r)
			return keyReader.Err()
		})
		if err != nil {
			return err
		}
	}
	for _, s := range g.sessions {
		if s.online && g.chain.InEpoch(s.conn) {
			g.attach(s)
		}
		g.reschedule(s)
	}
	// The stored shares are dealt already. Dealing again could differ from nodes that did not restart.
	for _, gr := range g.unsettled {
		gr.unsettled = false
	}
	g.unsettled = nil
	return nil
}

func (s *session) readWill(r *wire.Reader) {
	copy(s.willSalt[:], r.Fixed(len(s.willSalt)))
	s.will = &Will{}
	s.will.read(r)
}

func (g *Registry) readSubscription(s *session, r *wire.Reader) {
	sub := &Subscription{}
	if sub.read(r); sub.End != Unending {
		s.ended = append(s.ended, sub)
		return
	}
	s.subs.keep(sub)
	g.updateMembership(s, sub.Filter)
}
