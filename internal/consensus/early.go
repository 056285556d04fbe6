package consensus

import (
	"slices"
	"sync"

	"github.com/cometbft/cometbft/p2p"

	"github.com/sealmq/sealmq/ledger"
)

// Past these bounds a peer's oldest early messages are dropped, and repair or a fetch makes up for them.
const (
	maxEarlyMessages = 1024
	maxEarlyBytes    = 2 * ledger.MaxBlockBytes
)

type earlyMessage struct {
	envelope p2p.Envelope
	due      round // consensus discards it before this
	bytes    int
}

// earlyMessages holds what one peer sent for heights and rounds that we have not reached.
type earlyMessages struct {
	mu   sync.Mutex
	held []earlyMessage
}

// pass adds the arrivals, then delivers in order all that is due at the current height.
// It keeps the peer's newest few heights, which a node needs when its fetching ends.
func (e *earlyMessages) pass(current func() round, arrived []earlyMessage, deliver func(earlyMessage)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held = append(e.held, arrived...)
	if len(e.held) == 0 {
		return
	}
	now, newest, bytes := current(), e.held[len(e.held)-1].due.height, 0
	e.held = slices.DeleteFunc(e.held, func(m earlyMessage) bool {
		switch {
		case m.due.height < now.height:
		case !now.before(m.due):
			deliver(m)
		case m.due.height >= newest-farBehind:
			bytes += m.bytes
			return false
		}
		return true
	})
	excess := 0
	for ; len(e.held)-excess > maxEarlyMessages || bytes > maxEarlyBytes; excess++ {
		bytes -= e.held[excess].bytes
	}
	e.held = slices.Delete(e.held, 0, excess)
}
