package tokens

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/sealmq/sealmq/internal/textfile"
)

const (
	maxKeys                = 32
	minRSABits, maxRSABits = 2048, 8192
)

// ReadKeys vets a JWK set and returns its signing keys as governance.Trust holds them.
// The result is encoded afresh, so nothing else in the file can reach the ledger.
func ReadKeys(path string) (jwks string, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	keys, err := parseKeys(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	text, err = json.Marshal(jose.JSONWebKeySet{Keys: keys})
	return string(text), err
}

// parseKeys returns the keys that can sign a token, each with its one algorithm. Providers list others too.
func parseKeys(text []byte) (keys []jose.JSONWebKey, err error) {
	const source = `save the document at the provider's "jwks_uri"`
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(text, &set); err != nil {
		return nil, fmt.Errorf("not a JWK set (%w); %s", err, source)
	}
	if len(set.Keys) == 0 || len(set.Keys) > maxKeys {
		return nil, fmt.Errorf(`"keys" must list 1 to %d keys, and lists %d; %s`, maxKeys, len(set.Keys), source)
	}
	for i, raw := range set.Keys {
		var secret struct{ D, P, Q, K, Priv json.RawMessage }
		if json.Unmarshal(raw, &secret) == nil && len(secret.D)+len(secret.P)+len(secret.Q)+len(secret.K)+len(secret.Priv) > 0 {
			return nil, fmt.Errorf("key %d is private or a shared secret, and the ledger is for all to read; %s", i+1, source)
		}
		var key jose.JSONWebKey
		if err := key.UnmarshalJSON(raw); errors.Is(err, jose.ErrUnsupportedKeyType) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
		if algorithm := algorithmOf(&key); algorithm != "" && key.Use != "enc" && (key.Algorithm == "" || key.Algorithm == algorithm) {
			keys = append(keys, jose.JSONWebKey{Key: key.Key, KeyID: key.KeyID, Algorithm: algorithm})
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf(`no key is, by its "kty", "alg" and "use", for signing with RS256 (%d to %d bits), ES256 or EdDSA; set the provider to one of those`, minRSABits, maxRSABits)
	}
	return keys, nil
}

func algorithmOf(jwk *jose.JSONWebKey) string {
	switch key := jwk.Key.(type) {
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits >= minRSABits && bits <= maxRSABits {
			return string(jose.RS256)
		}
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			return string(jose.ES256)
		}
	case ed25519.PublicKey:
		return string(jose.EdDSA)
	}
	return ""
}
