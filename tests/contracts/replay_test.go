package contracts

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // so that TZ takes effect on a host with no zone files

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/notary"
	"github.com/sealmq/sealmq/ledger"
)

// goldenRoot may change with the examples or this history. Any other change of it breaks existing ledgers.
const goldenRoot = "0a2467be676348d7ba57709042cb1e4940b3e56cbfdf5d50688764e3924ce63f"

// clockContract puts what the examples lack into the ledger: hours, days and times as text.
const clockContract = `
name: clock
topics: [doors/+]
rules:
  - {name: by-day, require: now.getHours() >= 6 && now.getHours("+05:30") < 22, else: flag}
  - {name: stamp, emit: {topic: stamps, payload: {at: now, day: origin_time.getDayOfWeek()}}}
`

// printReplay prints the root, the host's offset from UTC, and the kinds of record that came up.
func printReplay() {
	var inForce []contracts.InForce
	for _, source := range append(examples(), clockContract) {
		inForce = append(inForce, contracts.InForce{Contract: must(contracts.Parse("example.yaml", []byte(source))), Version: 1})
	}
	n := must(notary.New(ledger.MemoryState{}, inForce))
	tree := (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)
	start := time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC) // the history spans a change to summer time
	block, random, seen := ledger.Block{Time: ledger.TimeOf(start), First: 1}, rand.NewPCG(4, 4), map[string]bool{}
	below := func(limit uint64) uint64 { return random.Uint64() % limit }
	var hasher ledger.Hasher
	for block.Height = 1; block.Height <= 2000; block.Height++ {
		block.Time = block.Time.Add(time.Duration(below(3000_000)) * time.Millisecond)
		n.Begin(block, 0)
		for range below(5) {
			topic, payload := randomMessage(below, block.Height)
			n.Record(&ledger.Record{
				Header: ledger.Header{Kind: ledger.KindPublish, Member: fmt.Sprint("org", below(2)), Topic: topic},
				Body:   ledger.Body{Received: block.Time, Payload: []byte(payload)}, Salt: ledger.Salt{byte(below(256))},
			})
		}
		for _, record := range must(n.End()) {
			leaf := hasher.Record(&record)
			if err := tree.Append(leaf[:], nil); err != nil {
				panic(err)
			}
			seen[record.Kind.String()+"/"+record.Verdict.String()] = true
			block.First++
		}
	}
	fmt.Printf("%x %s %s\n", must(tree.GetRootHash(nil)), start.Local().Format("-07:00"), slices.Sorted(maps.Keys(seen)))
}

func randomMessage(below func(uint64) uint64, height uint64) (topic, payload string) {
	switch below(5) {
	case 0:
		return fmt.Sprintf("fleet/s%d/temp", below(3)), fmt.Sprintf("%d.%02d", below(12), below(100))
	case 1:
		return fmt.Sprintf("meters/m%d/kwh", below(2)), fmt.Sprintf("%d.%03d", 15*height+below(60), below(1000))
	case 2:
		return "custody/" + []string{"packed", "shipped", "received"}[below(3)], fmt.Sprintf(`{"shipment":"S-%d","to":"org1"}`, height/40)
	case 3:
		return "doors/dock", fmt.Sprintf(`{"contact":true,"battery":%d,"time":"2026-03-29T02:30:00+01:00"}`, below(120))
	}
	return "fleet/s0/temp", []string{"nan", "ON", "", "\uFEFF4.5\r\n", "1e999"}[below(5)]
}

func TestOneHistoryHasOneRootInEveryTimeZone(t *testing.T) {
	t.Parallel()
	const kinds = "[deadline/flagged emit/accepted publish/accepted publish/flagged publish/rejected]"
	for zone, offset := range map[string]string{"UTC": "+00:00", "America/New_York": "-05:00", "Asia/Kathmandu": "+05:45", "Pacific/Kiritimati": "+14:00"} {
		replay := exec.CommandContext(t.Context(), must(os.Executable()))
		replay.Env, replay.Stderr = append(os.Environ(), replayVariable+"=1", "TZ="+zone), t.Output()
		output, err := replay.Output()
		if got, want := strings.TrimSpace(string(output)), goldenRoot+" "+offset+" "+kinds; err != nil || got != want {
			t.Errorf("in %s (%v):\n got %s\nwant %s", zone, err, got, want)
		}
	}
}
