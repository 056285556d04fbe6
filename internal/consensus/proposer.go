package consensus

import (
	"bytes"
	"context"
	"time"

	abcitypes "github.com/cometbft/cometbft/abci/types"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/ledger"
)

// stampTolerance is how far a proposer's clock may run ahead of a validator's.
const stampTolerance = 3 * time.Second

// proposer adds to the app the steps that need a clock or the pool.
type proposer struct {
	App
	roster *roster
	pool   *pool
	pacer  *pacer
	gossip *gossip
	logger *zap.Logger

	appHash  []byte
	unproven bool                        // the last block changed appHash
	updates  []abcitypes.ValidatorUpdate // by the last block
}

func (p *proposer) PrepareProposal(_ context.Context, req *abcitypes.RequestPrepareProposal) (*abcitypes.ResponsePrepareProposal, error) {
	stamp := ledger.StampTx(ledger.TimeOf(time.Now()))
	txs := append([][]byte{stamp}, p.pool.pick(req.MaxTxBytes-sizeInBlock(stamp))...)
	return &abcitypes.ResponsePrepareProposal{Txs: txs}, nil
}

// ProcessProposal refuses only too many transactions and a stamp from the future. FinalizeBlock judges the rest.
func (p *proposer) ProcessProposal(_ context.Context, req *abcitypes.RequestProcessProposal) (*abcitypes.ResponseProcessProposal, error) {
	p.gossip.pushProposal()
	// Millions of empty ones fit into a block, and each would cost a result to hash and store.
	if len(req.Txs) > 1+ledger.MaxBlockBatches {
		p.logger.Warn("refused a block with too many transactions", zap.Int64("height", req.Height), zap.Int("count", len(req.Txs)))
		return &abcitypes.ResponseProcessProposal{Status: abcitypes.ResponseProcessProposal_REJECT}, nil
	}
	now := ledger.TimeOf(time.Now())
	for _, tx := range req.Txs {
		if stamp, ok := ledger.ParseStamp(tx); ok && stamp > now.Add(stampTolerance) {
			p.logger.Warn("refused a block stamped in the future: check the clocks of this node and the proposer",
				zap.Int64("height", req.Height), zap.Time("stamp", stamp.UTC()))
			return &abcitypes.ResponseProcessProposal{Status: abcitypes.ResponseProcessProposal_REJECT}, nil
		}
	}
	return &abcitypes.ResponseProcessProposal{Status: abcitypes.ResponseProcessProposal_ACCEPT}, nil
}

func (p *proposer) FinalizeBlock(ctx context.Context, req *abcitypes.RequestFinalizeBlock) (*abcitypes.ResponseFinalizeBlock, error) {
	res, err := p.App.FinalizeBlock(ctx, req)
	if err == nil {
		p.unproven = !bytes.Equal(res.AppHash, p.appHash)
		p.appHash, p.updates = bytes.Clone(res.AppHash), res.ValidatorUpdates
	}
	return res, err
}

func (p *proposer) Commit(ctx context.Context, req *abcitypes.RequestCommit) (*abcitypes.ResponseCommit, error) {
	res, err := p.App.Commit(ctx, req)
	if err == nil {
		p.roster.committed(p.Nodes(), p.updates)
		p.pool.prune()
		p.pacer.committed(p.unproven)
	}
	return res, err
}
