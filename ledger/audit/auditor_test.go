package audit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sealmq/sealmq/examples"
	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/audit/audittest"
	"github.com/sealmq/sealmq/ledger/proof"
)

const meterContract = `
name: meter
topics: ['meter/{id}']
key: id
state: {total: 0}
rules:
  - {name: small, require: value < 10, else: reject}
  - {name: add, set: {total: total + value}}
  - {name: tell, emit: {topic: 'sum/{id}', payload: total}}
deadlines: [{name: silent, every: 1h}]
`

// story has these records: 0 to 2 founding; 3 a reading and 4 its sum; 5 rejected; 6 and 7 retained;
// 8 flagged; 9 a reading and 10 its sum; 11 a missed deadline.
func story(t *testing.T, open bool) *audittest.Chain {
	c, publish := audittest.New(t, open, meterContract, rangeContract), audittest.Publish
	retained := publish("door", "shut")
	retained.Retain = true
	c.Block(time.Second, publish("meter/a", "2"), publish("meter/a", "50"), retained)
	c.Block(time.Second, retained, publish("fleet/s/temp", "11"), publish("meter/a", "3"))
	c.Block(2 * time.Hour)
	c.StretchLimit = 4
	return c.Sign()
}

func newAuditor(c *audittest.Chain) *audit.Auditor {
	return must(audit.NewAuditor(audit.NewNetwork(c.Genesis)))
}

func run(t testing.TB, a *audit.Auditor, sources ...audit.Source) (*audit.Report, error) {
	var nodes []audit.Node
	for i, source := range sources {
		nodes = append(nodes, audit.Node{Name: fmt.Sprint("source ", i), Source: source})
	}
	return a.Run(t.Context(), nodes...)
}

func wantFault(t *testing.T, err error, index uint64, signed bool, says string) {
	t.Helper()
	wantError(t, err, says)
	if fault, ok := errors.AsType[*audit.Fault](err); !ok || fault.Index != index || fault.Signed != signed {
		t.Fatalf("got %v, want a fault at record %d with Signed %v", err, index, signed)
	}
}

func TestAuditCounts(t *testing.T) {
	c := story(t, true)
	if got, want := must(run(t, newAuditor(c), c)).Tally, (audit.Tally{Records: 12, Flagged: 2, Rejected: 1}); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestAuditFollowsActs(t *testing.T) {
	// Records: 0 genesis; 1 a reading; 2 the act and 3 its contract; 4 the same reading, flagged.
	history := func() *audittest.Chain {
		c, reading := audittest.New(t, true), audittest.Publish("fleet/s/temp", "11")
		terms := governance.Terms{Kind: governance.AdoptContract, Contract: "cold", Source: rangeContract}
		c.Block(time.Second, reading, c.Act(terms, "org0", "org1", "org2", "org3"), reading)
		return c
	}
	c := history().Sign()
	a := newAuditor(c)
	must(run(t, a, c))
	c.Block(time.Second, audittest.Publish("fleet/s/temp", "12"))
	if got := must(run(t, must(audit.Resume(audit.NewNetwork(c.Genesis), must(a.Save()))), c.Sign())).Tally; got.Records != 6 || got.Flagged != 2 {
		t.Fatalf("got %+v", got)
	}

	c = history()
	act := must(governance.ParseAct(c.Records[2].Payload))
	act.Approvals = act.Approvals[1:]
	c.Records[2].Payload = must(act.JSON())
	_, err := run(t, newAuditor(c), c.Sign())
	wantFault(t, err, 2, true, "needs the approval of org0")

	c = history()
	c.Records[3].Payload = []byte(meterContract)
	_, err = run(t, newAuditor(c), c.Sign())
	wantFault(t, err, 3, true, "as its act gives it")

	c = story(t, false)
	c.Records[6].Member, c.Records[6].Node = "org1", "node1"
	_, err = run(t, newAuditor(c), c.Sign())
	wantFault(t, err, 6, true, "no right to publish")
}

func TestAuditCatchesColludingValidators(t *testing.T) {
	type chain = *audittest.Chain
	splice := func(c chain, from, until int, with ...ledger.Record) {
		c.Records = slices.Replace(c.Records, from, until, with...)
		for i := range c.Records {
			c.Records[i].Index = uint64(i)
		}
	}
	for _, tc := range []struct {
		name  string
		edit  func(c chain)
		index uint64
		says  string
	}{
		{"genesis hash", func(c chain) { c.Records[0].Payload = []byte("0") }, 0, "founding record"},
		{"founding contract", func(c chain) { c.Records[2].Payload = []byte("name: cold") }, 2, "founding record"},
		{"founding cut short", func(c chain) { c.Records = c.Records[:2] }, 2, "is missing"},
		{"late contract", func(c chain) { c.Records[6].Kind = ledger.KindContract }, 6, "does not have"},
		{"unknown kind", func(c chain) { c.Records[6].Kind = 99 }, 6, "later release"},
		{"index", func(c chain) { c.Records[6].Index++ }, 6, "calls itself"},
		{"first height", func(c chain) { c.Records[0].Height = 2 }, 0, "starts at 1"},
		{"height going back", func(c chain) { c.Records[11].Height = 2 }, 11, "already complete"},
		{"height past the checkpoint", func(c chain) { c.Records[11].Height = 5 }, 11, "covers only"},
		{"time going back", func(c chain) { c.Records[7].Time = c.Records[6].Time - 1 }, 7, "goes back"},
		{"time within a block", func(c chain) { c.Records[8].Time++ }, 8, "not its block's"},
		{"time past the checkpoint", func(c chain) { c.Now-- }, 11, "after the checkpoint's"},
		{"unknown node", func(c chain) { c.Records[5].Node = "node9" }, 5, "not a node"},
		{"another member", func(c chain) { c.Records[5].Member = "org2" }, 5, "speaks only for org1"},
		{"reserved topic", func(c chain) { c.Records[6].Topic = "$ledger/missed/x" }, 6, "no validator may"},
		{"back-dated will", func(c chain) { c.Records[6].Kind, c.Records[6].Received = ledger.KindWill, 1 }, 6, "will"},
		{"sequence gap", func(c chain) { c.Records[9].Seq++ }, 9, "number 3 is due"},
		{"replaces", func(c chain) { c.Records[7].Replaces = 0 }, 7, "retained"},
		{"verdict", func(c chain) { c.Records[8].Verdict = ledger.Accepted }, 8, "gives flagged"},
		{"hidden rule", func(c chain) { c.Records[8].Checks = []ledger.Check{{Contract: "cold", Version: 1}} }, 8, "cold/in-range"},
		{"payload under a verdict", func(c chain) { c.Records[8].Payload = []byte("5") }, 8, "gives accepted"},
		{"emitted payload", func(c chain) { c.Records[10].Payload = []byte("4") }, 10, `payload is "5"`},
		{"emit left out", func(c chain) { splice(c, 4, 5) }, 4, "is missing"},
		{"a block's last emit left out", func(c chain) { splice(c, 10, 11) }, 10, "is missing"},
		{"emit invented", func(c chain) { splice(c, 5, 5, c.Records[4]) }, 5, "no contract makes"},
		{"deadline invented", func(c chain) { splice(c, 12, 12, c.Records[11]) }, 12, "no contract makes"},
		{"last deadline left out", func(c chain) { splice(c, 11, 12) }, 11, "is missing"},
		{"the first of two in a block", func(c chain) { c.Records[8].Verdict, c.Records[9].Node = ledger.Accepted, "x" }, 8, "gives flagged"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := story(t, true)
			tc.edit(c)
			a := newAuditor(c)
			_, err := run(t, a, c.Sign())
			wantFault(t, err, tc.index, true, tc.says)
			if must(a.Save()) != nil {
				t.Error("a failed audit can be saved")
			}
		})
	}
}

func TestEveryAlteredRecordIsNamed(t *testing.T) {
	for index := range uint64(12) {
		c := story(t, true)
		c.StretchLimit, c.Records[index].Payload = 7, []byte("altered after signing")
		_, err := run(t, newAuditor(c), c)
		wantFault(t, err, index, false, "signed root")
	}
}

func TestWithheldBodies(t *testing.T) {
	for index := range uint64(12) {
		withhold := func(r *ledger.Record) bool { return r.Index == index }
		c := story(t, true)
		c.Withhold = withhold
		_, err := run(t, newAuditor(c), c)
		wantFault(t, err, index, false, "withholds")
		if got := must(newAuditor(c).Run(t.Context(), audit.Node{Source: c, LoggedIn: true})).Tally; got.Withheld != 1 {
			t.Errorf("withholding record %d from a user of an open network gives %+v", index, got)
		}

		c = story(t, false)
		c.Withhold = withhold
		blinded := map[uint64][]string{3: {"meter"}, 5: {"meter"}, 8: {"cold"}, 9: {"meter"}}[index]
		if got := must(run(t, newAuditor(c), c)).Tally; got.Withheld != 1 || !slices.Equal(got.Blinded, blinded) || (got.Unjudged > 0) != (blinded != nil) {
			t.Errorf("withholding record %d gives %+v", index, got)
		}
	}
	// Other contracts are still run, and every topic is still counted.
	for index, edit := range map[uint64]func(*ledger.Record){8: func(r *ledger.Record) { r.Verdict = ledger.Accepted }, 9: func(r *ledger.Record) { r.Seq++ }} {
		c := story(t, false)
		c.Withhold = func(r *ledger.Record) bool { return r.Index == 3 }
		edit(&c.Records[index])
		_, err := run(t, newAuditor(c), c.Sign())
		wantFault(t, err, index, true, "")
	}
}

// failing stops answering for records from an index on.
type failing struct {
	audit.Source
	from uint64
}

func (f failing) GetStretch(ctx context.Context, from, until, size uint64, filter string) (*proof.Stretch, error) {
	if from >= f.from {
		return nil, errors.New("down")
	}
	return f.Source.GetStretch(ctx, from, until, size, filter)
}

func TestResumingAnywhereGivesTheSameAudit(t *testing.T) {
	for _, open := range []bool{true, false} {
		c, random := audittest.New(t, open, meterContract, string(examples.ColdChain)), rand.New(rand.NewPCG(5, 5))
		c.StretchLimit, c.Withhold = 3, func(r *ledger.Record) bool { return !open && r.Index > 200 && r.Topic == "meter/b" }
		network, a := audit.NewNetwork(c.Genesis), newAuditor(c)
		for round := range 25 {
			for range 4 {
				var drafts []ledger.Record
				for range random.IntN(6) {
					draft := audittest.Publish([]string{"meter/a", "meter/b", "fleet/a/temp", "sum/a", "free"}[random.IntN(5)], fmt.Sprint(random.IntN(12)))
					draft.Retain = random.IntN(2) == 0
					drafts = append(drafts, draft)
				}
				c.Block(time.Duration(random.IntN(40))*time.Minute, drafts...)
			}
			if round == 10 {
				c.Block(0, c.Act(governance.Terms{Kind: governance.ReplaceNodeKey, Node: "node3", NodeKey: audittest.PublicKey("new")}, "org3"))
				c.HandOver("node0", "node1", "node2", "new")
			}
			if _, err := run(t, a, failing{c.Sign(), uint64(len(c.Records) - random.IntN(12))}); err != nil && !errors.Is(err, audit.ErrNoAnswer) {
				t.Fatal(err)
			}
			if round%2 == 0 {
				a = must(audit.Resume(network, must(a.Save())))
			}
		}
		resumed, whole := must(run(t, a, c)), newAuditor(c)
		if must(run(t, whole, c)); resumed.Before < 200 || !bytes.Equal(must(a.Save()), must(whole.Save())) {
			t.Fatalf("resumed from %d:\n%s\nin one run:\n%s", resumed.Before, must(a.Save()), must(whole.Save()))
		}
	}
}

func TestABadSavedAuditIsRefused(t *testing.T) {
	c := story(t, true)
	a := newAuditor(c)
	must(run(t, a, c))
	saved := must(a.Save())
	for says, data := range map[string][]byte{
		"damaged":           bytes.Replace(saved, []byte(`"records": 12`), []byte(`"records": 11`), 1),
		"format 2":          bytes.Replace(saved, []byte(`"audit_format": 1`), []byte(`"audit_format": 2`), 1),
		"not a saved audit": saved[:len(saved)/2],
	} {
		_, err := audit.Resume(audit.NewNetwork(c.Genesis), data)
		wantError(t, err, says)
	}
	_, err := audit.Resume(corpusNetwork(), saved)
	wantError(t, err, "right genesis file")
}

func TestForks(t *testing.T) {
	// branch goes on from the story with a block for each payload, which is empty for "".
	branch := func(payloads ...string) *audittest.Chain {
		c := story(t, true)
		for _, payload := range payloads {
			if payload == "" {
				c.Block(time.Second)
			} else {
				c.Block(time.Second, audittest.Publish("t", payload))
			}
		}
		return c.Sign()
	}
	for _, tc := range []struct {
		name          string
		first, second *audittest.Chain
		forked        bool
	}{
		{"equal", branch("a"), branch("a"), false},
		{"longer", branch("a"), branch("a", "b", "c"), false},
		{"later", branch("a", ""), branch("a"), false},
		{"one height", branch("a"), branch("b"), true},
		{"one size", branch("a"), branch("b", ""), true},
		{"longer and different", branch("a"), branch("b", "c", "d"), true},
		{"shrunk", branch("a", "b"), branch("a", "", ""), true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			resumed := newAuditor(tc.first)
			must(run(t, resumed, tc.first))
			_, inTurn := run(t, resumed, tc.second)
			_, together := run(t, newAuditor(tc.first), tc.first, tc.second)
			_, reversed := run(t, newAuditor(tc.first), tc.second, tc.first)
			for _, err := range []error{inTurn, together, reversed} {
				if _, forked := errors.AsType[*audit.Fork](err); forked != tc.forked || (err != nil) != tc.forked {
					t.Errorf("got %v, want a fork: %v", err, tc.forked)
				}
			}
		})
	}
	a := newAuditor(branch())
	must(run(t, a, branch("a")))
	_, err := run(t, a, branch())
	wantError(t, err, "hiding records")
}

// BenchmarkAudit includes the work of serving the records from memory.
func BenchmarkAudit(b *testing.B) {
	c := audittest.New(b, true, string(examples.ColdChain))
	for range 200 {
		drafts := make([]ledger.Record, 1000)
		for i := range drafts {
			drafts[i] = audittest.Publish(fmt.Sprintf("fleet/s%d/temp", i), fmt.Sprintf("%d.5", 2+i%6))
		}
		c.Block(10*time.Millisecond, drafts...)
	}
	c.Sign()
	b.ReportAllocs()
	for b.Loop() {
		must(run(b, newAuditor(c), c))
	}
	b.ReportMetric(float64(b.N*len(c.Records))/b.Elapsed().Seconds(), "records/s")
}
