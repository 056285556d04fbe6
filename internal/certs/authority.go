package certs

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"slices"
)

const (
	// claimName is the CN of a claim: a certificate by which a CA says that it serves the member in the claim's O.
	claimName = "sealmq-claim"

	// These bound the work that one member's registration can add to a handshake.
	maxRegistered = 32
	maxRSABits    = 8192
)

func isClaim(cert *x509.Certificate) bool { return cert.Subject.CommonName == claimName }

func isSelfSigned(cert *x509.Certificate) bool {
	return bytes.Equal(cert.RawSubject, cert.RawIssuer) &&
		cert.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil
}

// checkCA refuses a certificate that may not sign others. Version 1 has no way to say so, and is trusted only as a root.
func checkCA(cert *x509.Certificate) error {
	if !cert.IsCA && (cert.Version >= 3 || !isSelfSigned(cert)) {
		return fmt.Errorf("%.200q is not a CA; if it is meant to be one, reissue it with basicConstraints=CA:TRUE in the file given to openssl's -extfile", cert.Subject)
	}
	if cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0 {
		return fmt.Errorf("%.200q may not sign certificates; reissue it with keyUsage=keyCertSign", cert.Subject)
	}
	return nil
}

func checkRegistered(cert *x509.Certificate) error {
	if isClaim(cert) {
		return nil
	}
	if key, ok := cert.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() > maxRSABits {
		return fmt.Errorf("%.200q has a key of %d bits, and the limit is %d", cert.Subject, key.N.BitLen(), maxRSABits)
	}
	return checkCA(cert)
}

// registration is the content of one member's Trust.CAs.
type registration struct{ cas, claims []*x509.Certificate }

func parseRegistered(text string) (registration, error) {
	all, err := parseCertificates([]byte(text))
	if err != nil {
		return registration{}, err
	}
	if len(all) > maxRegistered {
		return registration{}, fmt.Errorf("there are %d certificates, and a member may register %d; give only the CAs that sign your devices' certificates", len(all), maxRegistered)
	}
	var r registration
	for _, cert := range all {
		if err := checkRegistered(cert); err != nil {
			return registration{}, err
		}
		if isClaim(cert) {
			r.claims = append(r.claims, cert)
		} else {
			r.cas = append(r.cas, cert)
		}
	}
	if len(r.cas) == 0 {
		return r, fmt.Errorf("there is a claim (CN=%s) and no CA; give the CA's certificate too", claimName)
	}
	return r, nil
}

// checkOwner refuses a CA that does not name the member. Anyone can copy a CA from the ledger, or wrap its public key
// in a new certificate, but nobody can change the issuer's name in what it has signed, or sign a claim without its key.
func (r registration) checkOwner(ca *x509.Certificate, member string) error {
	names := func(cert *x509.Certificate) bool { return slices.Equal(cert.Subject.Organization, []string{member}) }
	if names(ca) || slices.ContainsFunc(r.claims, func(claim *x509.Certificate) bool {
		return names(claim) && bytes.Equal(claim.RawIssuer, ca.RawSubject) && claim.CheckSignatureFrom(ca) == nil
	}) {
		return nil
	}
	return fmt.Errorf("the CA %.200q does not have O=%s, so nothing shows that it is that member's; sign a claim with "+
		"'openssl req -new -key ca.key -subj /O=%[2]s/CN=%[3]s -out claim.csr' and "+
		"'openssl x509 -req -in claim.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out claim.crt', and register claim.crt together with the CA",
		ca.Subject, member, claimName)
}

// CheckOwner reports why a CA in the result of ReadCAs would identify nobody if this member registered it.
func CheckOwner(cas, member string) error {
	if cas == "" {
		return nil
	}
	r, err := parseRegistered(cas)
	if err != nil {
		return err
	}
	for _, ca := range r.cas {
		if err := r.checkOwner(ca, member); err != nil {
			return err
		}
	}
	return nil
}
