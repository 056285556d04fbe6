package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/testnet"
)

type envelope[Result any] struct {
	Version string     `json:"jsonrpc"`
	Result  Result     `json:"result"`
	Error   *rpc.Error `json:"error"`
}

// call sends a request with no help from our own client. One that starts with a slash is a GET, and any other the body of a POST.
func call[Result any](t *testing.T, n *testnet.Node, request string) (answer envelope[Result]) {
	t.Helper()
	method, path, body := http.MethodPost, "/rpc", request
	if strings.HasPrefix(request, "/") {
		method, path, body = http.MethodGet, request, ""
	}
	r, err := http.NewRequestWithContext(t.Context(), method, n.URL+path, strings.NewReader(body))
	must(t, err)
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	must(t, json.NewDecoder(response.Body).Decode(&answer))
	if answer.Version != "2.0" {
		t.Errorf("the answer %+v is not JSON-RPC 2.0", answer)
	}
	return answer
}

func request(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`, method, params)
}

func testRPC(t *testing.T, network *testnet.Network) {
	subscriber := subscribe(t, network.Nodes[3], mqtt311, 1, "rpc/#")
	answer := call[rpc.Record](t, network.Nodes[1], request("DeliverTransaction", `{"topic": "rpc/temp", "payload": "MjguNTE="}`))
	record := answer.Result
	if string(record.Payload) != "28.51" || record.Verdict != ledger.Accepted || record.Member != "org1" {
		t.Fatalf("DeliverTransaction answered %+v", answer)
	}
	subscriber.expect(t, message{"rpc/temp", "28.51", 1})
	network.AssertSameRoot(t)

	for _, n := range network.Nodes {
		must(t, n.Health())
		for _, r := range []string{"/rpc/GetCurrentBlockHeight", request("GetCurrentBlockHeight", "{}")} {
			if got := call[rpc.Head](t, n, r); got.Result.Height < record.Height || got.Result.Size <= record.Index {
				t.Errorf("%s answered %s with %+v, which leaves out %+v", n.Name, r, got, record)
			}
		}
		for _, r := range []string{fmt.Sprint("/rpc/GetBlock?height=", record.Height), request("GetBlock", fmt.Sprintf(`{"height": %d}`, record.Height))} {
			got := call[rpc.Block](t, n, r)
			if !slices.ContainsFunc(got.Result.Records, func(r rpc.Record) bool { return reflect.DeepEqual(r, record) }) {
				t.Errorf("%s answered %s with %+v, which leaves out %+v", n.Name, r, got, record)
			}
		}
	}

	rejected, err := network.Nodes[0].RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: "freezer/rpc/temp", Payload: []byte("400")})
	if err != nil || rejected.Verdict != ledger.Rejected {
		t.Errorf("a message that breaks its contract got %+v, %v", rejected, err)
	}
}

func testBadCalls(t *testing.T, network *testnet.Network) {
	n := network.Nodes[0]
	deliver := func(topic, payload string) string {
		return request("DeliverTransaction", fmt.Sprintf(`{"topic": %q, "payload": %q}`, topic, payload))
	}
	for _, tc := range []struct {
		name, request string
		code          rpc.Code
	}{
		{"not JSON", "{", rpc.CodeParse},
		{"not a request", `{"id": 1}`, rpc.CodeInvalidRequest},
		{"unknown method", request("GetWeather", "{}"), rpc.CodeUnknownMethod},
		{"unknown method by GET", "/rpc/GetWeather", rpc.CodeUnknownMethod},
		{"no height", request("GetBlock", "{}"), rpc.CodeInvalidParams},
		{"height 0", "/rpc/GetBlock?height=0", rpc.CodeInvalidParams},
		{"height in words", "/rpc/GetBlock?height=one", rpc.CodeInvalidParams},
		{"future height", request("GetBlock", `{"height": 99999999}`), rpc.CodeInvalidParams},
		{"publish by GET", "/rpc/DeliverTransaction?topic=bad-call/a&payload=MQ==", rpc.CodeInvalidRequest},
		{"wildcard topic", deliver("bad-call/#", "MQ=="), rpc.CodeInvalidParams},
		{"reserved topic", deliver("$ledger/genesis", "MQ=="), rpc.CodeInvalidParams},
		{"payload not in base64", deliver("bad-call/a", "28.51"), rpc.CodeInvalidParams},
		{"payload too large", deliver("bad-call/a", strings.Repeat("AAAA", defaultPacketLimit/3+1)), rpc.CodeInvalidParams},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := call[json.RawMessage](t, n, tc.request); got.Result != nil || got.Error == nil || got.Error.Code != tc.code || got.Error.Message == "" {
				t.Errorf("got result %s and error %#v, want code %d", got.Result, got.Error, tc.code)
			}
		})
	}
	_, err := n.RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: "bad-call/good"})
	must(t, err)
	if records := recorded(t, n, "bad-call/#"); len(records) != 1 {
		t.Errorf("recorded %v, want only the good call", messagesOf(records))
	}
}
