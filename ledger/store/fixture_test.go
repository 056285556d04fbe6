package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

const epoch ledger.Time = 1_800_000_000_000_000

// smallLimits make a few blocks cross every bound. Checkpoints come from bytes alone.
func smallLimits() limits {
	return limits{
		coldAfter: 12, coldPerBlock: 3, pendingBytes: 6000, queueBytes: 12_000,
		checkpointDelay: time.Hour, checkpointBytes: 40_000, unsavedBytes: 60_000,
		tailBytes: 10_000, archiveBytes: 10_000, frameRecords: 7, frameBytes: 2000, segmentBytes: 3000,
		largeBytes: 60, keptLevel: 3, pageRecords: 150, pageBytes: 3500, chunkBytes: 60, findWork: 400,
	}
}

// onlyOnClose is smallLimits with no checkpoint before Close.
func onlyOnClose() limits {
	l := smallLimits()
	l.checkpointBytes, l.unsavedBytes = 1<<30, 1<<30
	return l
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, dir string, l limits) *Store {
	t.Helper()
	s, err := open(dir, l)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// crash ends s without a last checkpoint. With midway, the records that
// were waiting for one do reach the segments, but not the database.
func crash(t *testing.T, s *Store, midway bool) {
	t.Helper()
	cut := errors.New("power cut")
	s.db.fail(cut)
	s.saver.mu.Lock()
	for s.saver.saving > 0 {
		s.saver.saved.Wait()
	}
	if midway {
		for _, block := range s.saver.queue {
			check(t, s.segments.append(block.records))
		}
		_, err := s.segments.sync()
		check(t, err)
	}
	s.saver.mu.Unlock()
	if err := s.Close(); !errors.Is(err, cut) {
		t.Fatalf("Close after a failure = %v, want %v", err, cut)
	}
}

// testBlock is a block's input. A nil value is a deletion.
type testBlock struct {
	height  uint64
	records []ledger.Record
	writes  map[string][]byte
}

func (b testBlock) time() ledger.Time { return epoch + ledger.Time(b.height)*20_000 }

// apply commits the block. The order of its writes differs from call to call.
func (b testBlock) apply(t testing.TB, s *Store) ledger.Commitment {
	t.Helper()
	for key, value := range b.writes {
		if value == nil {
			s.Delete(key)
		} else {
			s.Set(key, value)
		}
	}
	commitment, err := s.Finalize(b.height, b.time(), b.records)
	check(t, err)
	check(t, s.Commit())
	return commitment
}

// commitWrites commits the next block with these writes and no records.
func commitWrites(t *testing.T, s *Store, writes map[string][]byte) ledger.Commitment {
	t.Helper()
	return testBlock{height: s.Head().Height + 1, writes: writes}.apply(t, s)
}

func randomBytes(rng *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}

// randomBlocks returns blocks that use every field of a record, and all their records.
func randomBlocks(rng *rand.Rand, count, keys int) (blocks []testBlock, log []ledger.Record) {
	var r ledger.Record
	seed := new(ledger.Seed)
	sometimes := func() bool { return rng.IntN(4) == 0 }
	for height := range uint64(count) {
		b := testBlock{height: height + 1, writes: map[string][]byte{}}
		for range rng.IntN(3) * rng.IntN(10) {
			r.Index, r.Height, r.Time = uint64(len(log)), b.height, b.time()
			r.Seq, r.Received = rng.Uint64()>>rng.IntN(64), ledger.Time(rng.Int64N(int64(ledger.MaxTime)))
			r.Retain, r.Replaces, r.Properties = sometimes(), 0, nil
			r.Payload = randomBytes(rng, rng.IntN(3)*rng.IntN(40))
			for _, change := range []func(){
				func() { r.Topic = randomTopic(rng) },
				func() { r.Device = "device"[:rng.IntN(3)] },
				func() { r.Node = fmt.Sprint("node", rng.IntN(3)) },
				func() { r.Member = fmt.Sprint("org", rng.IntN(3)) },
				func() { r.Kind = ledger.Kind(1 + rng.IntN(4)) },
				func() { r.Verdict = ledger.Verdict(1 + rng.IntN(3)) },
				func() { r.QoS = byte(rng.IntN(3)) },
				func() { r.Replaces = rng.Uint64N(r.Index + 1) },
				func() { r.Checks = []ledger.Check{{Contract: "cold", Version: rng.Uint32N(3)}} },
				func() {
					r.Checks = []ledger.Check{{Contract: "cold", Failed: []ledger.Failure{{Rule: "range", Reason: ledger.Unmet}}}}
				},
				func() { r.Checks = nil },
				func() {
					r.Properties = &ledger.Properties{ExpirySeconds: new(rng.Uint32()), User: []ledger.UserProperty{{Name: "a", Value: "b"}}}
				},
				func() { seed = (*ledger.Seed)(randomBytes(rng, len(seed))) },
			} {
				if sometimes() {
					change()
				}
			}
			r.SaltSource = ledger.SaltSource{Seed: seed, N: rng.Uint32() >> rng.IntN(32)}
			seed.Salts().Fill(&r.Salt, r.SaltSource.N)
			if sometimes() {
				r.SaltSource, r.Salt = ledger.SaltSource{}, ledger.Salt(randomBytes(rng, len(r.Salt)))
			}
			b.records, log = append(b.records, r), append(log, r)
		}
		for range rng.IntN(3) * rng.IntN(min(keys, 12)) {
			value := randomBytes(rng, rng.IntN(3)*rng.IntN(30))
			if sometimes() {
				value = nil
			}
			b.writes[testKey(rng.IntN(1+rng.IntN(keys)))] = value
		}
		blocks = append(blocks, b)
	}
	return blocks, log
}

func testKey(n int) string { return fmt.Sprint([]string{"a/", "b/", "\xff"}[n%3], n) }

// readings returns a block of 100-byte sensor readings from 64 devices, in batches of 250.
func readings(rng *rand.Rand, height, first uint64, count int) testBlock {
	b := testBlock{height: height, records: make([]ledger.Record, count)}
	checks := []ledger.Check{{Contract: "cold-chain", Version: 1}}
	var seed *ledger.Seed
	for i := range b.records {
		if i%250 == 0 {
			seed = (*ledger.Seed)(randomBytes(rng, len(seed)))
		}
		index, node := first+uint64(i), i/250%4
		device := fmt.Sprintf("truck-%04d", node*16+rng.IntN(16))
		r := &b.records[i]
		r.Header = ledger.Header{
			Kind: ledger.KindPublish, Verdict: ledger.Accepted, Index: index, Height: height, Time: b.time(),
			Node: fmt.Sprint("node", node), Member: fmt.Sprint("org", node), Topic: "fleet/" + device + "/temp",
			Seq: index/64 + rng.Uint64N(16), Checks: checks,
		}
		r.Body = ledger.Body{Device: device, QoS: 1, Received: b.time() + ledger.Time(i*10+rng.IntN(10))}
		r.Payload = fmt.Appendf(nil, `{"ts":%d,"temp":%.2f,"humidity":%.1f,"lat":%.5f,"lon":%.5f,"volts":%.2f}`,
			r.Received, 2+6*rng.Float64(), 40+30*rng.Float64(), 48+rng.Float64(), 11+rng.Float64(), 3+rng.Float64())
		r.SaltSource = ledger.SaltSource{Seed: seed, N: uint32(i % 250)}
		seed.Salts().Fill(&r.Salt, r.SaltSource.N)
	}
	return b
}

// referenceRoot follows the definition in RFC 6962, section 2.1.
func referenceRoot(leaves []ledger.Hash) ledger.Hash {
	switch len(leaves) {
	case 0:
		return sha256.Sum256(nil)
	case 1:
		return leaves[0]
	}
	split := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	left, right := referenceRoot(leaves[:split]), referenceRoot(leaves[split:])
	return sha256.Sum256(append(append([]byte{1}, left[:]...), right[:]...))
}
