package access

import (
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
)

// publishBoth publishes under org0/secret and then under org0/public, and returns the two records.
// A clerk whose first message is the public one has therefore been kept from the secret one.
func (c closed) publishBoth(t *testing.T, name, payload string, retain bool) (secret, public *rpc.Record) {
	t.Helper()
	admin := rpcAs(t, c.home, "admin")
	secret, err := admin.DeliverTransaction(t.Context(), rpc.Message{Topic: "org0/secret/" + name, Payload: []byte(payload), QoS: 1, Retain: retain})
	must(t, err)
	public, err = admin.DeliverTransaction(t.Context(), rpc.Message{Topic: "org0/public/" + name, Payload: []byte(payload), QoS: 1, Retain: retain})
	must(t, err)
	return secret, public
}

func (c closed) testWildcard(t *testing.T) {
	clerk, partner := connect(t, c.home, "clerk"), connect(t, c.partner, "admin")
	clerk.Subscribe("#", 1)
	partner.Subscribe("#", 0)
	c.publishBoth(t, "live", "x", false)
	expectTopics(t, clerk, "org0/public/live")
	partner.Publish("org1/own", "x", 0)
	expectTopics(t, partner, "org1/own")
}

func (c closed) testRetained(t *testing.T) {
	c.publishBoth(t, "kept", "x", true)
	clerk := connect(t, c.home, "clerk")
	clerk.Subscribe("org0/+/kept", 1)
	expectTopics(t, clerk, "org0/public/kept")
}

func (c closed) testReplay(t *testing.T) {
	c.publishBoth(t, "past", "x", false)
	clerk := connect(t, c.home, "clerk")
	clerk.Subscribe("$ledger/from/0/org0/+/past", 1)
	expectTopics(t, clerk, "org0/public/past")
}

func (c closed) testNotices(t *testing.T) {
	clerk := connect(t, c.home, "clerk")
	clerk.Subscribe("$ledger/#", 1)
	c.publishBoth(t, "gauge/n", "50", false)
	c.publishBoth(t, "gauge/n", "500", false)
	notices := []string{"$ledger/flagged/org0/public/gauge/n", "$ledger/rejected/org0/public/gauge/n"}
	expectTopics(t, clerk, notices...)
	clerk.Subscribe("$ledger/from/0/$ledger/+/org0/+/gauge/n", 1)
	expectTopics(t, clerk, notices...)
}

func (c closed) testSharedGroup(t *testing.T) {
	clerk := connect(t, c.home, "clerk")
	for _, filter := range []string{"#", "org0/+/job", "$ledger/#", "$ledger/flagged/org0/#", "$ledger/+/org0/#"} {
		if code := clerk.SubscribeWith(nil, packets.SubOptions{Topic: "$share/g/" + filter, QoS: 1}).Reasons[0]; code != notAuthorized {
			t.Errorf("joining a group on %s got code %X", filter, code)
		}
	}
	clerk.Subscribe("$share/g/$ledger/flagged/org0/public/job", 1)
	clerk.Subscribe("$share/g/org0/public/job", 1)
	c.publishBoth(t, "job", "x", false)
	expectTopics(t, clerk, "org0/public/job")
}

func (c closed) testNodeTopics(t *testing.T) {
	admin, clerk := connect(t, c.home, "admin"), connect(t, c.home, "clerk")
	clerk.Subscribe("$SYS/#", 0)
	clerk.Subscribe("$local/#", 0)
	expectRefusedPublish(t, clerk, "$local/secret")
	admin.Publish("$local/secret", "x", 1)
	admin.Publish("$local/public", "x", 1)
	expectTopics(t, clerk, "$local/public")
	admin.Subscribe("$SYS/broker/node", 0)
	expectTopics(t, admin, "$SYS/broker/node")
}

func (c closed) testRealms(t *testing.T) {
	ours, theirs := connect(t, c.home, "admin"), connect(t, c.partner, "admin") // under one client id
	ours.Publish("org0/realm", "x", 1)
	theirs.Publish("org1/realm", "x", 1)
}

func (c closed) testGrants(t *testing.T) {
	via := rpcAs(t, c.partner, "admin")
	partner, admin := connect(t, c.partner, "clerk"), connect(t, c.home, "admin")
	partner.Subscribe("org0/lent/out", 1)
	expectRefusedPublish(t, partner, "org0/lent/in")

	enact(t, c.Network, via, governance.Terms{Kind: governance.Grant, Topics: "org0/lent/#", Member: "org1", Access: governance.ReadWrite})
	partner.Publish("org0/lent/in", "x", 1)
	admin.Publish("org0/lent/out", "x", 1)
	expectTopics(t, partner, "org0/lent/out")

	// Publishes are on their way all the while, so the validators refuse some that the node let through.
	flooder, stop, sent := connect(t, c.partner, "device"), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(sent)
		for id := 1; id < 60_000; id++ {
			select {
			case <-stop:
				return
			default:
				_ = flooder.Write(&packets.Publish{Topic: "org0/lent/in", QoS: 1, PacketID: uint16(id)}) // the reads below find a failure
			}
		}
	}()
	enact(t, c.Network, via, governance.Terms{Kind: governance.Revoke, Topics: "org0/lent/#", Member: "org1"})
	close(stop)
	const last = 65535
	go func() {
		<-sent
		_ = flooder.Write(&packets.Publish{Topic: "org0/lent/in", QoS: 1, PacketID: last})
	}()
	for id, code := uint16(1), byte(0); ; id++ {
		ack := rawmqtt.Expect[*packets.Puback](flooder)
		if (ack.PacketID != id && ack.PacketID != last) || ack.ReasonCode < code || (ack.PacketID == last && ack.ReasonCode != notAuthorized) {
			t.Fatalf("got %v after packet %d with code %X", ack, id-1, code)
		}
		if code = ack.ReasonCode; ack.PacketID == last {
			break
		}
	}
	admin.Publish("org0/lent/out", "x", 1)
	partner.Publish("org1/mark", "x", 1)
	partner.Ping()
}
