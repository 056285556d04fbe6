package certs

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	maxChain     = 8
	maxUserBytes = 256
)

// Identity is who holds a client certificate.
type Identity struct {
	Member, User string
	Expires      time.Time // when the first certificate on its path does
}

// Identify names the member whose CA signed a client's certificate, and takes the user from its CN.
// A CA counts for a member only if it names it: by O=member in its subject, or by a claim (see CheckOwner).
// A second call with the same chain checks no signature unless the member's CAs have changed.
func Identify(charter *governance.Charter, chain []*x509.Certificate, now time.Time) (Identity, error) {
	if len(chain) == 0 || len(chain) > maxChain {
		return Identity{}, fmt.Errorf("the client sent %d certificates, and must send 1 to %d", len(chain), maxChain)
	}
	user := chain[0].Subject.CommonName
	if err := checkUser(user); err != nil {
		return Identity{}, err
	}
	// The owner is settled first, so that a revoked certificate cannot fall to another member.
	member, paths, err := findOwner(charter, chain, now)
	if err != nil {
		return Identity{}, err
	}
	id := Identity{Member: member, User: user}
	for _, p := range paths {
		if err := checkSerials(charter, member, p.serials); err != nil {
			return Identity{}, err
		}
		if p.expires.After(id.Expires) {
			id.Expires = p.expires
		}
	}
	return id, nil
}

func checkSerials(charter *governance.Charter, member string, serials []string) error {
	for _, serial := range serials {
		if slices.Contains(charter.Members[member].Trust.Revoked, serial) {
			return fmt.Errorf("%s has revoked the certificate with the serial number %s; issue a new one", member, serial)
		}
	}
	return nil
}

func checkUser(name string) error {
	switch {
	case name == "":
		return errors.New("the certificate has no CN, which is the user's name; reissue it with -subj /CN=NAME")
	case name == claimName:
		return fmt.Errorf("CN=%s marks a CA's claim, and cannot be a user's name; reissue the certificate with another", claimName)
	case len(name) > maxUserBytes || topic.CheckShown(name) != nil:
		return fmt.Errorf("the CN %.64q cannot be a user's name; use up to %d bytes of printable text", name, maxUserBytes)
	}
	return nil
}

// findOwner returns the member whose CA is nearest to the certificate, so a root can delegate to another member's CA.
func findOwner(charter *governance.Charter, chain []*x509.Certificate, now time.Time) (owner string, paths []path, err error) {
	var invalid, unowned, tie error
	nearest := 0
	for _, member := range charter.MemberNames() {
		cas := charter.Members[member].Trust.CAs
		if cas == "" {
			continue
		}
		a := anchorsOf(member, cas)
		for _, cert := range chain {
			unowned = cmp.Or(unowned, a.unowned[string(cert.RawIssuer)])
		}
		if !a.mayHaveIssued(chain) {
			continue
		}
		found, err := a.verify(chain, now)
		if err != nil {
			invalid = errors.Join(invalid, fmt.Errorf("by the CAs of %s: %w", member, err))
			continue
		}
		switch length := slices.MinFunc(found, func(a, b path) int { return a.length - b.length }).length; {
		case owner == "" || length < nearest:
			owner, paths, nearest, tie = member, found, length, nil
		case length == nearest:
			tie = fmt.Errorf("the CA %.200q names both %s and %s; give each member a CA of its own", chain[0].Issuer, owner, member)
		}
	}
	if owner != "" {
		return owner, paths, tie
	}
	return "", nil, cmp.Or(errors.Join(invalid, unowned), fmt.Errorf(
		`no member has registered the issuer %.200q; register it with "sealmq act propose set-trust", or have the client send its intermediate CA after its certificate`, chain[0].Issuer))
}
