package abci

import (
	"math"
	"slices"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Keys of the state. The charter, sessions, topics and contracts have theirs in their own packages.
const (
	originPrefix = "origin/" // then a node's name
	reshuffleKey = "validators-changed"
)

// origin is the replicated state of a node as a sender of batches.
type origin struct {
	name     string
	turn     ledger.Turn
	done     int       // the entries of the batch in turn that earlier blocks have applied
	rules    uint32    // the newest version that it says it has
	silences []silence // since its last batch
}

// silence is one validator's report that it does not hear the node.
type silence struct {
	reporter string
	at       ledger.Time
}

// silenceLifetime keeps reports from separate, short outages from adding up.
const silenceLifetime = 30 * time.Second

func (a *App) origin(name string) *origin {
	if a.origins[name] == nil {
		a.origins[name] = &origin{name: name}
	}
	return a.origins[name]
}

func (a *App) saveOrigin(o *origin) {
	b := wire.AppendUint(wire.AppendUint(wire.AppendUint(nil, o.turn.Epoch), o.turn.Next), o.rules)
	a.store.Set(originPrefix+o.name, wire.AppendList(wire.AppendUint(b, o.done), o.silences, func(s *silence, b []byte) []byte {
		return wire.AppendUint(wire.AppendBytes(b, s.reporter), s.at)
	}))
}

func (a *App) loadOrigins() error {
	err := ledger.ReadState(a.store, reshuffleKey, func(_ string, r *wire.Reader) error {
		a.reshuffle = r.Uint()
		return nil
	})
	if err != nil {
		return err
	}
	return ledger.ReadState(a.store, originPrefix, func(name string, r *wire.Reader) error {
		o := a.origin(name)
		o.turn, o.rules = ledger.Turn{Epoch: r.Uint(), Next: r.Uint()}, uint32(r.Uint())
		o.done = int(r.UintUpTo(ledger.MaxBatchEntries))
		o.silences = wire.ReadList(r, math.MaxInt, func(s *silence, r *wire.Reader) { s.reporter, s.at = r.Text(), ledger.ReadTime(r) })
		return nil
	})
}

// closeEpoch voids a node's batches and ends its connections, until it opens a new one.
func (a *App) closeEpoch(o *origin) {
	o.turn.Next, o.silences = 0, nil
	a.sessions.EndEpoch(o.name)
	a.saveOrigin(o)
}

// reportSilence closes a node's epoch once f+1 validators, so at least one honest one, miss it.
func (a *App) reportSilence(reporter *origin, entry *ledger.Entry) ledger.Status {
	charter := a.clerk.Charter()
	node, known := charter.Nodes[entry.Node]
	if !charter.Nodes[reporter.name].Validator || !known || node.Name == reporter.name {
		return ledger.Invalid
	}
	silent := a.origin(node.Name)
	if silent.turn.Epoch != entry.Epoch || silent.turn.Next == 0 {
		return ledger.Stale
	}
	silent.silences = append(slices.DeleteFunc(silent.silences, func(s silence) bool {
		return s.reporter == reporter.name || s.at.Add(silenceLifetime) < a.block.now
	}), silence{reporter.name, a.block.now})
	if a.saveOrigin(silent); len(silent.silences) > (len(charter.Validators())-1)/3 {
		a.closeEpoch(silent)
	}
	return ledger.Applied
}

// view is what other goroutines may know of the last committed block.
type view struct {
	charter *governance.Charter
	nodes   []ledger.Node
	turns   map[string]ledger.Turn
	due     ledger.Time
}

func (a *App) publishView() {
	v := &view{charter: a.clerk.Charter(), turns: make(map[string]ledger.Turn, len(a.origins))}
	if last := a.committed.Load(); last != nil && last.charter == v.charter {
		v.nodes = last.nodes
	} else {
		v.nodes = v.charter.NodeList()
	}
	for name, o := range a.origins {
		v.turns[name] = o.turn
	}
	v.due = min(a.clerk.Contracts().NextDue(), a.sessions.NextDue())
	a.committed.Store(v)
}

// Charter returns the charter as last committed. It is another pointer after each act.
func (a *App) Charter() *governance.Charter { return a.committed.Load().charter }

// Nodes returns the network's nodes, by name. The caller must not change them.
func (a *App) Nodes() []ledger.Node { return a.committed.Load().nodes }

// Origin returns a node's key and which of its batches is due.
func (a *App) Origin(name string) (ledger.PublicKey, ledger.Turn, bool) {
	v := a.committed.Load()
	node, known := v.charter.Nodes[name]
	return node.Key, v.turns[name], known
}

// NextDue returns the ledger time at which a block is needed even if no batch arrives.
func (a *App) NextDue() (ledger.Time, bool) {
	due := a.committed.Load().due
	return due, due != agenda.Never
}
