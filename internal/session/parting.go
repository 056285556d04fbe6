package session

import "fmt"

// A clean session with no will takes its client id without waiting for the old connection, whose
// DISCONNECT may still be on its way from another node. The old will then waits apart, as an
// offline session that has nothing else, until that node reports the close or partingSeconds pass.
const partingSeconds = 2

// partingKey is no client's key, since a client id cannot hold U+0000.
func partingKey(key Key, conn Conn) Key {
	key.Client = fmt.Sprintf("%s\x00%s\x00%d\x00%d", key.Client, conn.Node, conn.Epoch, conn.N)
	return key
}

// setWillAside takes the will from a session that is about to be abandoned.
func (g *Registry) setWillAside(s *session) {
	g.closeParting(s.key, s.conn, false) // a lying node can open one connection twice
	will := *s.will
	will.DelaySeconds = partingSeconds
	g.setWill(s, nil)
	parting := &session{
		key: partingKey(s.key, s.conn), member: s.member, conn: s.conn, willSalt: s.willSalt,
		expirySeconds: partingSeconds, closedAt: g.chain.Now(),
	}
	g.add(parting)
	g.setWill(parting, &will)
	g.save(parting)
}

// closeParting fires or drops the will that a superseded connection left aside, if it left one.
func (g *Registry) closeParting(key Key, conn Conn, dropWill bool) {
	if parting := g.sessions[partingKey(key, conn)]; parting != nil {
		if dropWill {
			g.setWill(parting, nil) // [MQTT-3.1.2-10]
		}
		g.end(parting)
	}
}
