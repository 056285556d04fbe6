package rpc

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// These bound the replies held in memory. A further call waits laneTimeout for its turn.
	maxBulkReplies   = 8
	maxLookupReplies = 64
	laneTimeout      = 10 * time.Second

	// While the ledger grows by more than busyRate records a second, a lane rests restFactor times as long as it works.
	busyRate   = 1000
	restFactor = 15
	rateWindow = 250 * time.Millisecond
)

// lane keeps readers from taking the memory or the processor that consensus needs.
type lane struct {
	ledger  Ledger
	replies *semaphore.Weighted
	workers chan *worker
}

// worker is the right to use one core.
type worker struct {
	restUntil time.Time
	sampledAt time.Time
	size      uint64
	busy      bool
}

func newLane(l Ledger, replies int64) *lane {
	n := &lane{ledger: l, replies: semaphore.NewWeighted(replies), workers: make(chan *worker, max(1, runtime.GOMAXPROCS(0)/2))}
	for range cap(n.workers) {
		n.workers <- &worker{}
	}
	return n
}

func errLaneFull() *Error {
	return errorf(CodeBusy, "the node is busy with other readers; try again shortly")
}

// serve keeps its place among the replies until reply has written the result.
func (l *lane) serve(ctx context.Context, run func(context.Context) (any, *Error), reply func(any)) *Error {
	waiting, cancel := context.WithTimeout(ctx, laneTimeout)
	defer cancel()
	if l.replies.Acquire(waiting, 1) != nil {
		return errLaneFull()
	}
	defer l.replies.Release(1)
	var result any
	err := l.work(waiting, func() (err *Error) {
		result, err = run(ctx)
		return err
	})
	if err == nil {
		reply(result)
	}
	return err
}

func (l *lane) work(ctx context.Context, run func() *Error) *Error {
	var w *worker
	select {
	case w = <-l.workers:
	case <-ctx.Done():
		return errLaneFull()
	}
	defer func() { l.workers <- w }()
	select {
	case <-time.After(time.Until(w.restUntil)):
	case <-ctx.Done():
		return errLaneFull()
	}
	start := time.Now()
	err := run()
	if size, since := l.ledger.Head().Size, time.Since(w.sampledAt); since >= rateWindow {
		w.busy, w.size, w.sampledAt = float64(size-w.size) > busyRate*since.Seconds(), size, time.Now()
	}
	if w.busy {
		w.restUntil = time.Now().Add(min(restFactor*time.Since(start), time.Second))
	}
	return err
}
