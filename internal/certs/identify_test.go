package certs_test

import (
	"crypto/x509"
	"regexp"
	"testing"
	"time"

	"github.com/sealmq/sealmq/internal/certs"
)

func TestClientCertificates(t *testing.T) {
	const device = "/CN=truck-7"
	acme := func(l *lab, names ...string) trusts { return trusts{"acme": {CAs: l.bundle(names...)}} }
	plain := func(subject, extensions string, options ...string) func(*lab) trusts {
		return func(l *lab) trusts {
			l.sign("device", subject, "ca", extensions, options...)
			return acme(l, "ca")
		}
	}
	// viaIntermediate leaves the device with a chain through sub.crt, whose serial number is 0x2a.
	viaIntermediate := func(l *lab, subject, extensions string) {
		l.sign("sub", subject, "ca", extensions, "-set_serial 42")
		l.sign("device", device, "sub", "")
		l.write("device.crt", l.bundle("device", "sub"))
	}
	// unnamed has a CA with no O, and follows the advice of CheckOwner to the letter.
	unnamed := func(l *lab) {
		l.root("ca", "/CN=Plant CA")
		l.sign("device", device, "ca", "")
		err := certs.CheckOwner(l.bundle("ca"), "acme")
		l.refuses(err, "O=acme")
		for _, command := range regexp.MustCompile(`'(openssl [^']*)'`).FindAllStringSubmatch(err.Error(), -1) {
			l.sh("%s", command[1])
		}
		l.must(certs.CheckOwner(l.bundle("ca", "claim"), "acme"))
	}
	for _, test := range []struct {
		name            string
		make            func(*lab) trusts
		member, refusal string
	}{
		{name: "CN only", make: plain(device, ""), member: "acme"},
		{name: "O of a device does not choose its member", member: "acme", make: func(l *lab) trusts {
			l.sign("device", "/O=abc"+device, "ca", "")
			return trusts{"acme": {CAs: l.bundle("ca")}, "abc": {CAs: l.bundle("ca", "device")}}
		}},
		{name: "RSA", member: "acme", make: func(l *lab) trusts {
			l.sh("openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /O=acme/CN=CA")
			return plain(device, "")(l)
		}},
		{name: "version 1 root", member: "acme", make: func(l *lab) trusts {
			l.sign("ca", "/O=acme/CN=old", "", "")
			l.needVersion1("ca")
			return plain(device, "")(l)
		}},
		{name: "self-signed and registered", member: "acme", make: func(l *lab) trusts {
			l.root("device", "/O=acme"+device)
			return acme(l, "device")
		}},
		{name: "intermediate", member: "acme", make: func(l *lab) trusts {
			viaIntermediate(l, "/CN=sub", isCA)
			return acme(l, "ca")
		}},
		{name: "delegated to another member", member: "beta", make: func(l *lab) trusts {
			viaIntermediate(l, "/O=beta/CN=sub", isCA)
			return trusts{"acme": {CAs: l.bundle("ca")}, "beta": {CAs: l.bundle("sub")}}
		}},
		{name: "intermediate that is no CA", refusal: isCA, make: func(l *lab) trusts {
			viaIntermediate(l, "/CN=sub", "")
			return acme(l, "ca")
		}},
		{name: "revoked intermediate", refusal: "revoked the certificate with the serial number 2a", make: func(l *lab) trusts {
			viaIntermediate(l, "/CN=sub", isCA)
			return trusts{"acme": {CAs: l.bundle("ca"), Revoked: []string{"2a"}}}
		}},
		{name: "revoked serial that the root shares", member: "acme", make: func(l *lab) trusts {
			l.sign("ca", "/O=acme/CN=CA", "", isCA, "-set_serial 1")
			l.sign("device", device, "ca", "")
			return trusts{"acme": {CAs: l.bundle("ca"), Revoked: []string{"1"}}}
		}},
		{name: "no CN", make: plain("/O=acme", ""), refusal: "-subj /CN=NAME"},
		{name: "claim as a log-in", make: plain("/O=acme/CN=sealmq-claim", ""), refusal: "cannot be a user's name"},
		{name: "SHA-1", make: plain(device, "", "-sha1"), refusal: "-sha256"},
		{name: "for servers only", make: plain(device, "extendedKeyUsage=serverAuth"), refusal: "extendedKeyUsage=clientAuth"},
		{name: "unknown CA", refusal: "no member has registered", make: func(l *lab) trusts {
			l.root("other", "/CN=other")
			l.sign("device", device, "other", "")
			return acme(l, "ca")
		}},
		{name: "same name, other key", refusal: "sign the certificate with the CA", make: func(l *lab) trusts {
			l.root("other", "/O=acme/CN=CA")
			l.sign("device", device, "other", "")
			return acme(l, "ca")
		}},
		{name: "others copy the CA, revoke the device or register junk", member: "acme", make: func(l *lab) trusts {
			l.sign("device", device, "ca", "", "-set_serial 7")
			ca := l.bundle("ca")
			return trusts{"abc": {CAs: ca, Revoked: []string{"7"}}, "acme": {CAs: ca}, "junk": {CAs: "junk"}, "zed": {CAs: ca}}
		}},
		{name: "a copy does not catch a revoked device", refusal: "acme has revoked", make: func(l *lab) trusts {
			l.sign("device", device, "ca", "", "-set_serial 7")
			return trusts{"abc": {CAs: l.bundle("ca")}, "acme": {CAs: l.bundle("ca"), Revoked: []string{"7"}}}
		}},
		{name: "a copy of a CA that its owner has not registered", refusal: "does not have O=abc", make: func(l *lab) trusts {
			l.sign("device", device, "ca", "")
			return trusts{"abc": {CAs: l.bundle("ca")}}
		}},
		{name: "another wraps the CA's public key in its own name", member: "acme", make: func(l *lab) trusts {
			l.sh("openssl pkey -in ca.key -pubout -out ca.pub")
			l.root("abc", "/O=abc/CN=CA")
			l.sign("wrapped", "/O=abc/CN=wrapped", "abc", isCA, "-force_pubkey ca.pub")
			l.sign("device", device, "ca", "")
			return trusts{"abc": {CAs: l.bundle("abc", "wrapped")}, "acme": {CAs: l.bundle("ca")}}
		}},
		{name: "no O and no claim", refusal: "/O=acme/CN=sealmq-claim", make: func(l *lab) trusts {
			unnamed(l)
			return acme(l, "ca")
		}},
		{name: "a claim, copied and imitated", member: "acme", make: func(l *lab) trusts {
			unnamed(l)
			l.root("twin", "/CN=Plant CA")
			l.sign("forged", "/O=abc/CN=sealmq-claim", "twin", "")
			return trusts{"abc": {CAs: l.bundle("ca", "claim", "twin", "forged")}, "acme": {CAs: l.bundle("ca", "claim")}}
		}},
		{name: "a CA that names two members", refusal: "both acme and beta", make: func(l *lab) trusts {
			l.sign("claim", "/O=beta/CN=sealmq-claim", "ca", "")
			l.sign("device", device, "ca", "")
			return trusts{"acme": {CAs: l.bundle("ca")}, "beta": {CAs: l.bundle("ca", "claim")}}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.root("ca", "/O=acme/CN=CA")
			l.trust(test.make(l))
			state, err := l.connect(l.goodServer(false).TLSConfig(), l.client("web", "device"))
			if test.refusal != "" {
				l.refuses(certs.Explain(err), "its log says why")
				l.says(l.logged(), "subject:"+l.chain("device")[0].Subject.String(), test.refusal)
				return
			}
			l.must(err)
			id, err := certs.Identify(l.charter.Load(), state.PeerCertificates, time.Now())
			if err != nil || id.Member != test.member || id.User != "truck-7" {
				t.Errorf("got %+v, %v; want truck-7 of %s", id, err, test.member)
			}
		})
	}
}

func TestRememberedOutcomeFollowsTheClock(t *testing.T) {
	l := newLab(t)
	l.sign("ca", "/O=acme/CN=CA", "", isCA, "-days 2")
	l.sign("device", "/CN=truck-7", "ca", "")
	l.trust(trusts{"acme": {CAs: l.bundle("ca")}})
	chain, end := l.chain("device"), l.chain("ca")[0].NotAfter
	for _, step := range []struct {
		at    time.Time
		valid bool
	}{
		{chain[0].NotBefore.Add(-time.Second), false}, {chain[0].NotBefore, true}, {end, true}, {end.Add(time.Second), false}, {end, true},
	} {
		id, err := certs.Identify(l.charter.Load(), chain, step.at)
		if (err == nil) != step.valid || (step.valid && !id.Expires.Equal(end)) {
			t.Errorf("at %v: got %+v, %v; want valid %t, until the CA ends at %v", step.at, id, err, step.valid, end)
		}
	}
	_, err := certs.Identify(l.charter.Load(), []*x509.Certificate{}, end)
	l.refuses(err, "sent 0 certificates")
}

func BenchmarkIdentifyAgain(b *testing.B) {
	charter, chain := issued(b)
	for b.Loop() {
		if _, err := certs.Identify(charter, chain, time.Now()); err != nil {
			b.Fatal(err)
		}
	}
}
