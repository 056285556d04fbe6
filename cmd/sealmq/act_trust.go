package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/internal/tokens"
)

// trustChange is what set-trust is told to change.
type trustChange struct {
	cas, revoke, unrevoke  []string
	issuer, audience, jwks string
	noCAs, noProvider      bool
}

func proposeSetTrust() *proposer {
	p := newProposer(governance.SetTrust, "--member NAME", "Say which certificates and tokens log in as a member's clients").aboutMember()
	p.Long = p.Short + ".\nWhat you do not name stays as it is."
	p.Example = "  sealmq act propose set-trust --member acme --ca ca.crt\n  sealmq act propose set-trust --member acme --revoke truck-7.crt"
	var change trustChange
	flags := p.Flags()
	flags.StringArrayVar(&change.cas, "ca", nil, "`FILE` of a CA that signs the member's client certificates (repeatable); these replace the CAs before")
	flags.BoolVar(&change.noCAs, "no-ca", false, "stop trusting every CA")
	flags.StringArrayVar(&change.revoke, "revoke", nil, "revoke a `CERTIFICATE`, given as a file or a serial number (repeatable)")
	flags.StringArrayVar(&change.unrevoke, "unrevoke", nil, "take a `CERTIFICATE` off the revoked list, as when it has expired (repeatable)")
	flags.StringVar(&change.issuer, "issuer", "", "the `ISS` claim in the tokens of the member's identity provider")
	flags.StringVar(&change.audience, "audience", "", "the `AUD` claim in those tokens")
	flags.StringVar(&change.jwks, "jwks", "", "`FILE` with the provider's public keys, as a JWK set")
	flags.BoolVar(&change.noProvider, "no-provider", false, "stop accepting the provider's tokens")
	p.MarkFlagsOneRequired("ca", "no-ca", "revoke", "unrevoke", "issuer", "audience", "jwks", "no-provider")
	p.MarkFlagsMutuallyExclusive("ca", "no-ca")
	for _, name := range []string{"issuer", "audience", "jwks"} {
		p.MarkFlagsMutuallyExclusive(name, "no-provider")
	}
	p.complete = func(_ []string, charter *governance.Charter) error {
		trust := &p.terms.Trust
		*trust = charter.Members[p.terms.Member].Trust
		return errors.Join(change.setCAs(trust, p.terms.Member), change.setRevoked(trust), change.setProvider(trust))
	}
	return p
}

func (c *trustChange) setCAs(trust *governance.Trust, member string) (err error) {
	if len(c.cas) == 0 && !c.noCAs {
		return nil
	}
	if trust.CAs, err = certs.ReadCAs(c.cas...); err != nil {
		return err
	}
	return certs.CheckOwner(trust.CAs, member)
}

func (c *trustChange) setRevoked(trust *governance.Trust) error {
	for i, given := range slices.Concat(c.unrevoke, c.revoke) {
		serial, err := certs.ReadSerial(given)
		if err != nil {
			return err
		}
		switch at := slices.Index(trust.Revoked, serial); {
		case i < len(c.unrevoke) && at < 0:
			return fmt.Errorf("--unrevoke %s: the serial number %s is not revoked", given, serial)
		case i < len(c.unrevoke):
			trust.Revoked = slices.Delete(trust.Revoked, at, at+1)
		case at < 0:
			trust.Revoked = append(trust.Revoked, serial)
		}
	}
	return nil
}

func (c *trustChange) setProvider(trust *governance.Trust) (err error) {
	if c.noProvider {
		trust.Issuer, trust.Audience, trust.Keys = "", "", ""
	}
	if c.issuer+c.audience+c.jwks == "" {
		return nil
	}
	if c.jwks != "" {
		if trust.Keys, err = tokens.ReadKeys(c.jwks); err != nil {
			return err
		}
	}
	trust.Issuer, trust.Audience = cmp.Or(c.issuer, trust.Issuer), cmp.Or(c.audience, trust.Audience)
	if trust.Issuer == "" || trust.Audience == "" || trust.Keys == "" {
		return errors.New("a new identity provider needs all of --issuer, --audience and --jwks")
	}
	return nil
}
