package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// Auditor checks a whole ledger, and on each later run what has been added. It is for one goroutine.
// Its memory grows with the topics, the contracts' state and the largest block, and not with the records.
type Auditor struct {
	// Progress, if set, is told how many of the ledger's records have been checked.
	Progress func(done, total uint64)

	network *Network
	replay  *replay
	signed  *Signed // covers all that the replay has checked; nil at first
	failure error
}

// NewAuditor returns an auditor that starts at record 0.
func NewAuditor(network *Network) (*Auditor, error) {
	replay, err := newReplay(network.Genesis, position{Time: ledger.TimeOf(network.Genesis.Time), State: ledger.MemoryState{}})
	return &Auditor{network: network, replay: replay}, err
}

// Report describes a ledger that holds.
type Report struct {
	View           // the checkpoint, and the node that the records came from
	Tally  Tally   // of the whole ledger
	Before uint64  // the records that earlier runs had checked
	Views  []View  // of every node that answered; all agree
	Silent []error // why each other node could not be compared
}

// Run compares the nodes' checkpoints with each other and with the last run's, and checks the
// records up to the longest. After any error but ErrNoAnswer or the context's, the auditor is spent.
func (a *Auditor) Run(ctx context.Context, nodes ...Node) (*Report, error) {
	if a.failure != nil {
		return nil, a.failure
	}
	report, err := a.run(ctx, nodes)
	if err != nil && !errors.Is(err, ErrNoAnswer) && !errors.Is(err, ctx.Err()) {
		a.failure = err
	}
	return report, err
}

func (a *Auditor) run(ctx context.Context, nodes []Node) (*Report, error) {
	report := &Report{Before: a.replay.Tally.Records}
	var longest Node
	for _, node := range nodes {
		signed, err := node.checkpoint(ctx, a.network)
		if errors.Is(err, ErrNoAnswer) {
			report.Silent = append(report.Silent, err)
			continue
		} else if err != nil {
			return nil, err
		}
		view := View{node.Name, signed}
		if report.Views = append(report.Views, view); report.Checkpoint == nil || signed.Size > report.Checkpoint.Size {
			longest, report.View = node, view
		}
	}
	if report.Checkpoint == nil {
		return nil, cmp.Or(errors.Join(report.Silent...), errors.New("there is no node to ask"))
	}
	views := report.Views
	if a.signed != nil {
		earlier := View{"the earlier audit", a.signed}
		if now := report.Checkpoint; now.Size < a.signed.Size {
			if now.Height() >= a.signed.Height() {
				return nil, &Fork{earlier, report.View}
			}
			return nil, fmt.Errorf("%w from %s for the %d records of the earlier audit: it shows only %d, so it is behind, or has lost or is hiding records",
				ErrNoAnswer, longest.Name, a.signed.Size, now.Size)
		}
		views = append(slices.Clip(views), earlier)
	}
	for _, view := range views {
		if err := checkExtends(ctx, longest, view, report.View); err != nil {
			return nil, err
		}
	}
	a.signed = report.Checkpoint
	if err := a.catchUp(ctx, longest); err != nil {
		return nil, err
	}
	report.Tally = a.replay.Tally
	return report, nil
}

// catchUp replays the records from the last whole block that was checked up to the checkpoint.
func (a *Auditor) catchUp(ctx context.Context, node Node) error {
	r := a.replay
	r.block = r.block[:0]
	err := reader{node: node, signed: a.signed}.stream(ctx, r.Tally.Records, a.signed.Size, func(leaves []proof.Leaf) error {
		var withheld error
		for i := 0; i < len(leaves) && node.owesBodies(a.network); i++ {
			if leaves[i].Withheld {
				withheld, leaves = withheldFault(node, leaves[i].Index), leaves[:i]
			}
		}
		if err := cmp.Or(r.add(leaves, a.signed), withheld); err != nil {
			return err
		}
		if a.Progress != nil {
			a.Progress(r.Tally.Records, a.signed.Size)
		}
		return nil
	})
	if err == nil {
		return r.finish(a.signed)
	}
	if _, isFault := errors.AsType[*Fault](err); isFault {
		return cmp.Or(r.checkBlock(a.signed, false), err) // the records in hand come before it
	}
	return err
}
