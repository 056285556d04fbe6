package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
)

// Explain adds the fix to the error of a failed TLS connection. Any other error, or nil, comes back as it is.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if fix := connectionFix(err); fix != "" && !strings.Contains(err.Error(), fix) {
		return fmt.Errorf("%w; %s", err, fix)
	}
	return err
}

func connectionFix(err error) string {
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		kind := "DNS"
		if net.ParseIP(wrong.Host) != nil {
			kind = "IP"
		}
		return fmt.Sprintf(`the server's certificate must list %s, and its CN does not count: reissue it with subjectAltName=%s:%[1]s in the file given to openssl's -extfile, or with "sealmq cert server %[1]s"`, wrong.Host, kind)
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		if fix := chainFix(failed.UnverifiedCertificates, err, "serverAuth"); fix != "" {
			return fix
		}
		return "give the certificate of the CA that signed the server's as the CA file, and have the server send any intermediate CA"
	}
	// crypto/tls and net/http have no types for these.
	for _, known := range []struct{ text, fix string }{
		{"tls: certificate required", "the server needs a client certificate: give one, with its key"},
		{"tls: bad certificate", "the other side refused the certificate, and its log says why"},
		{"didn't provide a certificate", "this node requires a client certificate, from a CA that a member has registered"},
		{"tls: unknown certificate authority", "the other side does not trust this certificate's CA: give it that CA's certificate"},
		{"does not look like a TLS handshake", "the other side is not using TLS: check the port and the scheme"},
		{"HTTP response to HTTPS client", "that port is not using TLS: use http://, or the TLS port"},
	} {
		if strings.Contains(err.Error(), known.text) {
			return known.fix
		}
	}
	return ""
}

func clientFix(chain []*x509.Certificate, err error) string {
	if fix := chainFix(chain, err, "clientAuth"); fix != "" {
		return fix
	}
	return "sign the certificate with the CA that is registered, or register the one that signed it"
}

// chainFix says how to mend a chain that failed verification for a usage, if it can tell.
func chainFix(chain []*x509.Certificate, err error, usage string) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		switch invalid.Reason {
		case x509.Expired:
			return fmt.Sprintf("renew %.200q, or set this computer's clock", invalid.Cert.Subject)
		case x509.IncompatibleUsage:
			return "reissue the certificate with extendedKeyUsage=" + usage
		}
	}
	weak := []x509.SignatureAlgorithm{x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.MD5WithRSA}
	for i, cert := range chain {
		if slices.Contains(weak, cert.SignatureAlgorithm) && !isSelfSigned(cert) {
			return fmt.Sprintf("%.200q is signed with %s, which can be forged: reissue it with -sha256", cert.Subject, cert.SignatureAlgorithm)
		}
		if i > 0 {
			if err := checkCA(cert); err != nil {
				return err.Error()
			}
		}
	}
	return ""
}
