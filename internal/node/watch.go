package node

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/ledger"
)

const (
	// stuckAfter is how long an entry may await its commit before the node calls itself unhealthy.
	stuckAfter = 10 * time.Second
	// shedAfter is how long a node that cannot commit keeps its clients.
	shedAfter = 30 * time.Second
	// deadAfter is how long a node must be silent before others report it. It exceeds
	// shedAfter, so that the node has closed its clients before their wills fire.
	deadAfter      = shedAfter + 5*time.Second
	reportInterval = 10 * time.Second
	// settleTime is how long a node that was cut off gets to hear from every peer again before it reports any.
	settleTime = 15 * time.Second
)

// Health returns nil while the node is caught up, in touch with a quorum and able to commit, and else the cause.
func (n *Node) Health() error {
	status := n.engine.Status()
	open, waited := n.outbox.Status()
	switch {
	case n.draining.Load() || n.engine.Err() != nil:
		return errors.New("the node is stopping")
	case !status.Quorum:
		return errors.New("no quorum: over two thirds of the validators must be running and reachable")
	case !status.CaughtUp || !open:
		return errors.New("the node is catching up")
	case waited > stuckAfter:
		return errors.New("the network is not committing this node's messages")
	}
	return nil
}

// watch sheds clients while the node cannot commit, and reports nodes that have gone silent.
func (n *Node) watch(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	lastHealthy, lastUnwell, warned := time.Now(), time.Now(), false
	reported := map[string]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		fault := n.Health()
		if fault != nil || time.Since(lastHealthy) > settleTime { // the process itself may have been paused
			lastUnwell = time.Now()
		}
		switch unwell := time.Since(lastHealthy); {
		case n.draining.Load():
		case fault == nil:
			if warned {
				n.logger.Info("the node can commit again")
			}
			lastHealthy, warned = time.Now(), false
			if time.Since(lastUnwell) > settleTime {
				n.reportSilent(reported)
			}
		case unwell > shedAfter:
			n.broker.Shed(time.Now().Add(-shedAfter))
		case unwell > 3*time.Second && !warned:
			warned = true
			n.logger.Warn("messages are waiting, because the node cannot commit", zap.Error(fault))
		}
	}
}

// reportSilent is for a healthy node only: one that is cut off itself hears nobody.
func (n *Node) reportSilent(reported map[string]time.Time) {
	for name, silence := range n.engine.Status().Silent {
		_, turn, _ := n.app.Origin(name)
		if n.home.Self.Validator && silence > deadAfter && turn.Next != 0 && time.Since(reported[name]) > reportInterval {
			reported[name] = time.Now()
			n.outbox.SubmitNow(&ledger.Entry{Kind: ledger.EntrySilence, Node: name, Epoch: turn.Epoch}, ledger.WaiterFunc(func(ledger.Outcome) {}))
		}
	}
}
