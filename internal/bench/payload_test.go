package bench

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

func TestReadingsAreJSONOfTheAskedSize(t *testing.T) {
	prefix, random := payloadPrefix(newRunID()), rand.NewPCG(1, 2)
	total, inRange := 0, 0
	for size := MinSize; size < 1000; size++ {
		for _, want := range []stamp{{}, {63, 4711, time.Second}, {maxClients - 1, 99_999_999_999, maxDuration}} {
			payload := appendReading([]byte("x"), prefix, want, size, random)[1:]
			var reading struct{ Temp float64 }
			if err := json.Unmarshal(payload, &reading); err != nil || len(payload) != size {
				t.Fatalf("size %d: got %d bytes, %v: %s", size, len(payload), err, payload)
			}
			if got, ok := readStamp(payload, prefix); !ok || got != want {
				t.Fatalf("%s has stamp %v, want %v", payload, got, want)
			}
			if total++; reading.Temp >= 2 && reading.Temp <= 8 {
				inRange++
			}
		}
	}
	if inRange == total || inRange < total*98/100 {
		t.Errorf("%d of %d readings are within 2 to 8, want nearly all", inRange, total)
	}
}

func TestReadingsResistCompression(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	for size, maxRatio := range map[int]float64{100: 4.5, 1000: 1.6} {
		var all []byte
		random := rand.NewPCG(1, 2)
		for i := range uint64(2000) {
			all = appendReading(all, payloadPrefix("test"), stamp{i / 64, i % 64, time.Duration(i/64) * time.Millisecond}, size, random)
		}
		ratio := float64(len(all)) / float64(len(encoder.EncodeAll(all, nil)))
		if ratio > maxRatio {
			t.Errorf("readings of %d bytes compress %.2f times, want at most %v", size, ratio, maxRatio)
		}
	}
}

func TestMessagesCostNoAllocation(t *testing.T) {
	r := &run{Config: testConfig("broker:1"), payloadPrefix: payloadPrefix("test"), tally: newTally()}
	r.Publishers, r.Count = 1, 1e9
	wire := &conn{v5: true, granted: answer{receiveMaximum: 10}}
	p, s := newPublisher(r, 0, wire), newSubscriber(r, 0, wire)
	r.publishers, s.streams = []*publisher{p}, make([]stream, 1)
	var burst []byte
	pass := func(packets []byte, handle func(byte, fields) error) {
		for wire.unread = packets; len(wire.unread) > 0; {
			first, body, _ := wire.next()
			if err := handle(first, body); err != nil {
				t.Fatal(err)
			}
		}
	}
	allocations := testing.AllocsPerRun(100, func() {
		burst = p.appendDue(burst[:0], 0)
		pass(burst, s.handle)
		pass(s.acks, p.handle)
		r.tally.add(s.counts, s.sendTimes, 0)
		s.acks, s.sendTimes = s.acks[:0], s.sendTimes[:0]
	})
	if allocations > 0 || r.tally.delivered() < 100 {
		t.Errorf("%v allocations for each burst, and %d messages delivered", allocations, r.tally.delivered())
	}
}
