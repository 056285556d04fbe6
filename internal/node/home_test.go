package node

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/zap/zapcore"
	"golang.org/x/text/encoding/unicode"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHome writes a network of two nodes, which no test here starts, and returns the home of the second.
func newHome(t *testing.T) string {
	t.Helper()
	network := Testnet{Dir: t.TempDir(), Nodes: 2, Ports: DefaultPorts}
	must(t, network.Write())
	return network.HomeDir(1)
}

func edit(t *testing.T, path string, change func(string) string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(change(string(text))), 0o600))
}

func TestTestnetWritesAHome(t *testing.T) {
	dir := newHome(t)
	home, err := OpenHome(dir)
	must(t, err)
	want := DefaultConfig()
	want.MQTT.Listen, want.HTTP.Listen, want.P2P.Listen = "127.0.0.1:1884", "127.0.0.1:8081", "127.0.0.1:26657"
	want.P2P.Peers = map[string]string{"node0": "127.0.0.1:26656", "node1": "127.0.0.1:26657"}
	if !reflect.DeepEqual(home.Config, want) || home.Self.Name != "node1" || home.Self.Member != "org1" {
		t.Errorf("got %+v for %+v, want %+v", home.Config, home.Self, want)
	}
	for _, name := range []string{nodeKeyFile, memberKeyFile} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v, and only its owner may read it", name, info.Mode())
		}
	}
}

func TestOmittedKeysTakeTheirDefaults(t *testing.T) {
	dir := newHome(t)
	edit(t, filepath.Join(dir, configFile), func(string) string {
		return "log_level = 'warn'\nmqtt.max_keep_alive = 60\np2p.peers.node0 = 'localhost:1'\n"
	})
	home, err := OpenHome(dir)
	must(t, err)
	want := DefaultConfig()
	want.LogLevel, want.MQTT.MaxKeepAlive, want.P2P.Peers = zapcore.WarnLevel, 60, map[string]string{"node0": "localhost:1"}
	if !reflect.DeepEqual(home.Config, want) {
		t.Errorf("got %+v, want %+v", home.Config, want)
	}
}

func TestEmptyConfigIsRefused(t *testing.T) {
	dir := newHome(t)
	must(t, os.Truncate(filepath.Join(dir, configFile), 0))
	if _, err := OpenHome(dir); err == nil || !strings.Contains(err.Error(), "p2p.peers is missing") {
		t.Errorf("got %v, want an error about the peers", err)
	}
}

func TestHomeAsEditorsSaveIt(t *testing.T) {
	for name, change := range map[string]func(string) string{
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"no final newline": strings.TrimSpace,
		"byte-order mark":  func(s string) string { return "\ufeff" + s },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newHome(t)
			want, err := OpenHome(dir)
			must(t, err)
			for _, file := range []string{configFile, genesisFile, nodeKeyFile} {
				edit(t, filepath.Join(dir, file), change)
			}
			if got, err := OpenHome(dir); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, want)
			}
		})
	}
}

func TestBadHome(t *testing.T) {
	for _, tc := range []struct{ name, file, from, to, says string }{
		{"unknown key", configFile, "log_level", "loglevel", `config.toml:3: unknown key "loglevel"`},
		{"unknown table", configFile, "[http]", "[web]", `unknown key "web"`},
		{"key in the wrong table", configFile, "[mqtt]", "[mqtt]\nlog_level = 'info'", `unknown key "mqtt.log_level"`},
		{"key given twice", configFile, "[mqtt]", "[mqtt]\nmax_connections = 5", "max_connections"},
		{"missing quotes", configFile, `"info"`, "info", "config.toml:3"},
		{"unknown log level", configFile, `"info"`, `"loud"`, "loud"},
		{"text for a number", configFile, "= 1048576", `= "1 MiB"`, "max_packet_bytes"},
		{"packet limit too low", configFile, "= 1048576", "= 1023", "mqtt.max_packet_bytes is 1023"},
		{"packet limit too high", configFile, "= 1048576", "= 8388609", "mqtt.max_packet_bytes is 8388609"},
		{"no connections", configFile, "= 100000", "= 0", "mqtt.max_connections"},
		{"keep-alive too long", configFile, "max_keep_alive = 0", "max_keep_alive = 65536", "max_keep_alive"},
		{"port alone", configFile, "127.0.0.1:1884", "1884", `mqtt.listen is "1884"`},
		{"port too high", configFile, ":8081", ":80810", "http.listen"},
		{"URL for an address", configFile, "127.0.0.1:26656", "tcp://127.0.0.1:26656", "p2p.peers.node0"},
		{"genesis is not JSON", genesisFile, "{", "", "not a usable genesis file"},
		{"unknown field in genesis", genesisFile, `"open"`, `"opne"`, "opne"},
		{"later format of genesis", genesisFile, `"format": `, `"format": 9`, "this sealmq reads format"},
		{"key is not PEM", nodeKeyFile, "-----BEGIN", "", "not an Ed25519 private key"},
		{"damaged key", nodeKeyFile, "\nM", "\nA", "not an Ed25519 private key"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := newHome(t)
			edit(t, filepath.Join(dir, tc.file), func(s string) string { return strings.Replace(s, tc.from, tc.to, 1) })
			if _, err := OpenHome(dir); err == nil || !strings.Contains(err.Error(), tc.says) || !strings.Contains(err.Error(), tc.file) {
				t.Errorf("got %v, want an error with %q that names %s", err, tc.says, tc.file)
			}
		})
	}
}
