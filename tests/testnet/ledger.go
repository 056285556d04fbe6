package testnet

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
)

// Head returns the node's newest block.
func (n *Node) Head(t testing.TB) *rpc.Head {
	t.Helper()
	head, err := n.RPC.GetCurrentBlockHeight(t.Context())
	must(t, err)
	return head
}

// Block waits until the node has the block at a height, and returns it.
func (n *Node) Block(t testing.TB, height uint64) *rpc.Block {
	t.Helper()
	var block *rpc.Block
	Eventually(t, func() (err error) {
		if block, err = n.RPC.GetBlock(t.Context(), height); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		return nil
	})
	return block
}

// Ledger returns every record that the node holds, having checked that they hash to its root.
// A node may be a block behind the others; after AssertSameRoot it has all that any of them had.
func (n *Node) Ledger(t testing.TB) []rpc.Record {
	t.Helper()
	head := n.Head(t)
	tree := (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)
	var records []rpc.Record
	var hasher ledger.Hasher
	for height := uint64(1); height <= head.Height; height++ {
		for _, record := range n.Block(t, height).Records {
			shown, err := record.Leaf()
			if err != nil {
				t.Fatal(err)
			}
			leaf := shown.Hash(&hasher)
			must(t, tree.Append(leaf[:], nil))
			records = append(records, record)
		}
	}
	root, err := tree.GetRootHash(nil)
	must(t, err)
	if !bytes.Equal(root, head.Root[:]) {
		t.Fatalf("%s: its %d records hash to %x, and its head is %+v", n.Name, len(records), root, head)
	}
	return records
}

// AssertSameRoot waits until every running node has the newest block that any of them has now,
// and requires that they agree on it, the log's size and root included.
func (nw *Network) AssertSameRoot(t testing.TB) {
	t.Helper()
	nodes := nw.Running()
	var height uint64
	for _, n := range nodes {
		height = max(height, n.Head(t).Height)
	}
	want := nodes[0].Block(t, height).Head
	for _, n := range nodes[1:] {
		if got := n.Block(t, height).Head; got != want {
			t.Fatalf("%s has %+v\n%s has %+v", nodes[0].Name, want, n.Name, got)
		}
	}
}
