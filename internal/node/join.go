package node

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/internal/keyfile"
	"github.com/sealmq/sealmq/ledger"
)

// joinedPasswordFile is where a node that has joined a network looks for its users.
const joinedPasswordFile = "passwords"

// CardPath returns where a home keeps its public card.
func CardPath(dir string) string { return filepath.Join(dir, cardFile) }

// KeyPath returns where a home keeps its node key.
func KeyPath(dir string) string { return filepath.Join(dir, nodeKeyFile) }

// MemberKeyPath returns where a home keeps the member key, unless it is kept elsewhere.
func MemberKeyPath(dir string) string { return filepath.Join(dir, memberKeyFile) }

// PrepareHome makes the directory of a node that has yet to join a network, and refuses any other.
func PrepareHome(dir string) error {
	for _, name := range []string{dataDir, configFile} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists, so this is the home of a node that has joined a network: choose another --home", filepath.Join(dir, name))
		}
	}
	return os.MkdirAll(dir, 0o700)
}

// Introduce makes the home's node key, or keeps the one that it has, and signs the card with it.
func Introduce(dir string, card *founding.Card) error {
	key, _, err := keyfile.Ensure(KeyPath(dir))
	if err == nil {
		card.SignAsNode(key)
	}
	return err
}

// WriteCard stores a card durably.
func WriteCard(path string, card *founding.Card) error {
	data, err := card.JSON()
	if err != nil {
		return err
	}
	return writeSynced(path, data, 0o644)
}

// readOwnCard returns the card of the node that has the key.
func readOwnCard(dir string, key ed25519.PrivateKey) (*founding.Card, error) {
	card, err := founding.ReadCard(CardPath(dir))
	if err == nil && card.NodeKey != ledger.PublicKeyOf(key) {
		return nil, fmt.Errorf("%s is not the card of the key in %s: restore the right one of either", CardPath(dir), nodeKeyFile)
	}
	return card, err
}

// Joining makes a home from "sealmq init" ready to start.
type Joining struct {
	Dir     string
	Genesis *ledger.Genesis
	// Config leaves the consensus address empty to take it from the card.
	Config Config
	// ByAct is for a node that is not a founder, and that an act adds or gives its key.
	ByAct bool
}

// Join checks the genesis file against the home's own card, and writes it there with the configuration.
func (j Joining) Join() (*Home, error) {
	if _, err := os.Stat(CardPath(j.Dir)); err != nil {
		return nil, fmt.Errorf("%w: give with --home the directory in which you ran \"sealmq init\"", err)
	}
	if err := PrepareHome(j.Dir); err != nil {
		return nil, fmt.Errorf("%w, or edit its %s to change a setting", err, configFile)
	}
	card, err := j.checkCard()
	if err != nil {
		return nil, err
	}
	config := j.configure(card)
	if err := config.check(j.Genesis); err != nil {
		return nil, err
	}
	data, err := j.Genesis.JSON()
	if err != nil {
		return nil, err
	}
	users, err := os.OpenFile(filepath.Join(j.Dir, config.PasswordFile), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(users.Close(), writeSynced(filepath.Join(j.Dir, genesisFile), data, 0o644)); err != nil {
		return nil, err
	}
	// This comes last, so an interrupted attempt can be repeated.
	if err := WriteConfig(j.Dir, config); err != nil {
		return nil, err
	}
	return OpenHome(j.Dir)
}

func (j Joining) checkCard() (*founding.Card, error) {
	key, err := keyfile.Read(KeyPath(j.Dir))
	if err != nil {
		return nil, err
	}
	card, err := readOwnCard(j.Dir, key)
	if err != nil {
		return nil, err
	}
	if j.Genesis.Open {
		return nil, errors.New("the genesis file is of an open network, on which anyone may publish and read: have one made with \"sealmq genesis\"")
	}
	switch err := card.CheckFounder(j.Genesis); {
	case !errors.Is(err, founding.ErrNotAFounder):
		return card, err
	case j.ByAct:
		return card, nil
	case slices.ContainsFunc(j.Genesis.Nodes, func(n ledger.Node) bool { return n.Name == card.Node }):
		return nil, fmt.Errorf("the genesis file gives %s a key that is not yours: have it assembled again from your card. If an act replaces that key with yours, add --by-act", card.Node)
	}
	return nil, fmt.Errorf("the genesis file leaves out %s: have it assembled again with your card. If the network is running and an act adds your node, add --by-act", card.Node)
}

func (j Joining) configure(card *founding.Card) Config {
	config := j.Config
	config.PasswordFile = joinedPasswordFile
	if config.P2P.Listen == "" {
		// The card's host may be a router's, so listen on every interface, unless the network is on this machine alone.
		host, port, _ := net.SplitHostPort(card.Address)
		if config.P2P.Listen = ":" + port; host == "localhost" || net.ParseIP(host).IsLoopback() {
			config.P2P.Listen = card.Address
		}
	}
	return config
}
