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

var errCatchingUp = errors.New("the node is catching up")

// Health returns nil while the node is a member's, caught up, in touch with a quorum and able to commit, and else the cause.
func (n *Node) Health() error {
	fault := n.standing(n.engine.Status())
	// The outbox hears of a closed epoch a little after the state machine.
	_, turn, _ := n.app.Origin(n.home.Self.Name)
	open, waited := n.outbox.Status()
	switch {
	case n.draining.Load() || n.engine.Err() != nil:
		return errors.New("the node is stopping")
	case fault != nil:
		return fault
	case !open || turn.Next == 0:
		return errCatchingUp
	case waited > stuckAfter:
		return errors.New("the network is not committing this node's messages")
	}
	return nil
}

// watch sheds clients while the node cannot commit, and reports nodes that have gone silent.
func (n *Node) watch(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	lastHealthy, lastUnwell, warned := time.Now(), time.Now(), ""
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
			if warned != "" {
				n.logger.Info("the node can commit again")
			}
			lastHealthy, warned = time.Now(), ""
			if time.Since(lastUnwell) > settleTime {
				n.reportSilent(reported)
			}
		case errors.Is(fault, errRemoved):
			if n.broker.Shed(time.Now()); warned != fault.Error() {
				warned = fault.Error()
				n.logger.Error("the node is no longer part of the network", zap.Error(fault))
			}
		case unwell > 3*time.Second && warned != fault.Error():
			warned = fault.Error()
			n.logger.Warn("messages are waiting, because the node cannot commit", zap.Error(fault))
		case unwell > shedAfter:
			n.broker.Shed(time.Now().Add(-shedAfter))
		}
	}
}

// reportSilent is for a healthy node only: one that is cut off itself hears nobody.
func (n *Node) reportSilent(reported map[string]time.Time) {
	for name, silence := range n.engine.Status().Silent {
		_, turn, _ := n.app.Origin(name)
		if n.app.Charter().Nodes[n.home.Self.Name].Validator && silence > deadAfter && turn.Next != 0 && time.Since(reported[name]) > reportInterval {
			reported[name] = time.Now()
			n.outbox.SubmitNow(&ledger.Entry{Kind: ledger.EntrySilence, Node: name, Epoch: turn.Epoch}, ledger.WaiterFunc(func(ledger.Outcome) {}))
		}
	}
}
