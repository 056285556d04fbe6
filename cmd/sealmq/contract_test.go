package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sealmq/sealmq/tests/testnet"
)

const coldChainPath, coldChainReadings = "../../examples/cold-chain.yaml", "../../examples/cold-chain.csv"

func TestContractCheckAndTest(t *testing.T) {
	t.Parallel()
	all, err := filepath.Glob("../../examples/*.yaml")
	must(t, err)
	assertSays(t, succeeds(t, append([]string{"contract", "check"}, all...)...), "shape is valid", "silent: at most 15m for each next message; if missed, emits on alerts/+")
	assertSays(t, succeeds(t, append([]string{"contract", "test"}, all...)...), "ok    nobody can forge a bill", "cases passed")

	path := writeContract(t, positiveContract)
	assertSays(t, fails(t, "contract", "check", path, writeContract(t, positiveContract)), `two contracts are named "meters"`)
	assertSays(t, fails(t, "contract", "check", writeContract(t, positiveContract+"rulez: []\n")), "contract.yaml:7:")
	assertSays(t, fails(t, "contract", "test", path), "has no tests", "contract.test.yaml")
	_, tests := pairOf(path)
	must(t, os.WriteFile(tests, []byte("cases: [{name: c, steps: [{publish: meter/1, payload: 0, verdict: accepted}]}]"), 0o644))
	assertSays(t, fails(t, "contract", "test", path), "FAIL  c", "value > 0 is false", "1 of 1 cases failed")
	assertSays(t, fails(t, "contract", "chek"), "unknown command")
}

func TestContractTry(t *testing.T) {
	t.Parallel()
	assertSays(t, succeeds(t, "contract", "try", coldChainPath, coldChainReadings),
		"2026-03-14T08:20:00Z  flagged   fleet/truck1/temp  8.4  (line 4)", "2026-03-14T09:05:00Z  missed", "emitted   alerts/truck1", "three-in-a-row 1")
	assertSays(t, succeeds(t, "contract", "try", "../../examples/custody.yaml", "../../examples/custody.jsonl", "--json"),
		`{"event":"rejected","time":"2026-03-14T09:00:00Z","line":2,`, `"accepted":3,"flagged":0,"rejected":1,"uncovered":0,"missed":1,"emitted":1`)
	assertSays(t, succeeds(t, "contract", "try", coldChainPath, coldChainReadings, "--topic", "elsewhere"), "warning: nothing was judged", "fleet/+/temp")
	assertSays(t, fails(t, "contract", "try", coldChainPath, coldChainReadings, "--rpc", "x"), "leave out the file")
}

func TestContractCommandsOnANetwork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dev := testnet.Exec(t, s.args("dev", "--nodes", "1")...)
	dev.WaitFor(t, "Press Ctrl-C")
	s.publish(t, 0, "fleet/7/temp", "11")
	s.publish(t, 0, "fleet/8/temp", "4")
	s.publish(t, 0, "meter/1", "-3")
	url := "--rpc=" + s.url(0)
	assertSays(t, succeeds(t, "contract", "list", url), "cold-chain  1        in force")
	assertSays(t, succeeds(t, "contract", "state", "cold-chain", "--limit=1", url), "streak=1", "silent due", `--from "8"`)
	assertSays(t, succeeds(t, "contract", "state", "cold-chain", "8", url), "streak=0")
	assertSays(t, fails(t, "contract", "state", "cold-chain", "9", url), `keeps nothing for the key "9"`)
	assertSays(t, succeeds(t, "contract", "try", writeContract(t, positiveContract), url), "rejected  meter/1  -3  (record ", "not covered     2")
	stop(t, dev, os.Interrupt)
}
