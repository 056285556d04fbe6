// Package explorer_test drives the explorer in Chromium, on a real network.
package explorer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/testnet"
)

const indexCells = ".records td:first-child"

func TestExplorer(t *testing.T) {
	chromium := startChromium(t)
	s := startSample(t)
	shared := openTab(chromium, t, s.Nodes[0].URL)
	for _, c := range []struct {
		name string
		run  func(*testing.T, *tab)
	}{
		{"live", s.live}, {"search", s.search}, {"block", s.block}, {"record", s.record}, {"proof", s.proof},
		{"text stays text", s.text}, {"chart", s.chart}, {"dense chart", s.denseChart}, {"contracts", s.contracts},
		{"bad addresses", s.badAddresses}, {"phone", s.phone},
	} {
		t.Run(c.name, func(t *testing.T) {
			shared.t = t
			c.run(t, shared)
		})
	}
	t.Run("other replies", func(t *testing.T) { s.otherReplies(chromium, t) })
	t.Run("node stops", func(t *testing.T) { s.nodeStops(chromium, t) })
}

// grouped writes an index as the page does.
func grouped(index uint64) string {
	if index < 1000 {
		return strconv.FormatUint(index, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(index/1000), index%1000)
}

func (s *sample) live(t *testing.T, b *tab) {
	b.open("")
	b.sees("Healthy", "4 of 4", "node3", "org3")
	record, err := s.Nodes[2].RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: "just/now", Payload: []byte("fresh")})
	must(t, err)
	b.sees("just/now", "fresh")
	b.do(chromedp.SendKeys(chromedp.CSS("#jump input"), grouped(record.Index)+kb.Enter))
	b.sees("Record "+grouped(record.Index), "No contract covers this topic", "org2")
}

func (s *sample) search(t *testing.T, b *tab) {
	b.open("search")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=member]"), "org1"), chromedp.SendKeys(chromedp.CSS("[name=topic]"), "fleet/+/temp"+kb.Enter))
	b.has(indexCells, grouped(s.flagged.Index))

	b.open("search?verdict=rejected")
	b.has(indexCells, grouped(s.rejected.Index))

	b.open("search?topic=fleet/7/temp&from=%s&until=%s", s.accepted.Time.Format(time.RFC3339Nano), s.flagged.Time.Format(time.RFC3339Nano))
	b.has(indexCells, grouped(s.accepted.Index))

	b.open("search")
	b.do(chromedp.SetValue(chromedp.CSS("[name=until]"), "2001-02-03T04:05:06"))
	b.press("Search")
	b.sees("No records match.")
	if hash := evaluate[string](b, `decodeURIComponent(location.hash)`); hash != "#/search?until=2001-02-03T04:05:06.000Z" {
		t.Errorf("the form led to %s", hash)
	}

	b.open("search?topic=fleet/dense/temp")
	page, err := s.Nodes[0].RPC.QueryRecords(t.Context(), rpc.Query{Topic: "fleet/dense/temp", Reverse: true, Limit: 100})
	must(t, err)
	var want []string
	for _, record := range page.Records {
		want = append(want, grouped(record.Index))
	}
	b.has(indexCells, want[:50]...)
	b.press("Older records")
	b.has(indexCells, want[50:]...)
}

func (s *sample) block(t *testing.T, b *tab) {
	block := s.Nodes[0].Block(t, s.flagged.Height)
	b.open("block/%d", block.Height)
	b.sees(block.Hash.String(), block.Root.String())
	var want []string
	for _, record := range block.Records {
		want = append(want, grouped(record.Index))
	}
	b.has(indexCells, want...)
}

func (s *sample) record(_ *testing.T, b *tab) {
	b.open("record/%d", s.flagged.Index)
	b.sees("Flagged", "cold-chain, version 1", "The rule in-range was not met.", "in_range: value >= 2 && value <= 8", "require: in_range")
	b.open("record/%d", s.rejected.Index)
	b.sees("Rejected", "delivered to nobody", "require: value > -90 && value < 60")
	b.open("record/%d", s.missed.Index)
	b.sees("The deadline heartbeat was missed.", "every: 1s")
	b.open("record/%d", s.door.Index)
	b.has(".breach pre", "- require: value.open < 30\n  name: shut-soon\n  else: flag")
	b.has(".payload pre", "{\n  \"open\": 45,\n  \"serial\": "+longNumber+",\n  \"battery\": {\n    \"volts\": 3.10\n  }\n}")
	b.press("Text")
	b.has(".payload pre", string(s.door.Payload))
	b.open("record/%d", s.binary.Index)
	b.has(".payload pre", "ff 00 10")
	b.open("record/0")
	b.sees("The first record.")
}

func (s *sample) proof(t *testing.T, b *tab) {
	b.open("record/%d", s.html.Index)
	name := fmt.Sprintf("proof-%d.json", s.html.Index)
	b.sees("sealmq verify --genesis genesis.json " + name)
	// A new block between the two requests changes the checkpoint, so a difference is tried again.
	testnet.Eventually(t, func() error {
		got := b.download("Download proof", name)
		response, err := http.Get(fmt.Sprintf("%s/rpc/GetProof?index=%d", s.Nodes[0].URL, s.html.Index))
		must(t, err)
		defer response.Body.Close()
		var want struct{ Result json.RawMessage }
		must(t, json.NewDecoder(response.Body).Decode(&want))
		if !bytes.Equal(got, want.Result) {
			return fmt.Errorf("the file holds\n%s\nand the RPC gives\n%s", got, want.Result)
		}
		return nil
	})

	b.open("record/%d", s.large.Index)
	b.has(".payload pre", "x"+strings.Repeat("é", 8191))
	if got := b.download("Download 100,001 bytes", fmt.Sprintf("payload-%d.bin", s.large.Index)); !bytes.Equal(got, s.large.Payload) {
		t.Errorf("the downloaded payload has %d bytes and differs from the record's", len(got))
	}
}

func (s *sample) text(t *testing.T, b *tab) {
	topic := url.QueryEscape(markup)
	for _, view := range []string{fmt.Sprint("record/", s.html.Index), "search?topic=" + topic, "chart?topic=" + topic, "contract?name=" + topic} {
		b.open("%s", view)
		b.sees(markup)
		if made := b.texts("main img, main script, main b"); len(made) > 0 {
			t.Errorf("%s made %d elements from text", view, len(made))
		}
	}
	b.open("record/%d", s.html.Index)
	b.sees("<b>name</b>", "text/html")
	b.has(".payload pre", markup)

	b.open("record/%d", s.unseen.Index)
	b.has(".unseen", "U+202E", "U+001B", "U+200B", "U+202E")
	b.has(".payload pre", "aU+001BU+200Bb\nc")
}

func (s *sample) chart(_ *testing.T, b *tab) {
	b.open("chart?topic=fleet/7/temp")
	b.has(".tiles dd", "4", "4.5", "9.5", "1", "1", "0")
	b.has(".plot text[text-anchor=end]", "4", "5", "6", "7", "8", "9", "10") // the rejected 8500 has no say
	b.do(chromedp.Focus(chromedp.CSS(".plot")), chromedp.KeyEvent(kb.ArrowRight+kb.ArrowRight))
	b.has(".tip strong", "9.5")
	b.sees("flagged: in-range")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.has("h1", "Record "+grouped(s.flagged.Index))

	for _, c := range []struct {
		topic, mark string
		record      *rpc.Record
	}{{"fleet/7/temp", "flagged", s.flagged}, {"fleet/7/temp", "rejected", s.rejected}, {"doors/1", "missed", s.missed}} {
		b.open("chart?topic=%s", c.topic)
		b.do(chromedp.Click(chromedp.CSS(".mark." + c.mark + " path")))
		b.has("h1", "Record "+grouped(c.record.Index))
	}

	b.open("chart?topic=doors/%%2B")
	b.press("doors/1")
	b.has("[name=field] option", "value.open", "value.serial", "value.battery.volts")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=field]"), kb.End))
	b.has(".tiles dd", "1", "3.1", "3.1", "1", "0", "1")

	b.open("chart?topic=fleet/7/temp")
	b.has(".mark.flagged", "")
	middle := evaluate[float64](b, `(({ top, bottom }) => (top + bottom) / 2)(document.querySelector('.plot').getBoundingClientRect())`)
	b.do(chromedp.DragAndDropXY(300, middle, 900, middle))
	b.has(".when input[value]", "", "") // both ends of the range are now set
}

func (s *sample) denseChart(t *testing.T, b *tab) {
	b.open("chart?topic=fleet/dense/temp")
	b.has(".tiles dd", grouped(denseRecords), "3", "9", grouped(denseRecords/7), "0", "0")
	b.do(chromedp.WaitReady(chromedp.CSS(".mark")))
	if size := evaluate[int](b, `document.querySelectorAll('.plot *').length`); size > 1000 {
		t.Errorf("the drawing has %d elements", size)
	}
}

func (s *sample) contracts(_ *testing.T, b *tab) {
	b.open("contracts")
	b.sees("cold-chain", "fleet/+/temp", "in force")
	b.press("doors")
	b.has("pre", doors)
	b.sees("Version 1", "serial "+longNumber)
}

func (s *sample) badAddresses(_ *testing.T, b *tab) {
	for view, want := range map[string]string{
		"nowhere":                       "No such page",
		"record/999999999":              "does not exist yet",
		"block/999999999":               "does not exist yet",
		"search?topic=a/%23/b":          "Bad topic filter",
		"chart?topic=a&from=yesterday":  "the earliest time",
		"chart?topic=raw/1":             "No record in this range has this number.",
		"contract?name=nothing":         "There is no contract",
		"contract?name=doors&version=9": "no version 9",
	} {
		b.open("%s", view)
		b.sees(want)
	}
}

func (s *sample) phone(t *testing.T, b *tab) {
	const width = 375
	b.do(chromedp.EmulateViewport(width, 700))
	views := []string{
		"search", "search?topic=raw/%23", "chart", "chart?topic=fleet/7/temp", "chart?topic=doors/1", "chart?topic=" + s.large.Topic,
		"contracts", "contract?name=cold-chain", fmt.Sprint("block/", s.dense.Height), "",
	}
	for _, record := range []*rpc.Record{s.flagged, s.html, s.large} {
		views = append(views, fmt.Sprint("record/", record.Index))
	}
	for _, view := range views {
		b.open("%s", view)
		if got := evaluate[int](b, `new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(document.documentElement.scrollWidth))))`); got > width {
			t.Errorf("#/%.40s is %d pixels wide", view, got)
		}
	}
}

func (s *sample) nodeStops(chromium context.Context, t *testing.T) {
	node := s.Nodes[3]
	b := openTab(chromium, t, node.URL)
	b.sees("Healthy")
	b.expectError("net::ERR_")
	node.Kill(t)
	b.sees("Unreachable", "The node does not answer.", "may be out of date")
	node.Start(t)
	b.has("#health", "Healthy")
	b.has("#trouble", "")
}
