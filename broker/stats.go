package broker

import (
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/ledger"
)

const statsInterval = 5 * time.Second

// stats are the figures under $SYS/broker. Those that Mosquitto has too have its names and meanings.
type stats struct {
	started                   time.Time
	clients                   gauge
	sockets, connects         atomic.Uint64
	packetsIn, payloadIn      atomic.Uint64
	publishesIn, publishesOut atomic.Uint64
	bytesIn, bytesOut         atomic.Uint64
	encoded                   codec.Tally

	// For the follower alone.
	sampled   time.Duration // the uptime at the last sample
	loads     map[string]load
	heapPeak  uint64
	published map[string]string
}

// received is what one connection has taken in. It gathers counts that would be dear to share one by one.
type received struct{ packets, publishes, payloadBytes uint64 }

func (s *stats) add(r received) {
	s.packetsIn.Add(r.packets)
	s.publishesIn.Add(r.publishes)
	s.payloadIn.Add(r.payloadBytes)
}

// gauge is a count that remembers its peak.
type gauge struct{ now, peak atomic.Int64 }

// Add changes the count.
func (g *gauge) Add(n int64) {
	now := g.now.Add(n)
	for peak := g.peak.Load(); peak < now && !g.peak.CompareAndSwap(peak, now); {
		peak = g.peak.Load()
	}
}

// load is a counter's growth in a minute, as an exponential moving average.
type load struct {
	total     uint64
	perMinute float64
}

func (l load) after(elapsed, window time.Duration, total uint64) load {
	if elapsed <= 0 {
		return l
	}
	rate := float64(total-l.total) / elapsed.Minutes()
	return load{total, rate + (l.perMinute-rate)*math.Exp(-elapsed.Minutes()/window.Minutes())}
}

// publishStats publishes the figures that have changed. It runs on the follower, so it waits for no subscriber.
func (b *Broker) publishStats() {
	b.local.dropExpired(ledger.TimeOf(time.Now()))
	figures := b.stats.sample(b.counts())
	figures["node"] = b.cfg.Node
	for name, value := range figures {
		if b.stats.published[name] != value {
			b.local.fanOut(localRecord("$SYS/broker/"+name, ledger.Body{QoS: 1, Retain: true, Payload: []byte(value)}))
		}
	}
	b.stats.published = figures
}

// counts returns the figures of what the broker holds.
func (b *Broker) counts() map[string]uint64 {
	subscriptions, retained := b.local.counts()
	shared := 0
	b.follower.Lock()
	subscriptions += b.subscribers.len()
	for _, subscribers := range b.subscribers.byConn {
		for _, s := range subscribers {
			if s.sub.Shared {
				shared++
			}
		}
	}
	b.follower.Unlock()
	return map[string]uint64{
		"subscriptions/count":        uint64(subscriptions - shared),
		"shared_subscriptions/count": uint64(shared),
		"retained messages/count":    uint64(retained + b.retained.len()),
		"store/messages/count":       b.size.Load(),
		"messages/stored":            b.size.Load(),
		"ledger/records":             b.size.Load(),
		"ledger/height":              b.height.Load(),
	}
}

// sample moves the averages on, and returns every figure as text, the given counts among them.
func (s *stats) sample(counts map[string]uint64) map[string]string {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	s.heapPeak = max(s.heapPeak, heap[0].Value.Uint64())
	uptime := time.Since(s.started)
	figures := map[string]string{
		"version":                "sealmq version " + version(),
		"uptime":                 fmt.Sprintf("%d seconds", int(uptime.Seconds())),
		"clients/connected":      fmt.Sprint(s.clients.now.Load()),
		"clients/active":         fmt.Sprint(s.clients.now.Load()),
		"clients/maximum":        fmt.Sprint(s.clients.peak.Load()),
		"publish/bytes/received": fmt.Sprint(s.payloadIn.Load()),
		"publish/bytes/sent":     fmt.Sprint(s.encoded.PayloadBytes.Load()),
		"heap/current":           fmt.Sprint(heap[0].Value.Uint64()),
		"heap/maximum":           fmt.Sprint(s.heapPeak),
	}
	loads := map[string]load{}
	for _, counter := range []struct {
		name, loadName string
		total          uint64
	}{
		{"messages/received", "messages/received", s.packetsIn.Load()},
		{"messages/sent", "messages/sent", s.publishesOut.Load() + s.encoded.ControlPackets.Load()},
		{"publish/messages/received", "publish/received", s.publishesIn.Load()},
		{"publish/messages/sent", "publish/sent", s.publishesOut.Load()},
		{"publish/messages/dropped", "publish/dropped", 0}, // it means dropped for a full queue, which is never done
		{"bytes/received", "bytes/received", s.bytesIn.Load()},
		{"bytes/sent", "bytes/sent", s.bytesOut.Load()},
		{"", "connections", s.connects.Load()},
		{"", "sockets", s.sockets.Load()},
	} {
		if counter.name != "" {
			counts[counter.name] = counter.total
		}
		for _, minutes := range []time.Duration{1, 5, 15} {
			name := fmt.Sprintf("load/%s/%dmin", counter.loadName, minutes)
			loads[name] = s.loads[name].after(uptime-s.sampled, minutes*time.Minute, counter.total)
			figures[name] = fmt.Sprintf("%.2f", loads[name].perMinute)
		}
	}
	s.loads, s.sampled = loads, uptime
	for name, count := range counts {
		figures[name] = fmt.Sprint(count)
	}
	return figures
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "unknown"
}
