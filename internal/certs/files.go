// Package certs is sealmq's TLS: it serves a node's certificate, tells whose a client's certificate is by the CAs
// that members have registered, and makes certificates. Each refusal names its cause and the fix.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"regexp"
	"strings"

	"github.com/sealmq/sealmq/internal/textfile"
)

const certificateBlock = "CERTIFICATE"

// parseCertificates returns the certificates in PEM text, of which there must be one at least.
func parseCertificates(text []byte) ([]*x509.Certificate, error) {
	var all []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != certificateBlock {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d is damaged: %w", len(all)+1, err)
		}
		all = append(all, cert)
	}
	// pem.Decode passes over a damaged block in silence.
	if len(all) < max(bytes.Count(text, []byte("BEGIN CERTIFICATE-")), bytes.Count(text, []byte("END CERTIFICATE-"))) {
		return nil, errors.New("a certificate is cut short, indented or damaged; copy the file again, with each BEGIN and END on a line of its own")
	}
	if len(all) == 0 {
		return nil, errors.New(`there is no "-----BEGIN CERTIFICATE-----" line; if the file is binary (DER), convert it with "openssl x509 -inform der -in FILE -out cert.pem"`)
	}
	return all, nil
}

func readCertificates(path string) (all []*x509.Certificate, text []byte, err error) {
	if text, err = textfile.Read(path); err != nil {
		return nil, nil, err
	}
	if all, err = parseCertificates(text); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, text, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: der})
}

// readPair reads a certificate, the CAs that follow it in its file, and its key.
func readPair(certFile, keyFile string) (*tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("a certificate and its key go together: give both files")
	}
	chain, certText, err := readCertificates(certFile)
	if err != nil {
		return nil, err
	}
	keyText, err := textfile.Read(keyFile)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(keyText, []byte("BEGIN ENCRYPTED PRIVATE KEY")) || bytes.Contains(keyText, []byte("Proc-Type: 4,ENCRYPTED")) {
		return nil, fmt.Errorf(`the key in %s is encrypted; write a plain copy with "openssl pkey -in %[1]s -out plain.key" and use that`, keyFile)
	}
	pair, err := tls.X509KeyPair(certText, keyText)
	if err != nil {
		return nil, fmt.Errorf("%s must hold, in PEM, the private key of the first certificate in %s: %w", keyFile, certFile, err)
	}
	for _, ca := range chain[1:] {
		if err := checkCA(ca); err != nil {
			return nil, fmt.Errorf("%s: %w", certFile, err)
		}
	}
	pair.Leaf = chain[0]
	return &pair, nil
}

// ReadCAs vets files of CA certificates and claims, and returns them as governance.Trust holds them.
// The result is encoded afresh, so nothing else in the files can reach the ledger. CheckOwner completes the vetting.
func ReadCAs(paths ...string) (string, error) {
	var out []byte
	for _, path := range paths {
		all, text, err := readCertificates(path)
		if err != nil {
			return "", err
		}
		if bytes.Contains(text, []byte("PRIVATE KEY")) {
			return "", fmt.Errorf(`%s holds a private key, and the ledger is for all to read; give the certificate alone, from "openssl x509 -in %[1]s -out ca.crt"`, path)
		}
		for _, cert := range all {
			if err := checkRegistered(cert); err != nil {
				return "", fmt.Errorf("%s: %w", path, err)
			}
			if block := encodeCertificate(cert.Raw); !bytes.Contains(out, block) {
				out = append(out, block...)
			}
		}
	}
	if len(out) == 0 {
		return "", nil
	}
	_, err := parseRegistered(string(out))
	if err != nil {
		return "", err
	}
	return string(out), nil
}

// serialForm matches a serial number as openssl and certificate viewers print it.
var serialForm = regexp.MustCompile(`^(?:serial=)?(?:0x)?([0-9a-f]+(?:[: ][0-9a-f]{2})*)$`)

// ReadSerial returns a serial number as governance.Trust lists those that are revoked.
// It takes a file, whose first certificate counts, or the number in hexadecimal.
func ReadSerial(certFileOrHex string) (string, error) {
	if _, err := os.Stat(certFileOrHex); err == nil || errors.Is(err, fs.ErrPermission) {
		all, _, err := readCertificates(certFileOrHex)
		if err != nil {
			return "", err
		}
		return serialOf(all[0]), nil
	}
	match := serialForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(certFileOrHex)))
	if match == nil {
		return "", fmt.Errorf(`%.200q is neither a file nor a serial number in hexadecimal, as "openssl x509 -noout -serial" prints it`, certFileOrHex)
	}
	serial, _ := new(big.Int).SetString(strings.NewReplacer(":", "", " ", "").Replace(match[1]), 16)
	return serial.Text(16), nil
}

func serialOf(cert *x509.Certificate) string { return cert.SerialNumber.Text(16) }
