package access

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sealmq/sealmq/tests/debian"
	"github.com/sealmq/sealmq/tests/testnet"
)

// publishScript posts as a form could, with no preflight, so the request reaches the node from any origin.
const publishScript = `fetch(%q, {
	method: "POST", mode: "no-cors", credentials: "include",
	body: JSON.stringify({jsonrpc: "2.0", id: 1, method: "DeliverTransaction", params: {topic: %q, payload: "eA=="}}),
}).then(reply => reply.status, () => 0)`

// connectScript gives the code of the CONNACK for an MQTT 3.1.1 CONNECT, which has a user and a password or neither.
const connectScript = `new Promise((resolve, reject) => {
	const socket = new WebSocket(%q, "mqtt"), login = [%q, %q].filter(Boolean);
	const string = text => [0, text.length, ...new TextEncoder().encode(text)];
	const body = [...string("MQTT"), 4, login.length ? 0xc2 : 2, 0, 0, ...["page", ...login].flatMap(string)];
	socket.binaryType = "arraybuffer";
	socket.onopen = () => socket.send(new Uint8Array([0x10, body.length, ...body]));
	socket.onmessage = event => resolve(new Uint8Array(event.data)[3]);
	socket.onclose = () => reject(new Error("closed with no CONNACK"));
})`

const (
	readPath   = "/rpc/GetStatus"
	readScript = `fetch(%q, {mode: "no-cors", credentials: "include"}).then(() => 0, () => 0)`
)

type read struct {
	user   string
	status int
}

// watchReads puts a proxy in front of a node, since a page cannot see how its GET to another origin fared.
func watchReads(t *testing.T, n *testnet.Node) (string, <-chan read) {
	target, err := url.Parse(n.URL)
	must(t, err)
	proxy, reads := httputil.NewSingleHostReverseProxy(target), make(chan read, 1)
	proxy.ModifyResponse = func(response *http.Response) error {
		if request := response.Request; request.URL.Path == readPath && request.Header.Get("Sec-Fetch-Mode") == "no-cors" {
			user, _, _ := request.BasicAuth()
			select {
			case reads <- read{user, response.StatusCode}:
			default:
			}
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return front.URL, reads
}

func TestAPageOfAnotherOriginCannotUseTheBrowsersPassword(t *testing.T) {
	t.Parallel()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(debian.Need(t, "chromium")), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	n := testnet.Start(t, testnet.Options{Nodes: 1, Closed: true, PasswordFile: passwordFile(t, "admin")}).Nodes[0]
	watcher := connect(t, n, "admin")
	watcher.Subscribe("org0/#", 1)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>Another origin</title>")
	}))
	defer other.Close()
	front, reads := watchReads(t, n)
	socket := strings.Replace(front, "http", "ws", 1) + "/mqtt"

	allocator, stop := chromedp.NewExecAllocator(t.Context(), options...)
	defer stop()
	browser, closeBrowser := chromedp.NewContext(allocator)
	defer closeBrowser()
	must(t, chromedp.Do(browser))
	tab, cancel := context.WithTimeout(browser, 2*testnet.Patience)
	defer cancel()
	evaluate := func(format string, args ...any) int {
		t.Helper()
		value, err := chromedp.Run(tab, chromedp.Evaluate[int](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
		must(t, err)
		return value
	}

	must(t, chromedp.Do(tab, chromedp.Navigate(strings.Replace(front, "//", "//admin:"+passwordOf("admin")+"@", 1)+"/"), chromedp.Navigate(other.URL)))
	evaluate(publishScript, front+"/rpc", "org0/foreign")
	evaluate(readScript, front+readPath)
	if got := testnet.Receive(t, reads, "the page's GET"); got != (read{"admin", http.StatusForbidden}) {
		t.Errorf("got %+v, want the browser to send the password and the node to refuse it", got)
	}
	if code := evaluate(connectScript, socket, "", ""); code != 5 {
		t.Errorf("a WebSocket with no password of its own got code %d", code)
	}
	if code := evaluate(connectScript, socket, "admin", passwordOf("admin")); code != 0 {
		t.Errorf("a WebSocket with its own password got code %d", code)
	}

	// The same script works from the node's own page, so the browser did hold the password.
	must(t, chromedp.Do(tab, chromedp.Navigate(front+"/")))
	if status := evaluate(publishScript, front+"/rpc", "org0/own"); status != http.StatusOK {
		t.Fatalf("the node's own page got status %d", status)
	}
	expectTopics(t, watcher, "org0/own")
}
