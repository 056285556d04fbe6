package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTestnetRefuses(t *testing.T) {
	s := newSite(t)
	good := writeContract(t, positiveContract)
	edited := func(from, to string) string { return writeContract(t, strings.Replace(positiveContract, from, to, 1)) }
	for _, tc := range []struct {
		name string
		args []string
		says []string
	}{
		{"unknown flag", []string{"--node", "4"}, []string{"--node", "sealmq testnet --help"}},
		{"no nodes", []string{"--nodes", "0"}, []string{"--nodes is 0"}},
		{"ports past the last", []string{"--http-port", "65534"}, []string{"--http-port is 65534"}},
		{"ports that overlap", []string{"--p2p-port", fmt.Sprint(s.ports.MQTT + 3)}, []string{"--mqtt-port", "--p2p-port", "overlap"}},
		{"missing contract", []string{"--contract", filepath.Join(s.dir, "absent.yaml")}, []string{"cannot read the contract", "absent.yaml"}},
		{"broken rule", []string{"--contract", edited("value > 0", "value >")}, []string{"contract.yaml:5"}},
		{"misspelt key", []string{"--contract", edited("require", "requir")}, []string{"contract.yaml:5", `"requir"`}},
		{"unknown party", []string{"--contract", edited("rules:", "parties: [org9]\nrules:")}, []string{"contract.yaml", "org9"}},
		{"one contract twice", []string{"--contract", good, "--contract", good}, []string{"meters"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assertSays(t, fails(t, s.args("testnet", tc.args...)...), tc.says...)
			if _, err := os.Stat(s.dir); err == nil {
				t.Errorf("%s was written all the same", s.dir)
			}
		})
	}
}

func TestTestnetNeverReplacesANetwork(t *testing.T) {
	s := newSite(t)
	succeeds(t, s.args("testnet")...)
	key := filepath.Join(s.home(0), "node.key")
	before, err := os.ReadFile(key)
	must(t, err)
	assertSays(t, fails(t, s.args("testnet")...), "already holds a network")
	if after, err := os.ReadFile(key); err != nil || string(after) != string(before) {
		t.Errorf("the key has changed (%v)", err)
	}
}
