package founding

import (
	"crypto/ed25519"
	"crypto/sha256"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refuses(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want an error with %q", err, says)
	}
}

func keyOf(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func publicOf(name string) ledger.PublicKey { return ledger.PublicKeyOf(keyOf(name)) }

func signed(t *testing.T, c Card, memberKey, nodeKey string) *Card {
	c.MemberKey = publicOf(memberKey)
	c.SignAsNode(keyOf(nodeKey))
	must(t, c.SignAsMember(keyOf(memberKey)))
	return &c
}

func cardOf(t *testing.T, name string) *Card {
	return signed(t, Card{Member: name, Node: name + "-1", Address: name + ".example:26656", Validator: true}, name, name+"-1")
}

func reread(t *testing.T, c *Card) (*Card, error) {
	data, err := c.JSON()
	must(t, err)
	path := filepath.Join(t.TempDir(), "card.json")
	must(t, os.WriteFile(path, data, 0o644))
	return ReadCard(path)
}

func TestACardCannotBeChanged(t *testing.T) {
	if got, err := reread(t, cardOf(t, "acme")); err != nil || !reflect.DeepEqual(got, cardOf(t, "acme")) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for name, change := range map[string]func(*Card){
		"member":            func(c *Card) { c.Member = "bolt" },
		"node":              func(c *Card) { c.Node = "acme-2" },
		"address":           func(c *Card) { c.Address = "other.example:26656" },
		"role":              func(c *Card) { c.Validator = false },
		"no node signature": func(c *Card) { c.NodeSignature = nil },
		"another's node key": func(c *Card) {
			c.NodeKey = publicOf("bolt-1")
			must(t, c.SignAsMember(keyOf("acme")))
		},
		"another's member key": func(c *Card) {
			c.MemberKey = publicOf("bolt")
			c.SignAsNode(keyOf("acme-1"))
		},
		"taken over by another member": func(c *Card) {
			c.MemberKey = publicOf("bolt")
			must(t, c.SignAsMember(keyOf("bolt")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			card := cardOf(t, "acme")
			change(card)
			_, err := reread(t, card)
			refuses(t, err, "does not match its signatures")
		})
	}
}

func TestAddresses(t *testing.T) {
	for address, good := range map[string]bool{
		"node.acme.example:26656": true, "10.0.0.1:1": true, "[2001:db8::1]:65535": true,
		"acme.example": false, ":26656": false, "0.0.0.0:26656": false, "[::]:1": false, "a:0": false, "a:65536": false,
		"tcp://a:1": false, "a b:1": false, "a\x1b:1": false, strings.Repeat("a", 254) + ":1": false,
	} {
		if err := (&Card{Member: "a", Node: "b", Address: address}).CheckForm(); good != (err == nil) {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

func TestAssemble(t *testing.T) {
	now := time.Now()
	spare := Card{Member: "acme", Node: "spare", Address: "spare.example:1"}
	acme, bolt, follower := cardOf(t, "acme"), cardOf(t, "bolt"), signed(t, spare, "acme", "spare")
	one, err := Assemble([]*Card{acme, bolt, follower}, now)
	must(t, err)
	other, err := Assemble([]*Card{follower, bolt, acme}, now)
	must(t, err)
	if one.Hash() != other.Hash() || one.Open || len(one.Members) != 2 || len(one.Nodes) != 3 || one.Validators() != 2 {
		t.Errorf("got %+v and %+v", one, other)
	}

	unsigned, voting, crowded := *bolt, spare, *bolt
	unsigned.MemberSignature, voting.Validator, crowded.Address = nil, true, acme.Address
	for says, card := range map[string]*Card{
		"two cards are for the node acme-1":         acme,
		"lacks the member's signature":              &unsigned,
		"different member keys":                     signed(t, spare, "other", "spare"),
		"two validators":                            signed(t, voting, "acme", "spare"),
		"the same address":                          &crowded,
		"member acme and member bolt have the same": signed(t, *bolt, "acme", "bolt-1"),
		"node acme-1 and node bolt-1 have the same": signed(t, *bolt, "bolt", "acme-1"),
	} {
		_, err := Assemble([]*Card{acme, card}, now)
		refuses(t, err, says)
	}
}

func TestAFounderNoticesChangesToItsCard(t *testing.T) {
	acme := cardOf(t, "acme")
	for says, change := range map[string]func(*ledger.Genesis){
		"does not have this node's key": func(g *ledger.Genesis) { g.Nodes[0].Key = publicOf("other") },
		"approve in your name":          func(g *ledger.Genesis) { g.Members[0].Key = publicOf("other") },
		"a follower of acme":            func(g *ledger.Genesis) { g.Nodes[0].Validator = false },
		"a validator of bolt":           func(g *ledger.Genesis) { g.Nodes[0].Member = "bolt" },
		"other.example":                 func(g *ledger.Genesis) { g.Nodes[0].Address = "other.example:1" },
	} {
		genesis, err := Assemble([]*Card{acme, cardOf(t, "bolt")}, time.Now())
		must(t, err)
		must(t, acme.CheckFounder(genesis))
		change(genesis)
		refuses(t, acme.CheckFounder(genesis), says)
	}
}
