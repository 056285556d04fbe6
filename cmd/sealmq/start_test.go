package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/tests/testnet"
)

const nodeIsUp = "\tready\t"

func TestTestnetAndStart(t *testing.T) {
	s := newSite(t)
	instructions := succeeds(t, s.args("testnet", "--nodes", "4", "--contract", writeContract(t, positiveContract))...)
	var nodes []*testnet.Process
	for i := range 4 {
		assertSays(t, instructions, "sealmq start --home "+s.home(i)+"\n")
		nodes = append(nodes, testnet.Exec(t, "start", "--home", s.home(i)))
	}
	for i, n := range nodes {
		n.WaitFor(t, nodeIsUp)
		assertSays(t, n.Output(), testnet.Address(s.ports.MQTT+i))
	}
	if r := s.publish(t, 2, "meter/1", "-1"); r.Member != "org2" || r.Verdict != ledger.Rejected {
		t.Errorf("got %+v, want a rejected record from org2", r)
	}

	assertSays(t, fails(t, "start", "--home", s.home(0)), "another sealmq is running in "+s.home(0))
	s.publish(t, 0, "meter/1", "1") // the first process is unharmed
	for _, n := range nodes {
		stop(t, n, syscall.SIGTERM) // the last two have no quorum by then
	}
}

func TestStartWithAPortInUse(t *testing.T) {
	s := newSite(t)
	succeeds(t, s.args("testnet", "--nodes", "1")...)
	for key, port := range map[string]int{"mqtt.listen": s.ports.MQTT, "http.listen": s.ports.HTTP, "p2p.listen": s.ports.P2P} {
		t.Run(key, func(t *testing.T) {
			taken, err := net.Listen("tcp", testnet.Address(port))
			must(t, err)
			defer taken.Close()
			assertSays(t, fails(t, "start", "--home", s.home(0)), testnet.Address(port), "in use", key, "config.toml")
		})
	}
	runOnce(t, s.home(0)) // the failed starts have left nothing in the way
}

func runOnce(t *testing.T, home string) {
	t.Helper()
	n := testnet.Exec(t, "start", "--home", home)
	n.WaitFor(t, nodeIsUp)
	stop(t, n, os.Interrupt)
}

func replaceIn(t *testing.T, path, from, to string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0o644))
}

func TestStartRefuses(t *testing.T) {
	for _, tc := range []struct {
		name  string
		spoil func(t *testing.T, home string)
		says  []string
	}{
		{"no home", func(t *testing.T, home string) { must(t, os.RemoveAll(home)) }, []string{"is not a node's home", "sealmq testnet"}},
		{"unknown key", func(t *testing.T, home string) {
			replaceIn(t, filepath.Join(home, "config.toml"), "max_connections", "max_conections")
		}, []string{"config.toml:", `unknown key "mqtt.max_conections"`}},
		{"another network's genesis", func(t *testing.T, home string) {
			other := newSite(t)
			succeeds(t, other.args("testnet", "--nodes", "1")...)
			must(t, os.Rename(filepath.Join(other.dir, "genesis.json"), filepath.Join(home, "genesis.json")))
		}, []string{"genesis.json", "another network"}},
		{"genesis changed after the first block", func(t *testing.T, home string) {
			runOnce(t, home)
			replaceIn(t, filepath.Join(home, "genesis.json"), "positive", "negative")
		}, []string{"genesis", filepath.Join("node0", "data")}},
		{"broken contract in genesis", func(t *testing.T, home string) {
			replaceIn(t, filepath.Join(home, "genesis.json"), "else: reject", "else: refuse")
		}, []string{"genesis contract 1", "refuse"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newSite(t)
			succeeds(t, s.args("testnet", "--nodes", "1", "--contract", writeContract(t, positiveContract))...)
			tc.spoil(t, s.home(0))
			assertSays(t, fails(t, "start", "--home", s.home(0)), tc.says...)
		})
	}
}

func TestNodeWithAnotherGenesisSaysWhyItIsAlone(t *testing.T) {
	s := newSite(t)
	succeeds(t, s.args("testnet", "--nodes", "2", "--contract", writeContract(t, positiveContract))...)
	replaceIn(t, filepath.Join(s.home(1), "genesis.json"), "positive", "negative")
	testnet.Exec(t, "start", "--home", s.home(0))
	testnet.Eventually(t, func() error { // the cause is logged once, so it must not be a closed port
		conn, err := net.Dial("tcp", testnet.Address(s.ports.P2P))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	stray := testnet.Exec(t, "start", "--home", s.home(1))
	stray.WaitFor(t, "the same genesis file")
	if strings.Contains(stray.Output(), nodeIsUp) {
		t.Error("the node is ready with no quorum")
	}
}
