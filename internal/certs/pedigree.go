package certs

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/sealmq/sealmq/governance"
)

// Pedigree is what a node needs to tell, without a certificate, whether it has been withdrawn since it was checked.
// It proves nothing, so it must travel under a signature.
type Pedigree struct {
	Member  string   `json:"member"`
	CAs     []string `json:"cas"`     // the fingerprints of the registered CAs that it led to
	Serials []string `json:"serials"` // those whose revocation withdraws it
}

// PedigreeOf returns the pedigree of a chain that leads to a member's CA.
func PedigreeOf(charter *governance.Charter, chain []*x509.Certificate, now time.Time) (*Pedigree, error) {
	member, paths, err := findOwner(charter, chain, now)
	if err != nil {
		return nil, err
	}
	p := &Pedigree{Member: member}
	for _, way := range paths {
		p.CAs, p.Serials = append(p.CAs, way.anchor), append(p.Serials, way.serials...)
	}
	p.CAs, p.Serials = slices.Compact(slices.Sorted(slices.Values(p.CAs))), slices.Compact(slices.Sorted(slices.Values(p.Serials)))
	return p, nil
}

// Check says why the certificate no longer counts, or returns nil. It does not look at dates.
func (p *Pedigree) Check(charter *governance.Charter) error {
	registered := anchorsOf(p.Member, charter.Members[p.Member].Trust.CAs).fingerprints
	if !slices.ContainsFunc(p.CAs, func(ca string) bool { return registered[ca] }) {
		return fmt.Errorf("%s has withdrawn the certificate's CA; issue a new one from a registered CA", p.Member)
	}
	return checkSerials(charter, p.Member, p.Serials)
}

// fingerprint covers a CA's name and key alone, so it lasts through a renewal, as the CA's certificates do.
func fingerprint(ca *x509.Certificate) string {
	sum := sha256.Sum256(slices.Concat(ca.RawSubject, ca.RawSubjectPublicKeyInfo))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
