package access

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/tokens"
	"github.com/sealmq/sealmq/ledger"
)

// guardOf returns the guard of acme's node, which follows the charter that is returned with it.
func guardOf(t *testing.T) (*Guard, **governance.Charter) {
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	charter := &governance.Charter{ChainID: "test", Nodes: map[string]ledger.Node{"n": {Name: "n", Member: "acme", Key: ledger.PublicKey(public)}}}
	guard, err := NewGuard(Config{Node: "n", Member: "acme", Key: key, Charter: func() *governance.Charter { return charter }, Logger: zap.NewNop()})
	must(t, err)
	return guard, &charter
}

func TestTokensForOtherTopicsOwnOtherSessions(t *testing.T) {
	guard, _ := guardOf(t)
	owner := func(read, write []string) string {
		token, err := tokens.Issue(guard.cfg.Key, "test", "n", tokens.Claims{
			Member: "acme", User: "backend", Read: read, Write: write, Scoped: true, Expires: time.Now().Add(time.Hour),
		})
		must(t, err)
		caller, err := guard.Login(t.Context(), Credentials{Password: []byte(token)})
		must(t, err)
		return caller.Owner()
	}
	first := owner([]string{"acme/7/#", "acme/all"}, nil)
	for name, tc := range map[string]struct {
		read, write []string
		same        bool
	}{
		"renewed":          {[]string{"acme/7/#", "acme/all"}, []string{}, true},
		"in another order": {[]string{"acme/all", "acme/7/#"}, nil, true},
		"another phone's":  {[]string{"acme/8/#", "acme/all"}, nil, false},
		"for writing":      {nil, []string{"acme/7/#", "acme/all"}, false},
	} {
		if same := owner(tc.read, tc.write) == first; same != tc.same {
			t.Errorf("%s: shares the session: %v", name, same)
		}
	}
}

func TestWithdrawingACAEndsALogInThatAnotherMembersRootWouldTake(t *testing.T) {
	var chain []*x509.Certificate // the device, acme's CA, the group's root
	var signer ed25519.PrivateKey
	for _, subject := range []pkix.Name{{Organization: []string{"group"}}, {Organization: []string{"acme"}}, {CommonName: "truck"}} {
		public, key, err := ed25519.GenerateKey(nil)
		must(t, err)
		template := &x509.Certificate{Subject: subject, NotAfter: time.Now().Add(time.Hour), IsCA: subject.CommonName == "", BasicConstraintsValid: true}
		parent := template
		if signer == nil {
			signer = key
		} else {
			parent = chain[0]
		}
		der, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
		must(t, err)
		cert, err := x509.ParseCertificate(der)
		must(t, err)
		chain, signer = append([]*x509.Certificate{cert}, chain...), key
	}
	guard, charter := guardOf(t)
	register := func(cas ...*x509.Certificate) {
		next := **charter
		next.Members = map[string]governance.Member{}
		for _, ca := range cas {
			text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})
			next.Members[ca.Subject.Organization[0]] = governance.Member{Trust: governance.Trust{CAs: string(text)}}
		}
		*charter = &next
	}
	register(chain[1], chain[2])
	caller, err := guard.Login(t.Context(), Credentials{Chain: chain[:2]})
	must(t, err)
	if register(chain[2]); caller.Err() == nil {
		t.Errorf("the device is still logged in as a client of %s", caller.Member)
	}
}
