package rpc

import (
	"context"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/topic"
)

// viewer is the one way by which a stored record reaches a caller.
type viewer struct {
	caller Caller
	filter string // unless empty, the caller wants the bodies of these topics only
	hasher ledger.Hasher
	began  time.Time
	bytes  int // of the records that the caller may read, and the headers of the others
	hid    bool
}

func newViewer(ctx context.Context) *viewer { return &viewer{caller: callerOf(ctx), began: time.Now()} }

func (v *viewer) leaf(r *ledger.Record) proof.Leaf {
	if !v.caller.MayRead(r.Subject()) {
		leaf := proof.Withhold(r, &v.hasher)
		v.bytes, v.hid = v.bytes+weigh(&leaf.Record), true
		return leaf
	}
	v.bytes += weigh(r)
	if v.filter != "" && !topic.Match(v.filter, r.Topic) {
		return proof.Withhold(r, &v.hasher)
	}
	return proof.Leaf{Record: *r}
}

func (v *viewer) show(r *ledger.Record) Record { return new(v.leaf(r)).Show() }

// maxReplyBytes ends a page of records early. A page always has its first record, however large.
const maxReplyBytes = 4 << 20

// hidingTime ends a page that has hidden bodies. They take work to hash, but to count their bytes would give their sizes away.
const hidingTime = 250 * time.Millisecond

// hasRoom reports whether a page that is to stay within limit bytes can take another record.
func (v *viewer) hasRoom(limit int) bool {
	return v.bytes < limit && (!v.hid || time.Since(v.began) < hidingTime)
}

// weigh estimates a record's size in a reply.
func weigh(r *ledger.Record) int {
	size := 400 + len(r.Topic) + len(r.Device) + len(r.Payload) + len(r.Checks)*100
	if r.Properties != nil {
		size += 2 * len(r.Properties.Append(nil))
	}
	return size
}
