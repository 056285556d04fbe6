package consensus

import (
	"errors"
	"fmt"
	"time"

	abcicli "github.com/cometbft/cometbft/abci/client"
	abcitypes "github.com/cometbft/cometbft/abci/types"
	"github.com/cometbft/cometbft/config"
	cmtconsensus "github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/evidence"
	"github.com/cometbft/cometbft/mempool"
	"github.com/cometbft/cometbft/proxy"
	sm "github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"
)

// comet is the parts of CometBFT that run.
type comet struct {
	state    *cmtconsensus.State
	executor *sm.BlockExecutor
	reactor  *cmtconsensus.Reactor
	evidence *evidence.Reactor
	host     *host
	logger   *cometLogger
}

func cometConfig(walPath string) *config.ConsensusConfig {
	c := config.DefaultConsensusConfig()
	c.SetWalFile(walPath)
	// These cover a slow line and a busy machine. The pacer cuts short those that cannot help.
	c.TimeoutPropose, c.TimeoutProposeDelta = time.Second, 500*time.Millisecond
	c.TimeoutPrevote, c.TimeoutPrevoteDelta = 250*time.Millisecond, 250*time.Millisecond
	c.TimeoutPrecommit, c.TimeoutPrecommitDelta = 250*time.Millisecond, 250*time.Millisecond
	// The pacer alone ends the pause between heights.
	c.CreateEmptyBlocks, c.TimeoutCommit, c.SkipTimeoutCommit = true, 0, false
	c.PeerGossipSleepDuration = 10 * time.Millisecond
	return c
}

func newComet(s *storage, state sm.State, app abcitypes.Application, voter types.PrivValidator, logger *cometLogger) (*comet, error) {
	evidencePool, err := evidence.NewPool(s.db.Table(tableEvidence), s.states, s.blocks)
	if err != nil {
		return nil, fmt.Errorf("load evidence: %w", err)
	}
	evidencePool.SetLogger(logger)
	// Consensus insists on an event bus. A stopped one discards events without waking a goroutine.
	events := types.NewEventBus()
	if err := errors.Join(events.Start(), events.Stop()); err != nil {
		return nil, err
	}

	c := &comet{host: &host{}, logger: logger}
	conn := proxy.NewAppConnConsensus(abcicli.NewLocalClient(nil, app), proxy.NopMetrics())
	noMempool := &mempool.NopMempool{}
	c.executor = sm.NewBlockExecutor(s.states, logger, conn, noMempool, evidencePool, s.blocks)
	c.state = cmtconsensus.NewState(cometConfig(s.wal.head), state, c.executor, s.headers, noMempool, evidencePool)
	logger.beforeTally = func() { forgetTwins(&c.state.RoundState) }
	c.state.SetLogger(logger)
	c.state.SetPrivValidator(voter)
	c.reactor = cmtconsensus.NewReactor(c.state, false)
	c.reactor.SetLogger(logger)
	c.reactor.SetEventBus(events)
	c.reactor.SetSwitch(c.host)
	c.executor.SetEventBus(types.NopEventBus{}) // or it would hash every transaction for an event
	c.evidence = evidence.NewReactor(evidencePool)
	c.evidence.SetLogger(logger)
	c.evidence.SetSwitch(c.host)
	return c, nil
}

// start replays the write-ahead log and sets consensus going, with its timeouts under pacer's control.
func (c *comet) start(pacer *pacer) error {
	c.state.SetTimeoutTicker(pace(cmtconsensus.NewTimeoutTicker(), pacer, &c.state.RoundState))
	if err := c.reactor.Start(); err != nil {
		return fmt.Errorf("start consensus: %w", err)
	}
	return c.evidence.Start()
}

// wait blocks until consensus ends, and returns its panic if it had one.
func (c *comet) wait() error {
	c.state.Wait()
	if failure := c.logger.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (c *comet) stop() error { return errors.Join(c.evidence.Stop(), c.reactor.Stop()) }
