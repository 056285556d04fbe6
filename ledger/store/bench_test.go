package store

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

var benchRecords = flag.Uint64("records", 1_000_000, "the size of the log in BenchmarkReaders")

// BenchmarkCommit reports the cost of one record with a write to its topic's key.
// It ends with Close; run it with -cpu 1 to count all of the background work.
func BenchmarkCommit(b *testing.B) {
	const perBlock = 2000
	for _, topics := range []int{64, 10_000, 1_000_000} {
		b.Run(fmt.Sprint(topics, " topics"), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 1))
			s, sample := mustOpen(b, b.TempDir(), defaultLimits()), readings(rng, 1, 0, perBlock).records
			keys := make([]string, topics)
			for i := range keys {
				keys[i] = fmt.Sprintf("t/fleet/truck-%06d/temp", i)
			}
			b.ReportAllocs()
			b.ResetTimer()
			for first := 0; first < b.N; first += perBlock {
				block := testBlock{height: s.Head().Height + 1, records: slices.Clone(sample[:min(perBlock, b.N-first)])}
				for i := range block.records {
					r := &block.records[i]
					r.Index, r.Height, r.Time = uint64(first+i), block.height, block.time()
					key := keys[rng.IntN(topics)]
					r.Topic = key[len("t/"):]
					s.Set(key, r.Payload[:16])
				}
				block.apply(b, s)
			}
			check(b, s.Close())
		})
	}
}

// BenchmarkReaders measures a store that has just been opened, with readings over 10,000 topics.
func BenchmarkReaders(b *testing.B) {
	const perBlock, topics = 2000, 10_000
	size, dir, rng := *benchRecords/perBlock*perBlock, b.TempDir(), rand.New(rand.NewPCG(1, 1))
	s := mustOpen(b, dir, defaultLimits())
	for first := uint64(0); first < size; first += perBlock {
		block := readings(rng, s.Head().Height+1, first, perBlock)
		for i := range block.records {
			r := &block.records[i]
			r.Device = fmt.Sprintf("truck-%04d", rng.IntN(topics))
			r.Topic, r.Seq = "fleet/"+r.Device+"/temp", r.Index/topics+rng.Uint64N(16)
			if rng.IntN(10_000) == 0 {
				r.Verdict = ledger.Flagged
			}
		}
		block.apply(b, s)
	}
	check(b, s.Close())
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			check(b, mustOpen(b, dir, defaultLimits()).Close())
		}
	})
	s = mustOpen(b, dir, defaultLimits())
	awaitIndex(b, s, size)
	b.Logf("bytes for each record: %.1f in segments, %.1f in the database", bytesUnder(b, dir, "log")/float64(size), bytesUnder(b, dir, "state")/float64(size))

	b.Run("record with its path", func(b *testing.B) {
		for b.Loop() {
			r, err := s.Record(rng.Uint64N(size))
			check(b, err)
			_, err = proof.Include(s, &proof.Leaf{Record: *r}, size)
			check(b, err)
		}
	})
	b.Run("read in order", func(b *testing.B) {
		for index := uint64(0); index < uint64(b.N); {
			records, err := s.Read(index % size)
			check(b, err)
			index += uint64(len(records))
		}
	})
	for _, tc := range []struct {
		name  string
		query func() ledger.Query
	}{
		{"one topic", func() ledger.Query {
			return ledger.Query{Filter: fmt.Sprintf("fleet/truck-%04d/temp", rng.IntN(topics))}
		}},
		{"a narrow wildcard", func() ledger.Query { return ledger.Query{Filter: fmt.Sprintf("+/truck-%04d/#", rng.IntN(topics))} }},
		{"a wide wildcard", func() ledger.Query { return ledger.Query{Filter: "fleet/+/temp"} }},
		{"a rare verdict", func() ledger.Query { return ledger.Query{Verdicts: []ledger.Verdict{ledger.Flagged}} }},
	} {
		b.Run(tc.name, func(b *testing.B) {
			found := 0
			for b.Loop() {
				q := tc.query()
				for q.Until = size; !q.Empty(); {
					var err error
					q, err = s.Find(b.Context(), q, func(*ledger.Record) bool { found++; return true })
					check(b, err)
				}
			}
			b.ReportMetric(float64(found)/float64(b.N), "records/op")
		})
	}
}

func bytesUnder(b *testing.B, dir, name string) (total float64) {
	files, err := os.ReadDir(filepath.Join(dir, name))
	check(b, err)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			total += float64(info.Size())
		}
	}
	return total
}
