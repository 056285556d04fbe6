package certs_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/sealmq/sealmq/internal/certs"
)

func TestServerCertificates(t *testing.T) {
	signed := func(subject, extensions string, options ...string) func(*lab) {
		return func(l *lab) { l.sign("server", subject, "ca", extensions, options...) }
	}
	good := signed("/CN=localhost", loopback)
	encrypted := func(command string) func(*lab) {
		return func(l *lab) {
			good(l)
			l.sh("openssl %s -aes256 -passout pass:secret -in server.key -out enc.key; mv enc.key server.key", command)
		}
	}
	for _, test := range []struct {
		name                        string
		make                        func(*lab)
		loadError, warning, refusal string
	}{
		{name: "with names", make: good},
		{name: "CN only", make: signed("/CN=127.0.0.1", ""), warning: "only a CN", refusal: "subjectAltName=IP:127.0.0.1"},
		{name: "subject of its CA", make: signed("/CN=CA", loopback), warning: "use different names"},
		{name: "about to expire", make: signed("/CN=localhost", loopback, "-days 3"), warning: "within 30 days"},
		{name: "SHA-1", make: signed("/CN=localhost", loopback, "-sha1"), refusal: "-sha256"},
		{name: "for clients only", make: signed("/CN=localhost", loopback+"\nextendedKeyUsage=clientAuth"), refusal: "extendedKeyUsage=serverAuth"},
		{name: "another CA", make: func(l *lab) { good(l); l.root("ca", "/CN=other") }, refusal: "as the CA file"},
		{name: "version 1 root", make: func(l *lab) { l.sign("ca", "/CN=old", "", ""); l.needVersion1("ca"); good(l) }},
		{name: "self-signed", make: func(l *lab) { l.sign("server", "/CN=localhost", "", loopback); l.write("ca.crt", l.bundle("server")) }},
		{name: "intermediate that is no CA", loadError: isCA, make: func(l *lab) {
			l.sign("sub", "/CN=sub", "ca", "")
			l.sign("server", "/CN=localhost", "sub", loopback)
			l.write("server.crt", l.bundle("server", "sub"))
		}},
		{name: "encrypted PKCS 8 key", make: encrypted("pkey"), loadError: "openssl pkey -in"},
		{name: "encrypted traditional key", make: encrypted("ec"), loadError: "openssl pkey -in"},
		{name: "wrong key", make: func(l *lab) { good(l); l.write("server.key", l.read("ca.key")) }, loadError: "does not match"},
		{name: "key that all can read", make: func(l *lab) { good(l); l.must(os.Chmod(l.path("server.key"), 0o644)) }, warning: "chmod 600"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.root("ca", "/CN=CA")
			test.make(l)
			server, err := l.server("server", false)
			if test.loadError != "" {
				l.refuses(err, l.path("server."), test.loadError)
				return
			}
			l.must(err)
			l.must(server.Reload())
			l.says(l.logged(), test.warning)
			if want := min(len(test.warning), 1); l.logs.Len() != want {
				t.Errorf("want %d warnings, got %s", want, l.logged())
			}
			if _, err = l.connect(server.TLSConfig(), l.client("ca", "")); test.refusal != "" {
				l.refuses(certs.Explain(err), test.refusal)
			} else {
				l.must(err)
			}
		})
	}
}

func TestResumptionEndsWithRevocation(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			l := newLab(t)
			l.root("ca", "/O=acme/CN=CA")
			l.sign("device", "/CN=truck-7", "ca", "")
			l.trust(trusts{"acme": {CAs: l.bundle("ca")}})
			server, client := l.goodServer(true).TLSConfig(), l.client("web", "device")
			client.MaxVersion, client.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
			for _, resumes := range []bool{false, true} {
				if state, err := l.connect(server, client); err != nil || state.DidResume != resumes || len(state.PeerCertificates) != 1 {
					t.Fatalf("resumed %t with %d certificates, %v; want %t with one", state.DidResume, len(state.PeerCertificates), err, resumes)
				}
			}
			serial, err := certs.ReadSerial(l.path("device.crt"))
			l.must(err)
			l.trust(trusts{"acme": {CAs: l.bundle("ca"), Revoked: []string{serial}}})
			_, err = l.connect(server, client)
			l.refuses(err, "revoked")
		})
	}
}

func TestAsksForACertificateOnlyIfOneCouldServe(t *testing.T) {
	l := newLab(t)
	server, client := l.goodServer(false).TLSConfig(), l.client("web", "")
	asked := 0
	client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked++
		return &tls.Certificate{}, nil
	}
	for want, all := range []trusts{nil, {"acme": {CAs: l.bundle("web")}}} {
		l.trust(all)
		if _, err := l.connect(server, client); err != nil || asked != want {
			t.Errorf("with %d CAs: asked %d times, %v", want, asked, err)
		}
	}
	strict, err := l.server("server", true)
	l.must(err)
	_, err = l.connect(strict.TLSConfig(), client)
	l.refuses(certs.Explain(err), "needs a client certificate")
}

func TestReload(t *testing.T) {
	l := newLab(t)
	server := l.goodServer(false)
	config := server.TLSConfig()
	l.root("next", "/CN=next CA")
	l.sign("renewed", "/CN=localhost", "next", loopback)

	l.write("server.crt", l.bundle("renewed"))
	l.refuses(server.Reload(), "does not match")
	_, err := l.connect(config, l.client("web", ""))
	l.must(err)

	l.write("server.key", l.read("renewed.key"))
	l.must(server.Reload())
	_, err = l.connect(config, l.client("next", ""))
	l.must(err)
}

func TestExplainLeavesOtherErrors(t *testing.T) {
	for _, err := range []error{nil, io.EOF} {
		if got := certs.Explain(err); fmt.Sprint(got) != fmt.Sprint(err) {
			t.Errorf("%v became %v", err, got)
		}
	}
}
