package consensus

import (
	"sync"
	"time"

	cstypes "github.com/cometbft/cometbft/consensus/types"
	"github.com/cometbft/cometbft/libs/log"

	"github.com/sealmq/sealmq/ledger"
)

const (
	idleInterval = time.Minute
	// A changed app hash is signed in the next header. That block waits this long for a
	// batch to carry, so that a steady trickle costs one block a message and not two.
	proofDelay = 200 * time.Millisecond
	// After a block that changed nothing, a peer's word alone starts no height for this long.
	// So a lying validator, or one whose batches are held, cannot make the others spin.
	joinDelay = time.Second
)

type round struct {
	height int64
	number int32
}

func (r round) before(other round) bool {
	return r.height < other.height || (r.height == other.height && r.number < other.number)
}

// pacer decides when a height starts and which timeouts are worth waiting for. Timing
// bears only on progress: no choice made here can make a validator vote unsafely.
type pacer struct {
	app    App
	pool   *pool
	roster *roster
	moved  chan struct{} // signalled on entering a height or round

	mu       sync.Mutex
	at       round
	start    func()        // starts the height that consensus is pausing before, if it is
	deadline time.Time     // when to start it even with nothing to do
	joined   int64         // the last height that a peer was seen to start
	joinFrom time.Time     // when that becomes a reason to start it
	unproven bool          // no header carries the app hash yet
	hurried  int64         // the last height whose header somebody was waiting for
	next     chan struct{} // closed at the next commit; nil while nobody waits
}

// round returns where consensus stands.
func (p *pacer) round() round {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.at
}

// committed notes a new block, and whether its app hash still needs a header.
func (p *pacer) committed(unproven bool) {
	wait, distrust := idleInterval, joinDelay
	if unproven {
		wait, distrust = proofDelay, 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.start, p.deadline, p.joinFrom = nil, time.Now().Add(wait), time.Now().Add(distrust)
	p.unproven = unproven
	if p.next != nil {
		close(p.next)
		p.next = nil
	}
}

// nextCommit returns a channel that is closed once the app has committed another block.
func (p *pacer) nextCommit() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == nil {
		p.next = make(chan struct{})
	}
	return p.next
}

// hurry waives proofDelay before a height that is at hand, and reports whether that is news.
// It causes no block that would not have come anyway.
func (p *pacer) hurry(height int64) bool {
	p.mu.Lock()
	news := p.hurried < height && height <= p.at.height+1
	if news {
		p.hurried = height
	}
	p.mu.Unlock()
	p.poke()
	return news
}

// enter notes that consensus has reached r, and if start is set, that it pauses there.
func (p *pacer) enter(r round, start func()) {
	p.mu.Lock()
	if p.at.before(r) {
		p.at = r
		signal(p.moved)
	}
	p.start = start
	p.mu.Unlock()
	p.poke()
}

// join starts the current height because a peer has, perhaps for a batch that never reached us.
func (p *pacer) join(height int64) {
	p.mu.Lock()
	if height == p.at.height {
		p.joined = height
	}
	p.mu.Unlock()
	p.poke()
}

// poke ends the pause if there is a reason for a block.
func (p *pacer) poke() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.start == nil || !p.wanted() {
		return
	}
	// Votes are wasted without a quorum, and on heights that were decided long ago.
	quorum, frontier := p.roster.survey()
	if (quorum || p.joined == p.at.height) && frontier < p.roster.stored()+farBehind {
		p.start()
		p.start = nil
	}
}

func (p *pacer) wanted() bool {
	now := time.Now()
	if (p.joined == p.at.height && !now.Before(p.joinFrom)) || now.After(p.deadline) || (p.unproven && p.hurried >= p.at.height) || p.pool.ready() {
		return true
	}
	due, ok := p.app.NextDue()
	return ok && due <= ledger.TimeOf(now)
}

// pointless reports whether waiting out t could not change the round's outcome.
func (p *pacer) pointless(t timeout, rs *cstypes.RoundState) bool {
	switch t.Step {
	case cstypes.RoundStepPropose:
		// Once every validator has had a turn, wait in full: we may be wrong about who is absent.
		return int(t.Round) < rs.Validators.Size() && p.roster.absent(ledger.PublicKey(rs.Validators.GetProposer().PubKey.Bytes()))
	case cstypes.RoundStepPrecommitWait:
		block, decided := rs.Votes.Precommits(t.Round).TwoThirdsMajority()
		return decided && block.IsZero()
	default:
		return false
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// timeout mirrors the unexported type in CometBFT's TimeoutTicker interface. A type
// parameter stands in for that one, and the compiler checks that the two agree.
type timeout = struct {
	Duration time.Duration         `json:"duration"`
	Height   int64                 `json:"height"`
	Round    int32                 `json:"round"`
	Step     cstypes.RoundStepType `json:"step"`
}

type ticker[T ~timeout] interface {
	Start() error
	Stop() error
	Chan() <-chan T
	ScheduleTimeout(T)
	SetLogger(log.Logger)
}

// pacedTicker shows the pacer each timeout that consensus asks for.
type pacedTicker[T ~timeout] struct {
	ticker[T]
	pacer *pacer
	state *cstypes.RoundState // live; consensus holds its lock when it schedules anything but the pause
}

func pace[T ~timeout](stock ticker[T], pacer *pacer, state *cstypes.RoundState) pacedTicker[T] {
	return pacedTicker[T]{stock, pacer, state}
}

func (p pacedTicker[T]) ScheduleTimeout(request T) {
	t := timeout(request)
	at := round{t.Height, t.Round}
	if t.Step == cstypes.RoundStepNewHeight {
		t.Duration = 0
		p.pacer.enter(at, func() { p.ticker.ScheduleTimeout(T(t)) })
		return
	}
	p.pacer.enter(at, nil)
	if p.pacer.pointless(t, p.state) {
		t.Duration = 0
	}
	p.ticker.ScheduleTimeout(T(t))
}
