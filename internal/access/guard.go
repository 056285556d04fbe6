// Package access is the one check on every way into and out of a node.
//
// A Guard turns credentials into a Caller, and the Caller answers for each topic. Its rights are the least of its
// member's in the charter, its user's in the node's ACL file, and its token's. They follow changes to all three.
package access

import (
	"context"
	"crypto/ed25519"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/governance"
)

// ErrBusy means that a log-in was not looked at, so it is worth repeating.
var ErrBusy = errors.New("the node is checking too many passwords; try again")

// Config is what a guard needs.
type Config struct {
	Node, Member string
	Key          ed25519.PrivateKey // the node's, which signs tokens
	// Charter must be cheap, and return another pointer after each change.
	Charter               func() *governance.Charter
	PasswordFile, ACLFile string // either may be empty
	Logger                *zap.Logger
}

// Guard decides who may use a node. It is safe for concurrent use.
type Guard struct {
	cfg       Config
	files     atomic.Pointer[files]
	hashSlots chan struct{}
	watches   []*watch
}

// files is what the node's own files say. A field is nil if there is no such file.
type files struct {
	accounts *accounts
	acl      *ACL
}

// NewGuard reads the files, and fails if either is broken.
func NewGuard(cfg Config) (*Guard, error) {
	g := &Guard{cfg: cfg, hashSlots: newSlots()}
	g.files.Store(&files{})
	if cfg.PasswordFile != "" {
		g.Watch(g.loadPasswords, cfg.PasswordFile)
	}
	if cfg.ACLFile != "" {
		g.Watch(g.loadACL, cfg.ACLFile)
	}
	for _, w := range g.watches {
		if err := w.reload(); err != nil {
			return nil, err
		}
	}
	if cfg.ACLFile != "" && cfg.PasswordFile == "" && cfg.Charter().Open {
		cfg.Logger.Warn("there is an acl_file and no password_file, so this open network takes a user's name at its word")
	}
	return g, nil
}

// newSlots bounds costly work for strangers to half the cores, which leaves the rest to consensus.
func newSlots() chan struct{} { return make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)) }

func (g *Guard) loadPasswords() error {
	file, err := ReadPasswords(g.cfg.PasswordFile)
	if err != nil {
		return err
	}
	old := g.files.Load()
	g.files.Store(&files{newAccounts(file, old.accounts), old.acl})
	return nil
}

func (g *Guard) loadACL() error {
	acl, err := ReadACL(g.cfg.ACLFile)
	if err != nil {
		return err
	}
	g.files.Store(&files{g.files.Load().accounts, acl})
	return nil
}

// Watch has Run call reload when any of the files has changed. Call it before Run.
func (g *Guard) Watch(reload func() error, paths ...string) {
	g.watches = append(g.watches, newWatch(reload, paths))
}

// Run reloads files until ctx ends. It calls changed whenever a caller may have lost its log-in.
func (g *Guard) Run(ctx context.Context, changed func()) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var charter *governance.Charter
	var loaded *files
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, w := range g.watches {
			w.poll(g.cfg.Logger)
		}
		if c, f := g.cfg.Charter(), g.files.Load(); c != charter || f != loaded {
			charter, loaded = c, f
			changed()
		}
	}
}
