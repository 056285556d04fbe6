package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

func isOutput(kind ledger.Kind) bool { return kind == ledger.KindEmit || kind == ledger.KindDeadline }

func isGovernance(kind ledger.Kind) bool {
	return kind == ledger.KindGenesis || kind == ledger.KindContract || kind == ledger.KindAct
}

// compare checks a leaf against the record that the replay made in its place. All before it were equal,
// so unless a contract made one of the two, they are the same message and only the notary's part can differ.
func (r *replay) compare(leaf *proof.Leaf, made *ledger.Record) error {
	unjudged := r.unjudged(leaf)
	switch differs := leaf.Kind != made.Kind || leaf.Topic != made.Topic; {
	case differs && (isOutput(made.Kind) || isGovernance(made.Kind)):
		return missing(made)
	case differs:
		return invented(leaf)
	case isGovernance(leaf.Kind) && leaf.Hash(&r.hasher) != r.hasher.Record(made):
		return signedFault(leaf.Index, "it is not the %s", describe(made))
	case leaf.Seq != made.Seq:
		return signedFault(leaf.Index, "%v", outOfSequence(&leaf.Header, made.Seq))
	case unjudged:
		return nil
	case leaf.Verdict != made.Verdict || !slices.EqualFunc(leaf.Checks, made.Checks, sameCheck):
		return signedFault(leaf.Index, "it is recorded as %s, and running the contracts again gives %s", judgement(&leaf.Header), judgement(&made.Header))
	// A withheld body hides whether its message was retained.
	case leaf.Replaces != made.Replaces && !leaf.Withheld && r.Tally.Withheld == 0:
		return signedFault(leaf.Index, "it names record %d as the retained message that it replaces, and that is record %d (0 is none)", leaf.Replaces, made.Replaces)
	case isOutput(leaf.Kind):
		made.Replaces = leaf.Replaces
		if leaf.Hash(&r.hasher) != r.hasher.Record(made) {
			return signedFault(leaf.Index, "it is not what the contract makes on %q, whose payload is %.200q", made.Topic, made.Payload)
		}
	}
	return nil
}

func sameCheck(a, b ledger.Check) bool {
	return a.Contract == b.Contract && a.Version == b.Version && slices.Equal(a.Failed, b.Failed)
}

func judgement(h *ledger.Header) string {
	if len(h.Checks) == 0 {
		return h.Verdict.String() + " under no contract"
	}
	var names []string
	for _, check := range h.Checks {
		names = append(names, fmt.Sprintf("%s version %d", check.Contract, check.Version))
	}
	text := h.Verdict.String() + " under " + strings.Join(names, " and ")
	if breaches := ledger.Breaches(h.Checks); breaches != "" {
		text += " for " + breaches
	}
	return text
}

func describe(made *ledger.Record) string {
	switch {
	case isOutput(made.Kind):
		return fmt.Sprintf("%s record on %q that contract %s makes here", made.Kind, made.Topic, made.Checks[0].Contract)
	case made.Height == 1 && made.Kind != ledger.KindAct:
		return fmt.Sprintf("founding record %s as the genesis file gives it", made.Topic)
	}
	return fmt.Sprintf("record %s as its act gives it", made.Topic)
}

func missing(made *ledger.Record) *Fault {
	return signedFault(made.Index, "the %s is missing", describe(made))
}

func invented(leaf *proof.Leaf) *Fault {
	if isGovernance(leaf.Kind) {
		return signedFault(leaf.Index, "it is a %s record that the genesis file does not have, and that no act brings", leaf.Kind)
	}
	return signedFault(leaf.Index, "no contract makes this %s record on %q here", leaf.Kind, leaf.Topic)
}
