package certs

import (
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// These remember the results of pure functions, so sharing them across a process changes only speed.
var (
	knownAnchors, _  = lru.New[anchorsKey, *anchors](512)
	knownOutcomes, _ = lru.New[outcomeKey, outcome](1 << 16)
)

type anchorsKey struct{ member, cas string }

// anchors are the CAs that a member has registered and that name it.
type anchors struct {
	digest       [sha256.Size]byte
	fingerprints map[string]bool
	cas          []*x509.Certificate
	pool         *x509.CertPool
	issuers      map[string]bool  // by raw subject
	unowned      map[string]error // why each of its other CAs does not count, by raw subject
}

func anchorsOf(member, cas string) *anchors {
	if a, ok := knownAnchors.Get(anchorsKey{member, cas}); ok {
		return a
	}
	a := &anchors{
		digest: sha256.Sum256([]byte(member + "\n" + cas)),
		pool:   x509.NewCertPool(), issuers: map[string]bool{}, unowned: map[string]error{}, fingerprints: map[string]bool{},
	}
	r, _ := parseRegistered(cas) // validators do not read a registration; a bad one identifies nobody and harms no other member
	for _, ca := range r.cas {
		if err := r.checkOwner(ca, member); err != nil {
			a.unowned[string(ca.RawSubject)] = err
			continue
		}
		a.cas, a.issuers[string(ca.RawSubject)] = append(a.cas, ca), true
		a.pool.AddCert(ca)
		a.fingerprints[fingerprint(ca)] = true
	}
	knownAnchors.Add(anchorsKey{member, cas}, a)
	return a
}

// mayHaveIssued is a test by name alone, which spares most members a check of signatures.
func (a *anchors) mayHaveIssued(chain []*x509.Certificate) bool {
	return slices.ContainsFunc(chain, func(cert *x509.Certificate) bool { return a.issuers[string(cert.RawIssuer)] })
}

// path is one way from a client's certificate to a registered CA.
type path struct {
	length  int
	anchor  string   // the CA's fingerprint
	serials []string // those whose revocation breaks it
	expires time.Time
}

type outcomeKey struct {
	anchors, chain [sha256.Size]byte
	// datesPassed counts the starts and ends of validity that lie in the past. Time affects the outcome in no other way.
	datesPassed int
}

type outcome struct {
	paths []path
	err   error
}

// verify returns every valid path, revoked or not.
func (a *anchors) verify(chain []*x509.Certificate, now time.Time) ([]path, error) {
	key, hash := outcomeKey{anchors: a.digest}, sha256.New()
	for _, cert := range chain {
		hash.Write(cert.Raw)
	}
	hash.Sum(key.chain[:0])
	for _, cert := range slices.Concat(chain, a.cas) {
		if !now.Before(cert.NotBefore) {
			key.datesPassed++
		}
		if now.After(cert.NotAfter) {
			key.datesPassed++
		}
	}
	o, ok := knownOutcomes.Get(key)
	if !ok {
		o = a.findPaths(chain, now)
		knownOutcomes.Add(key, o)
	}
	return o.paths, o.err
}

func (a *anchors) findPaths(chain []*x509.Certificate, now time.Time) (o outcome) {
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	found, err := chain[0].Verify(x509.VerifyOptions{
		Roots: a.pool, Intermediates: intermediates, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		// Only the text is kept, since the error would hold a stranger's certificates in memory.
		return outcome{err: fmt.Errorf("%.400s; %s", err.Error(), clientFix(chain, err))}
	}
	for _, certs := range found {
		p := path{length: len(certs), anchor: fingerprint(certs[len(certs)-1]), expires: certs[0].NotAfter}
		for i, cert := range certs {
			// A root picks its own serial number, which may well be that of a device too.
			if i == 0 || !isSelfSigned(cert) {
				p.serials = append(p.serials, serialOf(cert))
			}
			if cert.NotAfter.Before(p.expires) {
				p.expires = cert.NotAfter
			}
		}
		o.paths = append(o.paths, p)
	}
	return o
}
