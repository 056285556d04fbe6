package store

import (
	"time"
	"unsafe"

	"github.com/sealmq/sealmq/ledger"
)

// limits holds the store's bounds.
type limits struct {
	// These decide what reaches the IAVL tree and when, and so the app hash.
	// All nodes must agree on them: a change is a new format.
	coldAfter    uint64 // deltas after which an untouched key moves to the tree
	coldPerBlock int    // how many such keys move in one block
	pendingBytes int    // pending keys and values, past which the oldest move at once
	queueBytes   int    // encoded deltas, past which the oldest are folded into new ones

	// These are each node's own affair.
	checkpointDelay time.Duration // from a commit to the checkpoint that saves it
	checkpointBytes int           // queued blocks that start a checkpoint early
	unsavedBytes    int           // blocks not yet on disk, past which Commit waits
	tailBytes       int           // recent blocks served from memory
	archiveBytes    int           // older frames kept decoded
	frameRecords    uint64        // a frame ends at each multiple of this
	frameBytes      int           // a frame ends with the record that reaches this, uncompressed
	largeBytes      int           // a payload of this size has a frame to itself, and its leaf hash is kept
	segmentBytes    int64
	keptLevel       uint // subtrees from this level up are kept, and lower ones hashed again from their records
	pageRecords     int  // at most 1<<16
	pageBytes       int  // payloads that end a page early, so that a restart has little to read again
	chunkBytes      int  // a page's terms are saved in pieces of about this size
	findWork        int  // for one call of Find, in small records read in order
}

func defaultLimits() limits {
	return limits{
		coldAfter:    4096,
		coldPerBlock: 32,
		pendingBytes: 64 << 20,
		queueBytes:   128 << 20,

		checkpointDelay: time.Second,
		checkpointBytes: 12 << 20,
		unsavedBytes:    32 << 20,
		tailBytes:       32 << 20,
		archiveBytes:    8 << 20,
		frameRecords:    256,
		frameBytes:      64 << 10,
		largeBytes:      8 << 10,
		segmentBytes:    128 << 20,
		keptLevel:       8,
		pageRecords:     1 << 16,
		pageBytes:       64 << 20,
		chunkBytes:      4 << 10,
		findWork:        1 << 19,
	}
}

func (l *limits) isLarge(r *ledger.Record) bool { return len(r.Payload) >= l.largeBytes }

const (
	recordOverhead = int(unsafe.Sizeof(ledger.Record{}))
	blockOverhead  = int(unsafe.Sizeof(heldBlock{}))
)

// memoryOf estimates the memory that records keep alive: themselves, and their
// share of the batches that they point into.
func memoryOf(records []ledger.Record) int {
	const entryFraming = 24
	total := cap(records) * recordOverhead
	var scratch []byte
	for i := range records {
		r := &records[i]
		total += entryFraming + len(r.Member) + len(r.Topic) + len(r.Device) + len(r.Payload)
		total += len(r.Checks) * int(unsafe.Sizeof(ledger.Check{}))
		if p := r.Properties; p != nil {
			scratch = p.Append(scratch[:0])
			total += len(scratch) + int(unsafe.Sizeof(*p)) + len(p.User)*int(unsafe.Sizeof(ledger.UserProperty{}))
		}
	}
	return total
}
