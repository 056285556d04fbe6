package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/ledger/proof"
)

// View is the verified checkpoint that one node, or a saved audit, has shown.
type View struct {
	Name       string
	Checkpoint *Signed
}

// Fork reports two checkpoints, both properly signed, that cannot be of one ledger.
type Fork struct{ Older, Newer View }

func (f *Fork) Error() string {
	var text strings.Builder
	text.WriteString("the ledger has forked: the validators signed two histories that contradict each other.")
	for _, view := range []View{f.Older, f.Newer} {
		c := view.Checkpoint
		fmt.Fprintf(&text, " %s has %d records with the root %s at height %d.", view.Name, c.Size, c.Root, c.Height())
	}
	var both []string
	for _, signer := range f.Older.Checkpoint.Signers {
		if slices.Contains(f.Newer.Checkpoint.Signers, signer) {
			both = append(both, signer.String())
		}
	}
	if len(both) > 0 {
		fmt.Fprintf(&text, " Both are signed by %s.", strings.Join(both, ", "))
	}
	text.WriteString(" Keep both checkpoints as evidence, and tell the members")
	return text.String()
}

// checkExtends checks that two views are of one ledger. The node serves the longer view, which has no fewer records than the other.
func checkExtends(ctx context.Context, node Node, shorter, longer View) error {
	a, b := shorter.Checkpoint, longer.Checkpoint
	switch {
	case a.Height() == b.Height() && a.Commitment() != b.Commitment(), a.Size == b.Size && a.Root != b.Root:
		return &Fork{shorter, longer}
	case a.Size == b.Size:
		return nil
	case a.Height() > b.Height():
		return &Fork{longer, shorter} // the ledger shrank
	}
	consistency, err := node.GetConsistencyProof(ctx, a.Size, b.Size)
	if err != nil {
		return node.noAnswer("a consistency proof", err)
	}
	if consistency.Verify(a.Checkpoint, b.Checkpoint) == nil {
		return nil
	}
	// A failed proof alone accuses no validator. The root that the longer ledger provably had at that size does.
	leaf, s, err := reader{node: node, signed: b}.leaf(ctx, a.Size-1)
	if err == nil {
		prefix := proof.Stretch{From: s.From, Until: s.Until, Before: s.Before}
		if root, err := prefix.Root([]proof.Leaf{*leaf}, a.Size); err == nil && root != a.Root {
			return &Fork{shorter, longer}
		}
	}
	return fmt.Errorf("%s gave a false proof that its %d records extend the %d of %s: it is lying or damaged, so ask another node", node.Name, b.Size, a.Size, shorter.Name)
}
