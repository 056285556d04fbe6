package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// How many clients connect at once. Some clusters time out when many subscribe together.
	parallelPublishers  = 128
	parallelSubscribers = 8
	// settleTime lets a cluster spread its subscriptions before the first publish.
	settleTime = 250 * time.Millisecond
	// lingerTime lets a double of the last messages show itself.
	lingerTime = 100 * time.Millisecond
	// graceTime is how long a run that was cut short waits for its messages in flight, and then for its goodbyes.
	graceTime    = time.Second
	pollInterval = 20 * time.Millisecond
	// The read buffers of all clients of one kind share allReadBytes, within the bounds for each.
	allReadBytes = 4 << 20
	minReadBytes = 512
	maxReadBytes = 256 << 10
)

// Progress is the state of a run whose clients are all connected.
type Progress struct {
	Done      float64 // of the publishing, from 0 to 1
	Elapsed   time.Duration
	Sent      int64
	Delivered int64
}

type run struct {
	Config
	id            string
	payloadPrefix []byte
	publishers    []*publisher
	subscribers   []*subscriber
	start         time.Time
	tally         *tally

	publishing   atomic.Int64 // publishers that have more to send
	sent         atomic.Int64
	acknowledged atomic.Int64
	cutShort     atomic.Bool
}

// Run connects all clients, publishes, and waits for the messages, calling
// onProgress often. It returns an error if anything went wrong, be it one
// missing message, and a report too unless it could not connect.
func Run(ctx context.Context, cfg Config, onProgress func(Progress)) (*Report, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if cfg.Count > 0 {
		cfg.Duration = 0
	}
	id := newRunID()
	r := &run{
		Config: cfg, id: id, payloadPrefix: payloadPrefix(id), tally: newTally(),
		publishers: make([]*publisher, cfg.Publishers), subscribers: make([]*subscriber, cfg.Subscribers),
	}
	if err := r.connect(ctx); err != nil {
		r.close()
		return nil, err
	}
	if len(r.Brokers) > 1 {
		time.Sleep(settleTime)
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	clients := r.startClients(fail)
	err := r.wait(ctx, onProgress)
	waited := r.now()
	if err == nil {
		time.Sleep(lingerTime)
	}
	r.close()
	clients.Wait()

	report := r.report(waited)
	if err = errors.Join(err, report.faults()); err != nil {
		report.Error = err.Error()
	}
	return report, err
}

func (r *run) broker(client int) string { return r.Brokers[client%len(r.Brokers)] }

// blame names the client that err, if there is one, happened to.
func (r *run) blame(role string, number int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %d at %s: %w", role, number, r.broker(number), err)
}

// connect dials the subscribers last, since nothing reads their connections until the run starts.
func (r *run) connect(ctx context.Context) error {
	err := r.dialAll(ctx, "publisher", r.Publishers, parallelPublishers, func(_ context.Context, i int, c *conn) error {
		r.publishers[i] = newPublisher(r, i, c)
		return nil
	})
	if err != nil {
		return err
	}
	siteSizes := make([]int, r.sites())
	for _, p := range r.publishers {
		p.numberInSite = siteSizes[p.site]
		siteSizes[p.site]++
	}
	return r.dialAll(ctx, "subscriber", r.Subscribers, parallelSubscribers, func(ctx context.Context, i int, c *conn) error {
		s := newSubscriber(r, i, c)
		s.streams, r.subscribers[i] = make([]stream, siteSizes[s.site]), s
		return s.subscribe(ctx)
	})
}

func (r *run) dialAll(ctx context.Context, role string, n, atOnce int, setUp func(context.Context, int, *conn) error) error {
	dials, dialCtx := errgroup.WithContext(ctx)
	dials.SetLimit(atOnce)
	for i := 0; i < n && dialCtx.Err() == nil; i++ {
		dials.Go(func() error {
			// Every broker takes up to 23 letters and digits as a client id [MQTT-3.1.3-5].
			clientID := fmt.Sprintf("bench%s%.3s%d", r.id, role, i)
			c, err := dial(dialCtx, &r.Config, r.broker(i), clientID, min(max(allReadBytes/n, minReadBytes), maxReadBytes))
			if err == nil {
				err = setUp(dialCtx, i, c)
			}
			return r.blame(role, i, err)
		})
	}
	if err := dials.Wait(); ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("stopped while connecting: %w", context.Cause(ctx))
}

// startClients starts the clock and the clients' goroutines, which end when their connections do.
func (r *run) startClients(fail func(error)) *sync.WaitGroup {
	var clients sync.WaitGroup
	r.publishing.Store(int64(r.Publishers))
	r.start = time.Now()
	for i, s := range r.subscribers {
		clients.Go(func() { fail(r.blame("subscriber", i, s.receive())) })
	}
	for i, p := range r.publishers {
		clients.Go(func() { fail(r.blame("publisher", i, p.receive())) })
		clients.Go(p.send)
	}
	return &clients
}

func (r *run) now() time.Duration { return time.Since(r.start) }

// isOver reports whether publishing must stop, whatever is left to send.
func (r *run) isOver(now time.Duration) bool {
	return r.cutShort.Load() || (r.Count == 0 && now >= r.Duration)
}

func (r *run) unacknowledged() int64 {
	if r.QoS == 0 {
		return 0
	}
	return r.sent.Load() - r.acknowledged.Load()
}

func (r *run) undelivered() int64 { return r.sent.Load()*int64(r.copies()) - r.tally.delivered() }

// wait returns when every message has gone through, when nothing moves any more, or soon after ctx ends.
func (r *run) wait(ctx context.Context, onProgress func(Progress)) error {
	patience := r.Timeout
	if r.Rate > 0 {
		patience += time.Duration(float64(time.Second) / r.Rate)
	}
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	var steps int64
	var lastStep, cutAt time.Duration
	var cause error
	for {
		<-poll.C
		p := r.progress()
		onProgress(p)
		if total := p.Sent + p.Delivered + r.acknowledged.Load(); total > steps {
			steps, lastStep = total, p.Elapsed
		}
		if cause == nil && ctx.Err() != nil {
			cause, cutAt = fmt.Errorf("cut short: %w", context.Cause(ctx)), p.Elapsed
			r.cutShort.Store(true)
		}
		switch {
		case r.publishing.Load() == 0 && r.unacknowledged() == 0 && r.undelivered() == 0,
			cause != nil && p.Elapsed-cutAt > graceTime:
			return cause
		case cause == nil && p.Elapsed > r.Duration && p.Elapsed-lastStep > patience:
			return fmt.Errorf("gave up after %v in which nothing was acknowledged or delivered", r.Timeout)
		}
	}
}

func (r *run) progress() Progress {
	p := Progress{Elapsed: r.now(), Sent: r.sent.Load(), Delivered: r.tally.delivered()}
	if r.Count > 0 {
		p.Done = float64(p.Sent) / float64(r.Count)
	} else {
		p.Done = min(float64(p.Elapsed)/float64(r.Duration), 1)
	}
	return p
}

func (r *run) close() {
	deadline := time.Now().Add(graceTime)
	for _, p := range r.publishers {
		if p != nil {
			p.close(deadline)
		}
	}
	for _, s := range r.subscribers {
		if s != nil {
			s.close(deadline)
		}
	}
}
