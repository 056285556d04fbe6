package node

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sealmq/sealmq/internal/durable"
	"github.com/sealmq/sealmq/internal/keyfile"
	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
)

// The files of a node's home directory.
const (
	configFile    = "config.toml"
	genesisFile   = "genesis.json"
	nodeKeyFile   = "node.key"
	memberKeyFile = "member.key"
	cardFile      = "card.json"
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
		return nil, fmt.Errorf("%s is not a node's home, as it has no %s: run \"sealmq join\" there, or make a network with \"sealmq testnet --dir D\" and give D/node0", dir, configFile)
	}
	var err error
	if h.Genesis, err = ReadGenesis(filepath.Join(dir, genesisFile)); err != nil {
		return nil, err
	}
	if h.Config, err = readConfig(path, h.Genesis); err != nil {
		return nil, err
	}
	if h.key, err = keyfile.Read(KeyPath(dir)); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(h.Genesis.Nodes, func(n ledger.Node) bool { return n.Key == ledger.PublicKeyOf(h.key) }); i >= 0 {
		h.Self = h.Genesis.Nodes[i]
		return h, nil
	}
	// A node that an act adds learns of that act only as it fetches the chain, so its card says who it is.
	card, err := readOwnCard(dir, h.key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: no node of %s has the key in %s, and there is no %s: one of the two files is from another network", dir, genesisFile, nodeKeyFile, cardFile)
	}
	if err != nil {
		return nil, err
	}
	h.Self = card.AsNode()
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

// writeNewKey makes a key, or keeps the one that an interrupted attempt has left, and returns the public half.
func writeNewKey(path string) (ledger.PublicKey, error) {
	key, _, err := keyfile.Ensure(path)
	if err != nil {
		return ledger.PublicKey{}, err
	}
	return ledger.PublicKeyOf(key), nil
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
