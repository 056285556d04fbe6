package explorer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/examples"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

const doors = `name: doors
topics: ['doors/{door}']
key: door
state:
  serial: 0
rules:
  - {name: remember, set: {serial: value.serial}}
  - require: value.open < 30
    name: shut-soon
    else: flag
deadlines:
  - name: heartbeat
    every: 1s
`

const (
	markup       = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`
	longNumber   = "89014103211118510720"
	denseRecords = 20_000
)

// sample is a network with records of every sort that the explorer shows.
type sample struct {
	*testnet.Network
	accepted, flagged, rejected, door, missed, html, unseen, binary, large, dense *rpc.Record
}

func startSample(t *testing.T) *sample {
	t.Helper()
	s := &sample{Network: testnet.Start(t, testnet.Options{Contracts: []string{string(examples.ColdChain), doors}})}
	node := s.Nodes[0]
	publish := func(n *testnet.Node, topic, payload string) *rpc.Record {
		record, err := n.RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: topic, Payload: []byte(payload)})
		must(t, err)
		return record
	}
	newest := func(topic string) (record *rpc.Record) {
		testnet.Eventually(t, func() error {
			page, err := node.RPC.QueryRecords(t.Context(), rpc.Query{Topic: topic, Reverse: true, Limit: 1})
			if err != nil || len(page.Records) == 0 {
				return fmt.Errorf("no record on %s: %w", topic, err)
			}
			record = &page.Records[0]
			return nil
		})
		return record
	}
	s.door = publish(node, "doors/1", `{"open":45,"serial":`+longNumber+`,"battery":{"volts":3.10}}`)
	s.accepted = publish(node, "fleet/7/temp", "4.5")
	s.flagged = publish(s.Nodes[1], "fleet/7/temp", "9.5")
	s.rejected = publish(node, "fleet/7/temp", "8500")
	publish(node, "fleet/7/temp", "5")
	s.unseen = publish(node, "notes/\u202egnp.exe", "a\x1b\u200bb\nc")
	s.binary = publish(node, "raw/1", "\xff\x00\x10")
	s.large = publish(node, "raw/"+strings.Repeat("long", 200), "x"+strings.Repeat("é", 50_000))

	client := rawmqtt.Connect(t, node.MQTT, rawmqtt.Hello(5, markup))
	for i := range denseRecords {
		client.Publish("fleet/dense/temp", fmt.Sprint(3+i%7), 0)
	}
	client.PublishWith(&packets.Publish{Topic: markup, Payload: []byte(markup), QoS: 1, Properties: &packets.Properties{
		ContentType: "text/html", User: []packets.User{{Key: "<b>name</b>", Value: markup}},
	}})
	s.html, s.dense, s.missed = newest(markup), newest("fleet/dense/temp"), newest("$ledger/missed/doors/1")
	return s
}
