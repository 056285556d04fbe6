package abci

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
	"github.com/sealmq/sealmq/ledger/wire"
)

// node is the replicated state of one server.
type node struct {
	ledger.Node
	turn     ledger.Turn
	silences []silence // since its last batch
}

// silence is one validator's report that it does not hear the node.
type silence struct {
	reporter string
	at       ledger.Time
}

// silenceLifetime keeps reports from separate, short outages from adding up.
const silenceLifetime = 30 * time.Second

func (a *App) saveNode(n *node) {
	b := wire.AppendFlags(append(wire.AppendBytes(nil, n.Member), n.Key[:]...), n.Validator)
	b = wire.AppendUint(wire.AppendUint(b, n.turn.Epoch), n.turn.Next)
	a.store.Set(nodePrefix+n.Name, wire.AppendList(b, n.silences, func(s *silence, b []byte) []byte {
		return wire.AppendUint(wire.AppendBytes(b, s.reporter), s.at)
	}))
}

func readNode(name string, r *wire.Reader) *node {
	n := &node{Node: ledger.Node{Name: name, Member: r.Text()}}
	copy(n.Key[:], r.Fixed(len(n.Key)))
	r.Flags(&n.Validator)
	n.turn = ledger.Turn{Epoch: r.Uint(), Next: r.Uint()}
	n.silences = wire.ReadList(r, math.MaxInt, func(s *silence, r *wire.Reader) { s.reporter, s.at = r.Text(), ledger.ReadTime(r) })
	return n
}

// reportSilence closes a node's epoch once f+1 validators, so at least one honest one, miss it.
func (a *App) reportSilence(reporter *node, entry *ledger.Entry) ledger.Status {
	silent := a.nodes[entry.Node]
	if !reporter.Validator || silent == nil || silent == reporter {
		return ledger.Invalid
	}
	if silent.turn.Epoch != entry.Epoch || silent.turn.Next == 0 {
		return ledger.Stale
	}
	silent.silences = append(slices.DeleteFunc(silent.silences, func(s silence) bool {
		return s.reporter == reporter.Name || s.at.Add(silenceLifetime) < a.block.now
	}), silence{reporter.Name, a.block.now})
	if len(silent.silences) > a.tolerated() {
		silent.turn.Next, silent.silences = 0, nil
		a.sessions.EndEpoch(silent.Name)
	}
	a.saveNode(silent)
	return ledger.Applied
}

// tolerated is f: how many validators may be faulty.
func (a *App) tolerated() int {
	validators := 0
	for _, n := range a.nodes {
		if n.Validator {
			validators++
		}
	}
	return (validators - 1) / 3
}

// view is what other goroutines may know of the last committed block.
type view struct {
	nodes map[string]node
	due   ledger.Time
}

func (a *App) publishView() {
	v := &view{nodes: make(map[string]node, len(a.nodes))}
	for name, n := range a.nodes {
		v.nodes[name] = node{Node: n.Node, turn: n.turn}
	}
	v.due = min(a.notary.Contracts().NextDue(), a.sessions.NextDue())
	a.committed.Store(v)
}

// Nodes returns the network's nodes, by name.
func (a *App) Nodes() []ledger.Node {
	var nodes []ledger.Node
	for _, n := range a.committed.Load().nodes {
		nodes = append(nodes, n.Node)
	}
	slices.SortFunc(nodes, func(x, y ledger.Node) int { return cmp.Compare(x.Name, y.Name) })
	return nodes
}

// Origin returns a node's key and which of its batches is due.
func (a *App) Origin(name string) (ledger.PublicKey, ledger.Turn, bool) {
	n, ok := a.committed.Load().nodes[name]
	return n.Key, n.turn, ok
}

// NextDue returns the ledger time at which a block is needed even if no batch arrives.
func (a *App) NextDue() (ledger.Time, bool) {
	v := a.committed.Load()
	return v.due, v.due != agenda.Never
}
