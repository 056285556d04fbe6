package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
)

// oneBlockLedger holds its records in block 1.
type oneBlockLedger struct {
	rpc.Ledger
	records []ledger.Record
}

func (l oneBlockLedger) Head() ledger.Block {
	return ledger.Block{Height: 1, Size: uint64(len(l.records))}
}
func (l oneBlockLedger) Block(uint64) (ledger.Block, error)         { return l.Head(), nil }
func (l oneBlockLedger) Read(index uint64) ([]ledger.Record, error) { return l.records[index:], nil }

type readsAll struct{ rpc.Caller }

func (readsAll) MayRead(string) bool { return true }

func TestQueryCommands(t *testing.T) {
	gate := func(http.ResponseWriter, *http.Request) rpc.Caller { return readsAll{} }
	node := httptest.NewServer(rpc.NewHandler(rpc.Config{Gate: gate, Ledger: oneBlockLedger{records: []ledger.Record{{
		Header: ledger.Header{
			Kind: ledger.KindPublish, Verdict: ledger.Flagged, Member: "org0", Topic: "a/\x1b[2J",
			Checks: []ledger.Check{{Contract: "cold", Failed: []ledger.Failure{{Rule: "range", Reason: ledger.Unmet}}}},
		},
		Body: ledger.Body{Payload: []byte("28.51")},
	}}}}))
	defer node.Close()
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer silent.Close()

	for _, tc := range []struct {
		name  string
		cmd   *cobra.Command
		args  []string
		fails bool
		says  string
	}{
		{"height", newHeightCommand(), nil, false, "1\n"},
		{"height as JSON", newHeightCommand(), []string{"--json"}, false, `"height": 1,`},
		{"block", newBlockCommand(), []string{"1"}, false, `0      org0    a/\x1b[2J  flagged: cold/range (unmet)  28.51`},
		{"block as JSON", newBlockCommand(), []string{"1", "--json"}, false, `"payload": "MjguNTE="`},
		{"future block", newBlockCommand(), []string{"2"}, true, "does not exist yet"},
		{"no height", newBlockCommand(), nil, true, "give one height"},
		{"bad height", newBlockCommand(), []string{"x"}, true, "not a height"},
		{"bad URL", newHeightCommand(), []string{"--rpc", "8080"}, true, "http://host:port"},
		{"no node", newHeightCommand(), []string{"--rpc", silent.URL}, true, "sealmq dev"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var out strings.Builder
			tc.cmd.SetOut(&out)
			tc.cmd.SetErr(&out)
			tc.cmd.SetArgs(append([]string{"--rpc", node.URL}, tc.args...))
			if err := tc.cmd.ExecuteContext(t.Context()); (err != nil) != tc.fails || !strings.Contains(out.String(), tc.says) {
				t.Errorf("got error %v and\n%s\nwant %q", err, &out, tc.says)
			}
		})
	}
}

func TestPreview(t *testing.T) {
	for _, tc := range []struct{ name, payload, want string }{
		{"text", `{"t":"4 °C"}`, `{"t":"4 °C"}`},
		{"empty", "", "(empty)"},
		{"controls", "a\n\t\x1b\u009b\u202e", `a\n\t\x1b\u009b\u202e`},
		{"binary", "\xff\x00", "0xff00 (binary)"},
		{"long binary", strings.Repeat("\xff", 25), "0x" + strings.Repeat("ff", 24) + "… (binary, 25 bytes)"},
		{"long text", strings.Repeat("é", 121), strings.Repeat("é", 120) + "… (242 bytes)"},
	} {
		if got := preview([]byte(tc.payload)); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}
