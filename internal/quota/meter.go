// Package quota slows publishers to the rates that the charter allows them. It never refuses a message.
//
// A node counts what it admits and what it sees committed, from any node, and goes by whichever
// is further ahead. That keeps a member to its quota over all honest nodes. Hold exposes the others.
package quota

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
)

const (
	// maxClients bounds the clients whose use is remembered. The one idle longest is forgotten first.
	maxClients = 1 << 17
	// notice is how long nodes get to learn of a new quota. What they read before then is not counted against it.
	notice = time.Second
	// A block younger than this is counted as of now, so that no node's clock wins it a larger share.
	freshFor = 5 * time.Second
	// An honest node's messages can bunch up on the way to their commit, but by no more than its outbox
	// holds. A node is held when it is twice that far past a quota, and holdAfter besides.
	holdMessages = 1 << 16
	holdBytes    = 32 << 20
	holdAfter    = 10 * time.Second
)

// Meter keeps one node's count of what members and their clients publish. It is safe for concurrent use.
type Meter struct {
	charter func() *governance.Charter
	started time.Time
	seed    maphash.Seed
	books   atomic.Pointer[books]

	mu      sync.Mutex // guards clients, and all that changes in an account
	clients *simplelru.LRU[clientKey, *allowance]
}

// books has an account for each member with a quota in one charter. It never changes.
type books struct {
	charter  *governance.Charter
	accounts map[string]*account
}

// account is a member's use of one quota. A new quota opens a new account, with no debt.
type account struct {
	member, client rate
	since          ledger.Time   // earlier messages are not counted
	closed         chan struct{} // when the quota has changed
	turn           chan struct{} // held by the client at the head of the line

	total allowance
	nodes map[string]*debt
}

// clientKey holds a hash, because a client id can be 64 KiB long.
type clientKey struct {
	account *account
	id      uint64
}

// New returns a meter. Charter must be cheap, and return another pointer after each change. New does not call it.
func New(charter func() *governance.Charter) *Meter {
	clients, _ := simplelru.NewLRU[clientKey, *allowance](maxClients, nil) // fails only for a size below 1
	m := &Meter{charter: charter, started: time.Now(), seed: maphash.MakeSeed(), clients: clients}
	m.books.Store(&books{})
	return m
}

// Size returns the bytes that a message counts for.
func Size(topic string, body *ledger.Body) int {
	size := len(topic) + len(body.Payload)
	if body.Properties != nil {
		size += len(body.Properties.Append(nil))
	}
	return size
}

// accounts returns those of the present charter, by member.
func (m *Meter) accounts() map[string]*account {
	if b := m.books.Load(); b.charter == m.charter() {
		return b.accounts
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old, next := m.books.Load(), &books{charter: m.charter(), accounts: map[string]*account{}}
	since := time.Now().Add(notice)
	if old.charter == nil {
		since = m.started
	}
	for name, member := range next.charter.Members {
		switch q := member.Quota; {
		case q == governance.Quota{}:
		case old.charter != nil && old.charter.Members[name].Quota == q:
			next.accounts[name] = old.accounts[name]
		default:
			next.accounts[name] = &account{
				member: rate{q.Messages, q.Bytes}, client: rate{q.ClientMessages, q.ClientBytes}, since: ledger.TimeOf(since),
				closed: make(chan struct{}), turn: make(chan struct{}, 1), nodes: map[string]*debt{},
			}
		}
	}
	m.books.Store(next)
	for name, a := range old.accounts {
		if next.accounts[name] != a {
			close(a.closed)
		}
	}
	return next.accounts
}

// clientAllowance needs m.mu held.
func (m *Meter) clientAllowance(a *account, client string) *allowance {
	key := clientKey{a, maphash.String(m.seed, client)}
	found, known := m.clients.Get(key)
	if !known {
		found = &allowance{}
		m.clients.Add(key, found)
	}
	return found
}

// Follow counts the publishes of a committed block, whatever their verdicts.
// Call it for every block, once the charter shows that block's acts.
func (m *Meter) Follow(records []ledger.Record) {
	accounts := m.accounts()
	if len(accounts) == 0 || len(records) == 0 {
		return
	}
	at := time.Now()
	if age := at.Sub(records[0].Time.UTC()); age > freshFor {
		at = at.Add(-age)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range records {
		r := &records[i]
		a := accounts[r.Member]
		if a == nil || r.Kind != ledger.KindPublish || r.Time < a.since {
			continue
		}
		size := Size(r.Topic, &r.Body)
		if a.nodes[r.Node] == nil {
			a.nodes[r.Node] = &debt{}
		}
		a.nodes[r.Node].add(a.member, at, size)
		if r.Received < a.since { // only the origin's word, which Hold does not take
			continue
		}
		a.total.committed.add(a.member, at, size)
		if a.client != (rate{}) {
			m.clientAllowance(a, r.Device).committed.add(a.client, at, size)
		}
	}
}

// Hold reports whether a node has sent far more for some member than an honest one could have.
// It turns false again as time pays off the excess.
func (m *Meter) Hold(node string) bool {
	accounts := m.accounts()
	if len(accounts) == 0 {
		return false
	}
	limit := time.Now().Add(holdAfter)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range accounts {
		if d := a.nodes[node]; d != nil && (d.messages.After(limit.Add(worth(holdMessages, a.member.messages))) ||
			d.bytes.After(limit.Add(worth(holdBytes, a.member.bytes)))) {
			return true
		}
	}
	return false
}
