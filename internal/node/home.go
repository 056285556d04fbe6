package node

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sealmq/sealmq/internal/consensus/durable"
	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
)

// The files of a node's home directory.
const (
	configFile    = "config.toml"
	genesisFile   = "genesis.json"
	nodeKeyFile   = "node.key"
	memberKeyFile = "member.key"
	dataDir       = "data"
)

// Home is what a node reads from its home directory.
type Home struct {
	Dir     string
	Config  Config
	Genesis *ledger.Genesis
	Self    ledger.Node
	key     ed25519.PrivateKey
}

// OpenHome reads and checks a node's configuration, genesis file and key.
func OpenHome(dir string) (*Home, error) {
	h := &Home{Dir: dir}
	path := filepath.Join(dir, configFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a node's home, as it has no %s: make a network with \"sealmq testnet --dir D\" and give D/node0", dir, configFile)
	}
	var err error
	if h.Genesis, err = ReadGenesis(filepath.Join(dir, genesisFile)); err != nil {
		return nil, err
	}
	if h.Config, err = readConfig(path, h.Genesis); err != nil {
		return nil, err
	}
	if h.key, err = readKey(filepath.Join(dir, nodeKeyFile)); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(h.Genesis.Nodes, func(n ledger.Node) bool { return n.Key == ledger.PublicKeyOf(h.key) })
	if i < 0 {
		return nil, fmt.Errorf("%s: no node of %s has the key in %s: one of the two files is from another network", dir, genesisFile, nodeKeyFile)
	}
	h.Self = h.Genesis.Nodes[i]
	return h, nil
}

// ReadGenesis reads and checks a genesis file.
func ReadGenesis(path string) (*ledger.Genesis, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	genesis, err := ledger.ParseGenesis(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a usable genesis file: %w", path, err)
	}
	return genesis, nil
}

func readKey(path string) (ed25519.PrivateKey, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 private key in PEM form: restore it from a backup", path)
}

// writeNewKey makes a key that only its owner can read, and returns the public half.
func writeNewKey(path string) (ledger.PublicKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return ledger.PublicKey{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return ledger.PublicKey{}, err
	}
	return ledger.PublicKeyOf(key), writeSynced(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600)
}

// writeSynced writes a file that must outlast a power cut, as the ledger that depends on it will.
func writeSynced(path string, data []byte, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close(), durable.SyncDir(filepath.Dir(path)))
}
