package governance

import (
	"fmt"
	"slices"

	"github.com/sealmq/sealmq/ledger"
)

// CheckQuorum refuses a change of validators unless the nodes that are running, and that it leaves their keys,
// are a quorum of both the old validators, who decide one more block, and the new.
func CheckQuorum(before, after *Charter, running func(node string) bool) error {
	old, next := before.Validators(), after.Validators()
	if slices.EqualFunc(old, next, func(a, b ledger.Node) bool { return a.Key == b.Key }) {
		return nil
	}
	for _, validators := range [][]ledger.Node{old, next} {
		var absent []string
		for _, n := range validators {
			if was, known := before.Nodes[n.Name]; !known || was.Key != after.Nodes[n.Name].Key || !running(n.Name) {
				absent = append(absent, n.Name)
			}
		}
		if present := len(validators) - len(absent); 3*present <= 2*len(validators) {
			return fmt.Errorf("the act would halt the network: without %s, only %d of %d validators could vote. "+
				"Start any that are down. Add a new node as a follower and make it a validator once it runs; make a validator a follower before you remove it or replace its key",
				absent, present, len(validators))
		}
	}
	return nil
}
