package sessions

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sealmq/sealmq/tests/debian"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

func testWebSocketKeepAlive(t *testing.T, nodes []*testnet.Node) {
	socket, err := dialWebSocket(nodes[0])
	must(t, err)
	c, hello := rawmqtt.New(t, socket, rawmqtt.V5), clean()
	hello.KeepAlive = 1
	c.Handshake(hello)
	c.ExpectDisconnect(packets.DisconnectKeepAliveTimeout)
}

func testBrowser(t *testing.T, nodes []*testnet.Node) {
	debian.Need(t, "chromium")
	events := make(chan string, 10)
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("POST /event", func(_ http.ResponseWriter, r *http.Request) {
		event, _ := io.ReadAll(r.Body) // a short one fails the comparison
		events <- string(event)
	})
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	expect := func(want string) {
		t.Helper()
		if got := testnet.Receive(t, events, "the page to report "+want); got != want {
			t.Fatalf("the page reported %q, want %q", got, want)
		}
	}
	answers := listen(t, nodes[1], "browser/out", 1)
	startBrowser(t, site.URL+"/page.html?broker="+url.QueryEscape(webSocketURL(nodes[0])))
	expect("open mqtt")
	expect("suback 0")
	publish(t, nodes[2], "browser/in", 1, "28.51")
	answers.expect("got 28.51")
	expect("close 1000")
}

func startBrowser(t *testing.T, page string) {
	t.Helper()
	// Containers seldom allow Chromium's sandbox. It sees only our own page, and resolves no name.
	browser := debian.Command(t, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+t.TempDir(), page)
	var output strings.Builder
	browser.Stdout, browser.Stderr = &output, &output
	// Asked politely, it ends its child processes too, before their directory is removed.
	browser.Cancel, browser.WaitDelay = func() error { return browser.Process.Signal(syscall.SIGTERM) }, 20*time.Second
	must(t, browser.Start())
	t.Cleanup(func() {
		_ = browser.Wait() // it reports the end of the test
		if t.Failed() {
			t.Log(output.String())
		}
	})
}
