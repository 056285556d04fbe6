package notary_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/notary"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/agenda"
)

// desk runs two notaries. The second starts afresh from its state for every block, and must write the same.
type desk struct {
	t       *testing.T
	inForce []contracts.InForce
	states  [2]ledger.MemoryState
	notary  *notary.Notary
	block   ledger.Block
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func example(name string) string {
	return string(must(os.ReadFile("../../examples/" + name + ".yaml")))
}

func compile(sources ...string) (inForce []contracts.InForce) {
	for _, source := range sources {
		inForce = append(inForce, contracts.InForce{Contract: must(contracts.Parse("test.yaml", []byte(source))), Version: 1})
	}
	return inForce
}

func newDesk(t *testing.T, sources ...string) *desk {
	d := &desk{t: t, inForce: compile(sources...), states: [2]ledger.MemoryState{{}, {}}}
	d.block = ledger.Block{Time: ledger.TimeOf(time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC)), First: 1}
	d.notary = must(notary.New(d.states[0], d.inForce))
	return d
}

// after commits a block of messages, each "member topic payload", and describes its records.
func (d *desk) after(wait time.Duration, messages ...string) (lines []string) {
	d.t.Helper()
	d.block.Height++
	d.block.Time = d.block.Time.Add(wait)
	var written [2][]ledger.Record
	for i, n := range []*notary.Notary{d.notary, must(notary.New(d.states[1], d.inForce))} {
		n.Begin(d.block, 0)
		for _, message := range messages {
			words := strings.SplitN(message, " ", 3)
			n.Record(&ledger.Record{
				Header: ledger.Header{Kind: ledger.KindPublish, Member: words[0], Topic: words[1]},
				Body:   ledger.Body{Received: d.block.Time, Payload: []byte(words[2])}, Salt: ledger.Salt{byte(d.block.Height)},
			})
		}
		written[i] = must(n.End())
	}
	if !reflect.DeepEqual(written[0], written[1]) || !reflect.DeepEqual(d.states[0], d.states[1]) {
		d.t.Fatalf("height %d differs after a restart:\n%v\n%v", d.block.Height, written[0], written[1])
	}
	for _, r := range written[0] {
		line := r.Topic + " " + r.Verdict.String()
		if r.Kind == ledger.KindEmit {
			line = r.Topic + " " + string(r.Payload)
		}
		lines = append(lines, strings.TrimSpace(line+" "+ledger.Breaches(r.Checks)))
	}
	d.block.First += uint64(len(lines))
	return lines
}

func (d *desk) expect(got []string, want ...string) {
	d.t.Helper()
	if !slices.Equal(got, want) {
		d.t.Fatalf("\n got %q\nwant %q", got, want)
	}
}

func (d *desk) field(contract, key, name string) string {
	if states := d.notary.Contracts().States(contract, key, 1); len(states) == 1 && states[0].Key == key {
		return string(states[0].Fields[name])
	}
	return "no state"
}

const counter = `
name: counter
topics: ['t/{id}']
key: id
state: {total: 0}
rules:
  - {name: add, set: {total: total + value}}
  - {name: tell, emit: {topic: 'sum/{id}', payload: total}}
`

func TestARejectionByAnyContractUndoesEverything(t *testing.T) {
	d := newDesk(t, counter, "{name: veto, topics: ['#'], rules: [{name: small, require: value < 10, else: reject}]}")
	d.expect(d.after(0, "a t/1 2", "a t/1 50", "a t/1 0.5", "a t/2 1"),
		"t/1 accepted", "sum/1 2", "t/1 rejected veto/small (unmet)", "t/1 accepted", "sum/1 2.5", "t/2 accepted", "sum/2 1")
}

func TestAClientCannotForgeWhatAContractEmits(t *testing.T) {
	d := newDesk(t, example("metering"))
	d.expect(d.after(0, `org1 bills/m1 {"owed":0}`, "org1 bills/m1/note x"), "bills/m1 rejected metering/bill (reserved)", "bills/m1/note accepted")
}

func TestASendersTextCannotSteerAnEmittedMessage(t *testing.T) {
	d := newDesk(t, `{name: c, topics: [in], let: {to: value.to}, rules: [{name: r, emit: {topic: 'out/{to}', payload: {to: to}}}]}`)
	d.expect(d.after(0, `a in {"to":"x/y"}`, `a in {"to":"#"}`, `a in {"to":"q\",\"z"}`),
		"in flagged c/r (not-evaluable)", "in flagged c/r (not-evaluable)", "in accepted", `out/q","z {"to":"q\",\"z"}`)
}

func TestAFailedStepChangesNothing(t *testing.T) {
	d := newDesk(t, `{name: c, topics: [t], state: {n: 0, last: 0}, rules: [{name: r, set: {n: n + 1, last: value}}]}`)
	d.expect(d.after(0, "a t 5", "a t ON", "a t [1]"), "t accepted", "t flagged c/r (not-evaluable)", "t flagged c/r (not-evaluable)")
	d.expect([]string{d.field("c", "t", "n"), d.field("c", "t", "last")}, "1", "5")
}

func TestStateStaysSmall(t *testing.T) {
	d := newDesk(t, `{name: c, topics: [t], state: {mean: 1, log: ""}, rules: [{name: m, set: {mean: mean / 3 + value}}, {name: l, set: {log: log + string(value)}}]}`)
	got := d.after(0, slices.Repeat([]string{"a t 2"}, 5000)...)
	d.expect([]string{got[255], got[256], got[4999]}, "t accepted", "t flagged c/l (too-costly)", "t flagged c/l (too-costly)")
	if size := len(d.states[0]["contract-state/c/t"]); size == 0 || size > 600 || d.field("c", "t", "mean") != "3" {
		t.Fatalf("%d bytes, and a mean of %s", size, d.field("c", "t", "mean"))
	}
}

func TestSilenceIsRecordedOnceAndOnTime(t *testing.T) {
	d := newDesk(t, example("cold-chain"))
	d.after(0, "a fleet/s/temp 4")
	d.expect(d.after(15*time.Minute-time.Microsecond, "a fleet/s/temp 400"), "fleet/s/temp rejected cold-chain/plausible (unmet), cold-chain/in-range (unmet)")
	if due := d.notary.Contracts().NextDue(); due != d.block.Time+1 {
		t.Fatalf("the next block is asked for at %v", due.UTC())
	}
	d.expect(d.after(time.Microsecond), "$ledger/missed/fleet/s/temp flagged cold-chain/silent (missed)",
		`alerts/s {"alert":"the sensor has been silent for 15 minutes","minutes_out_of_range":0}`)
	d.expect(d.after(89 * 24 * time.Hour))
	d.expect([]string{d.field("cold-chain", "s", "streak")}, "0")
	d.expect(d.after(24 * time.Hour))
	if d.field("cold-chain", "s", "streak") != "no state" || d.notary.Contracts().NextDue() != agenda.Never || len(d.states[0]) != 3 {
		t.Fatalf("the state is not forgotten: %q", d.states[0])
	}
}

func TestManyDeadlinesDrainOverBlocksAndNoLateMessageHidesOne(t *testing.T) {
	d := newDesk(t, "{name: c, topics: ['#'], deadlines: [{name: d, every: 1m}]}")
	var messages []string
	for i := range 3000 {
		messages = append(messages, fmt.Sprintf("a t%04d x", i))
	}
	d.after(0, messages...)
	first := d.after(time.Minute, "a t2999 late")
	d.expect(first[1999:], "$ledger/missed/t1999 flagged c/d (missed)", "$ledger/missed/t2999 flagged c/d (missed)", "t2999 accepted")
	if rest := d.after(0); len(rest) != 999 {
		t.Fatalf("%d were left for the next block", len(rest))
	}
}

func TestANewVersionTakesOverStateByNameAndType(t *testing.T) {
	d := newDesk(t, `{name: c, topics: [t], state: {n: 0, x: 0, gone: 0}, rules: [{name: r, set: {n: value, x: value, gone: value}}], deadlines: [{name: d, every: 1h}]}`)
	d.after(0, "a t 7")
	d.enact(`{name: c, topics: [t], state: {x: new, n: 1}, rules: [{name: r, set: {n: n + 1, x: x}}], deadlines: [{name: e, every: 1s}, {name: d, every: 9h}]}`)
	d.expect([]string{d.field("c", "t", "n"), d.field("c", "t", "x"), d.field("c", "t", "gone")}, "7", `"new"`, "")
	d.expect(d.after(time.Hour), "$ledger/missed/t flagged c/d (missed)")
}

func TestRandomHistoriesAreTheSameAfterRestarts(t *testing.T) {
	d, random := newDesk(t, example("cold-chain"), example("custody"), example("metering"), example("shape")), rand.New(rand.NewPCG(4, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	seen := map[string]bool{}
	for range 600 {
		var messages []string
		for range random.IntN(4) {
			number := pick(fmt.Sprintf("%.2f", random.Float64()*12), fmt.Sprint(d.block.Height), "nan", "ON")
			messages = append(messages, pick("org0 ", "org1 ")+pick("fleet/a/temp "+number, "meters/m/kwh "+number, `doors/d {"contact":true,"battery":`+number+"}",
				"custody/"+pick("packed", "shipped", "received")+fmt.Sprintf(` {"shipment":%d,"to":"org1"}`, d.block.Height/40)))
		}
		for _, line := range d.after(time.Duration(random.IntN(40))*time.Minute, messages...) {
			root, _, _ := strings.Cut(line, "/")
			seen[root] = true
		}
	}
	if len(seen) != 8 {
		t.Fatalf("only these kinds of record came up: %v", seen)
	}
}
