package main

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/tests/testnet"
)

const devIsUp = "Press Ctrl-C to stop.\n"

func TestDev(t *testing.T) {
	s := newSite(t)
	dev := testnet.Exec(t, s.args("dev")...)
	dev.WaitFor(t, devIsUp)
	for i := range 4 {
		assertSays(t, dev.Output(), fmt.Sprintf("node%d (org%d)  mqtt://127.0.0.1:%d  %s\n", i, i, s.ports.MQTT+i, s.url(i)))
	}
	assertSays(t, dev.Output(),
		fmt.Sprintf("mosquitto_sub -h 127.0.0.1 -p %d ", s.ports.MQTT+3), fmt.Sprintf("mosquitto_pub -h 127.0.0.1 -p %d ", s.ports.MQTT),
		"it accepts 4.5, flags 11 and rejects 400")
	for payload, want := range map[string]ledger.Verdict{"4.5": ledger.Accepted, "11": ledger.Flagged, "400": ledger.Rejected} {
		if got := s.publish(t, 0, "fleet/truck1/temp", payload).Verdict; got != want {
			t.Errorf("%s is %v, want %v", payload, got, want)
		}
	}
	kept := s.publish(t, 0, "fleet/truck1/temp", "5.25")
	block := succeeds(t, "block", fmt.Sprint(kept.Height), "--rpc", s.url(0))
	assertSays(t, block, "fleet/truck1/temp", "accepted", "5.25")
	assertSays(t, fails(t, s.args("dev")...), "another sealmq is running in "+s.home(0))
	if output := stop(t, dev, os.Interrupt); strings.Contains(output, "\terror\t") {
		t.Error("a clean run logged an error")
	}

	t.Run("keeps its data, on other ports too", func(t *testing.T) {
		moved := site{s.dir, testnet.FreePorts(t)}
		dev := testnet.Exec(t, moved.args("dev")...)
		dev.WaitFor(t, devIsUp)
		if got := succeeds(t, "block", fmt.Sprint(kept.Height), "--rpc", moved.url(3)); got != block {
			t.Errorf("the block was\n%s\nand is now\n%s", block, got)
		}
		next := moved.publish(t, 2, kept.Topic, "6")
		if next.Index != kept.Index+1 || next.Seq != kept.Seq+1 {
			t.Errorf("%+v does not follow %+v", next, kept)
		}
		height, err := strconv.ParseUint(strings.TrimSpace(succeeds(t, "height", "--rpc", moved.url(2))), 10, 64)
		if err != nil || height < next.Height {
			t.Errorf("the height is %d (%v), want at least %d", height, err, next.Height)
		}
		stop(t, dev, os.Interrupt)
	})
	t.Run("refuses to become another network", func(t *testing.T) {
		assertSays(t, fails(t, s.args("dev", "--nodes", "5")...), "holds a network of 4 nodes", "--dir")
		assertSays(t, fails(t, s.args("dev", "--contract", writeContract(t, positiveContract))...), "other contracts", "--dir")
	})
}

func TestDevWithAPortInUse(t *testing.T) {
	s := newSite(t)
	address := testnet.Address(s.ports.MQTT + 2) // so that two nodes have started, and must be stopped
	taken, err := net.Listen("tcp", address)
	must(t, err)
	defer taken.Close()
	assertSays(t, fails(t, s.args("dev")...), "node2", address, "in use", "--mqtt-port")
}
