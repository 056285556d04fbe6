package rpc

import (
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/topic"
)

// viewer is the one way by which a stored record reaches a caller.
type viewer struct {
	filter string // unless empty, the caller wants the bodies of these topics only
	hasher ledger.Hasher
}

func (s *service) viewer() *viewer { return &viewer{} }

func (v *viewer) leaf(r *ledger.Record) proof.Leaf {
	if v.filter != "" && !topic.Match(v.filter, r.Topic) {
		return proof.Withhold(r, &v.hasher)
	}
	return proof.Leaf{Record: *r}
}

func (v *viewer) show(r *ledger.Record) Record { return new(v.leaf(r)).Show() }

// maxReplyBytes ends a page of records early. A page always has its first record, however large.
const maxReplyBytes = 4 << 20

// weigh estimates a record's size in a reply.
func weigh(r *ledger.Record) int {
	size := 400 + len(r.Topic) + len(r.Device) + len(r.Payload) + len(r.Checks)*100
	if r.Properties != nil {
		size += 2 * len(r.Properties.Append(nil))
	}
	return size
}
