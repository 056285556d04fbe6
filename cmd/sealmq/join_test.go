package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/node"
)

// does runs a command that must succeed, and returns its standard output.
func does(t *testing.T, args ...string) string {
	t.Helper()
	out, _ := holds(t, args...)
	return out
}

// foundTwo makes the homes acme and bolt and their genesis.json in a new working directory, and returns the fingerprint.
func foundTwo(t *testing.T) string {
	t.Chdir(t.TempDir())
	for _, name := range []string{"acme", "bolt"} {
		does(t, "init", "--home", name, "--name", name, "--address", name+".example:26000")
	}
	return fingerprintLine.FindStringSubmatch(does(t, "genesis", "acme/card.json", "bolt/card.json"))[1]
}

func TestJoin(t *testing.T) {
	fingerprint := foundTwo(t)
	join := []string{"join", "genesis.json", "--home", "acme"}
	doesNotHold(t, "all 64 digits", join...)
	doesNotHold(t, "all 64 digits", append(join, "--fingerprint", fingerprint[:40])...)
	doesNotHold(t, "does not have that fingerprint", append(join, "--fingerprint", strings.Repeat("0", 64))...)
	join = append(join, "--fingerprint", strings.ToUpper(fingerprint[:8]+" "+fingerprint[8:]))
	doesNotHold(t, "sealmq init", append(join, "--home", "nowhere")...)
	doesNotHold(t, "mqtt.listen", append(join, "--mqtt-listen", "1883")...)

	must(t, os.Remove("acme/member.key")) // no node needs it
	assertSays(t, does(t, join...), "your card unchanged", "fewer than 4 validators")
	home, err := node.OpenHome("acme")
	must(t, err)
	if home.Self.Name != "acme-1" || home.Config.P2P.Listen != ":26000" || home.Genesis.Open {
		t.Errorf("got %+v with %+v", home.Self, home.Config)
	}
	doesNotHold(t, "has joined a network", join...)
	doesNotHold(t, "has joined a network", "init", "--home", "acme", "--name", "acme", "--address", "a:1")
	doesNotHold(t, "genesis.json exists", "genesis", "acme/card.json")

	replaceIn(t, "genesis.json", "bolt.example", "other.example") // the fingerprint leaves addresses out
	doesNotHold(t, "your card says", append(join, "--home", "bolt")...)
}

func TestJoinByAct(t *testing.T) {
	fingerprint := foundTwo(t)
	for name, says := range map[string]string{"acme-1": "a key that is not yours", "acme-2": "leaves out acme-2"} {
		does(t, "init", "node", "--home", name, "--name", "acme", "--node", name, "--address", "127.0.0.1:26001", "--member-key", "acme/member.key")
		join := []string{"join", "genesis.json", "--home", name, "--fingerprint", fingerprint}
		doesNotHold(t, says, join...)
		does(t, append(join, "--by-act")...)
		home, err := node.OpenHome(name)
		must(t, err)
		if home.Self.Name != name || home.Self.Member != "acme" || home.Config.P2P.Listen != "127.0.0.1:26001" {
			t.Errorf("got %+v with %+v", home.Self, home.Config)
		}
	}
	must(t, os.Rename("acme-1/card.json", "acme-2/card.json"))
	doesNotHold(t, "is not the card of the key", "start", "--home", "acme-2")
	doesNotHold(t, "no such file", "init", "node", "--home", "x", "--name", "acme", "--node", "x", "--address", "a:1", "--member-key", "typo.key")
}

func TestInitAgainKeepsTheKeys(t *testing.T) {
	foundTwo(t)
	before, err := os.ReadFile("acme/card.json")
	must(t, err)
	does(t, "init", "--home", "acme", "--name", "acme", "--address", "acme.example:26000")
	if after, err := os.ReadFile("acme/card.json"); err != nil || string(after) != string(before) {
		t.Errorf("the card changed from %s to %s (%v)", before, after, err)
	}
}

func TestFoundingWithAnOfflineKey(t *testing.T) {
	t.Chdir(t.TempDir())
	public := strings.TrimSpace(does(t, "init", "key", "safe.key"))
	does(t, "init", "--home", "server", "--name", "acme", "--address", "acme.example:1", "--member-public-key", public)
	if keys, _ := filepath.Glob("server/*.key"); len(keys) != 1 {
		t.Errorf("the server has the keys %q, want the node's alone", keys)
	}
	doesNotHold(t, "sealmq init sign", "genesis", "server/card.json")
	doesNotHold(t, "the key that the card was made for", "init", "sign", "server/card.json", "--key", "server/node.key")
	does(t, "init", "sign", "server/card.json", "--key", "safe.key")
	assertSays(t, does(t, "genesis", "server/card.json", "--contract", writeContract(t, positiveContract)), public, "  | name: meters\n")
}
