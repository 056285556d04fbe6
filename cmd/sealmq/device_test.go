package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger"
)

func TestDeviceAgreesWithTheOpenSSLRecipe(t *testing.T) {
	page, err := os.ReadFile("../../docs/devices.md")
	must(t, err)
	recipes := regexp.MustCompile("```sh\n([^`]*openssl [^`]*)```").FindAllStringSubmatch(string(page), -1)
	if len(recipes) != 2 {
		t.Fatalf("the page has %d recipes, want one for the key and one for the signature", len(recipes))
	}
	s := newSite(t)
	succeeds(t, s.args("testnet", "--nodes", "1")...)
	in := func(name string) string { return filepath.Join(s.dir, name) }
	text, err := os.ReadFile(in("genesis.json"))
	must(t, err)
	genesis, err := ledger.ParseGenesis(text)
	must(t, err)

	runInstalled(t, s.dir, "openssl", "version")
	public := runInstalled(t, s.dir, "sh", "-ec", recipes[0][1])
	if got := succeeds(t, "device", "key", "--show", in("truck-7.sign")); got != public+"\n" {
		t.Errorf("the public key is %q, and by the recipe %q", got, public)
	}
	sign := []string{"device", "sign", "--genesis", in("genesis.json"), "--key", in("truck-7.sign"), "--member", "acme", "-i", "truck-7", "-t", "acme/temp", "--counter", "17"}
	for _, test := range []struct {
		name, payload, retain string
		args                  []string
	}{
		{"text", "4.2", "false", []string{"-m", "4.2"}},
		{"binary", "\xef\xbb\xbf\x00\xff\r\n", "false", []string{"-f", in("payload")}},
		{"empty and retained", "", "true", []string{"-m", "", "-r"}},
	} {
		must(t, os.WriteFile(in("payload"), []byte(test.payload), 0o600))
		recipe := "counter=17 chain_id=" + genesis.ChainID() + "\n" + strings.Replace(recipes[1][1], "false", test.retain, 1)
		if got, want := succeeds(t, append(sign, test.args...)...), runInstalled(t, s.dir, "sh", "-ec", recipe); got != want {
			t.Errorf("%s: got %q, and by the recipe %q", test.name, got, want)
		}
	}
	assertSays(t, fails(t, sign...), "--message")
	assertSays(t, fails(t, append(sign, "-m", "1", "-t", "acme/#")...), "wildcards")
	assertSays(t, fails(t, append(sign, "-m", "1", "-t", "acme/a\nb")...), "--topic")
	assertSays(t, fails(t, append(sign, "-m", "1", "-i", "a\nb")...), "--device")
}

func TestDeviceKeyIsNeverReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "truck-7.sign")
	made := succeeds(t, "device", "key", path)
	assertSays(t, fails(t, "device", "key", path), "never overwritten")
	assertSays(t, made, "--device ID="+succeeds(t, "device", "key", "--show", path))
}
