package consensus

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

var errStopped = errors.New("this node has stopped: ask another")

// Ledger gives the preimages of the app's hashes. It is safe from any goroutine.
type Ledger interface {
	// Prior returns the last committed height and the commitment before it.
	Prior() (height uint64, prior ledger.Commitment)
	// Commitment returns the commitment after the last committed block.
	Commitment() ledger.Commitment
}

// Checkpoint returns the newest signed commitment, waiting until it covers minSize records.
// It is shared, and must not be changed. It needs no quorum unless it has to wait.
func (e *Engine) Checkpoint(ctx context.Context, log Ledger, minSize uint64) (*proof.Checkpoint, error) {
	for {
		committed := e.pacer.nextCommit()
		height, prior := log.Prior()
		// The first header carries the genesis hash, and no commitment.
		if height > 1 && prior.Size >= minSize {
			return e.checkpointAt(int64(height), prior)
		}
		if next := int64(height) + 1; log.Commitment().Size >= minSize && e.pacer.hurry(next) {
			e.roster.broadcast(heightMessage(kindHurry, next))
		}
		select {
		case <-committed:
		case <-e.done:
			return nil, errStopped
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (e *Engine) checkpointAt(height int64, c ledger.Commitment) (*proof.Checkpoint, error) {
	e.checkpointMu.Lock()
	defer e.checkpointMu.Unlock()
	if e.checkpoint != nil && e.checkpoint.Signed.Header.Height >= height {
		return e.checkpoint, nil
	}
	signed, err := e.storage.headers.signed(height)
	if err != nil {
		return nil, err
	}
	if hash := c.AppHash(); !bytes.Equal(signed.Header.AppHash, hash[:]) {
		return nil, fmt.Errorf("header %d does not sign this node's ledger: restore its data from a backup", height)
	}
	e.checkpoint = &proof.Checkpoint{
		Size: c.Size, Root: c.Root, Time: c.Time.UTC(), State: c.State, Signed: signed, Changes: e.storage.headers.changesBefore(height),
	}
	return e.checkpoint, nil
}
