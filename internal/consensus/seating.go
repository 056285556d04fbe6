package consensus

import (
	"slices"

	abcitypes "github.com/cometbft/cometbft/abci/types"
	sm "github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"

	"github.com/sealmq/sealmq/ledger"
)

// seating is who takes part after one committed block. It never changes.
//
// An act in block H changes the nodes at once, but the old validators still decide H+1.
type seating struct {
	height int64
	nodes  []ledger.Node
	voting []ledger.PublicKey // the validators of the next block
	next   []ledger.PublicKey // and of the one after

	key    ledger.PublicKey // this node's
	self   string           // the name under which nodes lists key, or ""
	seated bool             // key is listed, or is known to have been
}

func firstSeating(cfg Config, nodes []ledger.Node, state sm.State) *seating {
	s := &seating{
		height: state.LastBlockHeight, voting: keysOf(state.Validators), next: keysOf(state.NextValidators), key: ledger.PublicKeyOf(cfg.Key),
	}
	s.list(cfg.Genesis.Nodes)
	s.list(nodes)
	return s
}

func keysOf(set *types.ValidatorSet) (keys []ledger.PublicKey) {
	for _, v := range set.Validators {
		keys = append(keys, ledger.PublicKey(v.PubKey.Bytes()))
	}
	return keys
}

func (s *seating) list(nodes []ledger.Node) {
	s.nodes = nodes
	s.self = s.nameOf(s.key)
	s.seated = s.seated || s.self != ""
}

// after returns the seating that follows one more block.
func (s *seating) after(nodes []ledger.Node, updates []abcitypes.ValidatorUpdate) *seating {
	after := *s
	after.height, after.voting = s.height+1, s.next
	for _, update := range updates {
		key := ledger.PublicKey(update.PubKey.GetEd25519())
		after.next = slices.DeleteFunc(slices.Clone(after.next), func(other ledger.PublicKey) bool { return other == key })
		if update.Power > 0 {
			after.next = append(after.next, key)
		}
	}
	after.list(nodes)
	return &after
}

func (s *seating) nameOf(key ledger.PublicKey) string {
	for _, node := range s.nodes {
		if node.Key == key {
			return node.Name
		}
	}
	return ""
}

// votes reports whether the named node is a validator of either of the next two blocks.
func (s *seating) votes(name string) bool {
	i := slices.IndexFunc(s.nodes, func(n ledger.Node) bool { return n.Name == name })
	return i >= 0 && (slices.Contains(s.voting, s.nodes[i].Key) || slices.Contains(s.next, s.nodes[i].Key))
}

// faulty is how many of the validators may lie.
func faulty(validators []ledger.PublicKey) int { return (len(validators) - 1) / 3 }
