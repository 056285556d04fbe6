package access

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/ledger"
)

// network has the nodes a1 and a2 of acme, and b1 of beta.
type network struct{ charter *governance.Charter }

func keyOf(node string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte(node), ed25519.SeedSize/2))
}

func openNetwork() *network {
	charter := &governance.Charter{ChainID: "test", Open: true, Nodes: map[string]ledger.Node{}}
	for node, member := range map[string]string{"a1": "acme", "a2": "acme", "b1": "beta"} {
		charter.Nodes[node] = ledger.Node{Name: node, Member: member, Key: ledger.PublicKeyOf(keyOf(node))}
	}
	return &network{charter}
}

// start takes the text of each file, or "" for none.
func (n *network) start(t *testing.T, node, passwords, acl string) *Guard {
	cfg := Config{
		Node: node, Member: n.charter.Nodes[node].Member, Key: keyOf(node),
		Charter: func() *governance.Charter { return n.charter }, Logger: zap.NewNop(),
	}
	if passwords != "" {
		cfg.PasswordFile = writeFile(t, passwords)
	}
	if acl != "" {
		cfg.ACLFile = writeFile(t, acl)
	}
	guard, err := NewGuard(cfg)
	must(t, err)
	return guard
}

func (n *network) trust(trust governance.Trust) {
	next := *n.charter
	next.Members = map[string]governance.Member{"acme": {Trust: trust}}
	n.charter = &next
}

// obtain returns a log-in with a token that may read "lobby".
func obtain(t *testing.T, guard *Guard, given Credentials, lifetime time.Duration) Credentials {
	t.Helper()
	caller, err := guard.Login(t.Context(), given)
	must(t, err)
	token, _, err := caller.IssueToken([]string{"lobby"}, nil, lifetime)
	must(t, err)
	return Credentials{Password: []byte(token)}
}

const (
	annBefore = "ann:" + sha512Hash
	annAfter  = "ann:" + pbkdf2Hash
	onlyBob   = "bob:" + sha512Hash
)

func ann() Credentials { return Credentials{User: "ann", Password: []byte("pässword")} }

func TestATokenEndsWithItsPassword(t *testing.T) {
	for name, tc := range map[string]struct {
		node, atStart, reloaded string
		admitted                bool
	}{
		"restarted":                      {"a1", onlyBob + "\n" + annBefore, "", true},
		"changed":                        {"a1", annBefore, annAfter, false},
		"changed and restarted":          {"a1", annAfter, "", false},
		"removed and restarted":          {"a1", onlyBob, "", false},
		"restarted with no file":         {"a1", "", "", false},
		"another node with its own line": {"a2", annAfter, "", true},
		"another node without the user":  {"a2", onlyBob, "", true},
		"added on another node":          {"a2", onlyBob, annAfter, true},
		"changed on another node":        {"a2", annBefore, annAfter, false},
		"removed on another node":        {"a2", annBefore, onlyBob, false},
	} {
		t.Run(name, func(t *testing.T) {
			n := openNetwork()
			token := obtain(t, n.start(t, "a1", annBefore, ""), ann(), time.Hour)
			guard := n.start(t, tc.node, tc.atStart, "pattern #")
			if tc.reloaded != "" {
				must(t, os.WriteFile(guard.cfg.PasswordFile, []byte(tc.reloaded), 0o600))
				must(t, guard.loadPasswords())
			}
			if _, err := guard.Login(t.Context(), token); (err == nil) != tc.admitted {
				t.Errorf("got %v, want admitted: %v", err, tc.admitted)
			}
			if tc.reloaded == annAfter {
				_, err := guard.Login(t.Context(), obtain(t, n.start(t, "a1", annAfter, ""), ann(), time.Hour))
				must(t, err)
			}
		})
	}
}

func TestAStampDependsOnTheNodesKey(t *testing.T) {
	stamp := func(node string) string {
		guard := openNetwork().start(t, node, annBefore, "")
		return guard.stamp(guard.files.Load().accounts.byName["ann"])
	}
	if stamp("a1") == stamp("a2") {
		t.Error("the line alone gives the stamp")
	}
}

func TestATokenForAnUnprovenNameEndsOnceThereArePasswords(t *testing.T) {
	n := openNetwork()
	token := obtain(t, n.start(t, "a1", "", "pattern #"), Credentials{User: "ann"}, time.Hour)
	if _, err := n.start(t, "a1", annBefore, "").Login(t.Context(), token); err == nil {
		t.Error("it was let in")
	}
}

// newCA returns a CA of acme as it is registered, and the chain and serial number of a device under it.
func newCA(t *testing.T) (cas string, chain []*x509.Certificate, serial string) {
	dir, until := t.TempDir(), time.Now().Add(2*time.Hour)
	ca := certs.Files{Cert: filepath.Join(dir, "ca.crt"), Key: filepath.Join(dir, "ca.key")}
	device := certs.Files{Cert: filepath.Join(dir, "truck.crt"), Key: filepath.Join(dir, "truck.key")}
	_, err := certs.CreateCA(ca, "acme", until.Add(time.Hour))
	must(t, err)
	_, err = certs.CreateDevice(device, ca, "truck", until)
	must(t, err)
	cas, err = certs.ReadCAs(ca.Cert)
	must(t, err)
	serial, err = certs.ReadSerial(device.Cert)
	must(t, err)
	pair, err := tls.LoadX509KeyPair(device.Cert, device.Key)
	must(t, err)
	return cas, []*x509.Certificate{pair.Leaf}, serial
}

func TestATokenEndsWithItsCertificateOnEveryNode(t *testing.T) {
	cas, chain, serial := newCA(t)
	otherCAs, _, otherSerial := newCA(t)
	both := ann()
	both.Chain = chain
	for name, tc := range map[string]struct {
		given    Credentials
		trust    governance.Trust
		admitted bool
	}{
		"other changes":               {Credentials{Chain: chain}, governance.Trust{CAs: otherCAs + cas, Revoked: []string{otherSerial}}, true},
		"revoked":                     {Credentials{Chain: chain}, governance.Trust{CAs: cas, Revoked: []string{serial}}, false},
		"revoked, despite a password": {both, governance.Trust{CAs: cas, Revoked: []string{serial}}, false},
		"CA replaced":                 {Credentials{Chain: chain}, governance.Trust{CAs: otherCAs}, false},
		"CA withdrawn":                {Credentials{Chain: chain}, governance.Trust{}, false},
	} {
		for _, node := range []string{"a1", "a2"} {
			t.Run(name+" on "+node, func(t *testing.T) {
				n := openNetwork()
				n.trust(governance.Trust{CAs: cas})
				token, guard := obtain(t, n.start(t, "a1", annBefore, ""), tc.given, time.Hour), n.start(t, node, annBefore, "")
				connected, err := guard.Login(t.Context(), token)
				must(t, err)
				n.trust(tc.trust)
				if _, err := guard.Login(t.Context(), token); (err == nil) != tc.admitted || (connected.Err() == nil) != tc.admitted {
					t.Errorf("a new log-in got %v and the old one %v, want admitted: %v", err, connected.Err(), tc.admitted)
				}
			})
		}
	}
}

func TestAnAnonymousCallersTokenHasNoUser(t *testing.T) {
	guard := openNetwork().start(t, "a1", "", "topic read lobby\nuser anonymous\ntopic read cellar")
	holder, err := guard.Login(t.Context(), obtain(t, guard, Credentials{}, time.Hour))
	must(t, err)
	if holder.User != "" || !holder.MayRead("lobby") {
		t.Errorf("it is the user %q, and may read the lobby: %v", holder.User, holder.MayRead("lobby"))
	}
}

func TestAnOpenNodeWithoutFilesTakesAnyPassword(t *testing.T) {
	n := openNetwork()
	guard := n.start(t, "a1", "", "")
	lookalike := Credentials{User: "ann", Password: []byte("eyJhbGciOiJIUzI1NiJ9.e30.c2ln")}
	for name, tc := range map[string]struct {
		given   Credentials
		limited bool
	}{
		"shaped like a token":    {lookalike, false},
		"an expired token":       {obtain(t, guard, Credentials{}, -time.Minute), false},
		"a valid token":          {obtain(t, guard, Credentials{}, time.Hour), true},
		"another member's token": {obtain(t, n.start(t, "b1", "", ""), Credentials{}, time.Hour), true},
	} {
		t.Run(name, func(t *testing.T) {
			caller, err := guard.Login(t.Context(), tc.given)
			must(t, err)
			if caller.Member != "acme" || !caller.MayRead("lobby") || caller.MayRead("cellar") == tc.limited {
				t.Errorf("a client of %s may read the lobby: %v, the cellar: %v", caller.Member, caller.MayRead("lobby"), caller.MayRead("cellar"))
			}
		})
	}
	for name, strict := range map[string]*Guard{"passwords": n.start(t, "a1", annBefore, ""), "an ACL": n.start(t, "a1", "", "pattern #")} {
		if _, err := strict.Login(t.Context(), lookalike); err == nil {
			t.Errorf("a node with %s took a bad token", name)
		}
	}
}
