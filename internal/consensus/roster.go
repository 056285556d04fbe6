package consensus

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	abcitypes "github.com/cometbft/cometbft/abci/types"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/internal/consensus/mesh"
	"github.com/sealmq/sealmq/ledger"
)

const (
	// A node silent for this long is not waited for as proposer, nor asked for blocks.
	absentAfter = 2 * heartbeatInterval
	// A node silent for this long no longer counts towards a quorum.
	lostAfter = 4 * heartbeatInterval
	// A process that has not run for this long was frozen.
	pausedAfter = 2 * lostAfter
	// A node that lacks this many blocks fetches them instead of voting on them.
	farBehind = 3
	// Lag is judged in time, which holds at any rate of blocks. The gap keeps the verdict from flapping.
	caughtUpWithin = time.Second
	laggingAfter   = 5 * time.Second
)

var (
	errPaused = errors.New("this node was paused")
	errFound  = errors.New("this node is in touch with a quorum")
)

// Status is how a node stands with the others.
type Status struct {
	// CaughtUp is false at the start and after any loss of contact, until the node has heard a quorum anew
	// and committed its height, and again whenever it trails by over 5 s. It takes f+1 validators to be ahead.
	CaughtUp bool
	// Quorum says that over 2/3 of the validators, this one included, were heard in the last 4 s.
	// While they change, that goes for both the old and the new.
	Quorum bool
	// Name is the one under which the last committed block lists this node's key, or "".
	Name string
	// Removed says that a block has struck the key from the list, for good.
	Removed bool
	// Refused says that f+1 validators turn the key away. A node may be cut off before it has the block that says why.
	Refused bool
	// Silent gives for each other node the time since it was heard, or since it was first expected.
	Silent map[string]time.Duration
}

// roster tracks who is connected, who is heard, and how far each says it has come.
type roster struct {
	seating atomic.Pointer[seating]
	mesh    *mesh.Mesh
	stored  func() int64 // our height
	logger  *zap.Logger
	missed  map[string]bool // as last logged; for review alone

	mu      sync.Mutex
	linked  map[string]*peer
	heights map[string]int64
	lag     lag
	awake   time.Time // when status last ran, by the wall clock, which also counts a suspended machine
}

func newRoster(seats *seating, m *mesh.Mesh, stored func() int64, logger *zap.Logger) *roster {
	r := &roster{
		mesh: m, stored: stored, logger: logger, awake: time.Now().Round(0),
		missed: map[string]bool{}, linked: map[string]*peer{}, heights: map[string]int64{},
	}
	r.seating.Store(seats)
	return r
}

func (r *roster) self() string { return r.seating.Load().self }

// committed follows a block. It is for the consensus goroutine.
func (r *roster) committed(nodes []ledger.Node, updates []abcitypes.ValidatorUpdate) {
	before := r.seating.Load()
	if r.seating.Store(before.after(nodes, updates)); !slices.Equal(before.nodes, nodes) {
		r.mesh.Refresh()
	}
}

func (r *roster) join(p *peer) {
	stale := !r.heardWithin(p.link.Name, lostAfter)
	r.mu.Lock()
	defer r.mu.Unlock()
	// A link that was replaced while it opened must not displace its successor.
	if p.comet.IsRunning() {
		if r.linked[p.link.Name] = p; stale {
			delete(r.heights, p.link.Name)
		}
	}
}

func (r *roster) leave(p *peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.linked[p.link.Name] == p {
		delete(r.linked, p.link.Name)
	}
}

// peersAndGuides returns all from whom blocks can be fetched.
func (r *roster) peersAndGuides() []*peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(make([]*peer, 0, len(r.linked)), maps.Values(r.linked))
}

func (r *roster) peers() []*peer {
	return slices.DeleteFunc(r.peersAndGuides(), func(p *peer) bool { return p.link.Guide })
}

func (r *roster) broadcast(messages ...mesh.Message) {
	for _, p := range r.peers() {
		for _, m := range messages {
			p.link.Send(m)
		}
	}
}

// setHeight and raiseHeight ignore what was still buffered when a link ended.
func (r *roster) setHeight(p *peer, height int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.comet.IsRunning() {
		r.heights[p.link.Name] = height
	}
}

func (r *roster) raiseHeight(p *peer, height int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.comet.IsRunning() {
		r.heights[p.link.Name] = max(r.heights[p.link.Name], height)
	}
}

func (r *roster) isValidator(name string) bool { return r.seating.Load().votes(name) }

func (r *roster) heardWithin(name string, limit time.Duration) bool {
	return time.Since(r.mesh.Contact(name).Heard) < limit
}

// reaching returns the peer of this name if it is linked, heard, and has stored the given height.
func (r *roster) reaching(name string, height int64) *peer {
	if !r.heardWithin(name, absentAfter) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.heights[name] < height {
		return nil
	}
	return r.linked[name]
}

// absent reports whether the validator with this key is in no state to propose.
func (r *roster) absent(key ledger.PublicKey) bool {
	seats := r.seating.Load()
	return key != seats.key && r.reaching(seats.nameOf(key), r.stored()-farBehind) == nil
}

// survey polls the validators of the next block.
func (r *roster) survey() (quorum bool, frontier int64) {
	seats := r.seating.Load()
	return r.poll(seats, seats.voting)
}

// lost reports whether the node hears too few of the validators that it knows of, which may all have changed since.
func (r *roster) lost() bool {
	quorum, _ := r.survey()
	return !quorum
}

// poll returns whether a quorum is heard, and the height that f+1 of those heard claim,
// which at least one honest validator has therefore reached.
func (r *roster) poll(seats *seating, validators []ledger.PublicKey) (quorum bool, frontier int64) {
	var heights []int64
	heard := 0
	for _, key := range validators {
		name := seats.nameOf(key)
		recent := r.heardWithin(name, lostAfter)
		r.mu.Lock()
		height, known := r.heights[name]
		r.mu.Unlock()
		if key == seats.key {
			heard++
		} else if known && recent {
			heard++
			heights = append(heights, height)
		}
	}
	slices.Sort(heights)
	if f := faulty(validators); len(heights) > f {
		frontier = heights[len(heights)-1-f]
	}
	return 3*heard > 2*len(validators), frontier
}

// noticePause starts afresh if the process has been frozen, since all that waits in its sockets is old.
func (r *roster) noticePause() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now().Round(0)
	if now.Sub(r.awake) > pausedAfter {
		for _, p := range r.linked {
			p.link.Close(errPaused)
		}
		clear(r.heights)
		r.lag = lag{}
	}
	r.awake = now
}

func (r *roster) status() Status {
	r.noticePause()
	seats := r.seating.Load()
	quorum, frontier := r.poll(seats, seats.voting)
	nextQuorum, _ := r.poll(seats, seats.next)
	status := Status{Quorum: quorum && nextQuorum, Name: seats.self, Removed: seats.seated && seats.self == "", Silent: map[string]time.Duration{}}
	refusals := 0
	for _, node := range seats.nodes {
		if node.Key == seats.key {
			continue
		}
		contact := r.mesh.Contact(node.Name)
		status.Silent[node.Name] = min(time.Since(contact.Heard), time.Since(contact.Since))
		if contact.Refuses && node.Validator {
			refusals++
		}
	}
	status.Refused = refusals > faulty(seats.next)
	r.mu.Lock()
	defer r.mu.Unlock()
	if quorum {
		r.lag.observe(time.Now(), seats.height, frontier)
	} else {
		r.lag = lag{}
	}
	status.CaughtUp = r.lag.caughtUp
	return status
}

// standings lists every node, this one included.
func (r *roster) standings() (list []ledger.ValidatorStatus) {
	seats := r.seating.Load()
	for _, node := range seats.nodes {
		r.mu.Lock()
		height, linked := r.heights[node.Name], r.linked[node.Name] != nil
		r.mu.Unlock()
		online := linked && r.heardWithin(node.Name, lostAfter)
		if node.Key == seats.key {
			height, online = r.stored(), true
		}
		list = append(list, ledger.ValidatorStatus{
			Name: node.Name, Member: node.Member, Key: node.Key, Validator: node.Validator, Online: online, Height: uint64(height),
		})
	}
	return list
}

// review logs each node that has fallen silent or come back, and lets go of guides that are needed no more.
func (r *roster) review() {
	status := r.status()
	for name, silence := range status.Silent {
		missed := silence >= lostAfter
		switch {
		case status.Removed:
		case missed && !r.missed[name]:
			r.logger.Warn("no contact with a peer", zap.String("peer", name), zap.Error(r.mesh.Contact(name).Err))
		case !missed && r.missed[name] && r.heardWithin(name, lostAfter):
			r.logger.Info("in contact with a peer again", zap.String("peer", name))
		}
		r.missed[name] = missed
	}
	for _, p := range r.peersAndGuides() {
		if p.link.Guide && status.Quorum {
			p.link.Close(errFound)
		}
	}
}

// lag times how long this node takes to reach a height that the others had.
type lag struct {
	caughtUp bool
	target   int64
	since    time.Time
}

func (l *lag) observe(now time.Time, stored, frontier int64) {
	took := now.Sub(l.since)
	switch {
	case stored >= min(l.target, frontier):
		l.caughtUp = l.caughtUp || stored >= frontier || took < caughtUpWithin
		l.target, l.since = frontier, now
	case took > laggingAfter:
		l.caughtUp = false
	}
}
