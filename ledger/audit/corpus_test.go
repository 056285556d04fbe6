package audit_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/audit/audittest"
	"github.com/sealmq/sealmq/ledger/proof"
)

var update = flag.Bool("update", false, "write the files in testdata again")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

const rangeContract = "name: cold\ntopics: [fleet/+/temp]\nrules:\n  - {name: in-range, require: value >= 2 && value <= 8, else: flag}\n"

// corpusChain has one change of validators. Record 5 is flagged and has every property, and record 7 is withheld.
func corpusChain(t *testing.T) *audittest.Chain {
	c := audittest.New(t, false, rangeContract)
	retained, full := audittest.Publish("fleet/s1/temp", "4.5"), audittest.Publish("fleet/s1/temp", "-9.5")
	retained.Retain, full.Retain, full.Properties = true, true, &ledger.Properties{
		PayloadFormat: new(byte(1)), ExpirySeconds: new(uint32(300)), ContentType: new("text/plain"), ResponseTopic: new("re"),
		CorrelationData: &[]byte{0, 255}, User: []ledger.UserProperty{{Name: "unit", Value: "°C"}},
	}
	c.Block(time.Minute, retained, audittest.Publish("fleet/s2/temp", "5"), audittest.Publish("fleet/s1/door", "shut"))
	c.HandOver("node0", "node1", "node2", "newcomer")
	c.Block(time.Minute+250*time.Microsecond, full, audittest.Publish("fleet/s2/temp", "6"), audittest.Publish("fleet/s1/door", "open"))
	c.Block(time.Minute, audittest.Publish("fleet/s1/temp", "7"), audittest.Publish("fleet/s2/temp", "3"), audittest.Publish("other", "x"))
	c.Withhold = func(r *ledger.Record) bool { return r.Index == 7 }
	return c.Sign()
}

func corpusProof(t *testing.T, c *audittest.Chain) *proof.Proof {
	checkpoint := must(c.GetCheckpoint(t.Context()))
	return &proof.Proof{Format: ledger.Format, Inclusion: must(c.GetInclusions(t.Context(), []uint64{5}, checkpoint.Size))[0], Checkpoint: *checkpoint}
}

func corpusBundle(t *testing.T, c *audittest.Chain) *proof.Bundle {
	export, indexes, err := export(t, c, c, everything("fleet/s1/#"))
	if err != nil {
		t.Fatal(err)
	}
	return must(export.Bundle(t.Context(), indexes))
}

// damage is one damaged copy, and what the error about it must say.
type damage struct {
	name, says string
	data       []byte
}

func damages(t *testing.T) (all []damage) {
	good := must(json.Marshal(corpusProof(t, corpusChain(t))))
	text := func(name, says, old, replacement string) {
		all = append(all, damage{"proof-" + name, says, bytes.Replace(good, []byte(old), []byte(replacement), 1)})
	}
	text("unknown-field", "unknown object member", `"seq":`, `"note":"fine","seq":`)
	text("repeated-field", "duplicate", `"verdict":`, `"verdict":"accepted","verdict":`)
	text("missing-field", "/header/app_version is missing", `"app_version":0,`, "")
	text("null-for-zero", "app_version is null", `"app_version":0`, `"app_version":null`)
	text("loose-base64", "/record/payload", `"LTkuNQ=="`, `"LTkuNR=="`)
	all = append(all, damage{"proof-cut-off", "not the JSON", good[:len(good)/2]})

	single := func(name, says string, edit func(*proof.Proof)) {
		p := corpusProof(t, corpusChain(t))
		edit(p)
		all = append(all, damage{"proof-" + name, says, must(json.Marshal(p))})
	}
	const altered = "has been altered"
	single("format", "format 2", func(p *proof.Proof) { p.Format = 2 })
	single("payload", altered, func(p *proof.Proof) { p.Record.Payload = []byte("5") })
	single("verdict", altered, func(p *proof.Proof) { p.Record.Verdict, p.Record.Checks[0].Failed = ledger.Accepted, nil })
	single("index", altered, func(p *proof.Proof) { p.Record.Index-- })
	single("index-past-size", altered, func(p *proof.Proof) { p.Record.Index += 16 })
	single("nanosecond", "whole microseconds", func(p *proof.Proof) { p.Record.Time = p.Record.Time.Add(1) })
	single("body-and-commitment", "either", func(p *proof.Proof) {
		leaf := must(p.Record.Leaf())
		p.Record.Payload, p.Record.Commitment = []byte("5"), new(new(ledger.Hasher).Commit(leaf.Salt, &leaf.Body))
	})
	single("path-bit", altered, func(p *proof.Proof) { p.Path[1][0] ^= 1 })
	single("path-short", altered, func(p *proof.Proof) { p.Path = p.Path[1:] })
	single("path-long", altered, func(p *proof.Proof) { p.Path = append(p.Path, p.Checkpoint.Root) })
	single("size", "not those that the validators signed", func(p *proof.Proof) { p.Checkpoint.Size++ })
	single("checkpoint-nanosecond", "not those that the validators signed", func(p *proof.Proof) { p.Checkpoint.Time = p.Checkpoint.Time.Add(1) })
	single("fresher", "does not match", func(p *proof.Proof) { p.Checkpoint.Signed.Header.Time = p.Checkpoint.Time.Add(time.Hour) })
	single("two-votes", "two thirds", func(p *proof.Proof) { p.Checkpoint.Signed.Validators[0].Vote = nil })
	single("borrowed-vote", "does not match", func(p *proof.Proof) { v := p.Checkpoint.Signed.Validators; v[3].Vote = v[0].Vote })
	single("validator-twice", "not those that it names", func(p *proof.Proof) { v := p.Checkpoint.Signed.Validators; v[1] = v[0] })
	single("ancient-vote", "out of range", func(p *proof.Proof) { p.Checkpoint.Signed.Validators[0].Vote.Time = time.Time{}.Add(-time.Hour) })
	single("short-parts", "malformed", func(p *proof.Proof) { p.Checkpoint.Signed.Parts.Hash = proof.Hex{1} })
	single("change-left-out", "no signed change", func(p *proof.Proof) { p.Checkpoint.Changes = nil })
	single("change-twice", "out of order", func(p *proof.Proof) { p.Checkpoint.Changes = slices.Repeat(p.Checkpoint.Changes, 2) })
	single("change-unsigned", "two thirds", func(p *proof.Proof) { p.Checkpoint.Changes[0].Validators[1].Vote = nil })
	single("other-network", "right genesis file", func(p *proof.Proof) { p.Checkpoint = *must(audittest.New(t, true).Sign().GetCheckpoint(t.Context())) })
	single("usurpers", "not the genesis file's", func(p *proof.Proof) {
		c := corpusChain(t)
		c.HandOver("a", "b", "c", "d")
		*p = *corpusProof(t, c.Sign())
		p.Checkpoint.Changes = p.Checkpoint.Changes[:1]
	})

	bundle := func(name, says string, edit func(*proof.Bundle)) {
		b := corpusBundle(t, corpusChain(t))
		edit(b)
		all = append(all, damage{"bundle-" + name, says, must(json.Marshal(b))})
	}
	bundle("empty", "no record", func(b *proof.Bundle) { b.Records = nil })
	bundle("breach-left-out", "record 8 follows a gap", func(b *proof.Bundle) { b.Records = slices.Delete(b.Records, 2, 3) })
	bundle("reordered", "out of order", func(b *proof.Bundle) { b.Records[0], b.Records[1] = b.Records[1], b.Records[0] })
	bundle("repeated", "out of order", func(b *proof.Bundle) { b.Records = append(b.Records, b.Records[4]) })
	bundle("last-payload", altered, func(b *proof.Bundle) { b.Records[4].Record.Payload = []byte("8") })
	bundle("commitment", altered, func(b *proof.Bundle) { b.Records[3].Record.Commitment[0] ^= 1 })
	return all
}

// golden returns a file of testdata, which must be what the code makes today.
func golden(t *testing.T, name string, made []byte) []byte {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, made, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	data := must(os.ReadFile(path))
	if !bytes.Equal(data, made) {
		t.Fatalf("%s is not what the code makes; if the format was meant to change, run go test -update", path)
	}
	return data
}

func corpusNetwork() *audit.Network {
	return audit.NewNetwork(must(ledger.ParseGenesis(must(os.ReadFile("testdata/genesis.json")))))
}

func TestCorpus(t *testing.T) {
	c, indent := corpusChain(t), jsontext.WithIndent("  ")
	golden(t, "genesis.json", must(c.Genesis.JSON()))
	network := corpusNetwork()
	single := must(network.Verify(golden(t, "proof.json", must(json.Marshal(corpusProof(t, c), indent)))))
	if r, s := single.Records[0], single.Checkpoint; string(r.Payload) != "-9.5" || single.IsBundle || s.Handovers != 1 || len(s.Signers) != 3 {
		t.Errorf("the proof shows %+v under %+v", r, s)
	}
	bundle := must(network.Verify(golden(t, "bundle.json", must(json.Marshal(corpusBundle(t, c), indent)))))
	if len(bundle.Records) != 5 || !bundle.IsBundle || !bundle.Records[3].Withheld {
		t.Errorf("the bundle shows %+v", bundle.Records)
	}
	all := damages(t)
	for _, d := range all {
		t.Run(d.name, func(t *testing.T) {
			_, err := network.Verify(golden(t, "damaged/"+d.name+".json", d.data))
			wantError(t, err, d.says)
		})
	}
	if files := must(os.ReadDir("testdata/damaged")); len(files) != len(all) {
		t.Errorf("there are %d damaged files, and %d were checked", len(files), len(all))
	}
}

// mutate visits every copy of v in which one value is changed, made null, or left out of its object.
func mutate(at string, v jsontext.Value, visit func(what string, v jsontext.Value)) {
	if v.Kind() != 'n' {
		visit(at+" made null", jsontext.Value("null"))
	}
	switch v.Kind() {
	case '{':
		var fields map[string]jsontext.Value
		_ = json.Unmarshal(v, &fields)
		for name, field := range fields {
			changed := maps.Clone(fields)
			mutate(at+"/"+name, field, func(what string, v jsontext.Value) {
				changed[name] = v
				visit(what, must(json.Marshal(changed)))
			})
			delete(changed, name)
			visit(at+"/"+name+" left out", must(json.Marshal(changed)))
		}
	case '[':
		var items []jsontext.Value
		_ = json.Unmarshal(v, &items)
		for i, item := range items {
			mutate(fmt.Sprint(at, "/", i), item, func(what string, v jsontext.Value) {
				visit(what, must(json.Marshal(slices.Replace(slices.Clone(items), i, i+1, v))))
			})
		}
	case '"':
		for _, i := range []int{1, len(v) / 2, len(v) - 3} {
			if changed := v.Clone(); len(v) > 3 && v[i] < utf8.RuneSelf {
				changed[i] = map[bool]byte{false: '1', true: '2'}[v[i] == '1']
				visit(fmt.Sprint(at, " changed at ", i), changed)
			}
		}
		visit(at+" lengthened", slices.Concat(v[:len(v)-1], []byte(`00"`)))
	case '0':
		changed := v.Clone()
		changed[len(v)-1] ^= 1
		visit(at+" changed", changed)
	case 't':
		visit(at+" changed", jsontext.Value("false"))
	case 'f':
		visit(at+" changed", jsontext.Value("true"))
	default:
		visit(at+" changed", jsontext.Value("{}"))
	}
}

func TestEveryFieldCounts(t *testing.T) {
	network := corpusNetwork()
	for _, name := range []string{"proof.json", "bundle.json"} {
		good, tried := jsontext.Value(must(os.ReadFile("testdata/"+name))), 0
		_ = good.Compact()
		mutate("", good, func(what string, v jsontext.Value) {
			if name == "bundle.json" && strings.HasPrefix(what, "/checkpoint/") {
				return // it is the proof's
			}
			tried++
			if _, err := network.Verify(v); err == nil {
				t.Errorf("%s holds with %s", name, what)
			}
		})
		if tried < 400 {
			t.Errorf("only %d copies of %s were tried", tried, name)
		}
	}
}

func TestEnvelopes(t *testing.T) {
	network, good := corpusNetwork(), string(must(os.ReadFile("testdata/proof.json")))
	for _, tc := range []struct{ name, data, says string }{
		{"response", `{"jsonrpc":"2.0","id":null,"result":` + good + "}\n", ""},
		{"CRLF", strings.ReplaceAll(good, "\n", "\r\n"), ""},
		{"times spelled another way", strings.ReplaceAll(good, `25Z"`, `250+00:00"`), ""},
		{"a time finer than is decoded", strings.Replace(good, `.00025Z"`, `.0002500001Z"`, 1), "/record/time"},
		{"refusal", `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"no such record"}}`, "no such record"},
		{"request", `{"jsonrpc":"2.0","id":1}`, `no "result"`},
		{"a record beside the result", `{"jsonrpc":"2.0","record":{},"result":` + good + "}", "unknown object member"},
		{"another method's result", `{"jsonrpc":"2.0","result":{"height":3}}`, "GetProof"},
		{"two proofs", good + good, "not the JSON"},
		{"nothing", "", "not the JSON"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if _, err := network.Verify([]byte(tc.data)); tc.says != "" {
				wantError(t, err, tc.says)
			} else if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func BenchmarkVerifyProof(b *testing.B) {
	network, data := corpusNetwork(), must(os.ReadFile("testdata/proof.json"))
	for b.Loop() {
		must(network.Verify(data))
	}
}
