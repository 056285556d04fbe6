package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Run runs nodes in this process until ctx ends or one of them fails.
// It calls ready once, when all of them can commit.
func Run(ctx context.Context, homes []*Home, logger *zap.Logger, ready func()) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var nodes []*Node
	defer func() { err = errors.Join(err, stopAll(nodes)) }()
	for _, home := range homes {
		n, err := Start(home, logger.WithOptions(zap.IncreaseLevel(home.Config.LogLevel)))
		if err != nil {
			return err
		}
		nodes = append(nodes, n)
		go func() {
			<-n.Failed()
			cancel()
		}()
	}
	for _, n := range nodes {
		for n.Health() != nil {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(20 * time.Millisecond):
			}
		}
	}
	ready()
	<-ctx.Done()
	return nil
}

// stopAll drains every node before it stops any, so that the last entries still find a quorum.
func stopAll(nodes []*Node) error {
	var draining, stopping sync.WaitGroup
	for _, n := range nodes {
		draining.Go(n.Drain)
	}
	draining.Wait()
	faults := make([]error, len(nodes))
	for i, n := range nodes {
		stopping.Go(func() { faults[i] = n.Stop() })
	}
	stopping.Wait()
	return errors.Join(faults...)
}
