// Package tokens issues and verifies the JWTs that clients use as passwords: a node's own, and those of a member's
// identity provider. Every key comes from the charter, so nothing is fetched and a token cannot bring its own.
package tokens

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	maxTokenBytes = 16 << 10
	maxUserBytes  = 256
	// earlyBy is how far an issuer's clock may be ahead of ours. Expiry has no such allowance.
	earlyBy = time.Minute
)

// Claims is what a token says of its holder.
type Claims struct {
	Member, User string
	Read, Write  []string // topic filters
	Scoped       bool     // the holder is limited to those filters, even if there are none
	Expires      time.Time
	Origin       *Origin // nil for an identity provider's token
}

// payload is a token's JSON. A list that is present, even empty, makes the token scoped.
type payload struct {
	jwt.Claims
	Member string   `json:"sealmq_member,omitempty"`
	Read   []string `json:"sealmq_read"`
	Write  []string `json:"sealmq_write"`
	Origin *Origin  `json:"sealmq_origin,omitempty"`
}

var compactForm = regexp.MustCompile(`^([\w-]+)\.[\w-]+\.[\w-]*$`)

// Looks reports whether a password has the shape of a JWT: three parts, of which the first names an algorithm.
func Looks(password []byte) bool {
	parts := compactForm.FindSubmatch(password)
	if parts == nil {
		return false
	}
	var header struct{ Alg string }
	text, err := base64.RawURLEncoding.AppendDecode(nil, parts[1])
	return err == nil && json.Unmarshal(text, &header) == nil && header.Alg != ""
}

// Verify checks a token from a node, for a member that the node speaks for, or from a member's identity provider.
// A provider's token must name its member: by an audience that ends in "sealmq:MEMBER", or by the claim sealmq_member.
// No error holds the token.
func Verify(charter *governance.Charter, token string, now time.Time) (Claims, error) {
	if len(token) > maxTokenBytes {
		return Claims{}, fmt.Errorf("the token has %d bytes, and the limit is %d", len(token), maxTokenBytes)
	}
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.EdDSA})
	if err != nil {
		return Claims{}, errors.New("the token is not a JWT signed with RS256, ES256 or EdDSA")
	}
	// What it says chooses the key, and counts for nothing until the signature has been checked.
	var p payload
	if err := parsed.UnsafeClaimsWithoutVerification(&p); err != nil {
		return Claims{}, fmt.Errorf("the token's claims are malformed: %.200s", err.Error())
	}
	if parsed.Headers[0].ExtraHeaders[jose.HeaderType] == nodeTokenType {
		err = verifyFromNode(charter, parsed, &p)
	} else {
		p.Origin = nil // only a node's word counts for it
		p.Member, err = verifyFromProvider(charter, parsed, &p)
	}
	switch {
	case err != nil:
		return Claims{}, err
	case p.Expiry == nil:
		return Claims{}, errors.New(`the token has no "exp" claim, and must have one`)
	case !now.Before(p.Expiry.Time()):
		return Claims{}, fmt.Errorf("the token expired at %s; get a new one", p.Expiry.Time().UTC().Format(time.RFC3339))
	case now.Add(earlyBy).Before(p.NotBefore.Time()):
		return Claims{}, fmt.Errorf("the token is not valid until %s; check the clocks of this node and of the issuer", p.NotBefore.Time().UTC().Format(time.RFC3339))
	}
	c := Claims{Member: p.Member, User: p.Subject, Read: p.Read, Write: p.Write, Scoped: p.Read != nil || p.Write != nil, Expires: p.Expiry.Time(), Origin: p.Origin}
	if err := c.check(); err != nil {
		return Claims{}, err
	}
	return c, nil
}

func (c *Claims) check() error {
	if len(c.User) > maxUserBytes || topic.CheckShown(c.User) != nil {
		return fmt.Errorf("the token's subject %.64q cannot be a user's name; use up to %d bytes of printable text", c.User, maxUserBytes)
	}
	for _, filter := range slices.Concat(c.Read, c.Write) {
		if err := topic.CheckFilter(filter); err != nil {
			return fmt.Errorf("the token's topic filter %.64q: %w", filter, err)
		}
	}
	return nil
}
