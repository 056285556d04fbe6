package audit

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

// Tally counts the records that an audit has checked.
type Tally struct {
	Records  uint64 `json:"records"`
	Flagged  uint64 `json:"flagged"`
	Rejected uint64 `json:"rejected"`
	Withheld uint64 `json:"withheld"`
	// Unjudged counts the records whose verdicts could not be reached again, since they are of Blinded contracts.
	Unjudged uint64 `json:"unjudged"`
	// Blinded names the contracts whose state has depended on a withheld body.
	Blinded []string `json:"blinded"`
}

// position is how far a replay has come, and all that it needs to go on.
type position struct {
	Tally  Tally              `json:"tally"`
	Height uint64             `json:"height"` // of the last record
	Time   ledger.Time        `json:"time"`   // that no later record may precede
	State  ledger.MemoryState `json:"state"`
}

// replay writes the ledger again from its messages, a block at a time, and compares.
type replay struct {
	position
	clerk       *governance.Clerk
	sawWithheld bool // in this run

	block  []proof.Leaf // read, and not yet checked
	hasher ledger.Hasher
}

func newReplay(genesis *ledger.Genesis, from position) (r *replay, err error) {
	r = &replay{position: from}
	if r.clerk, err = governance.NewClerk(r.State, genesis); err != nil || len(r.Tally.Blinded) == 0 {
		return r, err
	}
	return r, r.clerk.Suspend(r.Tally.Blinded)
}

// add takes the next leaves, and checks each block that they complete.
func (r *replay) add(leaves []proof.Leaf, signed *Signed) error {
	for i := range leaves {
		if len(r.block) > 0 && leaves[i].Height != r.block[0].Height {
			if err := r.checkBlock(signed, true); err != nil {
				return err
			}
		}
		r.block = append(r.block, leaves[i])
	}
	return nil
}

// finish checks the last block under a checkpoint, and that no record is missing after it.
func (r *replay) finish(signed *Signed) error {
	if err := r.checkBlock(signed, true); err != nil {
		return err
	}
	if r.Tally.Records == 0 {
		return signedFault(0, "the founding record %s is missing", ledger.GenesisTopic)
	}
	if err := r.checkValidators(signed, uint64(signed.Height())); err != nil {
		return err
	}
	now := ledger.TimeOf(signed.Time)
	if now <= r.Time {
		return nil
	}
	// A later block made no record, so no deadline can have been due in it.
	r.Time = now
	r.clerk.Begin(ledger.Block{Time: now, First: r.Tally.Records}, 0)
	due, err := r.clerk.End()
	if err == nil && len(due) > 0 {
		return missing(&due[0])
	}
	return err
}

// checkBlock checks the leaves in hand. Unless they are a whole block it only looks for a fault, and the replay cannot go on.
func (r *replay) checkBlock(signed *Signed, whole bool) error {
	leaves := r.block
	if len(leaves) == 0 {
		return nil
	}
	r.block = r.block[:0]
	defer clear(leaves)
	first := leaves[0].Header
	if err := r.checkPlace(&first, signed); err != nil {
		return signedFault(first.Index, "%v", err)
	}
	if err := r.checkValidators(signed, first.Height); err != nil {
		return err
	}
	if err := r.blind(leaves); err != nil {
		return err
	}

	var refused error
	r.clerk.Begin(ledger.Block{Height: first.Height, Time: first.Time, First: first.Index}, len(leaves))
	for i := range leaves {
		err := r.enter(&leaves[i], first.Time)
		if err == nil && leaves[i].Kind == ledger.KindAct { // it may have brought a contract that judges withheld messages
			err = errors.Join(r.blindSuccessors(), r.blind(leaves[i:]))
		}
		if errors.Is(err, errActWithheld) {
			return fmt.Errorf("record %d: %w", leaves[i].Index, err)
		} else if err != nil {
			// An earlier record may still turn out to be the first bad one.
			refused, leaves, whole = signedFault(leaves[i].Index, "%v", err), leaves[:i], false
			break
		}
	}
	made, err := r.clerk.End()
	if err != nil {
		return err
	}
	for i := range min(len(leaves), len(made)) {
		if err := r.compare(&leaves[i], &made[i]); err != nil {
			return err
		}
		r.count(&leaves[i])
	}
	switch {
	case !whole:
		return refused
	case len(made) > len(leaves):
		return missing(&made[len(leaves)])
	case len(made) < len(leaves):
		return invented(&leaves[len(made)])
	}
	r.Height, r.Time = first.Height, first.Time
	return nil
}

// checkPlace checks a block's height and time against the block before it and the checkpoint.
func (r *replay) checkPlace(h *ledger.Header, signed *Signed) error {
	switch {
	case h.Index == 0 && h.Height != 1:
		return fmt.Errorf("its height is %d, and the ledger starts at 1", h.Height)
	case h.Height <= r.Height:
		return fmt.Errorf("its height is %d, and block %d was already complete", h.Height, r.Height)
	case h.Height >= uint64(signed.Height()):
		return fmt.Errorf("its height is %d, and the checkpoint covers only the blocks before %d", h.Height, signed.Height())
	case h.Time < r.Time:
		return backdated(h.Time, r.Time)
	case h.Time > ledger.TimeOf(signed.Time):
		return fmt.Errorf("its time %s is after the checkpoint's, %s", stamp(h.Time), stamp(ledger.TimeOf(signed.Time)))
	}
	return nil
}

// checkValidators checks the signed headers after the last record's block and up to a height. Each must name
// the charter's validators as its next ones, so that validators cannot choose their successors without the members.
func (r *replay) checkValidators(signed *Signed, upTo uint64) error {
	for i := range len(signed.Changes) + 1 {
		h := &signed.Signed.Header
		if i < len(signed.Changes) {
			h = &signed.Changes[i].Header
		}
		if height := uint64(h.Height); r.Height < height && height <= upTo && !bytes.Equal(h.NextValidatorsHash, votersHash(r.clerk.Charter().NodeList())) {
			return signedFault(r.Tally.Records, "the validators that the header at height %d names before it are not those that the acts give", height)
		}
	}
	return nil
}

func backdated(at, reached ledger.Time) error {
	return fmt.Errorf("its time %s goes back from %s", stamp(at), stamp(reached))
}

func stamp(t ledger.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// enter gives the clerk whatever a record stands for. This is where records are told apart by kind.
func (r *replay) enter(leaf *proof.Leaf, now ledger.Time) error {
	if leaf.Time != now {
		return fmt.Errorf("its time %s is not its block's, %s", stamp(leaf.Time), stamp(now))
	}
	switch leaf.Kind {
	case ledger.KindPublish, ledger.KindWill:
		return r.enterMessage(leaf)
	case ledger.KindEmit, ledger.KindDeadline:
		if r.unjudged(leaf) {
			r.clerk.Number(asRecorded(leaf))
		}
		return nil // otherwise the clerk must make it unasked
	case ledger.KindGenesis, ledger.KindContract:
		return nil // likewise
	case ledger.KindAct:
		if leaf.Withheld {
			return errActWithheld
		}
		if _, err := r.clerk.Enact(leaf.Node, leaf.Payload, nil); err != nil {
			return fmt.Errorf("it is an act that could not take effect: %w", err)
		}
		return nil
	default:
		return fmt.Errorf("its kind is %s; if the members run a later release, audit with that", leaf.Kind)
	}
}

var errActWithheld = errors.New("the node withholds an act, without which nothing after it can be checked; audit as a user who may read $ledger/#")

func (r *replay) enterMessage(leaf *proof.Leaf) error {
	if leaf.Kind == ledger.KindWill && !leaf.Withheld && leaf.Received != leaf.Time {
		return errors.New("it is a will whose time of receipt is not its ledger time")
	}
	if err := ledger.CheckMessage(leaf.Topic, &leaf.Body); err != nil {
		return fmt.Errorf("no validator may record it: %w", err)
	}
	var made *ledger.Record
	// A withheld message may have used up a device's counter.
	if r.sawWithheld = r.sawWithheld || leaf.Withheld; r.sawWithheld || r.Tally.Withheld > 0 {
		made = r.clerk.Believe(asRecorded(leaf))
	} else {
		made = r.clerk.Publish(&leaf.Record)
	}
	if made != nil {
		return nil
	}
	charter := r.clerk.Charter()
	switch node, known := charter.Nodes[leaf.Node]; {
	case !known:
		return fmt.Errorf("it is attested by %q, which is not a node of the network", leaf.Node)
	case !charter.SpeaksFor(leaf.Node, leaf.Member):
		return fmt.Errorf("it is in the name of %q, and its node %s speaks only for %s and the members that name it", leaf.Member, leaf.Node, node.Member)
	}
	return fmt.Errorf("%s had no right to publish on %q", leaf.Member, leaf.Topic)
}

func (r *replay) count(leaf *proof.Leaf) {
	r.Tally.Records++
	switch leaf.Verdict {
	case ledger.Flagged:
		r.Tally.Flagged++
	case ledger.Rejected:
		r.Tally.Rejected++
	}
	if leaf.Withheld {
		r.Tally.Withheld++
	}
	if r.unjudged(leaf) {
		r.Tally.Unjudged++
	}
}
