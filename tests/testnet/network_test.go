package testnet

import (
	"testing"

	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger/rpc"
)

func TestMain(m *testing.M) { Main(m) }

func TestNodeKeepsItsLedgerAndSettings(t *testing.T) {
	network := Start(t, Options{Nodes: 1, Configure: func(c *node.Config) { c.MQTT.MaxPacketBytes = 2048 }})
	n := network.Nodes[0]
	record, err := n.RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: "a", Payload: []byte("1")})
	must(t, err)
	n.Restart(t)
	n.Pause(t)
	n.Resume(t)
	n.Kill(t)
	n.Start(t)
	network.WaitHealthy(t)
	network.AssertSameRoot(t)
	if records := n.Ledger(t); len(records) != int(record.Index)+1 || records[record.Index].Topic != "a" {
		t.Errorf("the ledger is %+v, and should end with %+v", records, record)
	}
	if _, err := n.RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: "a", Payload: make([]byte, 4096)}); err == nil {
		t.Error("the node took a message over its configured limit")
	}
}
