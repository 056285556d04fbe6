package certs_test

import (
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/certs"
)

func TestReadCAs(t *testing.T) {
	l := newLab(t)
	l.root("ca", "/O=acme/CN=CA")
	l.sign("sub", "/CN=sub", "ca", "")
	l.sign("bare", "/CN=bare", "", "keyUsage=keyCertSign")
	l.sign("mute", "/CN=mute", "", isCA+"\nkeyUsage=digitalSignature")
	l.sign("claim", "/O=acme/CN=sealmq-claim", "ca", "")
	ca := l.bundle("ca")
	for _, test := range []struct{ name, text, refusal string }{
		{"plain", ca, ""},
		{"twice", ca + ca, ""},
		{"from Windows", "\ufeff" + strings.ReplaceAll(ca, "\n", "\r\n"), ""},
		{"with its text", l.sh("openssl x509 -text -in ca.crt"), ""},
		{"with its key", ca + l.read("ca.key"), "holds a private key"},
		{"DER", l.sh("openssl x509 -outform der -in ca.crt"), "-inform der"},
		{"second one cut short", ca + ca[:200], "cut short"},
		{"intermediate that is no CA", l.bundle("ca", "sub"), isCA},
		{"version 3 root that is no CA", l.bundle("bare"), isCA},
		{"may not sign", l.bundle("mute"), "keyCertSign"},
		{"claim alone", l.bundle("claim"), "no CA"},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := &lab{T: t, dir: t.TempDir()}
			l.write("given.pem", test.text)
			got, err := certs.ReadCAs(l.path("given.pem"))
			if test.refusal != "" {
				l.refuses(err, test.refusal)
			} else if err != nil || got != ca {
				t.Errorf("got %q, %v; want %q", got, err, ca)
			}
		})
	}
	_, err := certs.ReadCAs(l.path("ca.crt"), l.path("bare.crt"))
	l.refuses(err, "bare.crt", isCA)
	_, err = certs.ClientConfig(l.path("bare.crt"), "", "")
	l.refuses(err, "bare.crt", isCA)
	_, err = certs.ClientConfig("", l.path("sub.crt"), "")
	l.refuses(err, "give both")
}

func TestReadSerial(t *testing.T) {
	l := newLab(t)
	l.sign("device", "/CN=truck-7", "", "", "-set_serial 0x0ab1")
	for given, want := range map[string]string{
		l.path("device.crt"): "ab1", l.sh("openssl x509 -noout -serial -in device.crt"): "ab1",
		"0A:B1": "ab1", "0xAB1": "ab1", "00 0a b1": "ab1", "00": "0",
		"": "", "-1": "", "missing.crt": "", l.path("device.key"): "",
	} {
		if got, err := certs.ReadSerial(given); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", given, got, err, want)
		}
	}
}
