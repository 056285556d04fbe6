package consensus

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger"
)

func testBatch(node int, epoch, seq uint64, entries int) *ledger.Batch {
	header := ledger.BatchHeader{Node: fmt.Sprint("node", node), Epoch: epoch, Seq: seq, Entries: entries}
	return ledger.SealBatch("chain", testKey(node), header, []byte("entries"))
}

// testPool expects batch 1/1 of node0 and of node1.
func testPool() *pool {
	app := newTestApp(testGenesis(2, 0).Nodes)
	app.turns = map[string]ledger.Turn{"node0": {Epoch: 1, Next: 1}, "node1": {Epoch: 1, Next: 1}}
	return newPool("chain", app, nil)
}

func TestPick(t *testing.T) {
	one := func(node int, epoch, seq uint64) *ledger.Batch { return testBatch(node, epoch, seq, 1) }
	full := func(seq uint64) *ledger.Batch { return testBatch(0, 1, seq, ledger.MaxBatchEntries) }
	for name, c := range map[string]struct {
		batches []*ledger.Batch
		room    int64 // in batches
		want    string
	}{
		"sorts and stops at a gap": {[]*ledger.Batch{one(0, 1, 4), one(0, 1, 2), one(0, 1, 1), one(0, 1, 2)}, 9, "node0:1/1 node0:1/2"},
		"nothing in turn":          {[]*ledger.Batch{one(0, 1, 2), one(0, 0, 1), one(1, 2, 1)}, 9, ""},
		"an opening voids":         {[]*ledger.Batch{one(0, 1, 1), one(0, 2, 1), one(0, 1, 0)}, 9, "node0:1/0 node0:2/1"},
		"origins alternate":        {[]*ledger.Batch{one(1, 1, 1), one(1, 1, 2), one(1, 1, 3), one(0, 1, 1)}, 3, "node1:1/1 node0:1/1 node1:1/2"},
		"the block's load":         {[]*ledger.Batch{full(1), full(2), full(3), full(4), full(5)}, 9, "node0:1/1 node0:1/2 node0:1/3 node0:1/4"},
	} {
		p := testPool()
		for _, batch := range c.batches {
			if err := p.receive(batch.Node, batch.Tx); err != nil {
				t.Fatal(err)
			}
		}
		var picked []string
		for _, tx := range p.pick(c.room * sizeInBlock(c.batches[0].Tx)) {
			batch, _ := ledger.ParseBatch(tx)
			picked = append(picked, fmt.Sprintf("%s:%d/%d", batch.Node, batch.Epoch, batch.Seq))
		}
		if got := strings.Join(picked, " "); got != c.want || p.ready() != (c.want != "") {
			t.Errorf("%s: picked %q with ready %t, want %q", name, got, p.ready(), c.want)
		}
	}
}

func TestPoolRefusesBadBatches(t *testing.T) {
	forged := testBatch(0, 1, 1, 1).Tx
	forged[len(forged)-1] ^= 1
	for name, tx := range map[string][]byte{"garbage": {1, 2, 3}, "another's": testBatch(1, 1, 1, 1).Tx, "forged": forged} {
		if p := testPool(); p.receive("node0", tx) == nil || p.ready() {
			t.Errorf("%s: the batch was taken", name)
		}
	}
}

func TestAReplacedKeyLosesItsBatches(t *testing.T) {
	p := testPool()
	if err := p.receive("node0", testBatch(0, 1, 0, 1).Tx); err != nil || !p.ready() {
		t.Fatalf("the opening was not taken: %v", err)
	}
	p.origins.(*testApp).nodes[0].Key = ledger.PublicKeyOf(testKey(9))
	if p.prune(); p.ready() {
		t.Error("an opening that can never be applied is still in its turn")
	}
}

func TestAFullQueueKeepsTheEarliest(t *testing.T) {
	p := testPool()
	for seq := uint64(2 * maxQueuedBatches); seq > 0; seq-- {
		p.add(testBatch(0, 1, seq, 1), ledger.PublicKeyOf(testKey(0)))
	}
	if queue := p.waiting("node0"); len(queue) != maxQueuedBatches || queue[0].Seq != 1 {
		t.Errorf("the queue holds %d batches from number %d", len(queue), queue[0].Seq)
	}
	if first, second := p.stuck("node0"), p.stuck("node0"); len(first) != 0 || len(second) != maxQueuedBatches {
		t.Errorf("%d batches were stuck at first sight, and %d at second", len(first), len(second))
	}
}
