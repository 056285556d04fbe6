package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sealmq/sealmq/tests/debian"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/tests/testnet"
)

// TestConsortium does all that docs/consortium.md says. The commands of its own only check the result.
func TestConsortium(t *testing.T) {
	for _, tool := range []string{"bash", "openssl", "mosquitto_pub", "mosquitto_sub"} {
		debian.Need(t, tool)
	}
	g := newGuide(t)
	g.follow(t, "")
	assertSays(t, g.follow(t, "Found the network"), "Of its 4 validators, 1 may fail")
	assertSays(t, g.follow(t, "Adopt a contract"), "It needs the approval of acme and bolt.", "It is approved by acme, bolt.", "took effect at index 1,")
	assertSays(t, g.follow(t, "Connect a device"), "acme/fleet/7/temp 4.2\n")
	checkOnlyTheTruckCanSign(t, g)

	load := startFleet(t, g)
	load.waitForMore(t)
	g.follow(t, "Add a member")
	load.waitForMore(t)
	g.follow(t, "Remove a member")
	load.waitForMore(t)
	g.nodes["delta"].WaitFor(t, "removed this node")
	// With delta gone and cargo's node held, nothing commits unless echo really votes.
	g.nodes["cargo"].Signal(t, syscall.SIGSTOP)
	load.waitForMore(t)
	g.nodes["cargo"].Signal(t, syscall.SIGCONT)
	sent := load.finish(t)
	recorded := g.run(t, "bolt", "sealmq export --genesis genesis.json --rpc https://$HTTP --topic '"+fleetTopic+"' --format jsonl 2>/dev/null | wc -l", 0)
	if strings.TrimSpace(recorded) != fmt.Sprint(sent) {
		t.Errorf("%d messages were acknowledged, and the ledger has %s", sent, recorded)
	}
	t.Logf("%d messages passed while the members changed", sent)

	for _, act := range []string{"../post/cold-chain.*.act", "grant.act", "../post/add-echo.act", "../post/remove-delta.act"} {
		assertSays(t, g.run(t, "acme", "sealmq act submit --rpc https://$HTTP "+act, 1), "has taken effect already")
	}
	charter := g.run(t, "echo", "sealmq charter --rpc https://$HTTP", 0)
	if assertSays(t, charter, "Of its 4 validators", "echo-1"); strings.Contains(charter, "delta") || strings.Contains(charter, "follower") {
		t.Errorf("want four validators and no delta, got\n%s", charter)
	}

	g.follow(t, "Keep a member key offline")
	g.follow(t, "Add a node, or replace a lost one")
	report := g.follow(t, "Check it all")
	assertSays(t, report, "Adopt the contract cold-chain", "Admit echo", "Remove the member delta", "Replace the key of the node cargo-2")
	assertSays(t, report, "The ledger holds", "3 rejected", "gave the same verdicts")
	if len(g.steps) > 0 {
		t.Errorf("the commands under %q were not run", g.steps[0].section)
	}
	checkKeysStayedHome(t, g)
}

func checkOnlyTheTruckCanSign(t *testing.T, g *guide) {
	const publish = "mosquitto_pub -h 127.0.0.1 -p 8881 --cafile ca.crt --cert truck-7.crt --key truck-7.key -V 5 -q 1 -i truck-7 -t acme/fleet/7/temp "
	const signed = ` -D publish user-property sealmq.signature "$signature"` + "\n"
	g.run(t, "acme", "signature=$(sealmq device sign --genesis genesis.json --key truck-7.sign --member acme -i truck-7 -t acme/fleet/7/temp -m 5)\n"+
		publish+"-m 5\n"+publish+"-m 6"+signed+publish+"-m 5"+signed+publish+"-m 5"+signed, 0)
	got := g.run(t, "acme", "sealmq export --genesis genesis.json --rpc https://$HTTP --topic 'acme/fleet/7/temp' 2>/dev/null | cut -d, -f5 | xargs", 0)
	if want := "verdict accepted rejected rejected accepted rejected\n"; got != want {
		t.Errorf("signed, unsigned, altered, signed and replayed gave %q, want %q", got, want)
	}
}

const (
	fleetTopic    = "acme/fleet/7/position"
	fleetInFlight = 32
)

// fleet publishes numbered messages on acme's node, and expects each once and in order on bolt's.
// Neither client reconnects, so a change of members must not disturb their connections.
type fleet struct {
	acked, received atomic.Int64
	fault           atomic.Pointer[error]
	stop            func()
}

func startFleet(t *testing.T, g *guide) *fleet {
	f := &fleet{}
	fail := func(err error) { f.fault.CompareAndSwap(nil, &err) }
	connect := func(port int, options *paho.ClientOptions, ca, cert, key string) paho.Client {
		config, err := certs.ClientConfig(ca, cert, key)
		must(t, err)
		client := paho.NewClient(options.AddBroker("tls://" + testnet.Address(port)).SetTLSConfig(config).
			SetAutoReconnect(false).SetConnectionLostHandler(func(_ paho.Client, err error) { fail(err) }))
		must(t, await(client.Connect()))
		t.Cleanup(func() { client.Disconnect(0) })
		return client
	}
	password := g.run(t, "bolt", `printf %s "$SEALMQ_PASSWORD"`, 0)
	reader := connect(g.ports.MQTT+1, paho.NewClientOptions().SetUsername("admin").SetPassword(password), g.path("bolt", "ca.crt"), "", "")
	must(t, await(reader.Subscribe(fleetTopic, 1, func(_ paho.Client, m paho.Message) {
		if want := strconv.FormatInt(f.received.Add(1), 10); string(m.Payload()) != want {
			fail(fmt.Errorf("bolt received message %s in place of %s", m.Payload(), want))
		}
	})))
	truck := connect(g.ports.MQTT, paho.NewClientOptions().SetClientID("truck-7"), g.path("acme", "ca.crt"), g.path("acme", "truck-7.crt"), g.path("acme", "truck-7.key"))

	ctx, cancel := context.WithCancel(t.Context())
	inFlight := make(chan paho.Token, fleetInFlight)
	var running sync.WaitGroup
	running.Go(func() {
		defer close(inFlight)
		for n := 1; ctx.Err() == nil && f.fault.Load() == nil; n++ {
			inFlight <- truck.Publish(fleetTopic, 1, false, strconv.Itoa(n))
		}
	})
	running.Go(func() {
		for token := range inFlight {
			if f.fault.Load() != nil {
				continue
			}
			if err := await(token); err != nil {
				fail(err)
			}
			f.acked.Add(1)
		}
	})
	f.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(f.stop)
	return f
}

func await(token paho.Token) error {
	if !token.WaitTimeout(testnet.Patience) {
		return errors.New("the node did not answer")
	}
	return token.Error()
}

func (f *fleet) waitFor(t *testing.T, count int64) {
	t.Helper()
	testnet.Eventually(t, func() error {
		if fault := f.fault.Load(); fault != nil {
			t.Fatal(*fault)
		}
		if got := f.received.Load(); got < count {
			return fmt.Errorf("bolt has received %d of %d messages", got, count)
		}
		return nil
	})
}

// waitForMore waits for messages that had not yet been sent.
func (f *fleet) waitForMore(t *testing.T) {
	t.Helper()
	f.waitFor(t, f.acked.Load()+4*fleetInFlight)
}

func (f *fleet) finish(t *testing.T) int64 {
	t.Helper()
	f.stop()
	f.waitFor(t, f.acked.Load())
	return f.acked.Load()
}

// checkKeysStayedHome looks for each private key in all that was printed, and in every file of the other folders.
func checkKeysStayedHome(t *testing.T, g *guide) {
	files := map[string][]byte{}
	must(t, fs.WalkDir(os.DirFS(g.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path], err = os.ReadFile(g.path(path))
		}
		if errors.Is(err, fs.ErrNotExist) { // the nodes are running
			return nil
		}
		return err
	}))
	for _, p := range g.processes {
		files["output"] = append(files["output"], p.Output()...)
	}
	keys := 0
	for path, data := range files {
		block, _ := pem.Decode(data)
		if block == nil || !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		keys++
		owner, _, _ := strings.Cut(path, "/")
		if info, err := os.Stat(g.path(path)); err != nil || info.Mode().Perm() != 0o600 || owner == "post" {
			t.Errorf("%s is a private key that others can get at (%v)", path, err)
		}
		tail := block.Bytes[len(block.Bytes)-32:] // the seed of an Ed25519 key
		forms := [][]byte{bytes.Split(data, []byte("\n"))[1]}
		if len(block.Bytes) == ed25519PKCS8Bytes {
			forms = append(forms, tail, hex.AppendEncode(nil, tail))
		}
		for other, content := range files {
			for _, form := range forms {
				if !strings.HasPrefix(other, owner+"/") && bytes.Contains(content, form) {
					t.Errorf("the key %s is in %s", path, other)
				}
			}
		}
	}
	if want := 5 * 4; keys < want { // member, node, CA and server
		t.Errorf("found %d private keys, want at least %d", keys, want)
	}
}

const ed25519PKCS8Bytes = 48
