package rpc

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestClientRepeatsOnlyWhatFoundTheNodeBusy(t *testing.T) {
	for _, c := range []struct {
		name     string
		code     Code
		calls    int32
		succeeds bool
	}{
		{"busy", CodeBusy, 2, true},
		{"unconfirmed, so it may have been recorded", CodeUnconfirmed, 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			var calls atomic.Int32
			node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if calls.Add(1) == 1 {
					fmt.Fprintf(w, `{"error":{"code":%d,"message":"not now"}}`, c.code)
				} else {
					fmt.Fprint(w, `{"result":{"height":7}}`)
				}
			}))
			defer node.Close()
			client, err := NewClient(node.URL)
			if err != nil {
				t.Fatal(err)
			}
			_, err = client.GetCurrentBlockHeight(t.Context())
			if refusal, ok := errors.AsType[*Error](err); (err == nil) != c.succeeds || (err != nil && (!ok || refusal.Code != c.code)) {
				t.Errorf("got the error %v", err)
			}
			if calls.Load() != c.calls {
				t.Errorf("the node got %d calls, want %d", calls.Load(), c.calls)
			}
		})
	}
}
