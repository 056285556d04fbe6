package notary_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/contracts/notary"
	"github.com/sealmq/sealmq/ledger"
)

const watch = `{name: watch, topics: ['a/+'], state: {n: 0}, rules: [{name: count, set: {n: n + 1}}], deadlines: [{name: silent, every: 1h}]}`

// enact commits a block that puts other contracts in force.
func (d *desk) enact(sources ...string) {
	next := compile(sources...)
	for _, n := range []*notary.Notary{d.notary, must(notary.New(d.states[1], d.inForce))} {
		n.Begin(d.block, 0)
		if err := n.Enact(next); err != nil {
			d.t.Fatal(err)
		}
		must(n.End())
	}
	d.inForce = next
}

func TestStateEndsWithWhatDeclaredIt(t *testing.T) {
	for name, between := range map[string][]string{
		"retired":                 nil,
		"a version with no state": {`{name: watch, topics: ['a/+'], rules: [{name: r, require: signed, else: flag}]}`},
		"other names":             {strings.NewReplacer("{n: 0}", "{m: 0}", "n: n +", "m: m +", "silent", "quiet").Replace(watch)},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, watch)
			d.after(0, "a a/1 5")
			d.enact(between...)
			d.enact(watch)
			d.expect(d.after(2 * time.Hour))
			if d.after(0, "a a/1 5"); d.field("watch", "a/1", "n") != "1" {
				t.Errorf("n is %s", d.field("watch", "a/1", "n"))
			}
		})
	}
}

func TestNoDeadlineRunsOnATopicThatIsNoLongerCovered(t *testing.T) {
	d := newDesk(t, strings.Replace(watch, "'a/+'", "'a/+', 'b/+'", 1))
	d.after(0, "a a/1 5", "b b/1 5")
	d.enact(watch)
	d.expect(d.after(2*time.Hour), "$ledger/missed/a/1 flagged watch/silent (missed)")
}

// An audit sees no block that has no record, so it has had fewer turns to forget than a node.
func TestANewVersionInheritsNothingThatWasDueToBeForgotten(t *testing.T) {
	const lasting = `{name: watch, topics: ['a/+'], state: {n: 0}, rules: [{name: count, set: {n: n + 1}}]`
	d := newDesk(t, lasting+", forget_after: 1h}")
	var messages []string
	for i := range 2001 {
		messages = append(messages, fmt.Sprintf("a a/%d 5", i))
	}
	d.after(0, messages...)
	d.block.Time = d.block.Time.Add(2 * time.Hour)
	d.enact(lasting + "}")
	if left := d.notary.Contracts().States("watch", "", 10); len(left) > 0 {
		t.Fatalf("%d keys are left", len(left))
	}
}

func TestCostlyDeadlinesSpreadOverBlocks(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	source := "name: slow\ntopics: ['a/+']\nlet:\n  hard: '" + ten + ".all(x, " + ten + ".all(y, " + ten + ".all(z, topic != \"\")))'\n"
	state, set := "state:\n", "deadlines:\n  - name: silent\n    every: 1h\n    set:\n"
	for i := range 32 {
		state, set = state+fmt.Sprintf("  f%d: false\n", i), set+fmt.Sprintf("      f%d: hard\n", i)
	}
	n := must(notary.New(ledger.MemoryState{}, compile(source+state+set)))
	n.Begin(ledger.Block{Time: 1}, 0)
	for i := range 200 {
		n.Record(&ledger.Record{Header: ledger.Header{Topic: fmt.Sprint("a/", i)}})
	}
	must(n.End())
	n.Begin(ledger.Block{Time: ledger.Time(1).Add(time.Hour)}, 0)
	if got := len(must(n.End())); got == 0 || got == 200 {
		t.Fatalf("the block has %d of 200 misses", got)
	}
}
