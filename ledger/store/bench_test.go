package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// BenchmarkCommit reports the cost of one record with a write to its topic's key.
// It ends with Close; run it with -cpu 1 to count all of the background work.
func BenchmarkCommit(b *testing.B) {
	const perBlock = 2000
	for _, topics := range []int{64, 100_000} {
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
					s.Set(keys[rng.IntN(topics)], r.Payload[:16])
				}
				block.apply(b, s)
			}
			check(b, s.Close())
		})
	}
}
