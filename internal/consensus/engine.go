// Package consensus orders batches into blocks with an embedded CometBFT.
//
// CometBFT's state machine, executor, stores and evidence pool decide all that bears on
// safety, with one correction: see forgetTwins. This package supplies what surrounds them: the
// connections, the pool of batches, the moment at which a height starts, and how messages travel.
package consensus

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"time"

	abcitypes "github.com/cometbft/cometbft/abci/types"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/internal/consensus/mesh"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

const (
	// tick is the pace of all that no event announces: deadlines, stalls and silence.
	tick              = 200 * time.Millisecond
	heartbeatInterval = time.Second
	resendInterval    = 3 * time.Second
	// protocol changes whenever nodes could no longer understand each other's messages.
	protocol = "sealmq-peer/1/"
)

// App is the state machine. The engine calls Info, InitChain, FinalizeBlock and Commit,
// one at a time. App may make a block durable at any time after Commit is called for it,
// and never before; Start replays the blocks that Info does not report.
type App interface {
	abcitypes.Application

	// The rest is safe from any goroutine, and reflects the last committed block or genesis.

	// Nodes lists who may connect. Any block may change it.
	Nodes() []ledger.Node
	// Origin returns a node's key, and which of its batches is due.
	Origin(name string) (key ledger.PublicKey, turn ledger.Turn, ok bool)
	// NextDue returns the time from which a block is wanted even without a batch.
	NextDue() (ledger.Time, bool)
}

// Config describes one node.
type Config struct {
	Dir     string // for blocks, the write-ahead log and the signer state
	Genesis *ledger.Genesis
	Key     ed25519.PrivateKey // identifies the node to peers and signs its votes
	Listen  string             // host:port
	Peers   map[string]string  // node name to host:port, in place of its Address; the name need not be a node's yet
	Logger  *zap.Logger
	// BeforeBlock, if set, is called when this node signs a precommit: the last good moment
	// to seal a batch for the next block. It must not block.
	BeforeBlock func()
	// Hold, if set, names the origins whose batches are to wait. They start no height here, and
	// this node proposes none of them. It must not block.
	Hold func(node string) bool
}

// Engine is one running node of the consensus network.
type Engine struct {
	mesh    *mesh.Mesh
	storage *storage
	comet   *comet
	roster  *roster
	pool    *pool
	pacer   *pacer
	gossip  *gossip
	fetcher *fetcher

	checkpointMu sync.Mutex
	checkpoint   *proof.Checkpoint // the newest that was asked for

	cancel  context.CancelFunc
	workers sync.WaitGroup
	stop    func() error

	done chan struct{}
	err  error // set before done is closed
}

// Start replays stored blocks into app, listens and dials. It does not wait for a quorum.
// A node whose key is not listed only fetches blocks, until one of them lists it.
func Start(cfg Config, app App) (*Engine, error) {
	if cfg.Logger == nil {
		cfg.Logger = zap.NewNop()
	}
	e := &Engine{done: make(chan struct{})}
	var err error
	e.mesh, err = mesh.Listen(mesh.Config{
		Key: cfg.Key, Protocol: protocol + cfg.Genesis.ChainID(), Listen: cfg.Listen, Dial: cfg.Peers, Nodes: app.Nodes,
		Lost: func() bool { return e.roster.lost() },
	})
	if err != nil {
		return nil, err
	}
	if e.storage, err = openStorage(cfg); err != nil {
		e.mesh.Close()
		return nil, err
	}
	if err := e.assemble(cfg, app); err != nil {
		e.mesh.Close()
		return nil, errors.Join(err, e.storage.close())
	}
	e.run()
	return e, nil
}

func (e *Engine) assemble(cfg Config, app App) (err error) {
	// CometBFT panics when its stores and the app disagree.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot resume from the blocks in %s: %.400s", cfg.Dir, fmt.Sprint(cause))
		}
	}()
	logger := newCometLogger(cfg.Logger)
	state, err := e.storage.replay(cfg.Genesis, app, logger)
	if err != nil {
		return err
	}
	e.roster = newRoster(firstSeating(cfg, app.Nodes(), state), e.mesh, e.storage.blocks.Height, cfg.Logger)
	e.pool = newPool(cfg.Genesis.ChainID(), app, cfg.Hold)
	e.pacer = &pacer{app: app, pool: e.pool, roster: e.roster, moved: make(chan struct{}, 1)}
	e.pacer.committed(e.storage.unproven(state))
	e.gossip = &gossip{roster: e.roster, pacer: e.pacer}
	proposer := &proposer{
		App: app, roster: e.roster, pool: e.pool, pacer: e.pacer, gossip: e.gossip, logger: logger.zap, appHash: state.AppHash,
	}
	voter := &voter{Signer: e.storage.signer, gossip: e.gossip, beforeBlock: cfg.BeforeBlock}
	if e.comet, err = newComet(e.storage, state, proposer, voter, logger); err != nil {
		return err
	}
	e.gossip.comet = e.comet
	e.fetcher = &fetcher{roster: e.roster, comet: e.comet, blocks: e.storage.blocks, wanted: make(chan struct{}, 1)}
	return e.comet.start(e.pacer)
}

func (e *Engine) run() {
	ctx, cancel := context.WithCancel(context.Background())
	e.cancel, e.stop = cancel, sync.OnceValue(e.shutDown)
	e.workers.Go(func() { e.mesh.Run(ctx, e.openPeer) })
	e.workers.Go(func() { e.gossip.releaseHeld(ctx) })
	e.workers.Go(func() { e.fetcher.run(ctx) })
	// Looking for a stall waits for the consensus lock, which a heartbeat must not.
	e.workers.Go(func() { every(ctx, tick, e.gossip.askIfStalled, e.fetcher.fetchIfStuck) })
	e.workers.Go(func() { every(ctx, tick, e.pacer.poke, e.roster.review) })
	e.workers.Go(func() { every(ctx, heartbeatInterval, func() { e.roster.broadcast(e.heartbeat()) }) })
	e.workers.Go(func() { every(ctx, resendInterval, e.resendStuck, e.storage.trimWAL) })
	go func() {
		e.err = e.comet.wait()
		cancel() // a node that cannot vote must not look alive to its peers
		close(e.done)
	}()
}

func every(ctx context.Context, interval time.Duration, jobs ...func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			for _, job := range jobs {
				job()
			}
		case <-ctx.Done():
			return
		}
	}
}

// Send offers this node's own batch to all validators, again if need be, until its turn
// has passed. It never blocks. At most 8 batches may be waiting.
func (e *Engine) Send(batch *ledger.Batch) {
	seats := e.roster.seating.Load()
	if batch.Node != seats.self {
		return
	}
	e.pool.add(batch, seats.key)
	for _, p := range e.roster.peers() {
		p.offer(batch)
	}
	e.pacer.poke()
}

// resendStuck covers a validator that had no room for our batches when they came.
func (e *Engine) resendStuck() {
	batches := e.pool.stuck(e.roster.self())
	for _, p := range e.roster.peers() {
		if !p.link.Backlogged() {
			p.offer(batches...)
		}
	}
}

// Status reports how this node stands with the others.
func (e *Engine) Status() Status { return e.roster.status() }

// Nodes reports how each node of the network looks from this one.
func (e *Engine) Nodes() []ledger.ValidatorStatus { return e.roster.standings() }

// Done is closed when consensus has failed, or has ended after Stop. Stop is due in either case.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Err returns why consensus failed. It is nil while it runs and after a clean stop.
func (e *Engine) Err() error {
	select {
	case <-e.done:
		return e.err
	default:
		return nil
	}
}

// Stop finishes the block in hand, if any, and frees the port and the files. It may be called again.
func (e *Engine) Stop() error { return e.stop() }

func (e *Engine) shutDown() error {
	// Consensus outlives the workers, which may be waiting on its queues. If it has failed
	// they can wait for ever, and are left behind.
	e.cancel()
	e.mesh.Close()
	idle := make(chan struct{})
	go func() {
		e.workers.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-e.done:
	}
	err := e.comet.stop()
	<-e.done
	return errors.Join(err, e.storage.close())
}
