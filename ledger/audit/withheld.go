package audit

import (
	"slices"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/topic"
)

// blind takes out of force each contract that judged a withheld message of the block, since its state is
// unknown from then on. One rejection undoes every contract's changes, so that spreads through shared records.
func (r *replay) blind(block []proof.Leaf) error {
	before := len(r.Tally.Blinded)
	for count := -1; count != len(r.Tally.Blinded); {
		count = len(r.Tally.Blinded)
		for i := range block {
			if leaf := &block[i]; (leaf.Withheld && !isOutput(leaf.Kind)) || r.unjudged(leaf) {
				r.blindTo(&leaf.Header)
			}
		}
	}
	if len(r.Tally.Blinded) == before {
		return nil
	}
	return r.clerk.Suspend(r.Tally.Blinded)
}

func (r *replay) blindTo(h *ledger.Header) {
	timed := h.Kind == ledger.KindDeadline
	r.takeOut(func(c *contracts.Contract) bool {
		concerned := slices.ContainsFunc(h.Checks, func(check ledger.Check) bool { return check.Contract == c.Name }) ||
			slices.ContainsFunc(c.Topics, func(filter string) bool { return topic.Match(filter, h.Topic) })
		timed = timed || (concerned && hasDeadlines(c))
		return concerned
	})
	// All deadlines wait in one queue, so unknown ones move the others' records.
	if timed {
		r.takeOut(hasDeadlines)
	}
}

// blindSuccessors takes out each contract on the topics of a blinded one, which may have left a payload there as previous.
func (r *replay) blindSuccessors() error {
	before := len(r.Tally.Blinded)
	if before == 0 {
		return nil
	}
	for _, v := range r.clerk.Charter().Contracts() {
		if !v.InForce && slices.Contains(r.Tally.Blinded[:before], v.Name) {
			r.takeOut(func(c *contracts.Contract) bool { return c.UsesPrevious() && slices.ContainsFunc(v.Topics, c.Touches) })
		}
	}
	if len(r.Tally.Blinded) == before {
		return nil
	}
	return r.clerk.Suspend(r.Tally.Blinded)
}

func hasDeadlines(c *contracts.Contract) bool { return len(c.Outline().Deadlines) > 0 }

func (r *replay) takeOut(blinded func(*contracts.Contract) bool) {
	for _, f := range r.clerk.Running() {
		if name := f.Contract.Name; !slices.Contains(r.Tally.Blinded, name) && blinded(f.Contract) {
			r.Tally.Blinded = append(r.Tally.Blinded, name)
		}
	}
}

// unjudged reports whether a record's verdict is that of a blinded contract.
func (r *replay) unjudged(leaf *proof.Leaf) bool {
	return len(r.Tally.Blinded) > 0 &&
		slices.ContainsFunc(leaf.Checks, func(c ledger.Check) bool { return slices.Contains(r.Tally.Blinded, c.Contract) })
}

// asRecorded returns a draft that is not retained if it was rejected, since a blinded contract cannot reject it again.
func asRecorded(leaf *proof.Leaf) *ledger.Record {
	draft := leaf.Record
	draft.Retain = draft.Retain && draft.Verdict != ledger.Rejected
	return &draft
}
