package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealmq/sealmq/internal/consensus"
)

var errRemoved = errors.New("an act has removed this node from the network or replaced its key, and the other nodes have cut it off: stop it")

// standing returns nil if the node has its place in the network and has caught up, and else the cause.
func (n *Node) standing(status consensus.Status) error {
	switch {
	case status.Removed:
		return errRemoved
	case status.Refused && !status.Quorum:
		return errors.New("the validators refuse this node's key: an act has removed the node or replaced its key, or the act that adds it has not taken effect")
	case !status.Quorum:
		return errors.New("no quorum: over two thirds of the validators must be running and reachable")
	case !status.CaughtUp || status.Name == "":
		return errCatchingUp
	case status.Name != n.home.Self.Name:
		return fmt.Errorf("the network knows this node's key as %s, and its card says %s: correct the card", status.Name, n.home.Self.Name)
	}
	return nil
}

// runOutbox opens the node's epoch once it has caught up. Until then, its name may still stand for another key.
func (n *Node) runOutbox(ctx context.Context) {
	for n.standing(n.engine.Status()) != nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
	n.outbox.Run(ctx, n.engine.Send)
}
