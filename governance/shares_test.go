package governance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func (o *office) expectShortfall(terms Terms, approvers string) {
	o.t.Helper()
	if err := o.submit(o.approved(terms, approvers)); err == nil || !strings.Contains(err.Error(), "needs the approval") {
		o.t.Fatalf("%s by %q: got %v", terms.Kind, approvers, err)
	}
}

func TestAMemberCannotVoidTheActsAgainstIt(t *testing.T) {
	rotate, replace := Terms{Kind: RotateMemberKey, Member: "d", Key: public("d2")}, Terms{Kind: ReplaceNodeKey, Node: "nd", NodeKey: public("nd2")}
	for name, c := range map[string]struct{ against, dodge Terms }{
		"its removal":           {Terms{Kind: RemoveMember, Member: "d"}, rotate},
		"recovery from a thief": {Terms{Kind: RotateMemberKey, Member: "d", Key: public("safe")}, rotate},
		"its node's removal":    {Terms{Kind: RemoveNode, Node: "nd"}, replace},
		"the loss of its vote":  {Terms{Kind: SetValidator, Node: "nd"}, replace},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t)
			act := o.approved(c.against, "a b c")
			o.pass(c.dodge, "d")
			if err := o.submit(act); err != nil {
				t.Fatal(err)
			}
			if o.submit(act) == nil {
				t.Fatal("it was replayed")
			}
		})
	}
}

func TestPastItsShareAMemberNeedsTheMajority(t *testing.T) {
	for name, c := range map[string]struct {
		share int
		terms func(member string, n int) Terms
	}{
		"validator keys": {8, func(member string, n int) Terms {
			return Terms{Kind: ReplaceNodeKey, Node: "n" + member, NodeKey: public(fmt.Sprint(member, n))}
		}},
		"contracts": {256, func(member string, _ int) Terms {
			return Terms{Kind: AdoptContract, Contract: member, Source: strings.ReplaceAll("{name: @, topics: [@/t], parties: [@], rules: [{name: r, require: signed, else: flag}]}", "@", member)}
		}},
		"subjects": {5000, func(member string, n int) Terms {
			return Terms{Kind: RotateMemberKey, Member: member, Key: public(fmt.Sprint(member, n))}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t)
			for n := range c.share {
				if consent := must(o.charter.carryOut(new(c.terms("d", n)))); consent.Majority {
					t.Fatalf("act %d needs the majority", n)
				}
			}
			if consent := must(o.charter.carryOut(new(c.terms("d", c.share)))); !consent.Majority {
				t.Error("one more needs no majority")
			}
			if consent := must(o.charter.carryOut(new(c.terms("a", 0)))); consent.Majority {
				t.Error("another member has lost its share")
			}
		})
	}
}

func TestANamespacesNewOwnerBecomesAParty(t *testing.T) {
	o := newOffice(t)
	o.pass(contractOf("a/#", "a"), "a")
	o.pass(Terms{Kind: AssignNamespace, Topics: "a", Member: "b"}, "a b c")
	if got := o.Charter().Contracts()[0].Parties; !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the parties are %v", got)
	}
	o.expectShortfall(Terms{Kind: RetireContract, Contract: "k"}, "a")
	o.pass(Terms{Kind: RetireContract, Contract: "k"}, "a b")
}

func TestGrantsEndWhenANamespaceChangesHands(t *testing.T) {
	o := newOffice(t)
	o.pass(Terms{Kind: Grant, Topics: "a/prices", Member: "c", Access: Read}, "a")
	o.pass(Terms{Kind: Grant, Topics: "d/prices", Member: "c", Access: Read}, "d")
	o.pass(Terms{Kind: AssignNamespace, Topics: "a", Member: "b"}, "a b c")
	if charter := o.Charter(); charter.MayRead("c", "a/prices") || !charter.MayRead("c", "d/prices") {
		t.Errorf("the grants are %v", charter.Grants)
	}
}
