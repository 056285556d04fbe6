package access

import (
	"net/http"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
)

func (c closed) testStrangers(t *testing.T) {
	expectConnack(t, c.home.MQTT, hello(t, "anonymous"), notAuthorized)
	expectConnack(t, c.home.MQTT, withLogin(hello(t, "no password"), "admin", ""), notAuthorized)
	expectConnack(t, c.home.MQTT, as("nobody", hello(t, "unknown")), notAuthorized)
	connect(t, c.home, "admin") // a remembered log-in must not let a wrong one through
	expectConnack(t, c.home.MQTT, withLogin(hello(t, "wrong"), "admin", passwordOf("clerk")), notAuthorized)
	expectConnack(t, c.home.MQTT, withLogin(rawmqtt.Hello(rawmqtt.V311, "old"), passwordOf("swapped"), "admin"), 5)
	for _, path := range []string{"/", "/assets/rpc.js", "/rpc", "/rpc/GetBlock?height=1", "/rpc/rpc.discover", "/metrics"} {
		for _, user := range []string{"", "nobody"} {
			if got := get(t, nil, c.home.URL+path, user); got.status != http.StatusUnauthorized || !strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Basic") {
				t.Errorf("%s as %q: %+v", path, user, got)
			}
		}
	}
}

func (c closed) expectUnrecorded(t *testing.T, filter string) {
	t.Helper()
	page, err := rpcAs(t, c.home, "admin").QueryRecords(t.Context(), rpc.Query{Topic: filter})
	if err != nil || len(page.Records) > 0 {
		t.Fatalf("under %s: %+v, %v", filter, page, err)
	}
}

func (c closed) testPublish(t *testing.T) {
	device := rawmqtt.Connect(t, c.home.MQTT, as("device", rawmqtt.Hello(rawmqtt.V5, "d1")))
	device.Publish("org0/devices/d1/temp", "4", 1)
	expectRefusedPublish(t, device, "org0/devices/d2/temp")
	expectRefusedPublish(t, connect(t, c.home, "admin"), "org1/temp") // the ACL allows it, and the charter does not

	for version, codes := range map[byte][]byte{rawmqtt.V5: {0, notAuthorized, 0}, rawmqtt.V311: {0}} {
		clerk := rawmqtt.Connect(t, c.home.MQTT, as("clerk", rawmqtt.Hello(version, "in order")))
		for i, topic := range []string{"org0/public/a", "org0/devices/d2/temp", "org0/public/b"}[:max(2, len(codes))] {
			clerk.Send(&packets.Publish{Topic: topic, QoS: 1, PacketID: uint16(i + 1)})
		}
		for i, want := range codes {
			if got := rawmqtt.Expect[*packets.Puback](clerk); got.PacketID != uint16(i+1) || got.ReasonCode != want {
				t.Fatalf("acknowledgement %d in version %d is %v", i+1, version, got)
			}
		}
		if version == rawmqtt.V311 {
			clerk.ExpectClosed()
		}
	}
	c.expectUnrecorded(t, "org0/devices/d2/#")
}

func (c closed) testReserved(t *testing.T) {
	admin := connect(t, c.partner, "admin")
	for _, topic := range []string{"$ledger/flagged/org1/a", "$ledger/acts/grant", "$SYS/broker/uptime"} {
		expectRefusedPublish(t, admin, topic)
		if _, err := rpcAs(t, c.partner, "admin").DeliverTransaction(t.Context(), rpc.Message{Topic: topic, Payload: []byte("x")}); err == nil {
			t.Errorf("DeliverTransaction wrote to %s", topic)
		}
	}
	forged := &packets.Properties{User: []packets.User{{Key: "ledger.member", Value: "org0"}}}
	if code := admin.PublishWith(&packets.Publish{Topic: "org1/forged", QoS: 1, Properties: forged}); code != notAuthorized {
		t.Errorf("a ledger.* property got code %X", code)
	}
}

func withWill(hello *packets.Connect, topic string) *packets.Connect {
	hello.WillFlag, hello.WillTopic, hello.WillMessage = true, topic, []byte("gone")
	return hello
}

func (c closed) testWill(t *testing.T) {
	admin := connect(t, c.home, "admin")
	admin.Subscribe("+/+/will", 0)
	for _, topic := range []string{"org0/secret/will", "$local/secret", "$ledger/a/will"} {
		expectConnack(t, c.home.MQTT, withWill(as("clerk", hello(t, "bad")), topic), notAuthorized)
	}
	expectConnack(t, c.partner.MQTT, withWill(as("admin", hello(t, "bad")), "org0/secret/will"), notAuthorized)
	rawmqtt.Connect(t, c.home.MQTT, withWill(as("clerk", hello(t, "good")), "org0/public/will")).Close()
	expectTopics(t, admin, "org0/public/will")
}

func (c closed) testDeliverTransaction(t *testing.T) {
	clerk := rpcAs(t, c.home, "clerk")
	_, err := clerk.DeliverTransaction(t.Context(), rpc.Message{Topic: "org0/secret/call", Payload: []byte("x")})
	expectDenied(t, err)
	_, err = rpcAs(t, c.partner, "admin").DeliverTransaction(t.Context(), rpc.Message{Topic: "org0/secret/call", Payload: []byte("x")})
	expectDenied(t, err)
	record, err := clerk.DeliverTransaction(t.Context(), rpc.Message{Topic: "org0/public/call", Payload: []byte("x")})
	if err != nil || record.Device != "clerk" || record.Member != "org0" {
		t.Fatalf("got %+v, %v", record, err)
	}
	c.expectUnrecorded(t, "org0/secret/call")
}
