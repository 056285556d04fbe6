package audittest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sealmq/sealmq/ledger/audit"
)

// call is a JSON-RPC request with the parameters of every method that an auditor uses.
type call struct {
	Method string `json:"method"`
	Params struct {
		From    uint64    `json:"from"`
		Until   uint64    `json:"until"`
		To      uint64    `json:"to"`
		Size    uint64    `json:"size"`
		Topic   string    `json:"topic"`
		Indexes []uint64  `json:"indexes"`
		Time    time.Time `json:"time"`
	} `json:"params"`
}

// Serve puts a source behind a node's RPC on loopback until the test ends, and returns its URL.
// With a source that wraps a real node's client, it is a proxy.
func Serve(t testing.TB, source audit.Source) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var c call
		var result any
		err := json.UnmarshalRead(r.Body, &c)
		if err == nil {
			result, err = c.ask(r.Context(), source)
		}
		response := map[string]any{"jsonrpc": "2.0", "id": 1, "result": result}
		if err != nil {
			response = map[string]any{"jsonrpc": "2.0", "id": 1, "error": map[string]any{"code": -32603, "message": err.Error()}}
		}
		_ = json.MarshalWrite(w, response) // a client that has seen a lie hangs up
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (c *call) ask(ctx context.Context, source audit.Source) (any, error) {
	switch p := &c.Params; c.Method {
	case "GetCheckpoint":
		return source.GetCheckpoint(ctx)
	case "GetStretch":
		return source.GetStretch(ctx, p.From, p.Until, p.Size, p.Topic)
	case "GetConsistencyProof":
		return source.GetConsistencyProof(ctx, p.From, p.To)
	case "GetInclusions":
		records, err := source.GetInclusions(ctx, p.Indexes, p.Size)
		return map[string]any{"records": records}, err
	case "GetIndexAt":
		index, err := source.GetIndexAt(ctx, p.Time)
		return map[string]uint64{"index": index}, err
	default:
		return nil, fmt.Errorf("there is no method %q", c.Method)
	}
}
