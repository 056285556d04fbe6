package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/audit/audittest"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/tests/testnet"
)

// inProcess runs a command, and keeps its two outputs apart.
func inProcess(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, log strings.Builder
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&log)
	err = root.ExecuteContext(t.Context())
	return out.String(), log.String(), err
}

func holds(t *testing.T, args ...string) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, err := inProcess(t, args...)
	must(t, err)
	return stdout, stderr
}

// doesNotHold requires an error that says something, and returns standard output.
func doesNotHold(t *testing.T, says string, args ...string) string {
	t.Helper()
	stdout, stderr, err := inProcess(t, args...)
	if err == nil || stderr != "" {
		t.Fatalf("%v gave the error %v, and wrote\n%s%s", args, err, stdout, stderr)
	}
	assertSays(t, err.Error(), says)
	return stdout
}

func tempFile(t *testing.T, data string) string {
	path := filepath.Join(t.TempDir(), "file.json")
	must(t, os.WriteFile(path, []byte(data), 0o644))
	return path
}

func TestAuditorCommandsOnANetwork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	network := testnet.Exec(t, s.args("dev", "--contract", writeContract(t, positiveContract))...)
	network.WaitFor(t, devIsUp)
	genesis, dir := "--genesis="+filepath.Join(s.dir, "genesis.json"), t.TempDir()
	s.publish(t, 0, "meter/a", "1")
	rejected := s.publish(t, 1, "meter/a", "-2.5")
	s.publish(t, 2, "secret/b", "x")
	formula := s.publish(t, 3, "meter/a", "=1+1")

	response, err := http.Get(fmt.Sprintf("%s/rpc/GetProof?index=%d", s.url(1), rejected.Index))
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	assertSays(t, succeeds(t, "verify", genesis, tempFile(t, "\ufeff"+string(body)+"\r\n")), "The proof holds", "rejected: meters/positive (unmet)", "-2.5", "of 4 validators")
	assertSays(t, fails(t, "verify", genesis, tempFile(t, strings.Replace(string(body), `"rejected"`, `"accepted"`, 1))), "does not hold")

	resume := "--resume=" + filepath.Join(dir, "audit.json")
	out, _ := holds(t, "audit", genesis, resume, "--max-age=1h", "--rpc", s.url(0), "--rpc", s.url(3))
	assertSays(t, out, "The ledger holds: 6 records, of which 0 flagged and 2 rejected", "2 nodes show the same ledger")

	export := []string{"export", genesis, "--rpc", s.url(3), "--topic", "meter/+"}
	bundle := filepath.Join(dir, "bundle.json")
	out, log := holds(t, append(export, "--bundle", bundle)...)
	rows, err := csv.NewReader(strings.NewReader(out)).ReadAll()
	must(t, err)
	if len(rows) != 4 || !slices.Equal(rows[2][4:7], []string{"rejected", "meters/positive (unmet)", "-2.5"}) || rows[3][6] != "'=1+1" {
		t.Errorf("the export is\n%s", out)
	}
	assertSays(t, log, "3 records of meter/+", "complete up to the checkpoint", "covers 6 records")
	out, _ = holds(t, "verify", genesis, bundle)
	assertSays(t, out, "The bundle holds", "1 to 3")
	if data, err := os.ReadFile(bundle); err != nil || strings.Contains(string(data), "secret") {
		t.Errorf("the bundle shows another topic, or cannot be read: %v", err)
	}
	out, _ = holds(t, append(export, "--format=jsonl", "--from", exactTime(rejected.Time), "--until", exactTime(formula.Time))...)
	if strings.Count(out, "\n") != 1 || !strings.Contains(out, `"payload":"LTIuNQ=="`) {
		t.Errorf("the export of one period is\n%s", out)
	}

	follower := testnet.Exec(t, "audit", genesis, resume, "--follow", "--rpc", s.url(3))
	follower.WaitFor(t, "which had checked 6 of them")
	s.publish(t, 0, "meter/a", "3")
	follower.WaitFor(t, "holds up to record 6: 1 new")
	stop(t, network, syscall.SIGTERM)
	follower.WaitFor(t, "Still following")
	stop(t, follower, syscall.SIGINT)
	doesNotHold(t, "Give a running node's HTTP port", "audit", genesis, "--rpc", s.url(0))
}

// signedChain has the given readings as its records from 2 on.
func signedChain(t *testing.T, open bool, readings ...string) (c *audittest.Chain, genesisFlag string) {
	c = audittest.New(t, open, positiveContract)
	for _, reading := range readings {
		c.Block(time.Second, audittest.Publish("meter/a", reading))
	}
	data, err := c.Genesis.JSON()
	must(t, err)
	return c.Sign(), "--genesis=" + tempFile(t, string(data))
}

func TestAuditorCommandsFail(t *testing.T) {
	honest, genesis := signedChain(t, true, "1", "-1")
	forked, _ := signedChain(t, true, "2", "-1", "3")
	altered, _ := signedChain(t, true, "1", "-1")
	altered.Records[3].Payload = []byte("777")
	lenient, _ := signedChain(t, true, "1", "-1")
	lenient.Records[3].Verdict = ledger.Accepted
	from := func(source audit.Source) string { return "--rpc=" + audittest.Serve(t, source) }
	dir := t.TempDir()
	saved, bundle := filepath.Join(dir, "audit.json"), filepath.Join(dir, "bundle.json")
	holds(t, "audit", genesis, from(honest), "--resume", saved)

	for _, tc := range []struct {
		says string
		args []string
	}{
		{"record 3 is the first bad record", []string{"audit", from(altered)}},
		{"running the contracts again gives rejected", []string{"audit", from(lenient.Sign())}},
		{"not every node could be compared", []string{"audit", from(honest), from(&switched{})}},
		{"--max-age", []string{"audit", from(honest), "--max-age=1s"}},
		{"not a saved audit", []string{"audit", from(honest), "--resume", tempFile(t, "{}")}},
		{"--max-age", []string{"export", from(honest), "--max-age=1s"}},
		{"neither csv nor jsonl", []string{"export", from(honest), "--format=xlsx"}},
		{"not a topic filter", []string{"export", from(honest), "--topic=a/#/b"}},
		{"no time is both", []string{"export", from(honest), "--from=2026-03-01", "--until=2026-03-01"}},
		{"not an ordinary file", []string{"export", from(honest), "--bundle", dir}},
	} {
		if out := doesNotHold(t, tc.says, append(tc.args, genesis)...); out != "" {
			t.Errorf("%v wrote\n%s", tc.args, out)
		}
	}
	for _, other := range []string{from(honest), "--resume=" + saved} {
		if out := doesNotHold(t, "forked", "audit", genesis, from(forked), other); strings.Count(out, `"signed":`) != 2 || strings.Count(out, "\n") != 2 {
			t.Errorf("the evidence of the fork is\n%s", out)
		}
	}
	holds(t, "audit", genesis, from(honest), "--resume", saved) // the fork has not replaced it
	doesNotHold(t, "--genesis", "verify", saved)

	out := doesNotHold(t, "NOT complete", "export", genesis, from(altered), "--bundle", bundle)
	if _, err := os.Stat(bundle); err == nil || strings.Contains(out, ",777,") {
		t.Errorf("a bundle or an unverified record was written:\n%s", out)
	}
}

// switched is a node whose ledger can be replaced, and that is down while it has none.
type switched struct {
	audit.Source
	chain atomic.Pointer[audittest.Chain]
}

func (s *switched) GetCheckpoint(ctx context.Context) (*proof.Checkpoint, error) {
	if c := s.chain.Load(); c != nil {
		return c.GetCheckpoint(ctx)
	}
	return nil, errors.New("down")
}

func TestFollowingEndsAtAFork(t *testing.T) {
	t.Parallel()
	honest, genesis := signedChain(t, true, "1")
	forked, _ := signedChain(t, true, "2")
	node := &switched{Source: honest}
	node.chain.Store(honest)
	follower := testnet.Exec(t, "audit", genesis, "--follow", "--rpc", audittest.Serve(t, node))
	follower.WaitFor(t, "The ledger holds")
	node.chain.Store(forked)
	assertSays(t, exits(t, follower, 1), "the ledger has forked")
}

func TestWithheldBodiesAreReported(t *testing.T) {
	c, genesis := signedChain(t, false, "1", "2")
	c.Withhold = func(r *ledger.Record) bool { return r.Index == 3 }
	node := "--rpc=" + audittest.Serve(t, c)
	out, _ := holds(t, "audit", genesis, node)
	assertSays(t, out, "withheld the body of 1 record", "1 verdict could not be checked, under the contracts meters")
	out, log := holds(t, "export", genesis, node, "--format=jsonl")
	assertSays(t, out+log, `"withheld":true`, "withheld the body of 1 record")
}
