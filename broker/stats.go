package broker

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

const statsInterval = 5 * time.Second

// stats are the figures under $SYS/broker, named as Mosquitto names them where it has them.
type stats struct {
	started                   time.Time
	clients                   atomic.Int64
	publishesIn, publishesOut atomic.Uint64
	bytesIn, bytesOut         atomic.Uint64
	published                 map[string]string
}

// publishStats publishes the figures that have changed. It runs on the follower, so it waits for no subscriber.
func (b *Broker) publishStats() {
	s := &b.stats
	b.follower.Lock()
	subscriptions := b.subscribers.len()
	b.follower.Unlock()
	figures := map[string]string{
		"version":                   "sealmq",
		"node":                      b.cfg.Node,
		"uptime":                    fmt.Sprintf("%d seconds", int(time.Since(s.started).Seconds())),
		"clients/connected":         fmt.Sprint(s.clients.Load()),
		"messages/received":         fmt.Sprint(s.publishesIn.Load()),
		"messages/sent":             fmt.Sprint(s.publishesOut.Load()),
		"publish/messages/received": fmt.Sprint(s.publishesIn.Load()),
		"publish/messages/sent":     fmt.Sprint(s.publishesOut.Load()),
		"bytes/received":            fmt.Sprint(s.bytesIn.Load()),
		"bytes/sent":                fmt.Sprint(s.bytesOut.Load()),
		"subscriptions/count":       fmt.Sprint(subscriptions),
		"retained messages/count":   fmt.Sprint(b.retained.len()),
		"ledger/height":             fmt.Sprint(b.height.Load()),
		"ledger/records":            fmt.Sprint(b.size.Load()),
	}
	for name, value := range figures {
		if s.published[name] != value {
			b.local.fanOut(localRecord("$SYS/broker/"+name, ledger.Body{QoS: 1, Retain: true, Payload: []byte(value)}))
		}
	}
	s.published = figures
}
