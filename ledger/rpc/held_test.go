package rpc

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/semaphore"
)

func TestRequestsInHandAreBounded(t *testing.T) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"GetCurrentBlockHeight"}`
	_, h := newChain()
	h.(*handler).heldBytes = semaphore.NewWeighted(int64(len(call)) + 1)
	answer := func(body io.Reader) string {
		return serve(h, httptest.NewRequest(http.MethodPost, path, body)).Body.String()
	}

	unfinished, sender := io.Pipe()
	var slow sync.WaitGroup
	slow.Go(func() { answer(unfinished) })
	// The second write returns only once the first is counted.
	fmt.Fprint(sender, call)
	fmt.Fprint(sender, " ")
	if got := answer(strings.NewReader(call)); !strings.Contains(got, fmt.Sprint(CodeBusy)) {
		t.Errorf("with no room left, got %s", got)
	}
	sender.Close()
	slow.Wait()
	if got := answer(strings.NewReader(call)); !strings.Contains(got, `"result"`) {
		t.Errorf("with the room free again, got %s", got)
	}
}
