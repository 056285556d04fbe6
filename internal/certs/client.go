package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

// ClientConfig returns a configuration that always verifies the server: by the certificates in caFile,
// or with none by the system's. It presents the certificate in certFile, if given.
func ClientConfig(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		cas, _, err := readCertificates(caFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		for _, ca := range cas {
			// A server's own self-signed certificate, which lists its names, may stand for a CA.
			if err := checkCA(ca); err != nil && (!hasNames(ca) || !isSelfSigned(ca)) {
				return nil, fmt.Errorf("%s: %w", caFile, err)
			}
			config.RootCAs.AddCert(ca)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := readPair(certFile, keyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{*pair}
	}
	return config, nil
}

func hasNames(cert *x509.Certificate) bool { return len(cert.DNSNames)+len(cert.IPAddresses) > 0 }
