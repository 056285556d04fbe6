package bench

import (
	"fmt"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Report is the outcome of a run. With several subscribers to a message, each copy counts as a delivery.
type Report struct {
	Config Config `json:"config"`
	// Seconds runs from the first publish to the last delivery, so a backlog counts against the rate.
	Seconds        float64 `json:"seconds"`
	Sent           int64   `json:"sent"`
	SentRate       float64 `json:"sent_rate"`
	Unacknowledged int64   `json:"unacknowledged"`
	Delivered      int64   `json:"delivered"` // not counting doubles
	DeliveredRate  float64 `json:"delivered_rate"`
	// The delays run from a message's sending to its arrival.
	P50Millis  float64 `json:"p50_ms"`
	P99Millis  float64 `json:"p99_ms"`
	MaxMillis  float64 `json:"max_ms"`
	Missing    int64   `json:"missing"`
	Doubled    int64   `json:"doubled"`
	OutOfOrder int64   `json:"out_of_order"` // came after a later message of the same publisher
	Foreign    int64   `json:"foreign"`      // not this run's, and ignored
	// InFlight is the least window that a publisher had, which the broker's Receive Maximum may have lowered.
	InFlight int    `json:"in_flight"`
	Error    string `json:"error,omitempty"` // what Run returned with the report
}

// faults returns an error unless every message was acknowledged and came once, in order.
func (r *Report) faults() error {
	if r.Missing == 0 && r.Doubled == 0 && r.OutOfOrder == 0 && r.Unacknowledged == 0 {
		return nil
	}
	return fmt.Errorf("%d missing, %d doubled, %d out of order, %d unacknowledged", r.Missing, r.Doubled, r.OutOfOrder, r.Unacknowledged)
}

// counts are the arrivals that were not as they should be.
type counts struct{ Doubled, OutOfOrder, Foreign int64 }

// tally sums what all subscribers saw. They add to it once for each read.
type tally struct {
	mu sync.Mutex
	counts
	delays      *hdrhistogram.Histogram // microseconds, one for each delivery
	lastArrival time.Duration
}

const maxDelay = time.Hour

func newTally() *tally { return &tally{delays: hdrhistogram.New(1, maxDelay.Microseconds(), 3)} }

func (t *tally) add(c counts, sendTimes []time.Duration, now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Doubled += c.Doubled
	t.OutOfOrder += c.OutOfOrder
	t.Foreign += c.Foreign
	for _, sent := range sendTimes {
		_ = t.delays.RecordValue(min(max(now-sent, 0), maxDelay).Microseconds()) // fails only out of range
		t.lastArrival = max(t.lastArrival, now)
	}
}

func (t *tally) delivered() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.delays.TotalCount()
}

// report sums up a run whose clients have stopped, and which was waited on until the given time.
func (r *run) report(waited time.Duration) *Report {
	t, elapsed := r.tally, waited
	if t.lastArrival > 0 {
		elapsed = t.lastArrival
	}
	if !r.cutShort.Load() {
		elapsed = max(elapsed, r.Duration) // a paced run's last message leaves before the end
	}
	const microsPerMilli = 1000
	report := &Report{
		Config: r.Config, Seconds: elapsed.Seconds(), InFlight: r.InFlight,
		Sent: r.sent.Load(), Unacknowledged: r.unacknowledged(), Delivered: t.delivered(), Missing: r.undelivered(),
		Doubled: t.Doubled, OutOfOrder: t.OutOfOrder, Foreign: t.Foreign,
		P50Millis: float64(t.delays.ValueAtPercentile(50)) / microsPerMilli,
		P99Millis: float64(t.delays.ValueAtPercentile(99)) / microsPerMilli,
		MaxMillis: float64(t.delays.Max()) / microsPerMilli,
	}
	report.SentRate = float64(report.Sent) / report.Seconds
	report.DeliveredRate = float64(report.Delivered) / report.Seconds
	for _, p := range r.publishers {
		report.InFlight = min(report.InFlight, len(p.window.slots))
	}
	return report
}
