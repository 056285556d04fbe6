package consensus

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	cmtconsensus "github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/libs/log"
	"github.com/cometbft/cometbft/types"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// cometLogger passes on CometBFT's complaints, each at most every ten seconds, and drops
// its running commentary unformatted.
type cometLogger struct {
	zap *zap.Logger
	// failure is the panic that ended consensus, which CometBFT reports nowhere else.
	failure atomic.Pointer[error]
	// beforeTally is called under the consensus lock when CometBFT has a new vote, block or
	// round and has yet to act on it. Its commentary is the only hook at those moments.
	beforeTally func()
}

func newCometLogger(logger *zap.Logger) *cometLogger {
	return &cometLogger{zap: logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, 10*time.Second, 1, 0)
	}))}
}

func (l *cometLogger) With(...any) log.Logger { return l }

func (l *cometLogger) Debug(msg string, _ ...any) {
	if msg == "added vote to prevote" || msg == "added vote to precommit" {
		l.beforeTally()
	}
}

func (l *cometLogger) Info(msg string, keyvals ...any) {
	switch msg {
	case "received complete proposal block", "resetting proposal info":
		l.beforeTally()
	case "failed attempting to add vote":
		// A late one from another round is routine.
		if !errors.Is(cause(keyvals), types.ErrVoteUnexpectedStep) {
			l.Warn("refused a vote", keyvals...)
		}
	}
}

func (l *cometLogger) Warn(msg string, keyvals ...any) { l.zap.Sugar().Warnw(msg, keyvals...) }

func (l *cometLogger) Error(msg string, keyvals ...any) {
	switch msg {
	case "CONSENSUS FAILURE!!!":
		l.failure.Store(new(fmt.Errorf("consensus failed: %w", cause(keyvals))))
		l.zap.Sugar().Errorw("consensus failed", keyvals...)
	case "failed signing vote", "propose step; failed signing proposal":
		// Replay asks the signer again for steps that it has passed.
		l.zap.Sugar().Debugw(msg, keyvals...)
	default:
		if !errors.Is(cause(keyvals), cmtconsensus.ErrAddingVote) { // Info has had the reason
			l.Warn(msg, keyvals...)
		}
	}
}

// cause returns what a log entry gives as "err", if anything.
func cause(keyvals []any) error {
	for i := 0; i+1 < len(keyvals); i += 2 {
		if keyvals[i] != "err" {
			continue
		}
		if err, ok := keyvals[i+1].(error); ok {
			return err
		}
		return fmt.Errorf("%v", keyvals[i+1])
	}
	return nil
}
