package sessions

import (
	"crypto/rand"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/sealmq/sealmq/tests/testnet"
)

type dialer func(*testnet.Node) (net.Conn, error)

func dialTCP(n *testnet.Node) (net.Conn, error) { return net.Dial("tcp", n.MQTT) }

func webSocketURL(n *testnet.Node) string { return strings.Replace(n.URL, "http", "ws", 1) + "/mqtt" }

func dialWebSocket(n *testnet.Node) (net.Conn, error) {
	return paho3.NewWebsocket(webSocketURL(n), nil, testnet.Patience, nil, nil)
}

// open returns a socket, and a subscriber that dies with it.
func (dial dialer) open(t *testing.T, n *testnet.Node) (net.Conn, *subscriber) {
	t.Helper()
	socket, err := dial(n)
	must(t, err)
	s := newSubscriber(t)
	s.die = func() { socket.Close() }
	t.Cleanup(s.die)
	return socket, s
}

func pahoGo3(dial dialer) stockClient {
	wait := func(t *testing.T, token paho3.Token) {
		t.Helper()
		testnet.Receive(t, token.Done(), "Paho")
		must(t, token.Error())
	}
	open := func(t *testing.T, n *testnet.Node, w wish) (paho3.Client, *subscriber) {
		socket, s := dial.open(t, n)
		options := paho3.NewClientOptions().AddBroker(n.MQTT).SetProtocolVersion(4).SetAutoReconnect(false).SetClientID(w.id).SetCleanSession(!w.persistent)
		options.SetCustomOpenConnectionFn(func(*url.URL, paho3.ClientOptions) (net.Conn, error) { return socket, nil })
		options.SetDefaultPublishHandler(func(_ paho3.Client, m paho3.Message) { s.receive(m.Retained(), m.Payload()) })
		if w.will != "" {
			options.SetWill(w.will, "gone", 1, false)
		}
		client := paho3.NewClient(options)
		wait(t, client.Connect())
		return client, s
	}
	return stockClient{
		subscribe: func(t *testing.T, n *testnet.Node, w wish) *subscriber {
			client, s := open(t, n, w)
			wait(t, client.SubscribeMultiple(map[string]byte{w.filter: 1, readyTopic: 1}, nil))
			return s
		},
		publish: func(t *testing.T, n *testnet.Node, topic, payload string) {
			client, _ := open(t, n, wish{id: rand.Text()})
			wait(t, client.Publish(topic, 2, true, payload))
		},
	}
}

func pahoGo5(dial dialer) stockClient {
	open := func(t *testing.T, n *testnet.Node, w wish) (*paho.Client, *subscriber) {
		socket, s := dial.open(t, n)
		client := paho.NewClient(paho.ClientConfig{
			Conn: packets.NewThreadSafeConn(socket), PacketTimeout: testnet.Patience,
			OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(m paho.PublishReceived) (bool, error) {
				s.receive(m.Packet.Retain, m.Packet.Payload)
				return true, nil
			}},
		})
		hello := &paho.Connect{ClientID: w.id, CleanStart: !w.persistent}
		if w.persistent {
			hello.Properties = &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}
		}
		if w.will != "" {
			hello.WillMessage = &paho.WillMessage{Topic: w.will, Payload: []byte("gone"), QoS: 1}
		}
		_, err := client.Connect(t.Context(), hello)
		must(t, err)
		return client, s
	}
	return stockClient{
		subscribe: func(t *testing.T, n *testnet.Node, w wish) *subscriber {
			client, s := open(t, n, w)
			_, err := client.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: w.filter, QoS: 1}, {Topic: readyTopic, QoS: 1}}})
			must(t, err)
			return s
		},
		publish: func(t *testing.T, n *testnet.Node, topic, payload string) {
			client, _ := open(t, n, wish{id: rand.Text()})
			_, err := client.Publish(t.Context(), &paho.Publish{Topic: topic, Payload: []byte(payload), QoS: 2, Retain: true})
			must(t, err)
		},
	}
}
