package tokens

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/sealmq/sealmq/governance"
)

// audienceMark comes before a member's name at the end of an audience.
const audienceMark = "sealmq:"

// namedMember returns the member for which the provider made a token. Any member can copy another's issuer, audience
// and keys from the ledger, so only the token itself can say whose it is.
func namedMember(p *payload) (string, error) {
	if p.Member != "" {
		return p.Member, nil
	}
	var named []string
	for _, audience := range p.Audience {
		if i := strings.LastIndex(audience, audienceMark); i >= 0 {
			named = append(named, audience[i+len(audienceMark):])
		}
	}
	if named = slices.Compact(named); len(named) != 1 {
		return "", fmt.Errorf(`the token must name one member; have the identity provider set the audience "%sMEMBER", or add the claim "sealmq_member"`, audienceMark)
	}
	return named[0], nil
}

func verifyFromProvider(charter *governance.Charter, token *jwt.JSONWebToken, p *payload) (member string, err error) {
	if member, err = namedMember(p); err != nil {
		return "", err
	}
	trust := charter.Members[member].Trust
	switch {
	case trust.Issuer == "" || trust.Audience == "" || trust.Keys == "":
		return "", fmt.Errorf(`%.64q is not a member with an identity provider; register its issuer, audience and keys with "sealmq act propose set-trust"`, member)
	case p.Issuer != trust.Issuer:
		return "", fmt.Errorf("the token's issuer is %.200q, and %s has registered %.200q", p.Issuer, member, trust.Issuer)
	case !p.Audience.Contains(trust.Audience):
		return "", fmt.Errorf("the token lacks the audience %.200q, which %s has registered", trust.Audience, member)
	case p.Subject == "":
		return "", errors.New(`the token has no "sub" claim, which is the user's name`)
	}
	keys, err := parseKeys([]byte(trust.Keys))
	if err != nil {
		return "", fmt.Errorf("the keys that %s has registered: %w", member, err)
	}
	header := token.Headers[0]
	if !slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool {
		sameID := key.KeyID == "" || header.KeyID == "" || key.KeyID == header.KeyID
		return sameID && key.Algorithm == header.Algorithm && token.Claims(key.Key) == nil
	}) {
		return "", fmt.Errorf("no key that %s has registered signed the token (kid %.64q); if the provider has new keys, register them", member, header.KeyID)
	}
	return member, nil
}
