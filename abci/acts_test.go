package abci_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/abci"
	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// act returns an entry that all four founders have approved.
func (c *chain) act(terms governance.Terms) *ledger.Entry {
	act := c.replicas[0].app.Charter().Propose(terms, ledger.TimeOf(c.now.Add(time.Hour)))
	for i := range 4 {
		act.Approve(member(i), memberKey(i))
	}
	return &ledger.Entry{Kind: ledger.EntryAct, Event: must(act.JSON())}
}

func (c *chain) expectRefusal(terms governance.Terms, cause string) {
	c.t.Helper()
	c.block(c.batch(0, c.act(terms)))
	if refusal := c.update.Receipts[0].Outcomes[0].Refusal; refusal == nil || !strings.Contains(refusal.Error(), cause) || len(c.update.Records) > 0 {
		c.t.Fatalf("%s: got %v, want a refusal with %q", terms.Kind, refusal, cause)
	}
}

func TestANodeSpeaksOnlyForMembersThatNameIt(t *testing.T) {
	c := newChain(t)
	asOther := []*ledger.Entry{publish(1, "t", "x"), event(1, 1, session.Event{Kind: session.EventOpen})}
	c.block(c.batch(0, asOther...))
	expect(t, "before it is named", c.statuses(), ledger.Denied, ledger.Denied)
	c.block(c.batch(0, append([]*ledger.Entry{c.act(governance.Terms{Kind: governance.SetHosts, Member: member(1), Hosts: []string{name(0)}})}, asOther...)...))
	expect(t, "from the next index on", c.statuses(), ledger.Applied, ledger.Applied, ledger.Applied)
}

func TestASessionStaysWithItsUser(t *testing.T) {
	c := newChain(t)
	as := func(user string, clean bool) session.Event {
		return session.Event{Kind: session.EventOpen, Open: session.Open{User: user, Clean: clean, Force: true, ExpirySeconds: 60}}
	}
	c.block(c.batch(0, event(0, 1, as("ann", false))))
	c.block(c.batch(0, event(0, 2, as("bob", false)), event(0, 3, as("", true))))
	expect(t, "others", c.statuses(), ledger.Denied, ledger.Denied)
	if len(c.update.Changes) > 0 {
		t.Fatalf("the first connection was disturbed: %+v", c.update.Changes)
	}
}

func TestAContractTakesEffectAtOneIndex(t *testing.T) {
	c := newChain(t)
	adopt := c.act(governance.Terms{Kind: governance.AdoptContract, Contract: "meter", Source: meter})
	c.block(c.batch(0, publish(0, "meter/a", "500"), adopt, publish(0, "meter/a", "500"), adopt))
	expect(t, "statuses", c.statuses(), ledger.Applied, ledger.Applied, ledger.Applied, ledger.Denied)
	if got := c.recorded(); len(got) != 4 || got[0] != "publish meter/a #1 500 accepted" || got[3] != "publish meter/a #2 500 flagged" {
		t.Fatalf("got %q", got)
	}
	c.block(c.batch(0, publish(0, "meter/a", "1"), c.act(governance.Terms{Kind: governance.RetireContract, Contract: "meter"}), publish(0, "meter/a", "1")))
	if got := c.recorded(); got[0] != "publish meter/a #3 1 rejected" || got[2] != "publish meter/a #4 1 accepted" {
		t.Fatalf("got %q", got)
	}
}

func TestARemovedNodeIsCutOffWithinItsOwnBatch(t *testing.T) {
	c := newChain(t)
	c.block(c.batch(0, c.act(governance.Terms{Kind: governance.RemoveMember, Member: member(0)}), publish(0, "t", "x")))
	expect(t, "statuses", c.statuses(), ledger.Applied, ledger.Void)
	if u := c.validators; len(u) != 1 || u[0].Power != 0 {
		t.Fatalf("validator updates: %v", u)
	}
	expect(t, "its next epoch", c.block(c.opening(0)), abci.CodeUnsigned)
}

func TestNoActCanHaltTheChain(t *testing.T) {
	c := newChain(t)
	c.expectRefusal(governance.Terms{Kind: governance.StartRules, Rules: 2}, "has not yet run a release")
	replace := func(node int) governance.Terms {
		return governance.Terms{Kind: governance.ReplaceNodeKey, Node: name(node), NodeKey: ledger.PublicKey{9, byte(node)}}
	}
	c.block(c.batch(0, c.act(replace(3))))
	if u := c.validators; len(u) != 2 || u[0].Power != 0 || u[1].Power != ledger.VotingPower {
		t.Fatalf("validator updates: %v", u)
	}
	c.expectRefusal(governance.Terms{Kind: governance.RemoveNode, Node: name(3)}, "still taking effect")
	c.expectRefusal(replace(2), "would halt the network")
	c.expectRefusal(governance.Terms{Kind: governance.RemoveMember, Member: member(1)}, "would halt the network")
	c.block(c.batch(0, c.act(governance.Terms{Kind: governance.RemoveNode, Node: name(3)})))
	expect(t, "removing the one that is down", c.statuses(), ledger.Applied)
}

func TestARemovedMembersSessionsEnd(t *testing.T) {
	c := foundChain(t, false, nil)
	open := session.Event{Kind: session.EventOpen, Open: session.Open{ExpirySeconds: session.KeepForever, Will: will(0)}}
	open.Open.Will.Topic = member(3) + "/gone"
	share := session.Event{Kind: session.EventSubscribe, Requests: []session.Request{{Filter: "$share/g/" + member(3) + "/#"}}}
	c.block(c.batch(0, c.act(governance.Terms{Kind: governance.SetHosts, Member: member(3), Hosts: []string{name(0)}}),
		event(3, 1, open), event(3, 1, share), event(0, 2, session.Event{Kind: session.EventOpen})))
	expect(t, "statuses", c.statuses(), ledger.Applied, ledger.Applied, ledger.Applied, ledger.Applied)
	c.block(c.batch(0, c.act(governance.Terms{Kind: governance.RemoveMember, Member: member(3)})))
	if _, due := c.replicas[0].app.NextDue(); !due {
		t.Error("no block is asked for")
	}
	c.block()
	expect(t, "records", c.recorded())
	var left []string
	for _, prefix := range []string{"session/", "will/", "subscription/"} {
		if err := ledger.ReadState(c.replicas[0].store, prefix, func(key string, r *wire.Reader) error {
			r.Fixed(r.Len())
			left = append(left, prefix+wire.NewReader([]byte(key)).Text())
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, "what is left", left, "session/"+member(0))
}

func TestAnOpenNetworksSessionOutlivesAMember(t *testing.T) {
	c := newChain(t)
	open := session.Event{Kind: session.EventOpen, Open: session.Open{ExpirySeconds: session.KeepForever}}
	c.block(c.batch(3, event(3, 1, open)), c.batch(0, c.act(governance.Terms{Kind: governance.RemoveMember, Member: member(3)})))
	expect(t, "the removal", c.statuses(), ledger.Applied)
	c.block(c.batch(0, event(0, 1, open)))
	expect(t, "on another node", c.statuses(), ledger.Resumed)
}
