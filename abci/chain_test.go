package abci_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"slices"
	"testing"
	"time"

	abcitypes "github.com/cometbft/cometbft/abci/types"

	"github.com/sealmq/sealmq/abci"
	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/store"
)

// chain feeds blocks to two replicas. The second restarts before every block, and must still reach the same hash.
type chain struct {
	t          *testing.T
	genesis    *ledger.Genesis
	keys       []ed25519.PrivateKey
	turns      []ledger.Turn
	replicas   [2]*replica
	height     int64
	now        time.Time
	appHash    []byte
	validators []abcitypes.ValidatorUpdate
	update     *session.Update // as node0 sees the last block
}

type replica struct {
	dir   string
	store *store.Store
	app   *abci.App
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newChain returns the chain of an open network.
func newChain(t *testing.T, contractSources ...string) *chain {
	return foundChain(t, true, contractSources)
}

// foundChain returns a chain on which four nodes have opened their first epoch.
func foundChain(t *testing.T, open bool, contractSources []string) *chain {
	c := &chain{t: t, now: time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC), turns: make([]ledger.Turn, 4)}
	c.genesis = &ledger.Genesis{Format: ledger.Format, Rules: contracts.RulesVersion, Time: c.now, Open: open, Contracts: contractSources}
	for i := range 4 {
		c.keys = append(c.keys, ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(i)}, ed25519.SeedSize)))
		c.genesis.Members = append(c.genesis.Members, ledger.Member{Name: member(i), Key: ledger.PublicKeyOf(memberKey(i))})
		c.genesis.Nodes = append(c.genesis.Nodes, ledger.Node{Name: name(i), Member: member(i), Key: ledger.PublicKeyOf(c.keys[i]), Validator: true})
	}
	c.replicas = [2]*replica{{dir: t.TempDir()}, {dir: t.TempDir()}}
	c.open(c.replicas[0], name(0), func(u *session.Update) { c.update = u })
	t.Cleanup(func() { c.replicas[0].store.Close() })
	c.block(c.opening(0), c.opening(1), c.opening(2), c.opening(3))
	return c
}

func name(node int) string   { return fmt.Sprintf("node%d", node) }
func member(node int) string { return fmt.Sprintf("org%d", node) }

func memberKey(i int) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(100 + i)}, ed25519.SeedSize))
}

func (c *chain) open(r *replica, self string, follow func(*session.Update)) {
	r.store = must(store.Open(r.dir))
	r.app = must(abci.New(r.store, c.genesis, self, follow))
}

func (c *chain) seal(node int, turn ledger.Turn, count int, encoded []byte) []byte {
	header := ledger.BatchHeader{Node: name(node), Epoch: turn.Epoch, Seq: turn.Next, Entries: count, Seed: ledger.Seed{byte(turn.Next)}}
	return ledger.SealBatch(c.genesis.ChainID(), c.keys[node], header, encoded).Tx
}

func (c *chain) opening(node int) []byte {
	epoch := c.turns[node].Epoch
	c.turns[node] = ledger.Turn{Epoch: epoch + 1, Next: 1}
	return c.seal(node, ledger.Turn{Epoch: epoch}, 0, nil)
}

// batch returns the node's next batch.
func (c *chain) batch(node int, entries ...*ledger.Entry) []byte {
	var encoded []byte
	for _, entry := range entries {
		encoded = entry.Append(encoded)
	}
	return c.raw(node, len(entries), encoded)
}

func (c *chain) raw(node, count int, encoded []byte) []byte {
	turn := c.turns[node]
	c.turns[node].Next++
	return c.seal(node, turn, count, encoded)
}

// block commits the transactions behind a stamp, and returns their codes.
func (c *chain) block(txs ...[]byte) []abci.Code {
	c.t.Helper()
	c.height++
	request := &abcitypes.RequestFinalizeBlock{Height: c.height, Time: c.genesis.Time, Txs: append([][]byte{ledger.StampTx(ledger.TimeOf(c.now))}, txs...)}
	c.open(c.replicas[1], name(1), func(*session.Update) {})
	var responses [2]*abcitypes.ResponseFinalizeBlock
	for i, r := range c.replicas {
		responses[i] = must(r.app.FinalizeBlock(c.t.Context(), request))
		must(r.app.Commit(c.t.Context(), nil))
	}
	if err := c.replicas[1].store.Close(); err != nil {
		c.t.Fatal(err)
	}
	if responses[0].String() != responses[1].String() {
		c.t.Fatalf("height %d: the restarted replica differs:\n%v\n%v", c.height, responses[0], responses[1])
	}
	c.appHash, c.validators = responses[0].AppHash, responses[0].ValidatorUpdates
	var codes []abci.Code
	for _, result := range responses[0].TxResults[1:] {
		codes = append(codes, abci.Code(result.Code))
	}
	return codes
}

// recorded describes the last block's records.
func (c *chain) recorded() []string {
	var lines []string
	for _, r := range c.update.Records {
		lines = append(lines, fmt.Sprintf("%s %s #%d %s %s", r.Kind, r.Topic, r.Seq, r.Payload, r.Verdict))
	}
	return lines
}

// statuses are those of node0's entries in the last block.
func (c *chain) statuses() []ledger.Status {
	var statuses []ledger.Status
	for _, receipt := range c.update.Receipts {
		for _, outcome := range receipt.Outcomes {
			statuses = append(statuses, outcome.Status)
		}
	}
	return statuses
}

func publish(node int, topic, payload string) *ledger.Entry {
	return &ledger.Entry{Kind: ledger.EntryPublish, Member: member(node), Topic: topic, Body: ledger.Body{Device: "device", Payload: []byte(payload)}}
}

func event(node int, conn uint64, e session.Event) *ledger.Entry {
	e.Member, e.Client, e.Conn = member(node), "device", conn
	return e.Entry()
}

func expect[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}
