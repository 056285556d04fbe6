// Package abci is the deterministic state machine that every validator runs. It checks
// each batch, has the contracts judge each message, and appends the records to the ledger.
//
// It has no clock and no network. Nothing that a block can contain makes it return an
// error; only a failing disk does, and that stops the node.
package abci

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	abcitypes "github.com/cometbft/cometbft/abci/types"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/store"
)

// App is the state machine. CometBFT drives it from one goroutine;
// its methods that only read may be called from any.
type App struct {
	abcitypes.BaseApplication

	store   *store.Store
	genesis *ledger.Genesis
	chainID string
	self    string
	follow  func(*session.Update)

	// applying is held while a block changes what follows.
	applying  sync.Mutex
	applied   uint64 // the height
	origins   map[string]*origin
	reshuffle uint64 // the last height at which the validators changed
	clerk     *governance.Clerk
	sessions  *session.Registry

	block     block
	paused    ledger.Receipt // of this node's batch that is partly applied
	draft     ledger.Record  // reused, to spare an allocation
	committed atomic.Pointer[view]
}

// block is the work in progress on one height.
type block struct {
	height     uint64
	now        ledger.Time
	records    []ledger.Record
	load       ledger.BlockLoad
	workBefore uint64
	batches    []batchSpan
	receipts   []ledger.Receipt
	changes    []session.Change
	validators []abcitypes.ValidatorUpdate
}

// New loads the state machine from a store. After each commit it tells
// follow what the block means for the node named self.
func New(st *store.Store, genesis *ledger.Genesis, self string, follow func(*session.Update)) (*App, error) {
	a := &App{store: st, genesis: genesis, chainID: genesis.ChainID(), self: self, applied: st.Head().Height, follow: follow, origins: map[string]*origin{}}
	a.sessions = session.NewRegistry(sessionChain{a}, self)
	var err error
	if a.clerk, err = governance.NewClerk(st, genesis); err != nil {
		return nil, err
	}
	if err := errors.Join(a.loadOrigins(), a.sessions.Load(st)); err != nil {
		return nil, err
	}
	a.publishView()
	return a, nil
}

// Info tells CometBFT from which height to replay.
func (a *App) Info(context.Context, *abcitypes.RequestInfo) (*abcitypes.ResponseInfo, error) {
	info := &abcitypes.ResponseInfo{Data: "sealmq", LastBlockHeight: int64(a.store.Head().Height)}
	if info.LastBlockHeight > 0 {
		hash := a.store.Commitment().AppHash()
		info.LastBlockAppHash = hash[:]
	}
	return info, nil
}

// InitChain makes the genesis hash the first app hash. The founding records are made in block 1.
func (a *App) InitChain(context.Context, *abcitypes.RequestInitChain) (*abcitypes.ResponseInitChain, error) {
	hash := a.genesis.Hash()
	return &abcitypes.ResponseInitChain{AppHash: hash[:]}, nil
}

// FinalizeBlock applies a block that consensus has decided.
func (a *App) FinalizeBlock(_ context.Context, req *abcitypes.RequestFinalizeBlock) (*abcitypes.ResponseFinalizeBlock, error) {
	a.applying.Lock()
	defer a.applying.Unlock()
	head := a.store.Head()
	a.block = block{height: uint64(req.Height), now: max(head.Time, ledger.TimeOf(req.Time))}
	results := make([]*abcitypes.ExecTxResult, len(req.Txs))
	batches := make([]*ledger.Batch, len(req.Txs))
	entries := 0
	for i, tx := range req.Txs {
		if stamp, ok := ledger.ParseStamp(tx); ok && i == 0 {
			a.block.now = max(a.block.now, stamp)
			results[i] = &abcitypes.ExecTxResult{}
		} else if batches[i], _ = ledger.ParseBatch(tx); batches[i] != nil {
			entries += batches[i].Entries
		}
	}
	a.clerk.Begin(ledger.Block{Height: a.block.height, Time: a.block.now, First: head.Size}, min(entries, ledger.MaxBlockEntries))
	a.block.workBefore = a.clerk.Work()
	a.sessions.RunTimers()
	for i, batch := range batches {
		if results[i] == nil {
			results[i] = &abcitypes.ExecTxResult{Code: uint32(a.DeliverTx(batch))}
		}
	}
	a.block.changes = a.sessions.Flush(a.store)
	var err error
	if a.block.records, err = a.clerk.End(); err != nil {
		return nil, err
	}
	a.block.trim(head.Size)
	a.applied = a.block.height

	commitment, err := a.store.Finalize(a.block.height, a.block.now, a.block.records)
	hash := commitment.AppHash()
	return &abcitypes.ResponseFinalizeBlock{TxResults: results, AppHash: hash[:], ValidatorUpdates: a.block.validators}, err
}

// Commit makes the block visible. CometBFT synced the block before FinalizeBlock, so if
// the process dies from here on, the next start replays it and no acknowledgement is untrue.
func (a *App) Commit(context.Context, *abcitypes.RequestCommit) (*abcitypes.ResponseCommit, error) {
	if err := a.store.Commit(); err != nil {
		return nil, err
	}
	a.publishView()
	update := &session.Update{Block: a.store.Head(), Records: a.block.records, Receipts: a.block.receipts, Changes: a.block.changes}
	_, update.Turn, _ = a.Origin(a.self)
	a.block = block{}
	a.follow(update)
	return &abcitypes.ResponseCommit{}, nil
}

// Contracts returns every version of every contract, by name and then by version.
func (a *App) Contracts() []ledger.ContractVersion { return a.Charter().Contracts() }

// ContractStates returns a contract's state for up to limit keys from the given one on, and the height that it is of.
// It holds up the next block while it runs, so keep the limit small.
func (a *App) ContractStates(name, from string, limit int) (states []ledger.ContractState, height uint64) {
	a.applying.Lock()
	defer a.applying.Unlock()
	return a.clerk.Contracts().States(name, from, limit), a.applied
}
