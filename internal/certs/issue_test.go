package certs_test

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/certs"
)

func filesIn(dir, name string) certs.Files {
	return certs.Files{Cert: filepath.Join(dir, name+".crt"), Key: filepath.Join(dir, name+".key")}
}

// issued returns a device's chain that asks to outlast its CA, and a charter with that CA.
func issued(t testing.TB) (*governance.Charter, []*x509.Certificate) {
	dir := t.TempDir()
	ca := filesIn(dir, "ca")
	if _, err := certs.CreateCA(ca, "acme", time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	device, err := certs.CreateDevice(filesIn(dir, "device"), ca, "truck-7", time.Now().AddDate(1, 0, 0))
	if err != nil {
		t.Fatal(err)
	}
	cas, err := certs.ReadCAs(ca.Cert)
	if err != nil {
		t.Fatal(err)
	}
	return &governance.Charter{Members: map[string]governance.Member{"acme": {Trust: governance.Trust{CAs: cas}}}}, []*x509.Certificate{device}
}

func TestCreatedDeviceEndsWithItsCA(t *testing.T) {
	charter, chain := issued(t)
	id, err := certs.Identify(charter, chain, time.Now())
	if want := (certs.Identity{Member: "acme", User: "truck-7", Expires: chain[0].NotAfter}); err != nil || id != want {
		t.Errorf("got %+v, %v; want %+v", id, err, want)
	}
}

func TestCreateUnderAnIntermediate(t *testing.T) {
	l := newLab(t)
	l.root("ca", "/O=acme/CN=CA")
	l.sign("sub", "/CN=sub", "ca", isCA)
	l.trust(trusts{"acme": {CAs: l.bundle("ca")}})
	_, err := certs.CreateDevice(filesIn(l.dir, "device"), filesIn(l.dir, "sub"), "truck-7", time.Now().Add(time.Hour))
	l.must(err)
	_, err = l.connect(l.goodServer(true).TLSConfig(), l.client("web", "device"))
	l.must(err)

	_, err = certs.CreateDevice(filesIn(l.dir, "next"), filesIn(l.dir, "device"), "next", time.Now().Add(time.Hour))
	l.refuses(err, "device.crt", "is not a CA")

	l.write("taken.crt", "precious")
	_, err = certs.CreateCA(filesIn(l.dir, "taken"), "acme", time.Now().Add(time.Hour))
	l.refuses(err, "never overwritten")
	if _, err := os.Stat(l.path("taken.key")); err == nil || l.read("taken.crt") != "precious" {
		t.Error("a refused certificate changed the directory")
	}
}
