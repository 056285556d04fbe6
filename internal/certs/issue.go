package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// backdating lets a device whose clock is a little behind accept a new certificate.
const backdating = time.Hour

// Files names a certificate and its key.
type Files struct{ Cert, Key string }

// CreateCA makes a member's root CA. Like CreateServer and CreateDevice, it makes a new P-256 key,
// overwrites nothing, and leaves no file behind if it fails.
func CreateCA(out Files, member string, expires time.Time) (*x509.Certificate, error) {
	if err := ledger.CheckName(member); err != nil {
		return nil, err
	}
	return create(out, nil, &x509.Certificate{
		// The random part tells a CA from its successor, which OpenSSL looks up by name.
		Subject:  pkix.Name{Organization: []string{member}, CommonName: "sealmq CA " + rand.Text()[:8]},
		NotAfter: expires, IsCA: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	})
}

var hostForm = regexp.MustCompile(`^(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$`)

// CreateServer makes a node's certificate for the names and addresses by which clients reach it.
func CreateServer(out, ca Files, hosts []string, expires time.Time) (*x509.Certificate, error) {
	if len(hosts) == 0 {
		return nil, errors.New("give each host name and IP address by which clients reach the node")
	}
	template := leafTemplate(hosts[0], x509.ExtKeyUsageServerAuth, expires)
	for _, host := range hosts {
		switch ip := net.ParseIP(host); {
		case ip.IsUnspecified():
			return nil, fmt.Errorf("%s is an address to listen on; give the one that clients connect to", host)
		case ip != nil:
			template.IPAddresses = append(template.IPAddresses, ip)
		case hostForm.MatchString(host):
			template.DNSNames = append(template.DNSNames, host)
		default:
			return nil, fmt.Errorf("%q is not a host name or an IP address; give each on its own, in ASCII, with no scheme or port", host)
		}
	}
	return createSigned(out, ca, template)
}

// CreateDevice makes a client's certificate, which logs it in as user.
func CreateDevice(out, ca Files, user string, expires time.Time) (*x509.Certificate, error) {
	if err := checkUser(user); err != nil {
		return nil, err
	}
	return createSigned(out, ca, leafTemplate(user, x509.ExtKeyUsageClientAuth, expires))
}

func leafTemplate(name string, usage x509.ExtKeyUsage, expires time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: expires,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}
}

func createSigned(out, caFiles Files, template *x509.Certificate) (*x509.Certificate, error) {
	ca, err := readPair(caFiles.Cert, caFiles.Key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%w; make a CA with "sealmq cert ca", or name yours with --ca and --ca-key`, err)
	}
	if err != nil {
		return nil, err
	}
	if err := checkCA(ca.Leaf); err != nil {
		return nil, fmt.Errorf("%s: %w", caFiles.Cert, err)
	}
	if time.Now().After(ca.Leaf.NotAfter) {
		return nil, fmt.Errorf("the CA in %s has expired; make a new one", caFiles.Cert)
	}
	if template.NotAfter.After(ca.Leaf.NotAfter) {
		template.NotAfter = ca.Leaf.NotAfter
	}
	return create(out, ca, template)
}

// create signs with ca, or if that is nil with the new key.
func create(out Files, ca *tls.Certificate, template *x509.Certificate) (*x509.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.BasicConstraintsValid = time.Now().Add(-backdating), true
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	chain := encodeCertificate(der)
	if len(ca.Certificate) > 0 && !isSelfSigned(ca.Leaf) { // the other side may know only the root
		for _, intermediate := range ca.Certificate {
			chain = append(chain, encodeCertificate(intermediate)...)
		}
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	if err := writeNew(out.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600); err != nil {
		return nil, err
	}
	if err := writeNew(out.Cert, chain, 0o644); err != nil {
		return nil, errors.Join(err, os.Remove(out.Key))
	}
	return x509.ParseCertificate(der)
}

func writeNew(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w, and is never overwritten; choose another name with --out, or move it away", path, fs.ErrExist)
	}
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
