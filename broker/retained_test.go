package broker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// retainedHistory is a log of retained messages, with the index that follows it.
type retainedHistory struct {
	Log
	records []ledger.Record
	latest  map[string]uint64
	index   retainedIndex
	reads   int
}

func newRetainedHistory() *retainedHistory {
	h := &retainedHistory{records: make([]ledger.Record, 1), latest: map[string]uint64{}}
	h.index.log = h
	return h
}

func (h *retainedHistory) size() uint64 { return uint64(len(h.records)) }

func (h *retainedHistory) Read(index uint64) ([]ledger.Record, error) {
	h.reads++
	return h.records[index : index+1], nil
}

func (h *retainedHistory) retain(name, payload string) {
	r := ledger.Record{
		Header: ledger.Header{Index: h.size(), Topic: name, Verdict: ledger.Accepted, Replaces: h.latest[name]},
		Body:   ledger.Body{Retain: true, Payload: []byte(payload)},
	}
	if h.latest[name] = r.Index; payload == "" {
		delete(h.latest, name)
	}
	h.records = append(h.records, r)
	h.index.apply([]ledger.Record{r})
}

func TestRetainedAtSeesThePast(t *testing.T) {
	for seed := range uint64(50) {
		random, h := rand.New(rand.NewPCG(seed, 0)), newRetainedHistory()
		view, size := &logView{retained: &h.index}, uint64(1)
		past := map[uint64][]uint64{1: nil} // what was retained at each size
		for range 200 {
			payload := "value"
			if random.IntN(8) == 0 {
				payload = ""
			}
			h.retain(fmt.Sprintf("%d/%d", random.IntN(3), random.IntN(3)), payload)
			for _, index := range h.latest {
				past[h.size()] = append(past[h.size()], index)
			}
			if random.IntN(5) == 0 {
				size = h.size() - random.Uint64N(min(h.size(), 20))
			}
			filter := []string{"#", "0/+", "+/1", "2/2"}[random.IntN(4)]
			want := slices.DeleteFunc(slices.Sorted(slices.Values(past[size])), func(i uint64) bool { return !topic.Match(filter, h.records[i].Topic) })
			if got, err := view.RetainedAt(filter, size); err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d: %s at size %d of %d: got %v and %v, want %v", seed, filter, size, h.size(), got, err, want)
			}
		}
	}
}

func TestManyFiltersShareOneSearchOfTheLog(t *testing.T) {
	const topics = 500
	h := newRetainedHistory()
	for i := range 2 * topics {
		h.retain(fmt.Sprint(i%topics), "value")
	}
	view := &logView{retained: &h.index}
	for i := range uint64(topics) {
		if got, err := view.RetainedAt(fmt.Sprint(i), 1+topics); err != nil || !slices.Equal(got, []uint64{1 + i}) {
			t.Fatalf("topic %d: got %v and %v", i, got, err)
		}
	}
	if h.reads > topics {
		t.Errorf("%d records were read, and %d have come since", h.reads, topics)
	}
}
