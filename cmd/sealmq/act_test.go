package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/tests/testnet"
)

func TestShowLeavesNothingOutAndIsInert(t *testing.T) {
	type terms = governance.Terms
	const steer = "\x1b[2J\u202e\r\nnetwork  forged"
	key, other := ledger.PublicKey{0xaa}, ledger.PublicKey{0xbb}
	for _, tc := range []struct {
		terms terms
		says  []string
	}{
		{terms{Kind: governance.AddMember, Member: "echo", Key: key, Node: "n1", NodeKey: other, Address: "a:1" + steer, Validator: true},
			[]string{"echo", keyText(key), "n1", keyText(other), "a:1", "validator"}},
		{terms{Kind: governance.RemoveMember, Member: "echo"}, []string{"Remove the member echo"}},
		{terms{Kind: governance.RotateMemberKey, Member: "echo", Key: key}, []string{"key of echo", keyText(key)}},
		{terms{Kind: governance.AddNode, Member: "echo", Node: "n1", NodeKey: key, Address: "a:1"}, []string{"n1 for echo", keyText(key), "a:1", "follower"}},
		{terms{Kind: governance.RemoveNode, Node: "n1"}, []string{"Remove the node n1"}},
		{terms{Kind: governance.SetValidator, Node: "n1"}, []string{"n1 a follower"}},
		{terms{Kind: governance.ReplaceNodeKey, Node: "n1", NodeKey: key, Address: "a:1"}, []string{"the node n1", keyText(key), "a:1"}},
		{terms{Kind: governance.SetHosts, Member: "echo", Hosts: []string{"n1", "n2"}}, []string{"for echo", "n1", "n2"}},
		{terms{Kind: governance.AssignNamespace, Member: "echo", Topics: "fleet" + steer}, []string{"echo the owner", "fleet"}},
		{terms{Kind: governance.Grant, Member: "echo", Topics: "a/#", Access: governance.Write}, []string{`echo publish on "a/#"`}},
		{terms{Kind: governance.Grant, Member: "echo", Topics: "a/#", Access: steer}, []string{"unknown access", "forged"}},
		{terms{Kind: governance.Revoke, Member: "echo", Topics: "a/#"}, []string{`to echo on "a/#"`}},
		{terms{Kind: governance.AdoptContract, Contract: "c1", Source: "first" + steer}, []string{"contract c1", "| first", "| network  forged"}},
		{terms{Kind: governance.RetireContract, Contract: "c1"}, []string{"Retire the contract c1"}},
		{terms{Kind: governance.SetQuota, Member: "echo", Quota: governance.Quota{Messages: 1, Bytes: 2, ClientMessages: 3, ClientBytes: 4}},
			[]string{"echo publish 1 messages and 2 bytes", "client 3 messages and 4 bytes"}},
		{terms{Kind: governance.SetTrust, Member: "echo", Trust: governance.Trust{
			CAs: "ca" + steer, Revoked: []string{"1f" + steer}, Issuer: "iss" + steer, Audience: "aud" + steer, Keys: "jwks" + steer,
		}}, []string{"of echo", "| ca", "number: 1f", "issuer: iss", "audience: aud", "| jwks"}},
		{terms{Kind: governance.SetDevices, Member: "echo", Devices: []governance.Device{{ID: "d1" + steer, Key: key}, {ID: "d2"}}},
			[]string{"of echo", "d1", keyText(key), `"d2" no longer`}},
		{terms{Kind: governance.StartRules, Rules: 7}, []string{"version 7"}},
	} {
		t.Run(string(tc.terms.Kind), func(t *testing.T) {
			act := &governance.Act{ChainID: "chain" + steer, Replaces: 41, Expires: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Terms: tc.terms}
			var out strings.Builder
			showAct(&out, act)
			assertSays(t, out.String(), append(tc.says, "chain", "41 earlier", "2030-01-02T03:04:05Z", act.Digest().String())...)
			if strings.ContainsAny(out.String(), "\x1b\u202e\r") || strings.Contains(out.String(), "\nnetwork  forged") {
				t.Errorf("the act steers the terminal: %q", out.String())
			}
		})
	}
}

// TestActs has the kinds and mistakes that docs/consortium.md does not walk through.
func TestActs(t *testing.T) {
	s := newSite(t)
	succeeds(t, s.args("testnet", "--nodes", "2", "--contract", writeContract(t, positiveContract))...)
	for _, n := range []*testnet.Process{testnet.Exec(t, "start", "--home", s.home(0)), testnet.Exec(t, "start", "--home", s.home(1))} {
		n.WaitFor(t, nodeIsUp)
	}
	t.Chdir(t.TempDir())
	online := func(line string) []string { return append(strings.Fields(line), "--rpc", s.url(0)) }
	approve := func(t *testing.T, file string, i int) {
		does(t, "act", "approve", file, "--yes", "--key", filepath.Join(s.home(i), "member.key"), "--as", []string{"org0", "org1"}[i])
	}
	enact := func(t *testing.T, proposal string) string {
		t.Helper()
		shown := does(t, online("act propose "+proposal+" --out next.act")...)
		approve(t, "next.act", 0)
		approve(t, "next.act", 1)
		does(t, online("act submit next.act")...)
		must(t, os.Remove("next.act"))
		return shown
	}
	assertSays(t, does(t, online("act list")...), "No act")

	t.Run("copies", func(t *testing.T) {
		does(t, online("act propose assign-namespace --namespace fleet --member org0 --out a.act")...)
		doesNotHold(t, "a.act exists", online("act propose retire-contract --contract meters --out a.act")...)
		data, err := os.ReadFile("a.act")
		must(t, err)
		must(t, os.WriteFile("b.act", data, 0o644))
		doesNotHold(t, "--as", "act", "approve", "a.act", "--key", filepath.Join(s.home(0), "member.key"))
		approve(t, "a.act", 0)
		approve(t, "b.act", 1)
		assertSays(t, does(t, "act", "show", "a.act"), `["org0"]`, "Add --rpc")
		doesNotHold(t, "needs the approval of org0 and 2 of the 2 members, and has that of org0", online("act submit a.act")...)
		replaceIn(t, "b.act", "fleet", "plant")
		assertSays(t, does(t, online("act show b.act")...), `["org1"] do not count`)
		doesNotHold(t, "not copies of one act", online("act submit a.act b.act")...)
		replaceIn(t, "b.act", "plant", "fleet")
		assertSays(t, does(t, online("act submit a.act b.act")...), "took effect at index 2")
		doesNotHold(t, "has taken effect already", online("act submit a.act b.act")...)
	})
	t.Run("what is not named stays", func(t *testing.T) {
		enact(t, "set-quota --member org1 --messages 10 --bytes 20")
		assertSays(t, enact(t, "set-quota --member org1 --bytes 0 --client-bytes 5"), "10 messages and unlimited bytes a second, and each client unlimited messages and 5 bytes")
		does(t, "cert", "ca", "--member", "org0")
		public, _, err := ed25519.GenerateKey(nil)
		must(t, err)
		must(t, os.WriteFile("jwks", []byte(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"`+base64.RawURLEncoding.EncodeToString(public)+`"}]}`), 0o644))
		enact(t, "set-trust --member org0 --ca ca.crt --revoke 0A:1B --issuer idp --audience sealmq:org0 --jwks jwks")
		assertSays(t, enact(t, "set-trust --member org0 --revoke ff"), "O=org0", "number: a1b", "number: ff", "issuer: idp", "Ed25519")
		if shown := enact(t, "set-trust --member org0 --no-ca --no-provider --unrevoke a1b"); strings.Contains(shown, "number: a1b") {
			t.Errorf("a1b is still revoked:\n%s", shown)
		} else {
			assertSays(t, shown, "CAs: none", "provider: none", "number: ff")
		}
	})
	t.Run("other kinds", func(t *testing.T) {
		does(t, "init", "node", "--name", "org0", "--node", "spare", "--address", "127.0.0.1:"+fmt.Sprint(s.ports.P2P+2), "--member-key", filepath.Join(s.home(0), "member.key"))
		for _, proposal := range []string{
			"grant --member org1 --topics fleet/+ --access readwrite", "revoke --member org1 --topics fleet/+", "set-hosts --member org1 --host node0",
			"set-devices --member org0 --device a=b=" + strings.Repeat("1", 64), "set-devices --member org0 --withdraw a=b",
			"retire-contract --contract meters", "add-node card.json", "remove-node --node spare", "set-validator --node node1 --follower",
		} {
			enact(t, proposal)
		}
		assertSays(t, does(t, online("charter")...), "also served by node0", "follower", "fleet/#", "certificates revoked: 1")
		assertSays(t, does(t, online("act list")...), "Retire the contract meters.", "Remove the node spare.")
	})
	t.Run("refusals", func(t *testing.T) {
		does(t, "init", "--home", "stranger", "--name", "org0", "--address", "a:1")
		for proposal, says := range map[string]string{
			"remove-member":                                       `"member" not set`,
			"remove-member --member nobody":                       "there is no member",
			"remove-node --node node1 --expires 0s":               "--expires",
			"add-node stranger/card.json":                         "does not have the member key of org0",
			"add-member":                                          "give the card",
			"add-member stranger/node.key":                        "is not a card",
			"rotate-member-key --member org0 --new-key 12":        "64 hexadecimal digits",
			"grant --member org1 --topics fleet/# --access admin": "use read, write or readwrite",
			"set-devices --member org0 --device truck":            "an equals sign",
			"set-trust --member org1 --ca ca.crt":                 "O=org1",
			"set-trust --member org1 --issuer idp":                "needs all of",
			"adopt-contract jwks":                                 "jwks:1",
			"start-rules":                                         "already",
			"dissolve":                                            "there is no act",
		} {
			doesNotHold(t, says, online("act propose "+proposal)...)
		}
	})
}
