package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
)

// submit orders an entry that is to make a record, and waits for it.
func (n *Node) submit(ctx context.Context, entry *ledger.Entry) (ledger.Outcome, error) {
	settled := make(chan ledger.Outcome, 1)
	if err := n.outbox.Submit(ctx, entry, ledger.WaiterFunc(func(o ledger.Outcome) { settled <- o }), 0); err != nil {
		return ledger.Outcome{}, err
	}
	select {
	case o := <-settled:
		switch {
		case o.Refusal != nil:
			return o, fmt.Errorf("%w: %w", ledger.ErrRefused, o.Refusal)
		case o.Status == ledger.Denied:
			return o, fmt.Errorf("%w: %s has no right to publish on this topic", ledger.ErrRefused, entry.Member)
		case o.Record == nil:
			return o, errors.New("it was not recorded, because this node lost touch with the network: send it again")
		}
		return o, nil
	case <-ctx.Done():
		return ledger.Outcome{}, ctx.Err()
	}
}

// Charter returns the charter as last committed.
func (n *Node) Charter() *governance.Charter { return n.app.Charter() }

// ReviewAct says how an act stands. An error means that no approval could make it take effect now.
func (n *Node) ReviewAct(file []byte) (governance.Standing, error) {
	act, err := governance.ParseAct(file)
	if err != nil {
		return governance.Standing{}, err
	}
	charter := n.Charter()
	next, standing, err := charter.Review(act, ledger.TimeOf(time.Now()))
	if err != nil {
		return standing, err
	}
	// The validators learn of a dead node only after half a minute. This node knows sooner.
	nodes := n.Validators()
	return standing, governance.CheckQuorum(charter, next, func(name string) bool {
		return slices.ContainsFunc(nodes, func(v ledger.ValidatorStatus) bool { return v.Name == name && v.Online })
	})
}

// SubmitAct puts an approved act in force, and returns its record.
func (n *Node) SubmitAct(ctx context.Context, file []byte) (*ledger.Record, error) {
	standing, err := n.ReviewAct(file)
	if err == nil {
		err = standing.Shortfall()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ledger.ErrRefused, err)
	}
	outcome, err := n.submit(ctx, &ledger.Entry{Kind: ledger.EntryAct, Event: file})
	return outcome.Record, err
}
