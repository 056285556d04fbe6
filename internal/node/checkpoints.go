package node

import (
	"context"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// Checkpoint returns the newest signed checkpoint, waiting until it covers minSize records.
// It is shared, and must not be changed.
func (n *Node) Checkpoint(ctx context.Context, minSize uint64) (*proof.Checkpoint, error) {
	return n.engine.Checkpoint(ctx, n.store, minSize)
}

// Validators lists the network's nodes as this one sees them now.
func (n *Node) Validators() []ledger.ValidatorStatus { return n.engine.Nodes() }
