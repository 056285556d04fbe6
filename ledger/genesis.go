package ledger

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger/wire"
)

// PublicKey is an Ed25519 public key. It is hexadecimal in text.
type PublicKey [ed25519.PublicKeySize]byte

// PublicKeyOf returns the public half of key.
func PublicKeyOf(key ed25519.PrivateKey) PublicKey { return PublicKey(key[ed25519.SeedSize:]) }

// MarshalText implements encoding.TextMarshaler.
func (k PublicKey) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, k[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *PublicKey) UnmarshalText(text []byte) error { return decodeHex(k[:], text) }

// Genesis is what the founders of a network agreed on, and an auditor's one trusted input.
type Genesis struct {
	Format int       `json:"format"`
	Rules  uint32    `json:"rules"` // the version of how verdicts are reached
	Time   time.Time `json:"time"`
	// Open lets anyone publish and read anywhere, and puts all MQTT sessions in one realm.
	Open      bool     `json:"open"`
	Members   []Member `json:"members"`
	Nodes     []Node   `json:"nodes"`
	Contracts []string `json:"contracts"` // YAML sources, in force from the first block
}

// Member is an organisation.
type Member struct {
	Name string    `json:"name"`
	Key  PublicKey `json:"key"` // for governance; no node needs it
}

// VotingPower is every validator's. At 1, CometBFT's integer division misjudges thirds and medians.
const VotingPower = 100

// Node is one server. Its key identifies it to peers and signs its batches and votes.
type Node struct {
	Name      string    `json:"name"`
	Member    string    `json:"member"`
	Key       PublicKey `json:"key"`
	Validator bool      `json:"validator"`
	// Address is where peers reach it. It is only a hint, since peers check the key, so the genesis hash leaves it out.
	Address string `json:"address,omitzero"`
}

// ParseGenesis reads and checks a genesis file.
func ParseGenesis(data []byte) (*Genesis, error) {
	var version struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &version); err != nil {
		return nil, err
	}
	if version.Format != Format {
		return nil, fmt.Errorf("it has format %d, and this sealmq reads format %d", version.Format, Format)
	}
	var g Genesis
	if err := json.Unmarshal(data, &g, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	return &g, g.check()
}

// JSON returns the genesis file.
func (g *Genesis) JSON() ([]byte, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	data, err := json.Marshal(g, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// CheckName reports why name cannot name a member, node, contract or rule.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q is not a valid name: use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit", name)
	}
	return nil
}

func (g *Genesis) check() error {
	hasValidator := map[string]bool{}
	for _, member := range g.Members {
		if err := CheckName(member.Name); err != nil {
			return err
		}
		if _, twice := hasValidator[member.Name]; twice {
			return fmt.Errorf("member %s is listed twice", member.Name)
		}
		hasValidator[member.Name] = false
	}
	names, keys := map[string]bool{}, map[PublicKey]bool{}
	for _, node := range g.Nodes {
		if err := CheckName(node.Name); err != nil {
			return err
		}
		taken, known := hasValidator[node.Member]
		switch {
		case names[node.Name] || keys[node.Key]:
			return fmt.Errorf("node %s repeats another node's name or key", node.Name)
		case !known:
			return fmt.Errorf("node %s belongs to %q, which is not a member", node.Name, node.Member)
		case taken && node.Validator:
			return fmt.Errorf("member %s has two validators, and may have one", node.Member)
		}
		names[node.Name], keys[node.Key] = true, true
		hasValidator[node.Member] = taken || node.Validator
	}
	if g.Validators() == 0 {
		return errors.New("no node is a validator")
	}
	return nil
}

// Validators counts the nodes that vote.
func (g *Genesis) Validators() int {
	n := 0
	for _, node := range g.Nodes {
		if node.Validator {
			n++
		}
	}
	return n
}

// Hash covers the file's content and not its layout, so it survives a change of line endings.
func (g *Genesis) Hash() Hash {
	b := wire.AppendUint(wire.AppendUint(Tagged("genesis"), g.Rules), TimeOf(g.Time))
	b = wire.AppendList(wire.AppendFlags(b, g.Open), g.Members, func(m *Member, b []byte) []byte {
		return append(wire.AppendBytes(b, m.Name), m.Key[:]...)
	})
	b = wire.AppendList(b, g.Nodes, func(n *Node, b []byte) []byte {
		b = wire.AppendBytes(wire.AppendBytes(b, n.Name), n.Member)
		return wire.AppendFlags(append(b, n.Key[:]...), n.Validator)
	})
	return sha256.Sum256(wire.AppendList(b, g.Contracts, func(source *string, b []byte) []byte {
		return wire.AppendBytes(b, *source)
	}))
}

// ChainID derives from the hash, so nodes with different genesis files cannot connect
// and no signature holds on another network. CometBFT allows it 50 characters.
func (g *Genesis) ChainID() string { return "sealmq-" + g.Hash().String()[:40] }
