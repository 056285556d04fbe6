package abci

import (
	"errors"
	"fmt"
	"slices"

	abcitypes "github.com/cometbft/cometbft/abci/types"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// reshuffleDelay is how many heights CometBFT takes to put a change of validators into effect.
const reshuffleDelay = 2

// enact records an act and carries out what it means for consensus.
func (a *App) enact(from *origin, file []byte) ledger.Outcome {
	if a.overworked() {
		return ledger.Outcome{Status: ledger.Denied, Refusal: errors.New("the block had no room for the act; submit it again")}
	}
	a.sessions.Settle()
	before := a.clerk.Charter()
	record, err := a.clerk.Enact(from.name, file, func(next *governance.Charter) error { return a.checkSurvives(before, next) })
	if err != nil {
		return ledger.Outcome{Status: ledger.Denied, Refusal: err}
	}
	after := a.clerk.Charter()
	for _, node := range before.NodeList() {
		if after.Nodes[node.Name].Key != node.Key {
			a.origin(node.Name).rules = 0
			a.closeEpoch(a.origin(node.Name))
		}
	}
	for member := range before.Members {
		if !(sessionChain{a}).HasRealm(member) {
			a.sessions.EndRealm(member)
		}
	}
	if updates := validatorUpdates(before, after); len(updates) > 0 {
		a.block.validators, a.reshuffle = updates, a.block.height
		a.store.Set(reshuffleKey, wire.AppendUint(nil, a.reshuffle))
	}
	return ledger.Outcome{Record: record}
}

func validatorUpdates(before, after *governance.Charter) (updates []abcitypes.ValidatorUpdate) {
	for power, sets := range [2][2]*governance.Charter{{before, after}, {after, before}} {
		for _, node := range sets[0].Validators() {
			if other := sets[1].Nodes[node.Name]; !other.Validator || other.Key != node.Key {
				updates = append(updates, abcitypes.Ed25519ValidatorUpdate(node.Key[:], int64(power)*ledger.VotingPower))
			}
		}
	}
	return updates
}

// checkSurvives refuses an act after which the chain could not go on.
func (a *App) checkSurvives(before, after *governance.Charter) error {
	if after.Rules != before.Rules {
		if i := slices.IndexFunc(after.Validators(), func(n ledger.Node) bool { return a.origin(n.Name).rules < after.Rules }); i >= 0 {
			return fmt.Errorf("validator %s has not yet run a release with rules version %d; every validator must before it starts", after.Validators()[i].Name, after.Rules)
		}
	}
	if len(validatorUpdates(before, after)) > 0 && a.reshuffle > 0 && a.block.height < a.reshuffle+reshuffleDelay {
		return errors.New("the last change of validators is still taking effect; submit the act again")
	}
	return governance.CheckQuorum(before, after, func(node string) bool { return a.origin(node).turn.Next != 0 })
}
