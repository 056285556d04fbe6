package consensus

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/internal/consensus/mesh"
	"github.com/sealmq/sealmq/ledger"
)

const (
	// A node silent for this long is not waited for as proposer, nor asked for blocks.
	absentAfter = 2 * heartbeatInterval
	// A node silent for this long no longer counts towards a quorum.
	lostAfter = 4 * heartbeatInterval
	// A node that lacks this many blocks fetches them instead of voting on them.
	farBehind = 3
	// Lag is judged in time, which holds at any rate of blocks. The gap keeps the verdict from flapping.
	caughtUpWithin = time.Second
	laggingAfter   = 5 * time.Second
)

// Status is how a node stands with the others.
type Status struct {
	// CaughtUp is false at the start, until the node has heard a quorum and reached its
	// height, and again whenever it trails by over 5 s. It takes f+1 validators to be ahead.
	CaughtUp bool
	// Quorum says that over 2/3 of the validators, this one included, were heard in the last 4 s.
	Quorum bool
	// Silent gives for each other node the time since it was heard, or since the start if never.
	Silent map[string]time.Duration
}

// roster tracks who is connected, who is heard, and how far each says it has come.
type roster struct {
	self    string
	app     App
	mesh    *mesh.Mesh
	stored  func() int64 // our height
	logger  *zap.Logger
	started time.Time
	lost    map[string]bool // as last logged; for review alone

	mu      sync.Mutex
	linked  map[string]*peer
	heights map[string]int64
	lag     lag
}

func newRoster(self string, app App, m *mesh.Mesh, stored func() int64, logger *zap.Logger) *roster {
	return &roster{
		self: self, app: app, mesh: m, stored: stored, logger: logger, started: time.Now(),
		lost: map[string]bool{}, linked: map[string]*peer{}, heights: map[string]int64{},
	}
}

func (r *roster) join(p *peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A link that was replaced while it opened must not displace its successor.
	if p.comet.IsRunning() {
		r.linked[p.link.Name] = p
	}
}

func (r *roster) leave(p *peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.linked[p.link.Name] == p {
		delete(r.linked, p.link.Name)
	}
}

func (r *roster) peers() []*peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(make([]*peer, 0, len(r.linked)), maps.Values(r.linked))
}

func (r *roster) broadcast(messages ...mesh.Message) {
	for _, p := range r.peers() {
		for _, m := range messages {
			p.link.Send(m)
		}
	}
}

func (r *roster) setHeight(name string, height int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heights[name] = height
}

func (r *roster) raiseHeight(name string, height int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heights[name] = max(r.heights[name], height)
}

func (r *roster) isValidator(name string) bool {
	return slices.ContainsFunc(r.app.Nodes(), func(n ledger.Node) bool { return n.Name == name && n.Validator })
}

// reaching returns the peer of this name if it is linked, heard, and has stored the given height.
func (r *roster) reaching(name string, height int64) *peer {
	if time.Since(r.mesh.Contact(name).Heard) > absentAfter {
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
func (r *roster) absent(key []byte) bool {
	for _, node := range r.app.Nodes() {
		if bytes.Equal(node.Key[:], key) {
			return node.Name != r.self && r.reaching(node.Name, r.stored()-farBehind) == nil
		}
	}
	return false
}

// survey returns whether a quorum is heard, and the height that f+1 of those heard claim,
// which at least one honest validator has therefore reached.
func (r *roster) survey() (quorum bool, frontier int64) {
	var heights []int64
	validators, heard := 0, 0
	for _, node := range r.app.Nodes() {
		if !node.Validator {
			continue
		}
		validators++
		r.mu.Lock()
		height, known := r.heights[node.Name]
		r.mu.Unlock()
		if node.Name == r.self {
			heard++
		} else if known && time.Since(r.mesh.Contact(node.Name).Heard) < lostAfter {
			heard++
			heights = append(heights, height)
		}
	}
	slices.Sort(heights)
	if faulty := (validators - 1) / 3; len(heights) > faulty {
		frontier = heights[len(heights)-1-faulty]
	}
	return 3*heard > 2*validators, frontier
}

func (r *roster) status() Status {
	quorum, frontier := r.survey()
	status := Status{Quorum: quorum, Silent: map[string]time.Duration{}}
	for _, node := range r.app.Nodes() {
		if node.Name != r.self {
			status.Silent[node.Name] = min(time.Since(r.mesh.Contact(node.Name).Heard), time.Since(r.started))
		}
	}
	stored := r.stored()
	r.mu.Lock()
	defer r.mu.Unlock()
	if quorum {
		r.lag.observe(time.Now(), stored, frontier)
	}
	status.CaughtUp = r.lag.caughtUp
	return status
}

// standings lists every node, this one included.
func (r *roster) standings() (list []ledger.ValidatorStatus) {
	for _, node := range r.app.Nodes() {
		r.mu.Lock()
		height, linked := r.heights[node.Name], r.linked[node.Name] != nil
		r.mu.Unlock()
		online := linked && time.Since(r.mesh.Contact(node.Name).Heard) < lostAfter
		if node.Name == r.self {
			height, online = r.stored(), true
		}
		list = append(list, ledger.ValidatorStatus{
			Name: node.Name, Member: node.Member, Key: node.Key, Validator: node.Validator, Online: online, Height: uint64(height),
		})
	}
	return list
}

// review logs each node that has fallen silent or come back.
func (r *roster) review() {
	for name, silence := range r.status().Silent {
		lost := silence >= lostAfter
		switch {
		case lost && !r.lost[name]:
			r.logger.Warn("no contact with a peer", zap.String("peer", name), zap.Error(r.mesh.Contact(name).Err))
		case !lost && r.lost[name]:
			r.logger.Info("in contact with a peer again", zap.String("peer", name))
		}
		r.lost[name] = lost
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
