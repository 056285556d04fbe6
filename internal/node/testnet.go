package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
)

// Ports are the first ports of a network on one machine. Node i listens on each plus i.
type Ports struct{ MQTT, HTTP, P2P int }

// DefaultPorts are those of dev and testnet.
var DefaultPorts = Ports{MQTT: 1883, HTTP: 8080, P2P: 26656}

const (
	maxPort         = 65535
	maxTestnetNodes = 100
)

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func testnetNode(i int) string { return fmt.Sprintf("node%d", i) }

// SetPorts makes c listen as node i of a network on one machine.
func (c *Config) SetPorts(first Ports, i int) {
	c.MQTT.Listen, c.HTTP.Listen, c.P2P.Listen = loopback(first.MQTT+i), loopback(first.HTTP+i), loopback(first.P2P+i)
}

func (p Ports) check(nodes int) error {
	flags, firsts := []string{"--mqtt-port", "--http-port", "--p2p-port"}, []int{p.MQTT, p.HTTP, p.P2P}
	for i, first := range firsts {
		if first < 1 || first > maxPort-nodes+1 {
			return fmt.Errorf("%s is %d: with %d nodes, choose from 1 to %d", flags[i], first, nodes, maxPort-nodes+1)
		}
		for j, other := range firsts[:i] {
			if max(first-other, other-first) < nodes {
				return fmt.Errorf("%s %d and %s %d overlap, since each of the %d nodes takes the next port: move one", flags[j], other, flags[i], first, nodes)
			}
		}
	}
	return nil
}

// ContractFile is a contract's source and where it came from.
type ContractFile struct {
	Name   string
	Source []byte
}

// ReadContracts reads contract files.
func ReadContracts(paths []string) ([]ContractFile, error) {
	files := make([]ContractFile, len(paths))
	for i, path := range paths {
		source, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the contract: %w", err)
		}
		files[i] = ContractFile{Name: path, Source: source}
	}
	return files, nil
}

// Testnet describes an open network on one machine, in which node i is the validator of member org<i>.
type Testnet struct {
	Dir       string
	Nodes     int
	Ports     Ports
	Contracts []ContractFile
	// Unless empty, every node gets a copy of these files, and then requires them.
	PasswordFile, ACLFile string
}

// HomeDir returns the home directory of node i.
func (t Testnet) HomeDir(i int) string { return filepath.Join(t.Dir, testnetNode(i)) }

// GenesisPath returns where the network's genesis file is.
func (t Testnet) GenesisPath() string { return filepath.Join(t.Dir, genesisFile) }

// Exists reports whether the directory holds a network.
func (t Testnet) Exists() bool {
	_, err := os.Stat(t.GenesisPath())
	return err == nil
}

// Write makes the keys and writes the genesis file and each node's home. It never touches an existing network.
func (t Testnet) Write() error {
	if t.Nodes < 1 || t.Nodes > maxTestnetNodes {
		return fmt.Errorf("--nodes is %d: choose from 1 to %d (4 is the fewest that tolerates a failure)", t.Nodes, maxTestnetNodes)
	}
	genesis := &ledger.Genesis{Format: ledger.Format, Rules: contracts.RulesVersion, Time: time.Now().UTC().Truncate(time.Second), Open: true}
	config := DefaultConfig()
	config.P2P.Peers = map[string]string{}
	for i := range t.Nodes {
		if _, err := os.Stat(filepath.Join(t.HomeDir(i), dataDir)); err == nil || t.Exists() {
			return fmt.Errorf("%s already holds a network: choose another --dir, or delete it to start afresh", t.Dir)
		}
		member := fmt.Sprintf("org%d", i)
		genesis.Members = append(genesis.Members, ledger.Member{Name: member})
		genesis.Nodes = append(genesis.Nodes, ledger.Node{Name: testnetNode(i), Member: member, Validator: true})
		config.P2P.Peers[testnetNode(i)] = loopback(t.Ports.P2P + i)
	}
	if err := errors.Join(t.Ports.check(t.Nodes), AddContracts(genesis, t.Contracts), t.checkAccessFiles()); err != nil {
		return err
	}
	for i := range t.Nodes {
		config.SetPorts(t.Ports, i)
		if err := t.copyAccessFiles(t.HomeDir(i), &config); err != nil {
			return err
		}
		if err := writeHome(t.HomeDir(i), config, &genesis.Members[i], &genesis.Nodes[i]); err != nil {
			return err
		}
	}
	data, err := genesis.JSON()
	for i := 0; i < t.Nodes && err == nil; i++ {
		err = writeSynced(filepath.Join(t.HomeDir(i), genesisFile), data, 0o644)
	}
	if err != nil {
		return err
	}
	// This comes last, so an interrupted attempt does not count as a network and can be repeated.
	return writeSynced(t.GenesisPath(), data, 0o644)
}

// AddContracts puts contracts in force from a network's first block.
func AddContracts(genesis *ledger.Genesis, files []ContractFile) error {
	for _, file := range files {
		if _, err := contracts.Parse(file.Name, file.Source); err != nil {
			return err
		}
		genesis.Contracts = append(genesis.Contracts, string(file.Source))
		if _, err := governance.Found(genesis); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

// writeHome writes a node's configuration and new keys, and notes the public keys in member and self.
func writeHome(dir string, config Config, member *ledger.Member, self *ledger.Node) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if member.Key, err = writeNewKey(filepath.Join(dir, memberKeyFile)); err != nil {
		return err
	}
	if self.Key, err = writeNewKey(filepath.Join(dir, nodeKeyFile)); err != nil {
		return err
	}
	return WriteConfig(dir, config)
}

// OpenHomes reads the homes of an existing network. Each of t's ports and access files that is set overrides their own.
func (t Testnet) OpenHomes() ([]*Home, error) {
	genesis, err := ReadGenesis(t.GenesisPath())
	if err != nil {
		return nil, err
	}
	homes := make([]*Home, len(genesis.Nodes))
	for i := range homes {
		if homes[i], err = OpenHome(t.HomeDir(i)); err != nil {
			return nil, err
		}
		c := &homes[i].Config
		if err := t.useAccessFiles(c); err != nil {
			return nil, err
		}
		for listen, first := range map[*string]int{&c.MQTT.Listen: t.Ports.MQTT, &c.HTTP.Listen: t.Ports.HTTP, &c.P2P.Listen: t.Ports.P2P} {
			if first != 0 {
				*listen = loopback(first + i)
			}
		}
		for j := 0; j < len(homes) && t.Ports.P2P != 0 && c.P2P.Peers != nil; j++ {
			c.P2P.Peers[testnetNode(j)] = loopback(t.Ports.P2P + j)
		}
	}
	return homes, nil
}
