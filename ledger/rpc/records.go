package rpc

import (
	"cmp"
	"context"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Query is what QueryRecords asks for. The zero Query matches every record.
type Query struct {
	Topic   string         `json:"topic,omitzero" want:"a topic filter, such as fleet/+/temp"`
	Member  string         `json:"member,omitzero" want:"a member's name"`
	Verdict ledger.Verdict `json:"verdict,omitzero" want:"accepted, flagged or rejected"`
	From    time.Time      `json:"from,omitzero" want:"the earliest time, such as 2026-03-01T08:15:00Z"`
	Until   time.Time      `json:"until,omitzero" want:"the time to stop before, such as 2026-03-02T00:00:00Z"`
	Reverse bool           `json:"reverse,omitzero" want:"true for the newest first, or false"`
	Cursor  *uint64        `json:"cursor,omitzero" want:"an index: the next of the page before"`
	Limit   int            `json:"limit,omitzero" want:"a whole number from 1 to 10000" min:"1" max:"10000"`
}

// Page is the result of QueryRecords. It may be short, or even empty, and still have a next.
type Page struct {
	Records []Record `json:"records"`
	Next    *uint64  `json:"next,omitzero"` // the cursor of the next page, if there is one
}

type indexParams struct {
	Index uint64 `json:"index" want:"a whole number from 0 up"`
}

type timeParams struct {
	Time time.Time `json:"time" want:"a time such as 2026-03-01T08:15:00Z"`
}

func (s *service) checkIndex(index uint64) *Error {
	if size := s.Ledger.Head().Size; index >= size {
		return errorf(CodeInvalidParams, "record %d does not exist yet: this node has %d, from index 0; ask for an earlier one", index, size)
	}
	return nil
}

func checkFilter(filter string) *Error {
	if err := topic.CheckFilter(filter); filter != "" && err != nil {
		return errorf(CodeInvalidParams, "bad topic filter %.64q: %v; in a URL write + as %%2B and # as %%23", filter, err)
	}
	return nil
}

func (s *service) record(ctx context.Context, p indexParams) (Record, *Error) {
	if err := s.checkIndex(p.Index); err != nil {
		return Record{}, err
	}
	r, err := s.Ledger.Record(p.Index)
	if err != nil {
		return Record{}, unreadable(err)
	}
	return newViewer(ctx).show(r), nil
}

// indexAt rounds a time up, so that a record from just before it is left out.
func (s *service) indexAt(_ context.Context, p timeParams) (indexParams, *Error) {
	index, err := s.Ledger.IndexAt(ledger.TimeOf(p.Time.Add(time.Microsecond - 1)))
	return indexParams{index}, unreadable(err)
}

// search turns a query's times and cursor into indexes.
func (s *service) search(ctx context.Context, q Query) (ledger.Query, *Error) {
	search := ledger.Query{Filter: q.Topic, Member: q.Member, Reverse: q.Reverse, Until: s.Ledger.Head().Size}
	if q.Verdict != 0 {
		search.Verdicts = []ledger.Verdict{q.Verdict}
	}
	if !q.Until.IsZero() && q.Until.Before(q.From) {
		return search, errorf(CodeInvalidParams, `"until" is before "from"; swap them`)
	}
	from, err := s.indexAt(ctx, timeParams{q.From})
	search.From = from.Index
	if err == nil && !q.Until.IsZero() {
		var until indexParams
		until, err = s.indexAt(ctx, timeParams{q.Until})
		search.Until = min(search.Until, until.Index)
	}
	switch {
	case q.Cursor == nil:
	case !q.Reverse:
		search.From = max(search.From, *q.Cursor)
	case *q.Cursor < search.Until:
		search.Until = *q.Cursor + 1
	}
	return search, cmp.Or(err, checkFilter(q.Topic))
}

func (s *service) query(ctx context.Context, q Query) (page Page, _ *Error) {
	search, invalid := s.search(ctx, q)
	if invalid != nil || search.Empty() {
		return page, invalid
	}
	view := newViewer(ctx)
	rest, err := s.Ledger.Find(ctx, search, func(r *ledger.Record) bool {
		page.Records = append(page.Records, view.show(r))
		return len(page.Records) < q.Limit && view.hasRoom(maxReplyBytes)
	})
	if !rest.Empty() {
		if page.Next = &rest.From; q.Reverse {
			page.Next = new(rest.Until - 1)
		}
	}
	return page, unreadable(err)
}
