package explorer_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

// otherReplies puts a proxy with a password before a node, for the replies that an open and healthy network does not give.
func (s *sample) otherReplies(chromium context.Context, t *testing.T) {
	const header = `"index":7,"height":2,"time":"2026-03-01T08:15:00Z","node":"node0","member":"org0","seq":1,"replaces":0,"verdict":"accepted","checks":[]`
	commitment := strings.Repeat("ab", 32)
	withheld := `{"kind":"publish","topic":"private/1",` + header + `,"commitment":"` + commitment + `"}`
	results := map[string]string{
		"/rpc/GetRecord?index=7": withheld,
		"/rpc/GetRecord?index=8": `{"kind":"novel","topic":"$ledger/novel",` + header + `,"payload":"aGVsbG8="}`,
		"/rpc/GetProof?index=7":  `{"power":9007199254740993, "result":1.0}`,
		"/rpc/GetStatus?": `{"node":"node0","healthy":false,"problem":"it has no quorum","nodes":[],
			"head":{"chain_id":"test","height":1,"time":"2026-03-01T08:15:00Z","size":1}}`,
	}
	target, err := url.Parse(s.Nodes[0].URL)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="sealmq"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		result, query := results[r.URL.Path+"?"+r.URL.RawQuery], r.URL.Query()
		if query.Get("topic") == "private/1" {
			// Each page but the last is empty.
			result = fmt.Sprintf(`{"records":[],"next":%d}`, cursorOf(query)+1)
			if cursorOf(query) == 30 {
				result = `{"records":[` + withheld + `]}`
			}
		}
		if result == "" {
			proxy.ServeHTTP(w, r)
			return
		}
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":null,"result":`+result+"}\n")
	}))
	t.Cleanup(server.Close)

	b := openTab(chromium, t, "http://auditor:secret@"+server.Listener.Addr().String())
	b.sees("Not recording", "node0 cannot record new messages: it has no quorum.")
	b.open("record/7")
	b.sees("The body of this record is withheld", commitment)
	if got, want := string(b.download("Download proof", "proof-7.json")), results["/rpc/GetProof?index=7"]; got != want {
		t.Errorf("the file holds %s, want %s", got, want)
	}
	b.open("record/8")
	b.sees("of the kind “novel”", "$ledger/novel", "hello")
	b.open("search?topic=private/1")
	b.press("Keep searching")
	b.has(".records .remark", "withheld")
	b.open("chart?topic=private/1")
	b.sees("or are withheld")
}

func cursorOf(query url.Values) int {
	cursor, _ := strconv.Atoi(query.Get("cursor")) // 0 if there is none
	return cursor
}
