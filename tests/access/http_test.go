package access

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/rpc"
)

func (c closed) testRPC(t *testing.T) {
	const payload = "the recipe is 3 parts flour"
	secret, public := c.publishBoth(t, "call", payload, false)
	for _, call := range []string{
		"GetBlock?height=%[2]d", "GetRecord?index=%[1]d", "GetProof?index=%[1]d", "QueryRecords?cursor=%[1]d&limit=1", "GetInclusions?indexes=[%[1]d]&size=%[3]d",
	} {
		for record, readable := range map[*rpc.Record]bool{secret: false, public: true} {
			body := get(t, nil, c.home.URL+"/rpc/"+fmt.Sprintf(call, record.Index, record.Height, public.Index+1), "clerk").body
			shown := strings.Contains(body, base64.StdEncoding.EncodeToString([]byte(payload)))
			if !strings.Contains(body, record.Topic) || shown != readable || strings.Contains(body, `"salt"`) != readable {
				t.Errorf("%s for %s: %s", call, record.Topic, body)
			}
		}
	}
	stretch, err := rpcAs(t, c.home, "clerk").GetStretch(t.Context(), secret.Index, public.Index+1, public.Index+1, "")
	must(t, err)
	if count := strings.Count(string(stretch.Leaves), payload); count != 1 {
		t.Errorf("a stretch has the payload %d times, want only the public one", count)
	}
}

// A page that ended early would tell that a hidden body is large. One may end for time, so the test tries again.
func (c closed) testSizes(t *testing.T) {
	const records = 6
	query := rpc.Query{Topic: "org0/secret/large"}
	for range records {
		_, err := rpcAs(t, c.home, "admin").DeliverTransaction(t.Context(), rpc.Message{Topic: query.Topic, Payload: make([]byte, 1<<20)})
		must(t, err)
	}
	for range 20 {
		page, err := rpcAs(t, c.home, "clerk").QueryRecords(t.Context(), query)
		if must(t, err); len(page.Records) == records {
			return
		}
	}
	t.Error("a page of headers ends where one of bodies would")
}

func (c closed) testContractState(t *testing.T) {
	admin, clerk := connect(t, c.home, "admin"), rpcAs(t, c.home, "clerk")
	// The clerk may read s1 and s4 on every shelf, and s2 only on the one that wrote it last.
	for i, shelf := range []string{"secret", "public", "public", "secret", "public", "secret"} {
		admin.Publish(fmt.Sprintf("org0/%s/gauge/s%d", shelf, i), "1", 1)
	}
	var seen []string
	for query := (rpc.StateQuery{Contract: "gauges", From: "s", Limit: 1}); query.From != ""; {
		page, err := clerk.GetContractState(t.Context(), query)
		must(t, err)
		for _, state := range page.States {
			seen = append(seen, state.Key)
		}
		query.From, seen = page.Next, append(seen, "next "+page.Next)
	}
	if want := []string{"s1", "next s4", "s4", "next "}; !slices.Equal(seen, want) {
		t.Errorf("paging showed %q, want %q", seen, want)
	}
	if page, err := clerk.GetContractState(t.Context(), rpc.StateQuery{Contract: "gauges", Key: new("s0")}); err != nil || len(page.States) > 0 {
		t.Errorf("a hidden key gave %+v, %v", page, err)
	}
}

func (c closed) testExport(t *testing.T) {
	c.publishBoth(t, "export", "x", false)
	genesis, err := node.ReadGenesis(filepath.Join(c.home.Home, "genesis.json"))
	must(t, err)
	source := audit.Node{Name: c.home.Name, Source: rpcAs(t, c.home, "clerk")}
	export, err := audit.NewExport(t.Context(), audit.NewNetwork(genesis), source, audit.Query{Filters: []string{"org0/+/export"}, Until: ledger.MaxTime})
	must(t, err)
	var got []string
	must(t, export.Each(t.Context(), func(leaf *proof.Leaf) error {
		got = append(got, fmt.Sprintf("%s %v %q", leaf.Topic, leaf.Withheld, leaf.Payload))
		return nil
	}))
	if want := []string{`org0/secret/export true ""`, `org0/public/export false "x"`}; !slices.Equal(got, want) {
		t.Errorf("the export has %q, want %q", got, want)
	}
}

// The explorer's files hold no data. It reads by GET from its own origin, as here.
func (c closed) testExplorer(t *testing.T) {
	secret, _ := c.publishBoth(t, "page", "x", false)
	followedLink := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document"}
	if got := get(t, nil, c.home.URL+"/", "clerk", followedLink...); got.status != http.StatusOK {
		t.Errorf("the page: %+v", got)
	}
	got := get(t, nil, fmt.Sprintf("%s/rpc/GetRecord?index=%d", c.home.URL, secret.Index), "clerk", "Sec-Fetch-Site", "same-origin")
	if !strings.Contains(got.body, `"commitment"`) || strings.Contains(got.body, `"payload"`) || got.header.Get("Cache-Control") != "no-store" {
		t.Errorf("a hidden record: %+v", got)
	}
}

func (c closed) testOtherOrigin(t *testing.T) {
	for _, headers := range [][]string{
		{"Origin", "https://other.example"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document"},
	} {
		got := get(t, nil, c.home.URL+"/rpc/GetBlock?height=1", "admin", headers...)
		if got.status != http.StatusForbidden || got.header.Get("WWW-Authenticate") != "" || got.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("with %q: %+v", headers, got)
		}
	}
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("admin:"+passwordOf("admin")))
	page := http.Header{"Origin": {"https://other.example"}, "Authorization": {basic}}
	if code := dialWebSocket(t, c.home, nil, page).Handshake(hello(t, "ambient")).ReasonCode; code != notAuthorized {
		t.Errorf("a WebSocket with only a Basic header got code %X", code)
	}
	if code := dialWebSocket(t, c.home, nil, page).Handshake(as("clerk", hello(t, "own"))).ReasonCode; code != 0 {
		t.Errorf("a WebSocket with its own password got code %X", code)
	}
}
