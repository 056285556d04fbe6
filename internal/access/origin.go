package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/internal/tokens"
)

// origin describes the caller's log-in, for a token that must not outlast it.
func (c *Caller) origin() (origin *tokens.Origin, err error) {
	g := c.guard
	origin = &tokens.Origin{Node: g.cfg.Node, At: time.Now().UTC()}
	if c.evidence.account != nil {
		origin.Stamp = g.stamp(c.evidence.account)
	}
	if c.evidence.chain != nil {
		if origin.Certificate, err = certs.PedigreeOf(g.cfg.Charter(), c.evidence.chain, origin.At); err != nil {
			return nil, err
		}
	}
	return origin, c.Err()
}

// stamp stands for a user's line in the password file. Without the node's key, no guess can be tested against it.
func (g *Guard) stamp(who *account) string {
	mac := hmac.New(sha256.New, g.cfg.Key.Seed())
	mac.Write([]byte("sealmq/password-stamp\n" + who.line.text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// accountBehind returns this node's account, if any, for a verified token's user. It fails if the token has outlasted it.
func (g *Guard) accountBehind(claims tokens.Claims, users *accounts) (*account, error) {
	if claims.Member != g.cfg.Member {
		return nil, nil
	}
	var who *account
	if users != nil {
		if who = users.byName[claims.User]; users.removed[claims.User] {
			return nil, errUserChanged
		}
	}
	switch origin := claims.Origin; {
	case origin == nil:
	case origin.Node != g.cfg.Node: // its stamp cannot be checked, so this node goes by what it has seen of its own file
		if origin.Stamp != "" && who != nil && origin.At.Before(who.replaced) {
			return nil, errUserChanged
		}
	case origin.Stamp != "":
		if who == nil || origin.Stamp != g.stamp(who) {
			return nil, errUserChanged
		}
	case origin.Certificate == nil && users != nil: // it dates from when this node asked for no password
		return nil, errAnonymous
	}
	return who, nil
}
