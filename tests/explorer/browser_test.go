package explorer_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sealmq/sealmq/tests/debian"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/sealmq/sealmq/tests/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startChromium(t *testing.T) context.Context {
	t.Helper()
	path := debian.Need(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx))
	return ctx
}

// tab is the explorer in a browser. It fails its test on any error in the console, or any request to another origin.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	faults   []string
	expected string // console errors with this text are no fault
}

func openTab(chromium context.Context, t *testing.T, origin string) *tab {
	t.Helper()
	home, err := url.Parse(origin)
	must(t, err)
	ctx, cancel := chromedp.NewContext(chromium)
	b := &tab{t: t, ctx: ctx}
	must(t, chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			// Chromium loads the icons of its own controls as data.
			if to, err := url.Parse(e.Request.URL); err != nil || (to.Host != home.Host && to.Scheme != "data") {
				b.fault("a request to " + e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			b.fault(fmt.Sprintf("an exception: %+v", e.ExceptionDetails.Exception))
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" {
				b.fault("a console error: " + e.Entry.Text + " " + e.Entry.URL)
			}
		}
	}))
	t.Cleanup(func() {
		cancel()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, fault := range b.faults {
			t.Error(fault)
		}
	})
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(origin+"/"))
	return b
}

func (b *tab) fault(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.expected == "" || !strings.Contains(text, b.expected) {
		b.faults = append(b.faults, text)
	}
}

func (b *tab) expectError(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected = text
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testnet.Patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

// open goes to a view, and waits until it has loaded.
func (b *tab) open(format string, args ...any) {
	b.t.Helper()
	evaluate[bool](b, `new Promise((resolve) => {
		if (location.hash === %[1]q) resolve(true);
		addEventListener('hashchange', () => resolve(true), { once: true });
		location.hash = %[1]q;
	})`, "#/"+fmt.Sprintf(format, args...))
	b.sees()
}

// sees waits until nothing is loading, and the page shows every text.
func (b *tab) sees(texts ...string) {
	b.t.Helper()
	testnet.Eventually(b.t, func() error {
		shown := evaluate[string](b, `document.body.innerText`)
		if strings.Contains(shown, "Loading…") || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) }) {
			return fmt.Errorf("want %q, and the page shows:\n%.3000s", texts, shown)
		}
		return nil
	})
}

func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(%q)].map((node) => node.textContent)`, selector)
}

// has waits until the elements that a selector finds hold exactly these texts.
func (b *tab) has(selector string, want ...string) {
	b.t.Helper()
	testnet.Eventually(b.t, func() error {
		if got := b.texts(selector); !slices.Equal(got, want) {
			return fmt.Errorf("%s holds %.300q, want %.300q", selector, got, want)
		}
		return nil
	})
}

// press clicks the link or button with this label.
func (b *tab) press(label string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.JSPath(fmt.Sprintf(
		`[...document.querySelectorAll('main a, main button')].find((node) => node.textContent === %q)`, label))))
}

// download presses a button, and returns the file that it saves.
func (b *tab) download(label, name string) (content []byte) {
	b.t.Helper()
	dir := b.t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir,
	})
	must(b.t, err)
	b.press(label)
	testnet.Eventually(b.t, func() (err error) {
		if content, err = os.ReadFile(dir + "/" + name); err == nil && len(content) == 0 {
			return fmt.Errorf("%s is empty", name)
		}
		return err
	})
	return content
}
