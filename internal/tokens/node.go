package tokens

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/certs"
)

// nodeTokenType is the "typ" of a node's token (RFC 8725, section 3.11).
const nodeTokenType = "sealmq+jwt"

// Origin is the log-in that obtained a node's token. The token's holder can read it.
type Origin struct {
	Node string    `json:"node"`
	At   time.Time `json:"at"`
	// Stamp, if a password was given, stands for the user's line in that node's file. Verify leaves it to the node.
	Stamp       string          `json:"stamp,omitempty"`
	Certificate *certs.Pedigree `json:"certificate,omitempty"`
}

// Issue returns a token that any node of the network can verify. Its expiry is rounded down to a second.
//
// The signed bytes are over 102 long and start with "eyJ", so they can pass for nothing else that a node's key signs.
// A batch starts with a short length and "sealmq/". A vote or proposal starts with its own length, which "e" would
// put at 101. A peer's handshake signs 32 bytes.
func Issue(nodeKey ed25519.PrivateKey, chainID, node string, c Claims) (string, error) {
	if c.Member == "" || c.Expires.IsZero() {
		return "", errors.New("a token needs a member and an expiry")
	}
	if err := c.check(); err != nil {
		return "", err
	}
	p := payload{
		Claims: jwt.Claims{Issuer: node, Audience: jwt.Audience{chainID}, Subject: c.User, Expiry: jwt.NewNumericDate(c.Expires)},
		Member: c.Member, Read: c.Read, Write: c.Write, Origin: c.Origin,
	}
	if c.Scoped && c.Read == nil && c.Write == nil {
		p.Read = []string{}
	}
	if !c.Scoped && len(c.Read)+len(c.Write) == 0 {
		p.Read, p.Write = nil, nil
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: nodeKey}, new(jose.SignerOptions).WithType(nodeTokenType))
	if err != nil {
		return "", err
	}
	token, err := jwt.Signed(signer).Claims(p).Serialize()
	if len(token) > maxTokenBytes {
		return "", fmt.Errorf("the token would have %d bytes, and the limit is %d; ask for fewer topic filters", len(token), maxTokenBytes)
	}
	return token, err
}

func verifyFromNode(charter *governance.Charter, token *jwt.JSONWebToken, p *payload) error {
	node, known := charter.Nodes[p.Issuer]
	switch {
	case !p.Audience.Contains(charter.ChainID):
		return errors.New("the token is for another network")
	case !known:
		return fmt.Errorf("the token is from %.64q, which is not a node of this network; get a new one", p.Issuer)
	case token.Claims(ed25519.PublicKey(node.Key[:])) != nil:
		return fmt.Errorf("the token is not signed with the current key of %s; get a new one", node.Name)
	case !charter.SpeaksFor(node.Name, p.Member):
		return fmt.Errorf("the token is from %s, which does not speak for %.64q; get one from a node that does", node.Name, p.Member)
	}
	if p.Origin != nil && p.Origin.Certificate != nil {
		if err := p.Origin.Certificate.Check(charter); err != nil {
			return fmt.Errorf("the token was obtained with a certificate that no longer counts: %w", err)
		}
	}
	return nil
}
