package consensus

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cometbft/cometbft/libs/log"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// cometLogger passes on CometBFT's complaints, each at most every ten seconds, and drops
// its running commentary unformatted.
type cometLogger struct {
	zap *zap.Logger
	// failure is the panic that ended consensus, which CometBFT reports nowhere else.
	failure atomic.Pointer[error]
}

func newCometLogger(logger *zap.Logger) *cometLogger {
	return &cometLogger{zap: logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, 10*time.Second, 1, 0)
	}))}
}

func (*cometLogger) Debug(string, ...any)     {}
func (*cometLogger) Info(string, ...any)      {}
func (l *cometLogger) With(...any) log.Logger { return l }

func (l *cometLogger) Warn(msg string, keyvals ...any) { l.zap.Sugar().Warnw(msg, keyvals...) }

func (l *cometLogger) Error(msg string, keyvals ...any) {
	switch msg {
	case "CONSENSUS FAILURE!!!":
		l.failure.Store(new(fmt.Errorf("consensus failed: %v", keyvals[slices.Index(keyvals, "err")+1])))
		l.zap.Sugar().Errorw("consensus failed", keyvals...)
	case "failed signing vote", "propose step; failed signing proposal":
		// Replay asks the signer again for steps that it has passed.
		l.zap.Sugar().Debugw(msg, keyvals...)
	default:
		l.Warn(msg, keyvals...)
	}
}
