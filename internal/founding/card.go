// Package founding holds the public cards that organisations exchange, and turns them into a genesis file.
package founding

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/wire"
)

// Card introduces a member and one of its nodes. It holds no secret.
// Each key signs all of it, so nobody can present a key that they do not hold.
type Card struct {
	Format          int              `json:"format"`
	Member          string           `json:"member"`
	MemberKey       ledger.PublicKey `json:"member_key"`
	Node            string           `json:"node"`
	NodeKey         ledger.PublicKey `json:"node_key"`
	Address         string           `json:"address"`
	Validator       bool             `json:"validator"`
	NodeSignature   proof.Hex        `json:"node_signature"`
	MemberSignature proof.Hex        `json:"member_signature,omitempty"` // absent until an offline key has signed
}

// AsNode returns the card's node as a genesis file or a charter lists it.
func (c *Card) AsNode() ledger.Node {
	return ledger.Node{Name: c.Node, Member: c.Member, Key: c.NodeKey, Validator: c.Validator, Address: c.Address}
}

func (c *Card) signedBytes() []byte {
	b := wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(ledger.Tagged("card"), c.Member), c.Node), c.Address)
	return wire.AppendFlags(append(append(b, c.MemberKey[:]...), c.NodeKey[:]...), c.Validator)
}

// SignAsNode puts the node's key on the card and signs it. Every other field must be final.
func (c *Card) SignAsNode(key ed25519.PrivateKey) {
	c.Format, c.NodeKey = ledger.Format, ledger.PublicKeyOf(key)
	c.NodeSignature = ed25519.Sign(key, c.signedBytes())
}

// SignAsMember adds the member's signature.
func (c *Card) SignAsMember(key ed25519.PrivateKey) error {
	if given := ledger.PublicKeyOf(key); given != c.MemberKey {
		return fmt.Errorf("the card names the member key %x, and this key is %x: give the key that the card was made for", c.MemberKey[:], given[:])
	}
	c.MemberSignature = ed25519.Sign(key, c.signedBytes())
	return nil
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]{0,252}$`)

// CheckForm reports why the card's names or address will not do.
func (c *Card) CheckForm() error {
	for _, name := range []string{c.Member, c.Node} {
		if err := ledger.CheckName(name); err != nil {
			return err
		}
	}
	host, port, _ := net.SplitHostPort(c.Address)
	number, err := strconv.ParseUint(port, 10, 16)
	if ip := net.ParseIP(host); err != nil || number == 0 || ip.IsUnspecified() || (ip == nil && !hostName.MatchString(host)) {
		return fmt.Errorf("%.80q is not an address: give the host and port at which the other members reach this node, as in node.acme.example:26656", c.Address)
	}
	return nil
}

// CheckComplete refuses a card that its member has yet to sign.
func (c *Card) CheckComplete() error {
	if len(c.MemberSignature) == 0 {
		return fmt.Errorf("the card of %s lacks the member's signature: %s adds it with \"sealmq init sign CARD --key member.key\"", c.Node, c.Member)
	}
	return nil
}

// JSON returns the card's file.
func (c *Card) JSON() ([]byte, error) {
	data, err := json.Marshal(c, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// ReadCard reads a card and checks the signatures that it has. The member's may be missing: see CheckComplete.
func ReadCard(path string) (*Card, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var c Card
	if err := json.Unmarshal(data, &c, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("%s is not a card, as \"sealmq init\" writes to card.json: %w", path, err)
	}
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &c, nil
}

func (c *Card) check() error {
	message := c.signedBytes()
	switch {
	case c.Format != ledger.Format:
		return fmt.Errorf("the card has format %d, and this sealmq reads format %d", c.Format, ledger.Format)
	case !ed25519.Verify(c.NodeKey[:], message, c.NodeSignature),
		len(c.MemberSignature) > 0 && !ed25519.Verify(c.MemberKey[:], message, c.MemberSignature):
		return errors.New("the card does not match its signatures, so it was changed after it was made: its owner must run \"sealmq init\" again, not edit it")
	case c.MemberKey == c.NodeKey:
		return errors.New("the card has one key for both member and node: its owner must make two")
	}
	return c.CheckForm()
}
