package rpc

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/creachadair/jrpc2"
	"github.com/creachadair/jrpc2/jhttp"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
)

const testPayloadLimit = 1000

// memoryChain commits each publish as a block of its own, unless it has no quorum.
type memoryChain struct {
	mu       sync.Mutex
	blocks   []ledger.Block
	records  []ledger.Record
	noQuorum bool
	readErr  error
}

func (c *memoryChain) commit(records ...ledger.Record) *ledger.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	block := ledger.Block{Height: uint64(len(c.blocks) + 1), Time: 1_800_000_000_123_456, First: uint64(len(c.records))}
	for _, r := range records {
		r.Index, r.Height, r.Time = uint64(len(c.records)), block.Height, block.Time
		c.records = append(c.records, r)
	}
	block.Size = uint64(len(c.records))
	c.blocks = append(c.blocks, block)
	return &c.records[block.Size-1]
}

func (c *memoryChain) Head() ledger.Block {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blocks[len(c.blocks)-1]
}

func (c *memoryChain) Block(height uint64) (ledger.Block, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blocks[height-1], nil
}

// Read returns short runs that cross the ends of blocks.
func (c *memoryChain) Read(index uint64) ([]ledger.Record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.records[index:min(int(index)+3, len(c.records))], c.readErr
}

func admit(caller Caller) Gate {
	return func(http.ResponseWriter, *http.Request) Caller { return caller }
}

func (c *memoryChain) MayRead(subject string) bool   { return !strings.HasPrefix(subject, "hidden/") }
func (c *memoryChain) MayReadAll(filter string) bool { return c.MayRead(filter) }
func (c *memoryChain) MayWrite(string) bool          { return true }

func (c *memoryChain) IssueToken([]string, []string, time.Duration) (string, time.Time, error) {
	return "a.b.c", time.Now(), nil
}

func (c *memoryChain) Publish(ctx context.Context, topic string, body ledger.Body) (*ledger.Record, error) {
	if topic[0] == '$' {
		return nil, fmt.Errorf("%w: no $ topics", ledger.ErrRefused)
	}
	if c.noQuorum {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return c.commit(ledger.Record{Header: ledger.Header{Kind: ledger.KindPublish, Verdict: ledger.Rejected, Topic: topic}, Body: body}), nil
}

// newChain has seven records in block 1, none in block 2 and a bare one in block 3.
func newChain() (*memoryChain, http.Handler) {
	full := ledger.Record{
		Header: ledger.Header{
			Kind: ledger.KindWill, Verdict: ledger.Flagged, Node: "node1", Member: "org1", Topic: "a/é", Seq: 9, Replaces: 4,
			Checks: []ledger.Check{{Contract: "cold", Version: 2, Failed: []ledger.Failure{{Rule: "range", Reason: ledger.Unmet}}}},
		},
		Body: ledger.Body{
			Device: "truck", Received: 1_700_000_000_000_001, QoS: 2, Retain: true, Payload: []byte{0, 0xff},
			Properties: &ledger.Properties{
				PayloadFormat: new(byte(0)), ExpirySeconds: new(uint32(0)), ContentType: new(""), ResponseTopic: new("r"),
				CorrelationData: new([]byte(nil)), User: []ledger.UserProperty{{Name: "k"}},
			},
		},
		Salt:       ledger.Salt{1, 2, 3},
		SaltSource: ledger.SaltSource{Seed: &ledger.Seed{7}},
	}
	chain := &memoryChain{}
	chain.commit(slices.Repeat([]ledger.Record{full}, 7)...)
	chain.commit()
	chain.commit(ledger.Record{Header: ledger.Header{Kind: ledger.KindPublish, Verdict: ledger.Accepted, Topic: "t"}})
	return chain, NewHandler(Config{ChainID: "test", Ledger: chain, Network: chain, Contracts: chain, Governance: chain, Gate: admit(chain), MaxPayloadBytes: testPayloadLimit})
}

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func get(target string) *http.Request { return httptest.NewRequest(http.MethodGet, target, nil) }

func post(body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/rpc", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d sends
	return r
}

func callText(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":%s}`, method, params)
}

func decodeBody[T any](t *testing.T, w *httptest.ResponseRecorder) (v T) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &v); err != nil {
		t.Fatalf("%v in %s", err, w.Body)
	}
	return v
}

func clientOf(t *testing.T, h http.Handler) *Client {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	client, err := NewClient(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestBlocksKeepTheirHashesThroughJSON(t *testing.T) {
	chain, h := newChain()
	client := clientOf(t, h)
	var hasher ledger.Hasher
	for _, want := range chain.blocks {
		got, err := client.GetBlock(t.Context(), want.Height)
		if err != nil {
			t.Fatal(err)
		}
		if got.Hash != want.Hash("test") || uint64(len(got.Records)) != want.Size-want.First {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		for i, r := range got.Records {
			shown, err := r.Leaf()
			if stored := &chain.records[int(want.First)+i]; err != nil || shown.Hash(&hasher) != hasher.Record(stored) {
				t.Errorf("%+v does not hash as %+v", shown, stored)
			}
		}
	}
}

func TestResultsOverGet(t *testing.T) {
	_, h := newChain()
	for target, want := range map[string]string{
		"/rpc/GetCurrentBlockHeight": `{"jsonrpc":"2.0","id":null,"result":{"chain_id":"test","height":3,"time":"2027-01-15T08:00:00.123456Z",`,
		"/rpc/GetBlock?height=2":     `"records":[]`,
		"/rpc/GetBlock?height=3": `"records":[{"kind":"publish","index":7,"height":3,"time":"2027-01-15T08:00:00.123456Z","node":"","member":"",` +
			`"topic":"t","seq":0,"replaces":0,"verdict":"accepted","checks":[],"device":"","received":"1970-01-01T00:00:00Z",` +
			`"qos":0,"retain":false,"properties":null,"payload":"","salt":"00000000000000000000000000000000"}]`,
	} {
		if got := serve(h, get(target)).Body.String(); !strings.Contains(got, want) {
			t.Errorf("GET %s = %s, want it to hold %s", target, got, want)
		}
	}
}

func TestDeliverTransaction(t *testing.T) {
	_, h := newChain()
	client := clientOf(t, h)
	payload := make([]byte, testPayloadLimit)
	r, err := client.DeliverTransaction(t.Context(), Message{Topic: "a/b", Payload: payload, QoS: 2, Retain: true})
	if err != nil || r.Verdict != ledger.Rejected || r.QoS != 2 || !r.Retain || !slices.Equal(r.Payload, payload) {
		t.Fatalf("got %+v, %v", r, err)
	}
	if head, err := client.GetCurrentBlockHeight(t.Context()); err != nil || head.Height != r.Height {
		t.Errorf("head is %+v, %v; want height %d", head, err, r.Height)
	}
}

func TestStockClient(t *testing.T) {
	_, h := newChain()
	client := jrpc2.NewClient(jhttp.NewChannel(clientOf(t, h).endpoint.String(), nil), nil)
	defer client.Close()
	var r Record
	if err := client.CallResult(t.Context(), deliverMethod.name, map[string]string{"topic": "a", "payload": ""}, &r); err != nil || r.QoS != 1 {
		t.Errorf("got %+v, %v; want a record with QoS 1", r, err)
	}
	if _, err := client.Call(t.Context(), "Nope", nil); jrpc2.ErrorCode(err) != jrpc2.MethodNotFound {
		t.Errorf("got %v, want method not found", err)
	}
}

func TestBadCalls(t *testing.T) {
	block := func(params string) *http.Request { return post(callText(blockMethod.name, params)) }
	deliver := func(params string) *http.Request { return post(callText(deliverMethod.name, params)) }
	sized := func(n int) *http.Request {
		return deliver(`{"topic":"a","payload":"` + base64.StdEncoding.EncodeToString(make([]byte, n)) + `"}`)
	}
	crossOrigin := sized(1)
	crossOrigin.Header.Set("Sec-Fetch-Site", "cross-site")
	for _, tc := range []struct {
		name    string
		request *http.Request
		code    Code
		says    string
	}{
		{"empty body", post(""), CodeParse, "not valid JSON"},
		{"bad JSON", post(`{"jsonrpc":`), CodeParse, "not valid JSON"},
		{"trailing text", post(`{} x`), CodeParse, "not valid JSON"},
		{"not an object", post(`1`), CodeInvalidRequest, "must be an object"},
		{"no version", post(`{"id":1,"method":"GetBlock"}`), CodeInvalidRequest, `"jsonrpc" must be`},
		{"no method", post(`{"jsonrpc":"2.0"}`), CodeInvalidRequest, `"method" is missing`},
		{"numeric method", post(`{"jsonrpc":"2.0","method":1}`), CodeInvalidRequest, "must be strings"},
		{"object as id", post(`{"jsonrpc":"2.0","id":{},"method":"x"}`), CodeInvalidRequest, `"id" must be`},
		{"empty batch", post(`[]`), CodeInvalidRequest, "has 0 calls"},
		{"long batch", post("[" + strings.Repeat("1,", maxBatchCalls) + "1]"), CodeInvalidRequest, "has 101 calls"},
		{"oversized body", sized(1 << 20), CodeInvalidRequest, "over the limit"},
		{"cross-origin", crossOrigin, CodeInvalidRequest, "another origin"},
		{"PUT", httptest.NewRequest(http.MethodPut, "/rpc", nil), CodeInvalidRequest, "use POST"},
		{"POST to a method", httptest.NewRequest(http.MethodPost, "/rpc/GetBlock", nil), CodeInvalidRequest, "POST to /rpc"},
		{"unknown method", post(callText("Nope", "{}")), CodeUnknownMethod, "GetBlock"},
		{"positional", block(`[1]`), CodeInvalidParams, "by name"},
		{"unknown parameter", block(`{"Height":1}`), CodeInvalidParams, `"Height": this method takes height`},
		{"missing height", block(`{}`), CodeInvalidParams, "is missing"},
		{"null height", block(`{"height":null}`), CodeInvalidParams, "is missing"},
		{"text height", block(`{"height":"1"}`), CodeInvalidParams, "whole number"},
		{"height 0", block(`{"height":0}`), CodeInvalidParams, "from 1"},
		{"negative height", block(`{"height":-1}`), CodeInvalidParams, "got -1"},
		{"fractional height", block(`{"height":1.5}`), CodeInvalidParams, "got 1.5"},
		{"future height", block(`{"height":4}`), CodeInvalidParams, "newest is 3"},
		{"no payload", deliver(`{"topic":"a"}`), CodeInvalidParams, `"payload" is missing`},
		{"bad base64", deliver(`{"topic":"a","payload":"4.52"}`), CodeInvalidParams, "base64"},
		{"wildcard", deliver(`{"topic":"a/#","payload":""}`), CodeInvalidParams, "wildcards"},
		{"refused topic", deliver(`{"topic":"$a","payload":""}`), CodeInvalidParams, "no $ topics"},
		{"QoS 3", deliver(`{"topic":"a","payload":"","qos":3}`), CodeInvalidParams, "0, 1 or 2"},
		{"oversized payload", sized(testPayloadLimit + 1), CodeInvalidParams, "1001 bytes"},
		{"GET without a method", get("/rpc"), CodeInvalidRequest, "name a method"},
		{"GET unknown method", get("/rpc/Nope"), CodeUnknownMethod, "Nope"},
		{"GET a write", get("/rpc/DeliverTransaction?topic=a&payload="), CodeInvalidRequest, "POST it"},
		{"GET needless parameter", get("/rpc/GetCurrentBlockHeight?x=1"), CodeInvalidParams, "takes none"},
		{"GET repeated parameter", get("/rpc/GetBlock?height=1&height=2"), CodeInvalidParams, "give it once"},
		{"GET bad query", get("/rpc/GetBlock?height=%z"), CodeInvalidParams, "bad query"},
		{"GET binary height", get("/rpc/GetBlock?height=%ff"), CodeInvalidParams, "whole number"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			chain, h := newChain()
			got := decodeBody[response](t, serve(h, tc.request))
			if got.Error == nil || got.Error.Code != tc.code || !strings.Contains(got.Error.Message, tc.says) || got.Result != nil {
				t.Errorf("got %+v, want code %d and %q", got, tc.code, tc.says)
			}
			if chain.Head().Height != 3 {
				t.Error("the call published a message")
			}
		})
	}
}

func TestBatchesAndNotifications(t *testing.T) {
	chain, h := newChain()
	const notification = `{"jsonrpc":"2.0","method":"DeliverTransaction","params":{"topic":"n","payload":""}}`
	w := serve(h, post(`[`+notification+`,{"jsonrpc":"2.0","method":"Nope"}]`))
	if w.Code != http.StatusNoContent || w.Body.Len() != 0 || chain.Head().Height != 4 {
		t.Errorf("notifications gave %d %q and height %d", w.Code, w.Body, chain.Head().Height)
	}
	w = serve(h, post(`[{"jsonrpc":"2.0","id":"a","method":"GetCurrentBlockHeight","params":[]},`+notification+
		`,1,{"jsonrpc":"2.0","id":null,"method":"GetCurrentBlockHeight"},`+callText("Nope", "{}")+`]`))
	var got []string
	for _, r := range decodeBody[[]struct {
		ID     jsontext.Value `json:"id"`
		Result Head           `json:"result"`
		Error  Error          `json:"error"`
	}](t, w) {
		got = append(got, fmt.Sprint(r.ID, r.Result.Height, r.Error.Code))
	}
	if want := []string{`"a" 4 0`, "null 0 -32600", "null 5 0", "7 0 -32601"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoQuorum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain, h := newChain()
		chain.noQuorum = true
		call, start := callText(deliverMethod.name, `{"topic":"a","payload":""}`), time.Now()
		got := decodeBody[[]response](t, serve(h, post("["+call+","+call+"]")))
		if got[0].Error.Code != CodeUnconfirmed || !strings.Contains(got[0].Error.Message, "may still commit") || got[1].Error.Code != CodeBusy {
			t.Errorf("got %v and %v", got[0].Error, got[1].Error)
		}
		if waited := time.Since(start); waited != commitTimeout {
			t.Errorf("waited %v, want %v", waited, commitTimeout)
		}
	})
}

func TestClientErrors(t *testing.T) {
	chain, h := newChain()
	chain.readErr = errors.New("bad disk")
	_, err := clientOf(t, h).GetBlock(t.Context(), 1)
	if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != CodeInternal {
		t.Errorf("a failed read gave %v, want an internal error", err)
	}
	if _, err := clientOf(t, http.NotFoundHandler()).GetBlock(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "HTTP 404") {
		t.Errorf("another kind of server gave %v", err)
	}
	hangUp := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, err := clientOf(t, hangUp).GetBlock(t.Context(), 1); !errors.Is(err, ErrUnreachable) {
		t.Errorf("a server that hangs up gave %v", err)
	}
	if _, err := NewClient("localhost:8080"); err == nil {
		t.Error("a URL with no scheme was taken")
	}
}
