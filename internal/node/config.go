package node

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/pelletier/go-toml/v2"
	"go.uber.org/zap/zapcore"

	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
)

// Config is a node's configuration file.
type Config struct {
	LogLevel zapcore.Level `toml:"log_level"`
	// These files, and those of TLS, are taken from the home directory unless their paths are absolute.
	PasswordFile string `toml:"password_file"`
	ACLFile      string `toml:"acl_file"`
	TLS          struct {
		CertFile                 string `toml:"cert_file"`
		KeyFile                  string `toml:"key_file"`
		RequireClientCertificate bool   `toml:"require_client_certificate"`
	} `toml:"tls"`
	MQTT struct {
		Listen         string `toml:"listen"`
		PlainListen    string `toml:"plain_listen"`
		MaxPacketBytes int    `toml:"max_packet_bytes"`
		MaxConnections int    `toml:"max_connections"`
		MaxKeepAlive   uint16 `toml:"max_keep_alive"`
	} `toml:"mqtt"`
	HTTP struct {
		Listen string `toml:"listen"`
	} `toml:"http"`
	P2P struct {
		Listen string            `toml:"listen"`
		Peers  map[string]string `toml:"peers"`
	} `toml:"p2p"`
}

// DefaultConfig returns the settings that hold where a file says nothing.
func DefaultConfig() Config {
	var c Config
	c.SetPorts(DefaultPorts, 0)
	c.MQTT.MaxPacketBytes, c.MQTT.MaxConnections = 1<<20, 100_000
	return c
}

var configTemplate = template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(`# One sealmq node. Restart it after a change.

log_level = "{{.LogLevel}}" # debug, info, warn or error

# Who may connect and what they may do, in Mosquitto's formats. Paths are from this directory.
# A change to these files, or to the certificate, needs no restart.
password_file = {{quote .PasswordFile}}
acl_file = {{quote .ACLFile}}

[tls] # with a certificate, mqtt.listen and http.listen speak TLS alone
cert_file = {{quote .TLS.CertFile}}
key_file = {{quote .TLS.KeyFile}}
require_client_certificate = {{.TLS.RequireClientCertificate}}

[mqtt]
listen = "{{.MQTT.Listen}}"
plain_listen = "{{.MQTT.PlainListen}}" # a second address, which never speaks TLS
max_packet_bytes = {{.MQTT.MaxPacketBytes}} # a larger packet closes its connection; up to 8388608
max_connections = {{.MQTT.MaxConnections}}
max_keep_alive = {{.MQTT.MaxKeepAlive}} # seconds, imposed on MQTT 5 clients; 0 lets each choose

[http] # JSON-RPC at /rpc, MQTT over WebSocket at /mqtt, and /healthz
listen = "{{.HTTP.Listen}}"

[p2p] # consensus with the other nodes
listen = "{{.P2P.Listen}}"

[p2p.peers] # where to reach the nodes of genesis.json
{{range $name, $address := .P2P.Peers}}{{$name}} = "{{$address}}"
{{end}}`))

// WriteConfig writes the configuration file of the home directory dir.
func WriteConfig(dir string, c Config) error {
	var text bytes.Buffer
	if err := configTemplate.Execute(&text, c); err != nil {
		return err
	}
	return writeSynced(filepath.Join(dir, configFile), text.Bytes(), 0o644)
}

func readConfig(path string, genesis *ledger.Genesis) (Config, error) {
	c := DefaultConfig()
	data, err := textfile.Read(path)
	if err != nil {
		return c, err
	}
	err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&c)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return c, fmt.Errorf("%s:%d: unknown key %q: correct or remove it (docs/configuration.md lists the keys)",
			path, line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := fault.Position()
		return c, fmt.Errorf("%s:%d: not a valid setting:\n%s", path, line, fault.String())
	}
	if err == nil {
		err = c.check(genesis)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

const minPacketBytes = 1 << 10

func (c *Config) check(genesis *ledger.Genesis) error {
	if size := c.MQTT.MaxPacketBytes; size < minPacketBytes || size > ledger.MaxMessageBytes {
		return fmt.Errorf("mqtt.max_packet_bytes is %d: choose from %d to %d", size, minPacketBytes, ledger.MaxMessageBytes)
	}
	if c.MQTT.MaxConnections < 1 {
		return errors.New("mqtt.max_connections must be at least 1")
	}
	if (c.TLS.CertFile == "") != (c.TLS.KeyFile == "") {
		return errors.New("tls.cert_file and tls.key_file go together: give both or neither")
	}
	if c.TLS.RequireClientCertificate && c.TLS.CertFile == "" {
		return errors.New("tls.require_client_certificate needs TLS: give tls.cert_file and tls.key_file")
	}
	if len(c.P2P.Peers) == 0 && len(genesis.Nodes) > 1 && !slices.ContainsFunc(genesis.Nodes, func(n ledger.Node) bool { return n.Address != "" }) {
		return fmt.Errorf("p2p.peers is missing or empty: give the address of each node of %s", genesisFile)
	}
	addresses := map[string]string{"mqtt.listen": c.MQTT.Listen, "http.listen": c.HTTP.Listen, "p2p.listen": c.P2P.Listen}
	if c.MQTT.PlainListen != "" {
		addresses["mqtt.plain_listen"] = c.MQTT.PlainListen
	}
	for name, address := range c.P2P.Peers {
		addresses["p2p.peers."+name] = address
	}
	for key, address := range addresses {
		_, port, err := net.SplitHostPort(address)
		if number, _ := strconv.ParseUint(port, 10, 32); err != nil || number < 1 || number > maxPort {
			return fmt.Errorf("%s is %q: write a host and a port, as in \"127.0.0.1:1883\"", key, address)
		}
	}
	return nil
}
