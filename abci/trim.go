package abci

import (
	"slices"
	"strings"
)

// batchSpan says which records came from a batch of some decompressed size.
type batchSpan struct {
	from, until uint64
	bytes       int
}

// trim keeps the records, which the store will cache, from pinning much more memory than they use.
// A lying node could else hide megabytes behind each tiny record. First is the block's first index.
func (b *block) trim(first uint64) {
	if len(b.records) < cap(b.records)/2 {
		b.records = slices.Clone(b.records)
	}
	for _, batch := range b.batches {
		records, used := b.records[batch.from-first:batch.until-first], 0
		for i := range records {
			used += len(records[i].Topic) + len(records[i].Device) + len(records[i].Payload)
		}
		for i := 0; i < len(records) && used < batch.bytes/2; i++ {
			records[i].Member, records[i].Body = strings.Clone(records[i].Member), records[i].Clone()
		}
	}
}
