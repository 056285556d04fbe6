package rpc

import (
	"cmp"
	"context"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

const (
	// signingTimeout is how long a call waits for the validators to sign what is committed.
	signingTimeout = 10 * time.Second
	// MaxInclusions bounds the indexes in one GetInclusions.
	MaxInclusions = 256
	// stretchBytes ends a stretch. It is small enough for a reader's caches.
	stretchBytes = 1 << 20
)

type inclusionsParams struct {
	Indexes []uint64 `json:"indexes" want:"a list of 1 to 256 indexes"`
	Size    uint64   `json:"size" want:"the size of a checkpoint" min:"1"`
}

type inclusionList struct {
	Records []proof.Inclusion `json:"records"`
}

type consistencyParams struct {
	From uint64 `json:"from" want:"the size of the older checkpoint" min:"1"`
	To   uint64 `json:"to" want:"the size of the newer checkpoint" min:"1"`
}

type stretchParams struct {
	From   uint64 `json:"from" want:"the first index"`
	Until  uint64 `json:"until" want:"the index to stop before"`
	Size   uint64 `json:"size" want:"the size of a checkpoint" min:"1"`
	Filter string `json:"topic,omitzero" want:"a topic filter, such as fleet/+/temp"`
}

// signed waits for a checkpoint that covers size records, unless the node knows that none can come.
func (s *service) signed(ctx context.Context, size uint64) (*proof.Checkpoint, *Error) {
	patience := signingTimeout
	if s.Network.Health() != nil {
		patience = time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	checkpoint, err := s.Network.Checkpoint(ctx, size)
	if err != nil && ctx.Err() != nil {
		return nil, errorf(CodeBusy, "the validators have not signed this yet: the node may have no quorum (see /healthz); try again later")
	}
	return checkpoint, unreadable(err)
}

func (s *service) checkpoint(ctx context.Context, _ none) (proof.Checkpoint, *Error) {
	checkpoint, err := s.signed(ctx, max(1, s.Ledger.Head().Size))
	if err != nil {
		if checkpoint, err = s.signed(ctx, 1); err != nil {
			return proof.Checkpoint{}, err
		}
	}
	return *checkpoint, nil
}

func (s *service) proof(ctx context.Context, p indexParams) (result proof.Proof, _ *Error) {
	if err := s.checkIndex(p.Index); err != nil {
		return result, err
	}
	checkpoint, err := s.signed(ctx, p.Index+1)
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(ctx, laneTimeout)
	defer cancel()
	result = proof.Proof{Format: ledger.Format, Checkpoint: *checkpoint}
	err = s.lookups.work(ctx, func() (err *Error) {
		result.Inclusion, err = s.include(newViewer(ctx), p.Index, checkpoint.Size)
		return err
	})
	return result, err
}

func (s *service) include(view *viewer, index, size uint64) (proof.Inclusion, *Error) {
	r, err := s.Ledger.Record(index)
	if err != nil {
		return proof.Inclusion{}, unreadable(err)
	}
	inclusion, err := proof.Include(s.Ledger, new(view.leaf(r)), size)
	return inclusion, unreadable(err)
}

// checkSize refuses a size that the log has not reached, or an end beyond that size.
func (s *service) checkSize(end, size uint64) *Error {
	if have := s.Ledger.Head().Size; size > have {
		return errorf(CodeInvalidParams, "this node has only %d records, not %d; ask again when it has caught up", have, size)
	}
	if end > size {
		return errorf(CodeInvalidParams, "a log of %d records does not reach as far as is asked; give the size of a later checkpoint", size)
	}
	return nil
}

func (s *service) inclusions(ctx context.Context, p inclusionsParams) (list inclusionList, _ *Error) {
	if len(p.Indexes) == 0 || len(p.Indexes) > MaxInclusions {
		return list, errorf(CodeInvalidParams, "there are %d indexes; give 1 to %d at a time", len(p.Indexes), MaxInclusions)
	}
	view := newViewer(ctx)
	for i := 0; i < len(p.Indexes) && view.hasRoom(maxReplyBytes); i++ {
		if err := cmp.Or(s.checkIndex(p.Indexes[i]), s.checkSize(p.Indexes[i]+1, p.Size)); err != nil {
			return list, err
		}
		inclusion, err := s.include(view, p.Indexes[i], p.Size)
		if err != nil {
			return list, err
		}
		list.Records = append(list.Records, inclusion)
	}
	return list, nil
}

func (s *service) consistency(_ context.Context, p consistencyParams) (proof.Consistency, *Error) {
	if err := s.checkSize(p.From, p.To); err != nil {
		return proof.Consistency{}, err
	}
	consistency, err := proof.Extend(s.Ledger, p.From, p.To)
	return consistency, unreadable(err)
}

func (s *service) stretch(ctx context.Context, p stretchParams) (proof.Stretch, *Error) {
	stretch := proof.Stretch{From: p.From, Until: p.From}
	if p.From >= p.Until {
		return stretch, errorf(CodeInvalidParams, `"until" must be greater than "from"`)
	}
	if err := cmp.Or(s.checkSize(p.Until, p.Size), checkFilter(p.Filter)); err != nil {
		return stretch, err
	}
	view := newViewer(ctx)
	view.filter, stretch.Leaves = p.Filter, make([]byte, 0, min(256*(p.Until-p.From), stretchBytes+4<<10))
	err := s.scan(p.From, p.Until, func(r *ledger.Record) bool {
		leaf := view.leaf(r)
		stretch.Leaves, stretch.Until = leaf.Append(stretch.Leaves), r.Index+1
		return len(stretch.Leaves) < stretchBytes && view.hasRoom(16*stretchBytes) // a body outside the filter is still work
	})
	if err == nil {
		err = stretch.Place(s.Ledger, p.Size)
	}
	return stretch, unreadable(err)
}
