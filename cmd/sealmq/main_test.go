package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/testnet"
)

func TestMain(m *testing.M) { testnet.MainWith(m, main) }

// site is a directory and free ports for one network.
type site struct {
	dir   string
	ports node.Ports
}

func newSite(t *testing.T) site {
	return site{filepath.Join(t.TempDir(), "net"), testnet.FreePorts(t)}
}

// args returns a command line that puts dev or testnet on the site.
func (s site) args(command string, more ...string) []string {
	return append([]string{
		command, "--dir", s.dir,
		"--mqtt-port", fmt.Sprint(s.ports.MQTT), "--http-port", fmt.Sprint(s.ports.HTTP), "--p2p-port", fmt.Sprint(s.ports.P2P),
	}, more...)
}

func (s site) home(i int) string { return filepath.Join(s.dir, fmt.Sprint("node", i)) }
func (s site) url(i int) string  { return "http://" + testnet.Address(s.ports.HTTP+i) }

// publish records a message through node i.
func (s site) publish(t *testing.T, i int, topic, payload string) *rpc.Record {
	t.Helper()
	client, err := rpc.NewClient(s.url(i))
	must(t, err)
	record, err := client.DeliverTransaction(t.Context(), rpc.Message{Topic: topic, Payload: []byte(payload)})
	must(t, err)
	return record
}

// succeeds runs sealmq to its end, and returns what it wrote.
func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	return exits(t, testnet.Exec(t, args...), 0)
}

// fails is like succeeds, for a command that must end in an error.
func fails(t *testing.T, args ...string) string {
	t.Helper()
	return exits(t, testnet.Exec(t, args...), 1)
}

func stop(t *testing.T, p *testnet.Process, signal os.Signal) string {
	t.Helper()
	p.Signal(t, signal)
	return exits(t, p, 0)
}

func exits(t *testing.T, p *testnet.Process, want int) string {
	t.Helper()
	if status := p.Wait(t); status != want {
		t.Fatalf("the exit status is %d, want %d", status, want)
	}
	return p.Output()
}

func assertSays(t *testing.T, output string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(output, want) {
			t.Errorf("%q is missing from\n%s", want, output)
		}
	}
}

func writeContract(t *testing.T, source string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "contract.yaml")
	must(t, os.WriteFile(path, []byte(source), 0o644))
	return path
}

const positiveContract = "name: meters\ntopics: [meter/+]\nrules:\n  - name: positive\n    require: value > 0\n    else: reject\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
