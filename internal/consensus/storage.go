package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	cmtconsensus "github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/proxy"
	sm "github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/store"
	"github.com/cometbft/cometbft/types"

	"github.com/sealmq/sealmq/internal/consensus/pebbledb"
	"github.com/sealmq/sealmq/internal/consensus/signer"
	"github.com/sealmq/sealmq/internal/durable"
	"github.com/sealmq/sealmq/ledger"
)

// The tables of the database.
const (
	tableBlocks   = 'b'
	tableState    = 's'
	tableEvidence = 'e'
	tableChanges  = 'c'
)

// storage is all that consensus keeps on disk.
//
// Block H is synced, then executed, then its results are synced, then the app commits,
// and then CometBFT's state is written without a sync: block H+1 carries it to disk. So a
// power cut leaves the state at most one behind the blocks, and the app ahead of the state
// only when the results are there to rebuild it. CometBFT's handshake mends both.
type storage struct {
	db      *pebbledb.DB
	blocks  *store.BlockStore
	states  sm.Store
	headers *headers
	signer  *signer.Signer
	wal     wal
}

func openStorage(cfg Config) (*storage, error) {
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	// Syncing files does not save the name of the directory that holds them.
	if err := durable.SyncDir(filepath.Dir(cfg.Dir)); err != nil {
		return nil, err
	}
	// The database comes first, as its lock guards the whole directory.
	db, err := pebbledb.Open(filepath.Join(cfg.Dir, "blocks"), cfg.Logger)
	if err != nil {
		return nil, err
	}
	s := &storage{
		db:     db,
		blocks: store.NewBlockStore(db.Table(tableBlocks)),
		states: stateStore{sm.NewStore(db.LazyTable(tableState), sm.StoreOptions{DiscardABCIResponses: true})},
		wal:    wal{head: filepath.Join(cfg.Dir, "wal", "wal")},
	}
	if s.headers, err = loadHeaders(s.blocks, s.states, db.Table(tableChanges)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if s.signer, err = signer.Open(filepath.Join(cfg.Dir, "signer"), cfg.Key); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *storage) close() error { return errors.Join(s.signer.Close(), s.db.Close()) }

// replay brings app and CometBFT's state up to the last stored block.
func (s *storage) replay(genesis *ledger.Genesis, app App, logger *cometLogger) (state sm.State, err error) {
	doc := cometGenesis(genesis)
	if state, err = s.states.LoadFromDBOrGenesisDoc(doc); err != nil {
		return state, err
	}
	if state.ChainID != doc.ChainID {
		return state, fmt.Errorf("the stored blocks belong to network %s, and the genesis file founds %s: "+
			"restore the old file, or use an empty directory", state.ChainID, doc.ChainID)
	}
	conns := proxy.NewAppConns(proxy.NewLocalClientCreator(app), proxy.NopMetrics())
	if err := conns.Start(); err != nil {
		return state, err
	}
	defer func() { err = errors.Join(err, conns.Stop()) }()
	handshaker := cmtconsensus.NewHandshaker(s.states, state, s.blocks, doc)
	handshaker.SetLogger(logger)
	if err := handshaker.Handshake(conns); err != nil {
		return state, fmt.Errorf("replay the stored blocks: %w", err)
	}
	// The log matters only for a height at which we have signed.
	if s.signer.Height() <= s.blocks.Height() {
		if err := s.wal.restart(s.blocks.Height()); err != nil {
			return state, fmt.Errorf("restart the write-ahead log: %w", err)
		}
	}
	return s.states.Load()
}

// unproven reports whether no header carries the state's app hash yet.
func (s *storage) unproven(state sm.State) bool {
	last := s.blocks.LoadBlockMeta(state.LastBlockHeight)
	return last == nil || !bytes.Equal(last.Header.AppHash, state.AppHash)
}

func (s *storage) trimWAL() { s.wal.trim(s.blocks.Height) }

// stateStore spares LoadValidators from replaying proposer rotation since the last change
// of validators, a cost per block that grows with height. Its callers, the executor and the
// evidence pool, read only keys and powers.
type stateStore struct{ sm.Store }

func (s stateStore) LoadValidators(height int64) (*types.ValidatorSet, error) {
	return s.Store.(interface {
		LoadValidatorsFast(int64) (*types.ValidatorSet, error)
	}).LoadValidatorsFast(height)
}
