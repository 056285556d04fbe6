package ledger

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func testGenesis() *Genesis {
	key := func(n byte) PublicKey { return PublicKeyOf(testKey(n)) }
	return &Genesis{
		Format: Format, Rules: 1, Time: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), Contracts: []string{"name: c\n"},
		Members: []Member{{"org0", key(1)}, {"org1", key(2)}},
		Nodes:   []Node{{"node0", "org0", key(3), true, ""}, {"node1", "org0", key(4), false, ""}},
	}
}

func genesisFile(t *testing.T) string {
	t.Helper()
	data, err := testGenesis().JSON()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestGenesisSurvivesAChangeOfLayout(t *testing.T) {
	want := testGenesis()
	got, err := ParseGenesis([]byte(strings.ReplaceAll(genesisFile(t), "\n", "\r\n\t")))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("parsed %+v, %v, want %+v", got, err, want)
	}
	if id := got.ChainID(); id != want.ChainID() || len(id) > 50 {
		t.Errorf("chain id = %q, want %q, of at most 50 characters", id, want.ChainID())
	}
}

func TestParseGenesisRefuses(t *testing.T) {
	keyOf := func(n byte) string { return Hash(PublicKeyOf(testKey(n))).String() }
	for _, tc := range []struct{ name, old, new, want string }{
		{"not JSON", `{`, `[`, "JSON"},
		{"a newer format", `"format": 1`, `"format": 2, "novelty": 1`, "has format 2"},
		{"an unknown key", `"open"`, `"opne"`, "opne"},
		{"a repeated key", `"rules": 1`, `"rules": 1, "rules": 2`, "duplicate"},
		{"a bad member name", `"org1"`, `"org 1"`, "not a valid name"},
		{"a bad node name", `"node1"`, `"-node"`, "not a valid name"},
		{"a member twice", `"org1"`, `"org0"`, "listed twice"},
		{"a node twice", `"node1"`, `"node0"`, "repeats"},
		{"a node's key twice", keyOf(4), keyOf(3), "repeats"},
		{"a short key", keyOf(4), "abcd", "64 hexadecimal digits"},
		{"an unknown member", `"member": "org0"`, `"member": "org9"`, "not a member"},
		{"two validators of one member", `"validator": false`, `"validator": true`, "two validators"},
		{"no validator", `"validator": true`, `"validator": false`, "no node is a validator"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := ParseGenesis([]byte(strings.Replace(genesisFile(t), tc.old, tc.new, 1)))
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("ParseGenesis: %v, want an error with %q", err, tc.want)
			}
		})
	}
}
