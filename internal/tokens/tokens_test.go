package tokens_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/tokens"
	"github.com/sealmq/sealmq/ledger"
)

var now = time.Unix(1_800_000_000, 0)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func seeded(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(slices.Repeat([]byte{seed}, ed25519.SeedSize))
}

func assertVerifies(t *testing.T, charter *governance.Charter, token string, want tokens.Claims, refusal string) {
	t.Helper()
	got, err := tokens.Verify(charter, token, now)
	switch {
	case refusal == "" && (err != nil || !reflect.DeepEqual(got, want)):
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	case refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal) || strings.Contains(err.Error(), token)):
		t.Errorf("got %+v, %v; want an error with %q and without the token", got, err, refusal)
	}
}

func nodesCharter() *governance.Charter {
	return &governance.Charter{
		ChainID: "chain",
		Members: map[string]governance.Member{"acme": {}, "beta": {}, "guest": {Hosts: []string{"a1"}}},
		Nodes:   map[string]ledger.Node{"a1": {Name: "a1", Member: "acme", Key: ledger.PublicKeyOf(seeded(1))}},
	}
}

func TestNodeTokens(t *testing.T) {
	type request struct {
		tokens.Claims
		key         byte
		chain, node string
	}
	for _, test := range []struct {
		name    string
		edit    func(*request)
		refusal string
	}{
		{"unscoped", func(*request) {}, ""},
		{"scoped", func(r *request) { r.Scoped, r.Read, r.Write = true, []string{"a/#"}, []string{"a/+/b"} }, ""},
		{"only writes", func(r *request) { r.Scoped, r.Write = true, []string{"a"} }, ""},
		{"hosted member", func(r *request) { r.Member = "guest" }, ""},
		{"another member", func(r *request) { r.Member = "beta" }, "does not speak for"},
		{"another network", func(r *request) { r.chain = "other" }, "another network"},
		{"removed node", func(r *request) { r.node = "a2" }, "not a node"},
		{"replaced key", func(r *request) { r.key = 2 }, "current key"},
		{"expired", func(r *request) { r.Expires = now }, "expired"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := request{tokens.Claims{Member: "acme", User: "ann", Expires: now.Add(time.Second)}, 1, "chain", "a1"}
			test.edit(&r)
			assertVerifies(t, nodesCharter(), must(tokens.Issue(seeded(r.key), r.chain, r.node, r.Claims)), r.Claims, test.refusal)
		})
	}
}

func TestTokenForNothing(t *testing.T) {
	token := must(tokens.Issue(seeded(1), "chain", "a1", tokens.Claims{Member: "acme", Scoped: true, Expires: now.Add(time.Hour)}))
	if c, err := tokens.Verify(nodesCharter(), token, now); err != nil || !c.Scoped || len(c.Read)+len(c.Write) > 0 {
		t.Errorf("got %+v, %v; want a scope with no filters", c, err)
	}
	if signed := token[:strings.LastIndex(token, ".")]; !strings.HasPrefix(signed, "eyJ") || len(signed) <= 102 {
		t.Errorf("%q could pass for something else that a node signs", signed)
	}
	for i := range len(token) - 1 { // the last character has spare bits
		changed := []byte(token)
		changed[i] ^= 1
		if _, err := tokens.Verify(nodesCharter(), string(changed), now); err == nil {
			t.Errorf("a change to byte %d goes unnoticed", i)
		}
	}
}

func TestIssueRefuses(t *testing.T) {
	for want, c := range map[string]tokens.Claims{
		"an expiry":    {Member: "acme"},
		"topic filter": {Member: "acme", Expires: now, Read: []string{"a/#/b"}},
		"fewer":        {Member: "acme", Expires: now, Read: slices.Repeat([]string{"a/b"}, 4000)},
	} {
		if _, err := tokens.Issue(seeded(1), "chain", "a1", c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func keySet(keys ...jose.JSONWebKey) string {
	return string(must(json.Marshal(jose.JSONWebKeySet{Keys: keys})))
}

func TestProviderTokens(t *testing.T) {
	type claims = map[string]any
	rsaKey, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	trust := governance.Trust{Issuer: "idp", Audience: "sealmq:acme", Keys: keySet(
		jose.JSONWebKey{Key: rsaKey.Public(), KeyID: "r"}, jose.JSONWebKey{Key: ecKey.Public()}, jose.JSONWebKey{Key: seeded(3).Public()})}
	shared := trust
	shared.Audience = "account"
	charter := nodesCharter()
	charter.Members = map[string]governance.Member{"acme": {Trust: trust}, "abc": {Trust: trust}, "account": {Trust: shared}, "beta": {}}

	ed := jose.SigningKey{Algorithm: jose.EdDSA, Key: seeded(3)}
	ann := tokens.Claims{Member: "acme", User: "ann", Expires: now.Add(time.Hour)}
	scoped, other := ann, ann
	scoped.Scoped, scoped.Read, other.Member = true, []string{"a/#"}, "account"
	for _, test := range []struct {
		name    string
		key     jose.SigningKey
		change  claims
		want    tokens.Claims
		refusal string
	}{
		{name: "RS256", key: jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: rsaKey, KeyID: "r"}}, want: ann},
		{name: "ES256", key: jose.SigningKey{Algorithm: jose.ES256, Key: ecKey}, want: ann},
		{name: "EdDSA", key: ed, want: ann},
		{name: "scoped", key: ed, change: claims{"sealmq_read": []string{"a/#"}}, want: scoped},
		{name: "an audience that is a member's name", key: ed, change: claims{"aud": []string{"account", "sealmq:acme"}}, want: ann},
		{name: "named by claim", key: ed, change: claims{"aud": "account", "sealmq_member": "account"}, want: other},
		{name: "an origin, which only a node may give", key: ed, change: claims{"sealmq_origin": claims{"node": "a1"}}, want: ann},
		{name: "issuer's clock a little ahead", key: ed, change: claims{"nbf": now.Unix() + 30}, want: ann},
		{name: "names nobody", key: ed, change: claims{"aud": "account"}, refusal: "sealmq:MEMBER"},
		{name: "names two", key: ed, change: claims{"aud": []string{"sealmq:acme", "sealmq:abc"}}, refusal: "one member"},
		{name: "member with no provider", key: ed, change: claims{"sealmq_member": "beta"}, refusal: "set-trust"},
		{name: "other audience", key: ed, change: claims{"aud": "mail", "sealmq_member": "acme"}, refusal: "lacks the audience"},
		{name: "other issuer", key: ed, change: claims{"iss": "else"}, refusal: "issuer"},
		{name: "no exp", key: ed, change: claims{"exp": nil}, refusal: `"exp"`},
		{name: "no sub", key: ed, change: claims{"sub": nil}, refusal: `"sub"`},
		{name: "control character in sub", key: ed, change: claims{"sub": "a\nb"}, refusal: "user's name"},
		{name: "scope that is no list", key: ed, change: claims{"sealmq_read": "a/#"}, refusal: "malformed"},
		{name: "expired", key: ed, change: claims{"exp": now.Unix()}, refusal: "expired"},
		{name: "too early", key: ed, change: claims{"nbf": now.Unix() + 600}, refusal: "not valid until"},
		{name: "too long", key: ed, change: claims{"pad": strings.Repeat("x", 1<<14)}, refusal: "limit"},
		{name: "key that only the token carries", key: jose.SigningKey{Algorithm: jose.EdDSA, Key: seeded(4)}, refusal: "no key"},
		{name: "public key as an HMAC secret", key: jose.SigningKey{Algorithm: jose.HS256, Key: []byte(seeded(3)[32:])}, refusal: "RS256"},
		{name: "other padding", key: jose.SigningKey{Algorithm: jose.PS256, Key: rsaKey}, refusal: "RS256"},
	} {
		t.Run(test.name, func(t *testing.T) {
			body := claims{"iss": "idp", "aud": "sealmq:acme", "sub": "ann", "exp": ann.Expires.Unix()}
			maps.Copy(body, test.change)
			signer := must(jose.NewSigner(test.key, &jose.SignerOptions{EmbedJWK: test.refusal == "no key"}))
			token := must(must(signer.Sign(must(json.Marshal(body)))).CompactSerialize())
			assertVerifies(t, charter, token, test.want, test.refusal)
			if !tokens.Looks([]byte(token)) {
				t.Error("it does not look like a token")
			}
			unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(token, ".")[1] + "."
			assertVerifies(t, charter, unsigned, tokens.Claims{}, "the token")
		})
	}
}

func TestPasswordsDoNotLookLikeTokens(t *testing.T) {
	for _, password := range []string{"", "secret", "eye.of.tiger", "e30.e30.e30", "a.b.c.d"} {
		if tokens.Looks([]byte(password)) {
			t.Errorf("%q looks like a token", password)
		}
	}
}

func TestReadKeys(t *testing.T) {
	public := jose.JSONWebKey{Key: seeded(3).Public(), KeyID: "k", Algorithm: "EdDSA"}
	want := keySet(public)
	for _, test := range []struct{ name, text, refusal string }{
		{"plain", want, ""},
		{"byte-order mark and other fields", "\ufeff" + strings.Replace(want, `"kid"`, `"note":"x","kid"`, 1), ""},
		{"with a key for encryption", keySet(public, jose.JSONWebKey{Key: seeded(4).Public(), Use: "enc"}), ""},
		{"with an unknown type", strings.Replace(want, "[", `[{"kty":"AKP"},`, 1), ""},
		{"private", keySet(public, jose.JSONWebKey{Key: seeded(4), Use: "enc"}), "key 2 is private"},
		{"shared secret", keySet(jose.JSONWebKey{Key: []byte("secret")}), "shared secret"},
		{"short RSA", keySet(jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 1024)).Public()}), "2048"},
		{"one bare key", string(must(public.MarshalJSON())), `"keys" must list`},
		{"PEM", "-----BEGIN PUBLIC KEY-----", "not a JWK set"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "jwks.json")
			if err := os.WriteFile(path, []byte(test.text), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := tokens.ReadKeys(path)
			if (test.refusal == "" && got != want) || (test.refusal != "" && (err == nil || !strings.Contains(err.Error(), test.refusal))) {
				t.Errorf("got %s, %v; want the public key or %q", got, err, test.refusal)
			}
		})
	}
}
