package access

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/internal/tokens"
)

var (
	errBadPassword   = errors.New("the user name or the password is wrong")
	errAnonymous     = errors.New("log in with a user name and password, a client certificate or a token")
	errNoPasswords   = errors.New("this node has no password_file; log in with a client certificate or a token")
	errNoCertificate = errors.New("this node requires a client certificate")
	errUserChanged   = errors.New("the user has been removed, or its password has changed")
)

// Credentials is what a client presents. Any field may be empty.
type Credentials struct {
	Client   string // the MQTT client id
	User     string
	Password []byte              // or a token
	Chain    []*x509.Certificate // from a finished TLS handshake
	// NeedsCertificate is set for a listener that admits nobody without one.
	NeedsCertificate bool
}

// evidence is what a caller logged in with. All of it must stay good.
type evidence struct {
	chain     []*x509.Certificate
	certifier string // the member whose CA the chain led to
	token     string
	account   *account // nil unless the user is in the password file
}

// Login says who a client is. A token names it if there is one, else a password, else a certificate.
// No error holds a secret, so it may be logged and shown to the client.
func (g *Guard) Login(ctx context.Context, given Credentials) (*Caller, error) {
	if given.NeedsCertificate && len(given.Chain) == 0 {
		return nil, errNoCertificate
	}
	charter, loaded := g.cfg.Charter(), g.files.Load()
	c := &Caller{Member: g.cfg.Member, guard: g, client: given.Client}
	if len(given.Chain) > 0 {
		holder, err := certs.Identify(charter, given.Chain, time.Now())
		if err != nil {
			return nil, err
		}
		c.Member, c.User, c.Expires = holder.Member, holder.User, holder.Expires
		c.evidence.chain, c.evidence.certifier = given.Chain, holder.Member
	}
	var err error
	isToken := tokens.Looks(given.Password)
	if isToken {
		err = c.takeToken(charter, loaded, string(given.Password))
	}
	if err != nil && loaded.admitAnyone(charter) { // then it is a password like any other
		isToken, err = false, nil
	}
	switch {
	case isToken:
	case c.evidence.chain != nil && (c.Member != g.cfg.Member || loaded.accounts == nil || len(given.Password) == 0):
	case loaded.accounts != nil && given.User != "":
		c.User, c.evidence.account = given.User, loaded.accounts.byName[given.User]
		err = loaded.accounts.check(ctx, g.hashSlots, given.User, given.Password)
	case loaded.accounts != nil || (!charter.Open && given.User == ""):
		err = errAnonymous
	case !charter.Open:
		err = errNoPasswords
	case loaded.acl != nil:
		c.User = given.User
	default:
		c.Unchecked = true
	}
	if err != nil {
		return nil, err
	}
	c.standing.Store(c.review(&standing{charter: charter}, charter, loaded))
	if err := c.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// admitAnyone reports whether the node takes any user name and any password.
func (f *files) admitAnyone(charter *governance.Charter) bool {
	return charter.Open && f.accounts == nil && f.acl == nil
}

// takeToken leaves the caller as it was if it fails.
func (c *Caller) takeToken(charter *governance.Charter, loaded *files, token string) error {
	claims, err := tokens.Verify(charter, token, time.Now())
	if err != nil {
		return err
	}
	if c.evidence.account, err = c.guard.accountBehind(claims, loaded.accounts); err != nil {
		return err
	}
	c.Member, c.User, c.Expires, c.evidence.token = claims.Member, claims.User, c.capExpiry(claims.Expires), token
	if cfg := &c.guard.cfg; loaded.admitAnyone(charter) && !charter.SpeaksFor(cfg.Node, c.Member) {
		c.Member = cfg.Member // as with any password here, but the token's topics still limit it
	}
	if claims.Scoped {
		c.scope, c.scopeID = newScope(claims.Read, claims.Write), scopeID(claims.Read, claims.Write)
	}
	return nil
}

// capExpiry returns at, or the end of the caller's log-in if that is sooner.
func (c *Caller) capExpiry(at time.Time) time.Time {
	if !c.Expires.IsZero() && c.Expires.Before(at) {
		return c.Expires
	}
	return at
}

// recheck says why a log-in that was good under the charter before is no longer.
func (c *Caller) recheck(before, charter *governance.Charter, loaded *files) error {
	node, e := c.guard.cfg.Node, &c.evidence
	if !c.Unchecked && !charter.SpeaksFor(node, c.Member) {
		return fmt.Errorf("%s does not speak for %s; connect to a node of that member, or to one that it has named as a host", node, c.Member)
	}
	if e.account != nil && loaded.accounts.byName[c.User] != e.account {
		return errUserChanged
	}
	// Most acts touch no key, and signatures are too dear to check again for every client.
	if before == charter || (reflect.DeepEqual(before.Members, charter.Members) && maps.Equal(before.Nodes, charter.Nodes)) {
		return nil
	}
	var err error
	if e.chain != nil {
		var holder certs.Identity
		if holder, err = certs.Identify(charter, e.chain, time.Now()); err == nil && holder.Member != e.certifier {
			err = fmt.Errorf("the certificate no longer counts as one of %s", e.certifier)
		}
	}
	if e.token != "" && err == nil {
		_, err = tokens.Verify(charter, e.token, time.Now())
	}
	return err
}
