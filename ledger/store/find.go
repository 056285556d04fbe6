package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Work is counted in small records read in order. These are the rough costs of all else.
const (
	seekWork     = 32 // finding a frame or a page
	bytesPerWork = 256
	termsPerWork = 4
)

// denseGap is the distance between matches below which reading every record is cheapest.
const denseGap = 32

// Find visits the committed records that match q, in its order, until visit returns false, ctx
// ends or a bounded amount of work is spent. The records must not be changed.
//
// rest is what it has not looked at, also if there is an error such as that of ctx. It leaves out
// every visited record and what was not committed at the call, so it is empty when all is done.
// Without an error it is always smaller than q.
func (s *Store) Find(ctx context.Context, q ledger.Query, visit func(*ledger.Record) bool) (rest ledger.Query, err error) {
	if q.Filter != "" {
		if err := topic.CheckFilter(q.Filter); err != nil {
			return q, fmt.Errorf("%.64q is not a topic filter: %w", q.Filter, err)
		}
	}
	q.Until = max(q.From, min(q.Until, s.Head().Size))
	f := finder{store: s, rest: q, visit: visit, conditions: conditionsOf(q), work: s.limits.findWork}
	// A wildcard has to try a page's every term, which is wasted if most records match. A first scan tells.
	f.dense = hasWildcard(q.Filter)
	for err == nil && !f.done() {
		if err = ctx.Err(); err == nil {
			err = f.step(ctx)
		}
	}
	return f.rest, err
}

// finder is one call of Find.
type finder struct {
	store      *Store
	rest       ledger.Query
	visit      func(*ledger.Record) bool
	conditions []condition

	work    int // left to spend
	stopped bool
	dense   bool
	run     run // the last that was read
}

func (f *finder) done() bool { return f.stopped || f.work <= 0 || f.rest.Empty() }

func (f *finder) next() uint64 {
	if f.rest.Reverse {
		return f.rest.Until - 1
	}
	return f.rest.From
}

// pass notes that the records [from, until) have been looked at, and all that come before them in the query's order.
func (f *finder) pass(from, until uint64) {
	if f.rest.Reverse {
		f.rest.Until = max(from, f.rest.From)
	} else {
		f.rest.From = min(until, f.rest.Until)
	}
}

func (f *finder) offer(r *ledger.Record) (matched bool) {
	matched = f.rest.Matches(&r.Header)
	f.pass(r.Index, r.Index+1)
	f.stopped = matched && !f.visit(r)
	return matched
}

// step looks at one page or one run, or at as much of it as it may, and at one record at least.
func (f *finder) step(ctx context.Context) error {
	if f.dense || len(f.conditions) == 0 {
		return f.scan()
	}
	found, err := fromDisk(f.store, func(index uint64) (selection, error) { return f.store.index.search(index, f.conditions) }, f.next())
	switch {
	case err != nil:
		return err
	case found.rows == 0:
		return f.scan()
	}
	f.work -= seekWork + found.tried/termsPerWork
	return f.fetch(ctx, found)
}

func (f *finder) read(index uint64) (err error) {
	f.run, err = f.store.runAround(index)
	f.work -= seekWork + memoryOf(f.run)/bytesPerWork
	return err
}

func (f *finder) scan() error {
	if err := f.read(f.next()); err != nil {
		return err
	}
	matches, seen := 0, 0
	for ; !f.stopped && !f.rest.Empty() && f.run.holds(f.next()); seen++ {
		if f.offer(f.run.at(f.next())) {
			matches++
		}
	}
	f.dense = f.dense && matches*denseGap >= seen
	return nil
}

// fetch offers the records that the index has selected.
func (f *finder) fetch(ctx context.Context, found selection) error {
	rows := slices.DeleteFunc(found.candidates, func(row uint16) bool {
		index := found.first + uint64(row)
		return index < f.rest.From || index >= f.rest.Until
	})
	if f.rest.Reverse {
		slices.Reverse(rows)
	}
	for i, row := range rows {
		crowded := i+1 < len(rows) && max(row, rows[i+1])-min(row, rows[i+1]) < denseGap
		r, err := f.record(ctx, found.first+uint64(row), crowded)
		if err != nil {
			return err
		}
		if f.offer(r); f.done() {
			return nil
		}
	}
	f.pass(found.first, found.end())
	return nil
}

// record decodes a record's neighbours too only if some of them are wanted.
func (f *finder) record(ctx context.Context, index uint64, crowded bool) (*ledger.Record, error) {
	if f.run.holds(index) {
		return f.run.at(index), nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if crowded {
		if err := f.read(index); err != nil {
			return nil, err
		}
		return f.run.at(index), nil
	}
	r, err := f.store.Record(index)
	if err == nil {
		f.work -= seekWork + int(f.store.limits.frameRecords) + len(r.Payload)/bytesPerWork
	}
	return r, err
}
