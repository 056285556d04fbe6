package node

import (
	"context"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/proof"
)

func TestRecordsAreProvedAcrossARestart(t *testing.T) {
	network := Testnet{Dir: t.TempDir(), Nodes: 1, Ports: DefaultPorts}
	must(t, network.Write())
	home, err := OpenHome(network.HomeDir(0))
	must(t, err)
	const anyPort = "127.0.0.1:0"
	home.Config.MQTT.Listen, home.Config.HTTP.Listen, home.Config.P2P.Listen = anyPort, anyPort, anyPort
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()

	prove := func(t *testing.T, n *Node, index uint64) {
		checkpoint, err := n.Checkpoint(ctx, index+1)
		must(t, err)
		_, err = audit.NewNetwork(home.Genesis).VerifyCheckpoint(checkpoint)
		must(t, err)
		record, err := n.store.Record(index)
		must(t, err)
		inclusion, err := proof.Include(n.store, &proof.Leaf{Record: *record}, checkpoint.Size)
		must(t, err)
		_, err = inclusion.Verify(checkpoint.Size, checkpoint.Root)
		must(t, err)
	}
	var last uint64
	for _, name := range []string{"new", "restarted"} {
		t.Run(name, func(t *testing.T) {
			n, err := Start(home, zap.NewNop())
			must(t, err)
			defer func() { must(t, n.Stop()) }()
			prove(t, n, last)
			caller, err := n.guard.Login(ctx, access.Credentials{})
			must(t, err)
			record, err := rpcCaller{caller, n}.Publish(ctx, "fleet/truck/temp", ledger.Body{Payload: []byte("4")})
			must(t, err)
			last = record.Index
			prove(t, n, last)
			if nodes := n.Validators(); len(nodes) != 1 || nodes[0].Member != "org0" || !nodes[0].Online || nodes[0].Height < record.Height {
				t.Errorf("Validators() = %+v after height %d", nodes, record.Height)
			}
		})
	}
}
