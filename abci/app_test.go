package abci_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/abci"
	"github.com/sealmq/sealmq/contracts/notary"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/store"
)

const meter = `
name: meter
topics: [meter/+]
rules:
  - {name: never-falls, require: previous == null || value >= previous, else: reject}
  - {name: small, require: value < 100, else: flag}
`

func retained(entry *ledger.Entry) *ledger.Entry {
	entry.Body.Retain = true
	return entry
}

func TestFirstBlockRecordsTheFounding(t *testing.T) {
	c := newChain(t, meter)
	expect(t, "block 1", c.recorded(),
		"genesis $ledger/genesis #1 "+c.genesis.Hash().String()+" accepted", "contract $ledger/contracts/meter #1 "+meter+" accepted")
}

func TestVerdictsFollowThePreviousDeliveredValue(t *testing.T) {
	c := newChain(t, meter)
	c.block(c.batch(0, publish(0, "meter/a", "10"), publish(0, "meter/a", "5"), publish(0, "meter/b", "5")))
	expect(t, "within a block", c.recorded(), "publish meter/a #1 10 accepted", "publish meter/a #2 5 rejected", "publish meter/b #1 5 accepted")
	c.block(c.batch(1, publish(1, "meter/a", "7"), publish(1, "meter/a", "200"), publish(1, "other", "x")))
	expect(t, "across a restart", c.recorded(), "publish meter/a #3 7 rejected", "publish meter/a #4 200 flagged", "publish other #1 x accepted")
	c.block(c.batch(1, retained(publish(1, "meter/a", "")), publish(1, "meter/a", "1")))
	expect(t, "clearing the retained message keeps previous", c.recorded(), "publish meter/a #5  accepted", "publish meter/a #6 1 rejected")
}

func TestRetainedMessagesLinkToWhatTheyReplace(t *testing.T) {
	c := newChain(t, meter)
	c.block(c.batch(0, retained(publish(0, "meter/a", "1")), retained(publish(0, "meter/a", "0")), retained(publish(0, "meter/a", "2")),
		retained(publish(0, "b", "x")), retained(publish(0, "b", ""))))
	var replaces, kept []uint64
	for _, r := range c.update.Records {
		replaces = append(replaces, r.Replaces)
	}
	expect(t, "replaces", replaces, 0, 0, 2, 0, 5)
	if err := notary.Retained(c.replicas[0].store, func(_ string, index uint64) { kept = append(kept, index) }); err != nil {
		t.Fatal(err)
	}
	expect(t, "retained", kept, 4)
}

func TestOnlyANodesNextBatchIsApplied(t *testing.T) {
	c := newChain(t)
	first, second, third := c.batch(0, publish(0, "t", "1")), c.batch(0, publish(0, "t", "2")), c.batch(0, publish(0, "t", "3"))
	expect(t, "reordered and repeated", c.block(second, first, first, second), abci.CodeOutOfTurn, abci.CodeApplied, abci.CodeOutOfTurn, abci.CodeApplied)
	expect(t, "records", c.recorded(), "publish t #1 1 accepted", "publish t #2 2 accepted")
	opening := c.opening(0)
	expect(t, "a new epoch voids older batches", c.block(opening, third, opening), abci.CodeApplied, abci.CodeOutOfTurn, abci.CodeOutOfTurn)
}

func TestBlocksThatChangeNothingKeepTheAppHash(t *testing.T) {
	c := newChain(t)
	replayed := c.batch(0, publish(0, "t", "1"))
	c.block(replayed)
	before := c.appHash
	c.now = c.now.Add(time.Hour)
	forged := c.seal(1, c.turns[1], 0, nil)
	forged[len(forged)-1] ^= 1
	expect(t, "codes", c.block([]byte("junk"), nil, ledger.StampTx(ledger.MaxTime), replayed, forged),
		abci.CodeMalformed, abci.CodeMalformed, abci.CodeMalformed, abci.CodeOutOfTurn, abci.CodeUnsigned)
	if !bytes.Equal(c.appHash, before) {
		t.Fatal("the app hash changed, so blocks would never stop")
	}
	c.now = c.now.Add(-2 * time.Hour)
	if c.block(); c.update.Block.Time != ledger.TimeOf(c.now.Add(2*time.Hour)) {
		t.Fatalf("ledger time became %v", c.update.Block.Time.UTC())
	}
}

func TestEntriesThatNoHonestNodeSendsAreRefused(t *testing.T) {
	c := newChain(t)
	claimsLedger := publish(0, "t", "x")
	claimsLedger.Body.Properties = &ledger.Properties{User: []ledger.UserProperty{{Name: "ledger.verdict", Value: "accepted"}}}
	bad := []*ledger.Entry{
		publish(0, "$ledger/genesis", "x"), publish(0, "a/#", "x"), publish(0, "\xff", "x"), publish(0, "a\x01", "x"), claimsLedger,
		{Kind: ledger.EntrySession, Event: []byte{9}}, {Kind: ledger.EntrySilence, Node: "stranger"},
	}
	c.block(c.batch(0, append(bad, publish(0, "t", "good"))...))
	expect(t, "statuses", c.statuses(), append(slices.Repeat([]ledger.Status{ledger.Invalid}, len(bad)), ledger.Applied)...)
	expect(t, "records", c.recorded(), "publish t #1 good accepted")
	expect(t, "an unreadable batch uses up its number", c.block(c.raw(0, 1, []byte{77}), c.batch(0)), abci.CodeBadEntries, abci.CodeApplied)
}

func TestABlockIsBoundedByWhatItsBatchesDeclare(t *testing.T) {
	c := newChain(t)
	big := publish(0, "t", strings.Repeat("x", ledger.MaxMessageBytes))
	first, second := c.batch(0, big), c.batch(0, big)
	expect(t, "together", c.block(first, second), abci.CodeApplied, abci.CodeOverloaded)
	expect(t, "alone", c.block(second), abci.CodeApplied)
}

func TestABlockIsBoundedByItsContractsWork(t *testing.T) {
	c := newChain(t, meter)
	c.block(c.batch(0, publish(0, "meter/a", "5"+strings.Repeat(" ", 16_000))))
	// Each is rejected, so each reads the long previous again.
	costly := slices.Repeat([]*ledger.Entry{publish(0, "meter/a", "1")}, 2500)
	first, second := c.batch(0, costly...), c.batch(0, costly...)
	expect(t, "together", c.block(first, second), abci.CodeApplied, abci.CodeOverloaded)
	expect(t, "alone", c.block(second), abci.CodeApplied)
}

func TestACostlyBatchSpreadsOverBlocks(t *testing.T) {
	c := newChain(t, "{name: c, topics: [t], rules: [{name: r, require: previous == null, else: reject}]}")
	c.block(c.batch(0, publish(0, "t", "5"+strings.Repeat(" ", 16_000))))
	const count = 9000
	costly := c.batch(0, slices.Repeat([]*ledger.Entry{publish(0, "t", "1")}, count)...)
	next := c.batch(0, publish(0, "u", "x"))
	expect(t, "the first part", c.block(costly, next), abci.CodeOverloaded, abci.CodeOutOfTurn)
	first := len(c.update.Records)
	if first == 0 || first == count || len(c.update.Receipts) > 0 {
		t.Fatalf("%d records and %d receipts", first, len(c.update.Receipts))
	}
	expect(t, "the rest", c.block(costly, next, costly), abci.CodeApplied, abci.CodeApplied, abci.CodeOutOfTurn)
	if got := first + len(c.update.Records); got != count+1 {
		t.Fatalf("%d records in all", got)
	}
	for i, outcome := range c.update.Receipts[0].Outcomes {
		if outcome.Status != ledger.Applied || outcome.Record.Seq != uint64(i+2) {
			t.Fatalf("entry %d: %+v", i, outcome)
		}
	}
}

func TestRecordsDoNotPinTheJunkAroundThem(t *testing.T) {
	c := newChain(t)
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := heap()
	for range 12 {
		c.block(c.raw(0, 1, append(publish(0, "t", "x").Append(nil), make([]byte, 8<<20)...)))
	}
	if after := heap(); after > before+48<<20 {
		t.Fatalf("twelve bytes of payload hold %d MiB", (after-before)>>20)
	}
}

func TestDamagedEntriesNeverStopOrSplitTheChain(t *testing.T) {
	c, random := newChain(t, meter), rand.New(rand.NewPCG(1, 2))
	var sound []byte
	entries := []*ledger.Entry{
		event(0, 1, session.Event{Kind: session.EventOpen, Open: session.Open{ExpirySeconds: 5, Will: will(1)}}),
		event(0, 1, session.Event{Kind: session.EventSubscribe, Requests: []session.Request{{Filter: "$share/g/#", QoS: 2}, {Filter: "$ledger/from/1/#"}}}),
		retained(publish(0, "meter/a", `{"a":[1]}`)),
		event(0, 1, session.Event{Kind: session.EventClose, Close: session.Close{ExpirySeconds: 2},
			Progress: session.Progress{Cursor: session.Position{Index: 100}, Done: []session.Position{{Index: 101}}, Releasing: []uint16{1}}}),
	}
	for _, entry := range entries {
		sound = entry.Append(sound)
	}
	records := 0
	for range 20 {
		var txs [][]byte
		for range 100 {
			damaged := bytes.Clone(sound)
			damaged[random.IntN(len(damaged))] = byte(random.IntN(4) * random.IntN(64))
			txs = append(txs, c.raw(0, len(entries), damaged))
		}
		c.now = c.now.Add(time.Second)
		c.block(txs...)
		records += len(c.update.Records)
	}
	if records == 0 {
		t.Fatal("no damaged batch got as far as a record, so nothing was tried")
	}
}

func will(delay uint32) *session.Will {
	return &session.Will{Topic: "gone", Body: ledger.Body{Device: "device", Payload: []byte("bye")}, DelaySeconds: delay}
}

func TestASilentNodesWillsFireOnceAfterEnoughReports(t *testing.T) {
	c := newChain(t)
	c.block(c.batch(3, event(3, 1, session.Event{Kind: session.EventOpen, Open: session.Open{Clean: true, Will: will(0)}})))
	report := &ledger.Entry{Kind: ledger.EntrySilence, Node: name(3), Epoch: 1}
	c.block(c.batch(1, report, report))
	c.now = c.now.Add(time.Minute)
	c.block(c.batch(2, report))
	c.block()
	expect(t, "one reporter at a time", c.recorded())
	c.block(c.batch(1, report))
	if _, due := c.replicas[0].app.NextDue(); !due {
		t.Fatal("no block is asked for, so the will would wait")
	}
	expect(t, "the closed epoch's batch", c.block(c.batch(3)), abci.CodeOutOfTurn)
	expect(t, "two reporters", c.recorded(), "will gone #1 bye accepted")
	c.block(c.opening(3))
	c.block()
	expect(t, "when the node returns", c.recorded())
}

func TestADelayedWillWaitsAndIsDroppedOnResuming(t *testing.T) {
	c := newChain(t)
	open := session.Event{Kind: session.EventOpen, Open: session.Open{ExpirySeconds: 60, Will: will(10)}}
	drop := session.Event{Kind: session.EventClose, Close: session.Close{ExpirySeconds: 60}}
	c.block(c.batch(0, event(0, 1, open), event(0, 1, drop)))
	c.now = c.now.Add(9 * time.Second)
	c.block(c.batch(0, event(0, 2, open), event(0, 2, drop)))
	expect(t, "statuses", c.statuses(), ledger.Resumed, ledger.Applied)
	c.now = c.now.Add(9 * time.Second)
	c.block()
	expect(t, "before the second delay is over", c.recorded())
	c.now = c.now.Add(time.Second)
	c.block()
	expect(t, "after it", c.recorded(), "will gone #1 bye accepted")
	c.now = c.now.Add(50 * time.Second)
	c.block(c.batch(0, event(0, 3, open)))
	expect(t, "after the session's expiry", c.statuses(), ledger.Applied)
}

func TestQoS2IsRecordedOnceThroughAnyNode(t *testing.T) {
	c := newChain(t)
	open := session.Event{Kind: session.EventOpen, Open: session.Open{ExpirySeconds: 60}}
	once := func(node int, conn uint64) *ledger.Entry {
		entry := publish(node, "t", "x")
		entry.Conn, entry.PacketID, entry.Body.QoS = conn, 7, 2
		return entry
	}
	c.block(c.batch(1, event(1, 1, open), once(1, 1)))
	c.block(c.batch(0, event(0, 1, open)))
	expect(t, "while the other node has it", c.statuses(), ledger.Busy)
	open.Open.Force = true
	release := event(0, 1, session.Event{Kind: session.EventRelease, PacketID: 7})
	c.block(c.batch(0, event(0, 1, open), once(0, 1), release), c.batch(1, once(1, 1)))
	expect(t, "statuses", c.statuses(), ledger.Resumed, ledger.Duplicate, ledger.Applied)
	expect(t, "neither the resend nor the old connection's late copy", c.recorded())
	c.block(c.batch(0, once(0, 1)))
	expect(t, "the id after its release", c.recorded(), "publish t #2 x accepted")
}

func TestALateClaimDoesNotEvictANewerConnection(t *testing.T) {
	c := newChain(t)
	claim := func(at ledger.Time) session.Event {
		return session.Event{Kind: session.EventOpen, Open: session.Open{Clean: true, Force: true, Seen: 1, At: at}}
	}
	c.block(c.batch(1, event(1, 1, claim(200))), c.batch(0, event(0, 1, claim(100)), event(0, 2, claim(300))))
	expect(t, "statuses", c.statuses(), ledger.Stale, ledger.Applied)
}

func TestDataOfAnotherNetworkIsRefused(t *testing.T) {
	c := newChain(t)
	st := must(store.Open(c.replicas[1].dir))
	defer st.Close()
	other := *c.genesis
	other.Open = false
	if _, err := abci.New(st, &other, name(0), nil); err == nil || !strings.Contains(err.Error(), "another network") {
		t.Fatalf("got %v", err)
	}
}
