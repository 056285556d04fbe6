package access

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/session"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Caller is a client that has logged in. It is safe for concurrent use, and a check on a topic does not allocate.
type Caller struct {
	Member string
	User   string // empty if anonymous
	// Expires, unless zero, is when its certificate or token does. Whoever keeps a connection open must end it then.
	Expires time.Time
	// Unchecked is set for a client of an open network that has neither a password file nor an ACL. It may do anything.
	Unchecked bool

	guard    *Guard
	client   string
	evidence evidence
	scope    *clientRules // a token's; nil for no limit
	scopeID  string

	reviewing sync.Mutex
	standing  atomic.Pointer[standing]
}

// standing is how a caller stands under one charter and one version of the files.
type standing struct {
	charter *governance.Charter
	files   *files
	void    error        // why the log-in no longer counts
	acl     *clientRules // nil if no ACL applies
}

func (c *Caller) review(old *standing, charter *governance.Charter, loaded *files) *standing {
	s := &standing{charter: charter, files: loaded, void: old.void}
	if s.void == nil {
		s.void = c.recheck(old.charter, charter, loaded)
	}
	if loaded.acl != nil && c.Member == c.guard.cfg.Member {
		s.acl = loaded.acl.rulesFor(c.User, c.client)
	}
	return s
}

func (c *Caller) now() *standing {
	g := c.guard
	if s := c.standing.Load(); s.charter == g.cfg.Charter() && s.files == g.files.Load() {
		return s
	}
	c.reviewing.Lock()
	defer c.reviewing.Unlock()
	s := c.review(c.standing.Load(), g.cfg.Charter(), g.files.Load())
	c.standing.Store(s)
	return s
}

// Err says why the log-in has been withdrawn, for good, or returns nil. A caller with an error may do nothing.
func (c *Caller) Err() error { return c.now().void }

// Realm is where the caller's client id is unique.
func (c *Caller) Realm() string {
	if c.now().charter.Open {
		return ""
	}
	return c.Member
}

// Owner is whom the caller's session is bound to. Whoever holds a limited token counts as another than the user
// who gave it out, and than the holders of its tokens for other topics, so it cannot evict them or drain their backlogs.
func (c *Caller) Owner() string {
	switch {
	case c.scope != nil:
		return "token:" + c.scopeID + ":" + c.User
	case c.User != "":
		return "user:" + c.User
	}
	return ""
}

// MayWrite reports whether the caller may publish on a topic.
func (c *Caller) MayWrite(name string) bool {
	return c.Unchecked || c.may(name, write, (*clientRules).decide, (*governance.Charter).MayWrite)
}

// MayRead reports whether the caller may read the records about a topic, as Header.Subject gives it.
func (c *Caller) MayRead(subject string) bool {
	return c.Unchecked || c.may(subject, read, (*clientRules).decide, (*governance.Charter).MayRead)
}

// MayReadAll reports whether the caller may read all that a subscription to a filter could bring.
func (c *Caller) MayReadAll(filter string) bool {
	return c.Unchecked || c.may(subjectsOf(filter), read, (*clientRules).decideAll, memberMayReadAll)
}

func (c *Caller) mayWriteAll(filter string) bool {
	return c.Unchecked || c.may(filter, write, (*clientRules).decideAll, memberMayWriteAll)
}

// may is the one check. It takes a topic, or a filter, with the two functions that suit it.
func (c *Caller) may(topics string, want right, decide func(*clientRules, string, right) right, memberMay func(*governance.Charter, string, string) bool) bool {
	s := c.now()
	if s.void != nil || (c.scope != nil && decide(c.scope, topics, want) != want) {
		return false
	}
	if s.acl != nil {
		// Nobody can check the ledger without the records of governance, so it takes a deny line to hide them.
		if found := decide(s.acl, topics, want); found == deny || (found == 0 && (want != read || !isGovernance(topics))) {
			return false
		}
	}
	if session.IsNodeTopic(topics) { // the node's own affairs, and none of a hosted member's
		return c.Member == c.guard.cfg.Member
	}
	return memberMay(s.charter, c.Member, topics)
}

const ledgerPrefix = "$ledger/"

func isGovernance(topics string) bool { return strings.HasPrefix(topics, ledgerPrefix) }

// subjectsOf turns a filter over notices or missed deadlines into one over the topics that they are about.
func subjectsOf(filter string) string {
	rest, found := strings.CutPrefix(filter, ledgerPrefix)
	switch kind, subjects, _ := strings.Cut(rest, "/"); {
	case found && kind == "#":
		return "#"
	case found && subjects != "" && slices.Contains([]string{"flagged", "rejected", "missed", "+"}, kind):
		return subjects
	}
	return filter
}

func memberMayReadAll(charter *governance.Charter, member, filter string) bool {
	return isGovernance(filter) || charter.MayReadAll(member, filter)
}

func memberMayWriteAll(charter *governance.Charter, member, filter string) bool {
	for namespace, owner := range charter.Namespaces {
		if owner == member && topic.Includes(namespace+"/#", filter) {
			return true
		}
	}
	return charter.Open || slices.ContainsFunc(charter.Grants, func(g governance.Granted) bool {
		return g.Member == member && g.Access != governance.Read && topic.Includes(g.Topics, filter)
	})
}
