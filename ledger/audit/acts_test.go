package audit_test

import (
	"testing"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit/audittest"
)

func TestValidatorsChangeOnlyByAnAct(t *testing.T) {
	demote := func(c *audittest.Chain) {
		c.Block(time.Second, c.Act(governance.Terms{Kind: governance.SetValidator, Node: "node3"}, "org0", "org1", "org2"))
	}
	for name, tc := range map[string]struct {
		history func(*audittest.Chain)
		holds   bool
	}{
		"by an act":   {func(c *audittest.Chain) { demote(c); c.HandOver("node0", "node1", "node2") }, true},
		"with no act": {func(c *audittest.Chain) { c.HandOver("node0", "node1", "node2") }, false},
		"act ignored": {demote, false},
		"there and back": {func(c *audittest.Chain) {
			c.HandOver("stranger")
			c.HandOver("node0", "node1", "node2", "node3")
			c.Block(time.Second, audittest.Publish("t", "x"))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := audittest.New(t, true)
			tc.history(c)
			if _, err := run(t, newAuditor(c), c.Sign()); !tc.holds {
				wantError(t, err, "not those that the acts")
			} else if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestContractsAdoptedAfterABodyWasWithheld(t *testing.T) {
	adopt := func(c *audittest.Chain, name, source string, parties ...string) ledger.Record {
		return c.Act(governance.Terms{Kind: governance.AdoptContract, Contract: name, Source: source}, parties...)
	}
	for name, goOn := range map[string]func(*audittest.Chain){
		"their deadlines share a queue": func(c *audittest.Chain) {
			c.Block(time.Second, adopt(c, "open", `{name: open, topics: [door], parties: [door], deadlines: [{name: silent, every: 1h}]}`, "door"))
			c.Block(time.Second, audittest.Publish("door", "shut"))
			c.Block(2 * time.Hour)
		},
		"previous is not known": func(c *audittest.Chain) {
			c.Block(time.Second, c.Act(governance.Terms{Kind: governance.RetireContract, Contract: "old"}, "meter"))
			c.Block(time.Second, adopt(c, "new", `{name: new, topics: [meter], parties: [meter], rules: [{name: r, require: previous == 2, else: flag}]}`, "meter"))
			c.Block(time.Second, audittest.Publish("meter", "3"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := audittest.New(t, false,
				`{name: old, topics: [meter], parties: [meter], rules: [{name: r, require: previous != 1, else: flag}], deadlines: [{name: silent, every: 1h}]}`)
			c.Withhold = func(r *ledger.Record) bool { return r.Index == 2 }
			c.Block(time.Second, audittest.Publish("meter", "2"))
			goOn(c)
			if _, err := run(t, newAuditor(c), c.Sign()); err != nil {
				t.Fatal(err)
			}
		})
	}
}
