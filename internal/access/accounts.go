package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// hashPatience is how long a log-in waits for its turn to be hashed.
	hashPatience = 5 * time.Second
	// restAfterFailure is the pause after a wrong password, in times its cost. It leaves guessing a quarter of the hashing slots' time.
	restAfterFailure = 3
)

// account is one user of the password file. It lasts through reloads for as long as its hash does.
type account struct {
	line passwordLine
	// turn lets one log-in for the name wait for a hashing slot, so a flood on one name delays others by one hash.
	turn chan struct{}
	// proven is a quick digest of the password, once a client has given it. It spares later log-ins the queue.
	proven atomic.Pointer[[sha256.Size]byte]
	pepper []byte
	// replaced is when the running node took this line in place of an earlier one, or zero.
	replaced time.Time
}

func newAccount(line passwordLine) *account {
	return &account{line: line, turn: make(chan struct{}, 1), pepper: []byte(rand.Text())}
}

// accounts is the users of a password file. It never changes once made.
type accounts struct {
	byName map[string]*account
	// decoy is hashed for unknown names, so that they take as long as known ones.
	decoy *account
	// removed has the users that have left the file while the node ran. Their tokens no longer count.
	removed map[string]bool
}

// newAccounts carries over from old, which may be nil, the accounts that have not changed.
func newAccounts(file *Passwords, old *accounts) *accounts {
	if old == nil {
		old = &accounts{}
	}
	a := &accounts{byName: make(map[string]*account, len(file.users)), removed: map[string]bool{}}
	decoy := passwordHash{derive: saltedSHA512}
	for name, line := range file.users {
		if a.byName[name] = old.byName[name]; a.byName[name] == nil || a.byName[name].line.text != line.text {
			a.byName[name] = newAccount(line)
			if old.byName[name] != nil || old.removed[name] {
				a.byName[name].replaced = time.Now()
			}
		}
		decoy.derive = line.hash.derive
	}
	a.decoy = newAccount(passwordLine{hash: decoy})
	for name := range old.byName {
		if !file.Has(name) {
			a.removed[name] = true
		}
	}
	for name := range old.removed {
		if !file.Has(name) {
			a.removed[name] = true
		}
	}
	return a
}

// check returns nil if the password is the user's. It hashes only while it holds one of slots.
func (a *accounts) check(ctx context.Context, slots chan struct{}, user string, password []byte) error {
	who := a.byName[user]
	if who == nil {
		who = a.decoy
	}
	digest := sha256.Sum256(slices.Concat(who.pepper, password))
	if who.isProven(digest) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, hashPatience)
	defer cancel()
	if !take(ctx, who.turn) {
		return ErrBusy
	}
	defer func() { <-who.turn }()
	if who.isProven(digest) {
		return nil
	}
	if !take(ctx, slots) {
		return ErrBusy
	}
	defer func() { <-slots }()
	began := time.Now()
	if who.line.hash.matches(password) {
		who.proven.Store(&digest)
		return nil
	}
	time.Sleep(min(restAfterFailure*time.Since(began), time.Second))
	return errBadPassword
}

func (a *account) isProven(digest [sha256.Size]byte) bool {
	proven := a.proven.Load()
	return proven != nil && subtle.ConstantTimeCompare(proven[:], digest[:]) == 1
}

// take waits for a place in slots, and reports false if ctx ends first.
func take(ctx context.Context, slots chan struct{}) bool {
	select {
	case slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
