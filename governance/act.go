package governance

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/wire"
)

// MaxActBytes bounds an act's file.
const MaxActBytes = 512 << 10

// Kind says what an act does.
type Kind string

// The kinds of act, each with the fields of Terms that it uses.
const (
	AddMember       Kind = "add-member"        // Member, Key, and optionally its first node: Node, NodeKey, Address, Validator
	RemoveMember    Kind = "remove-member"     // Member
	RotateMemberKey Kind = "rotate-member-key" // Member, Key
	AddNode         Kind = "add-node"          // Member, Node, NodeKey, Address, Validator
	RemoveNode      Kind = "remove-node"       // Node
	SetValidator    Kind = "set-validator"     // Node, Validator
	ReplaceNodeKey  Kind = "replace-node-key"  // Node, NodeKey, and optionally a new Address
	SetHosts        Kind = "set-hosts"         // Member, Hosts
	AssignNamespace Kind = "assign-namespace"  // Topics, Member
	Grant           Kind = "grant"             // Topics, Member, Access
	Revoke          Kind = "revoke"            // Topics, Member
	AdoptContract   Kind = "adopt-contract"    // Contract, Source; it replaces any of that name
	RetireContract  Kind = "retire-contract"   // Contract
	SetQuota        Kind = "set-quota"         // Member, Quota
	SetTrust        Kind = "set-trust"         // Member, Trust
	SetDevices      Kind = "set-devices"       // Member, Devices
	StartRules      Kind = "start-rules"       // Rules
)

// Terms are what an act changes. A field that its kind does not use must be empty.
type Terms struct {
	Kind      Kind             `json:"kind"`
	Member    string           `json:"member,omitzero"`
	Key       ledger.PublicKey `json:"key,omitzero"`
	Node      string           `json:"node,omitzero"`
	NodeKey   ledger.PublicKey `json:"node_key,omitzero"`
	Address   string           `json:"address,omitzero"`
	Validator bool             `json:"validator,omitzero"`
	Hosts     []string         `json:"hosts,omitempty"`
	Topics    string           `json:"topics,omitzero"`
	Access    Access           `json:"access,omitzero"`
	Contract  string           `json:"contract,omitzero"`
	Source    string           `json:"source,omitzero"`
	Quota     Quota            `json:"quota,omitzero"`
	Trust     Trust            `json:"trust,omitzero"`
	Devices   []Device         `json:"devices,omitempty"`
	Rules     uint32           `json:"rules,omitzero"`
}

// Access is what a grant allows.
type Access string

// The kinds of access, as Mosquitto names them.
const (
	Read      Access = "read"
	Write     Access = "write"
	ReadWrite Access = "readwrite"
)

// Quota bounds what is published in a second. A zero is no bound.
type Quota struct {
	Messages       uint32 `json:"messages,omitzero"` // by the member, over all nodes
	Bytes          uint32 `json:"bytes,omitzero"`
	ClientMessages uint32 `json:"client_messages,omitzero"` // by each of its clients
	ClientBytes    uint32 `json:"client_bytes,omitzero"`
}

// Trust is how nodes recognise a member's clients. Validators carry it and do not read it.
type Trust struct {
	CAs     string   `json:"cas,omitzero"`      // certificates in PEM
	Revoked []string `json:"revoked,omitempty"` // serial numbers, in lower-case hexadecimal with no leading zero
	// The member's identity provider: the iss and aud of its tokens, and its keys as a JWK set.
	Issuer   string `json:"issuer,omitzero"`
	Audience string `json:"audience,omitzero"`
	Keys     string `json:"keys,omitzero"`
}

// Device is the key with which a client signs its own messages. A zero Key withdraws it.
type Device struct {
	ID  string           `json:"id"`
	Key ledger.PublicKey `json:"key,omitzero"`
}

// Act is a change to a network's charter, with the approvals gathered so far.
type Act struct {
	Format  int    `json:"format"`
	ChainID string `json:"chain_id"`
	// Replaces is how many acts have concerned the same subject. It keeps an act from taking effect twice.
	Replaces  uint64     `json:"replaces"`
	Expires   time.Time  `json:"expires"`
	Terms     Terms      `json:"terms"`
	Approvals []Approval `json:"approvals"`
}

// Approval is a member's signature over an act's digest.
type Approval struct {
	Member    string    `json:"member"`
	Signature proof.Hex `json:"signature"`
}

// ParseAct reads an act's file. Only a charter can say whether it may take effect.
func ParseAct(data []byte) (*Act, error) {
	if len(data) > MaxActBytes {
		return nil, fmt.Errorf("the act has %d bytes and the limit is %d; split it", len(data), MaxActBytes)
	}
	var a Act
	if err := json.Unmarshal(data, &a, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("not an act: %w", err)
	}
	if a.Format != ledger.Format {
		return nil, fmt.Errorf("the act has format %d, and this sealmq reads format %d", a.Format, ledger.Format)
	}
	return &a, a.Terms.checkForm()
}

// JSON returns the act's file.
func (a *Act) JSON() ([]byte, error) {
	data, err := json.Marshal(a, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

func appendTexts(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = wire.AppendBytes(b, text)
	}
	return b
}

// Digest covers all of the act but its approvals, whatever the file's layout.
func (a *Act) Digest() ledger.Hash {
	t := &a.Terms
	b := wire.AppendUint(wire.AppendUint(appendTexts(ledger.Tagged("act"), a.ChainID), a.Replaces), ledger.TimeOf(a.Expires))
	b = appendTexts(b, string(t.Kind), t.Member, t.Node, t.Address, t.Topics, string(t.Access), t.Contract, t.Source,
		t.Trust.CAs, t.Trust.Issuer, t.Trust.Audience, t.Trust.Keys)
	b = wire.AppendFlags(slices.Concat(b, t.Key[:], t.NodeKey[:]), t.Validator)
	for _, n := range []uint32{t.Rules, t.Quota.Messages, t.Quota.Bytes, t.Quota.ClientMessages, t.Quota.ClientBytes} {
		b = wire.AppendUint(b, n)
	}
	b = appendTexts(wire.AppendUint(b, len(t.Hosts)), t.Hosts...)
	b = appendTexts(wire.AppendUint(b, len(t.Trust.Revoked)), t.Trust.Revoked...)
	return sha256.Sum256(wire.AppendList(b, t.Devices, func(d *Device, b []byte) []byte {
		return append(wire.AppendBytes(b, d.ID), d.Key[:]...)
	}))
}

func (a *Act) signedBytes() []byte {
	digest := a.Digest()
	return append(ledger.Tagged("approval"), digest[:]...)
}

// Approve adds a member's approval, in place of any that it has given.
func (a *Act) Approve(member string, key ed25519.PrivateKey) {
	a.Approvals = slices.DeleteFunc(a.Approvals, func(other Approval) bool { return other.Member == member })
	a.Approvals = append(a.Approvals, Approval{member, ed25519.Sign(key, a.signedBytes())})
}

// Merge adds the approvals of another copy of the act, and reports false if it is a different act.
func (a *Act) Merge(other *Act) bool {
	if a.Digest() != other.Digest() {
		return false
	}
	for _, approval := range other.Approvals {
		if !slices.ContainsFunc(a.Approvals, func(have Approval) bool {
			return have.Member == approval.Member && bytes.Equal(have.Signature, approval.Signature)
		}) {
			a.Approvals = append(a.Approvals, approval)
		}
	}
	return true
}
