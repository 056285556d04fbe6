package consensus

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	abcitypes "github.com/cometbft/cometbft/abci/types"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sealmq/sealmq/ledger"
)

// testApp applies batches in their turn and remembers the order. It lives in memory, so a
// new one stands for an app that lost everything.
type testApp struct {
	abcitypes.BaseApplication
	nodes []ledger.Node

	mu         sync.Mutex
	height     int64
	hash       ledger.Hash // the state
	now, prior ledger.Commitment
	updates    map[int64][]abcitypes.ValidatorUpdate // by height
	turns      map[string]ledger.Turn
	applied    []ledger.Hash
	due        ledger.Time
}

func newTestApp(nodes []ledger.Node) *testApp {
	return &testApp{nodes: nodes, turns: map[string]ledger.Turn{}}
}

func (a *testApp) with(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

func (a *testApp) Nodes() []ledger.Node { return a.nodes }

func (a *testApp) Origin(name string) (key ledger.PublicKey, turn ledger.Turn, ok bool) {
	i := slices.IndexFunc(a.nodes, func(n ledger.Node) bool { return n.Name == name })
	if i < 0 {
		return key, turn, false
	}
	a.with(func() { turn = a.turns[name] })
	return a.nodes[i].Key, turn, true
}

func (a *testApp) NextDue() (due ledger.Time, ok bool) {
	a.with(func() { due = a.due })
	return due, due != 0
}

func (a *testApp) Info(context.Context, *abcitypes.RequestInfo) (res *abcitypes.ResponseInfo, _ error) {
	a.with(func() {
		res = &abcitypes.ResponseInfo{LastBlockHeight: a.height, LastBlockAppHash: a.appHash()}
	})
	return res, nil
}

func (a *testApp) InitChain(context.Context, *abcitypes.RequestInitChain) (*abcitypes.ResponseInitChain, error) {
	return &abcitypes.ResponseInitChain{AppHash: new(testApp).appHash()}, nil
}

func (a *testApp) FinalizeBlock(_ context.Context, req *abcitypes.RequestFinalizeBlock) (*abcitypes.ResponseFinalizeBlock, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	res := &abcitypes.ResponseFinalizeBlock{}
	for _, tx := range req.Txs {
		res.TxResults = append(res.TxResults, &abcitypes.ExecTxResult{})
		if stamp, ok := ledger.ParseStamp(tx); ok && stamp >= a.due {
			a.due = 0
		}
		if batch, err := ledger.ParseBatch(tx); err == nil {
			if turn, ok := a.turns[batch.Node].After(&batch.BatchHeader); ok {
				a.turns[batch.Node] = turn
				a.applied = append(a.applied, batch.ID)
				a.hash = sha256.Sum256(append(a.hash[:], batch.ID[:]...))
			}
		}
	}
	a.prior, a.now = a.now, ledger.Commitment{Size: uint64(len(a.applied)), State: a.hash}
	a.height, res.AppHash, res.ValidatorUpdates = req.Height, a.appHash(), a.updates[req.Height]
	return res, nil
}

func (a *testApp) appHash() []byte {
	hash := a.now.AppHash()
	return hash[:]
}

func (a *testApp) Prior() (height uint64, prior ledger.Commitment) {
	a.with(func() { height, prior = uint64(a.height), a.prior })
	return height, prior
}

func (a *testApp) Commitment() (now ledger.Commitment) {
	a.with(func() { now = a.now })
	return now
}

func (a *testApp) order() (applied []ledger.Hash) {
	a.with(func() { applied = slices.Clone(a.applied) })
	return applied
}

func (a *testApp) lastHeight() (height int64) {
	a.with(func() { height = a.height })
	return height
}

type testNode struct {
	*Engine
	name string
	cfg  Config
	app  *testApp
	logs *observer.ObservedLogs
	turn ledger.Turn // after all that it has sent
}

type network struct {
	t     testing.TB
	nodes []*testNode
	sent  int
}

func testKey(i int) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte{byte(i)})
	return ed25519.NewKeyFromSeed(seed[:])
}

func testGenesis(validators, followers int) *ledger.Genesis {
	genesis := &ledger.Genesis{Format: ledger.Format, Time: time.Now()}
	for i := range validators + followers {
		genesis.Nodes = append(genesis.Nodes, ledger.Node{
			Name: fmt.Sprint("node", i), Key: ledger.PublicKeyOf(testKey(i)), Validator: i < validators,
		})
	}
	return genesis
}

// freeAddress draws from below the kernel's ephemeral ports, so that no outgoing
// connection can take the port while its node is down.
func freeAddress(t testing.TB, taken map[string]string) string {
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 10000+rand.N(20000))
		if _, twice := taken[address]; twice {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			taken[address] = ""
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}

// newNetwork configures nodes and starts none.
func newNetwork(t testing.TB, validators, followers int) *network {
	genesis := testGenesis(validators, followers)
	n, peers, taken := &network{t: t}, map[string]string{}, map[string]string{}
	for i, node := range genesis.Nodes {
		peers[node.Name] = freeAddress(t, taken)
		core, logs := observer.New(zap.InfoLevel)
		n.nodes = append(n.nodes, &testNode{name: node.Name, app: newTestApp(genesis.Nodes), logs: logs, cfg: Config{
			Dir: t.TempDir(), Genesis: genesis, Key: testKey(i), Listen: peers[node.Name], Peers: peers, Logger: zap.New(core),
		}})
	}
	t.Cleanup(func() {
		n.stop(n.running()...)
		if !t.Failed() {
			return
		}
		for _, node := range n.nodes {
			for _, entry := range node.logs.All() {
				t.Log(node.name, entry.Message, entry.ContextMap())
			}
		}
	})
	return n
}

func startNetwork(t testing.TB, validators int) *network {
	n := newNetwork(t, validators, 0)
	n.start(n.nodes...)
	return n
}

func (n *network) start(nodes ...*testNode) {
	n.t.Helper()
	for _, node := range nodes {
		var err error
		if node.Engine, err = Start(node.cfg, node.app); err != nil {
			n.t.Fatalf("start %s: %v", node.name, err)
		}
	}
}

func (n *network) stop(nodes ...*testNode) {
	n.t.Helper()
	for _, node := range nodes {
		if err := errors.Join(node.Stop(), node.Err()); err != nil {
			n.t.Errorf("stop %s: %v", node.name, err)
		}
		node.Engine = nil
	}
}

func (n *network) running() []*testNode {
	return slices.DeleteFunc(slices.Clone(n.nodes), func(node *testNode) bool { return node.Engine == nil })
}

// seal makes a node's next batch, of incompressible bytes.
func (n *network) seal(node *testNode, size int) *ledger.Batch {
	entries := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(n.sent)}).Read(entries)
	header := ledger.BatchHeader{Node: node.name, Epoch: node.turn.Epoch, Seq: node.turn.Next, Entries: 1}
	node.turn, _ = node.turn.After(&header)
	n.sent++
	return ledger.SealBatch(node.cfg.Genesis.ChainID(), node.cfg.Key, header, entries)
}

func (n *network) send(node *testNode, size int) { node.Send(n.seal(node, size)) }

// commit has the running nodes send a batch each, so many times over.
func (n *network) commit(times int) {
	n.t.Helper()
	for range times {
		for _, node := range n.running() {
			n.send(node, 100)
		}
		n.settle()
	}
}

// settle waits until every running node has applied all that was sent, in one order.
func (n *network) settle() {
	n.t.Helper()
	nodes := n.running()
	for _, node := range nodes {
		waitFor(n.t, node.name+" to apply every batch", func() bool { return len(node.app.order()) == n.sent })
		if !slices.Equal(node.app.order(), nodes[0].app.order()) {
			n.t.Fatalf("%s and %s applied batches in different orders", node.name, nodes[0].name)
		}
	}
}

// snapshot copies a directory and returns the copy.
func snapshot(t testing.TB, dir string) string {
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return copied
}

func waitFor(t testing.TB, what string, condition func() bool) {
	t.Helper()
	// Well short of idleInterval, whose block would hide a missed wake-up.
	for deadline := time.Now().Add(40 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
