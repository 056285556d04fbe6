package access

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealmq/sealmq/internal/tokens"
)

func newScope(readable, writable []string) *clientRules {
	own := &block{}
	for _, filter := range readable {
		own.add(rule{filter, read})
	}
	for _, filter := range writable {
		own.add(rule{filter, write})
	}
	return &clientRules{own: own}
}

// scopeID is the same for tokens with the same filters, so a renewed token resumes its session.
func scopeID(readable, writable []string) string {
	hash := sha256.New()
	for _, filters := range [][]string{readable, writable} {
		fmt.Fprintf(hash, "%q", slices.Compact(slices.Sorted(slices.Values(filters))))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// IssueToken returns a token for the caller's user that is limited to the given filters, and when it expires.
// The caller must hold each filter whole, since other nodes take the token too, and they do not have this one's ACL.
func (c *Caller) IssueToken(readable, writable []string, lifetime time.Duration) (string, time.Time, error) {
	if c.evidence.token != "" {
		return "", time.Time{}, errors.New("a token cannot get another; log in with a password or a certificate")
	}
	const advice = "ask for topics that one of your rights covers whole"
	for _, filter := range readable {
		// The second check is for a filter under $ledger, which a token holds as it is written.
		if !c.MayReadAll(filter) || !c.may(filter, read, (*clientRules).decideAll, memberMayReadAll) {
			return "", time.Time{}, fmt.Errorf("you may not read all of %.200q; %s", filter, advice)
		}
	}
	for _, filter := range writable {
		if !c.mayWriteAll(filter) {
			return "", time.Time{}, fmt.Errorf("you may not write all of %.200q; %s", filter, advice)
		}
	}
	cfg, expires := &c.guard.cfg, c.capExpiry(time.Now().Add(lifetime)).Truncate(time.Second)
	origin, err := c.origin()
	if err != nil {
		return "", time.Time{}, err
	}
	token, err := tokens.Issue(cfg.Key, cfg.Charter().ChainID, cfg.Node, tokens.Claims{
		Member: c.Member, User: c.User, Read: readable, Write: writable, Scoped: true, Expires: expires, Origin: origin,
	})
	return token, expires, err
}
