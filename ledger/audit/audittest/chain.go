// Package audittest makes ledgers in memory for tests. It holds every validator's key,
// so it can also sign what honest validators never would.
package audittest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Chain is a ledger of four validators, and an honest audit.Source for it. The same calls always give the same bytes.
type Chain struct {
	Genesis *ledger.Genesis
	// Records, Height and Now may be changed before Sign.
	Records []ledger.Record
	Height  uint64
	Now     ledger.Time
	// Withhold, if set, says which bodies are never served.
	Withhold func(*ledger.Record) bool
	// StretchLimit, if set, is the most records in one answer.
	StretchLimit uint64

	t          testing.TB
	clerk      *governance.Clerk
	validators []string
	changes    []proof.SignedHeader
	checkpoint proof.Checkpoint
	tree       tree
}

func keyOf(name string) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(digest(name)) }

// PublicKey returns the key of a member or a node of any name.
func PublicKey(name string) ledger.PublicKey { return ledger.PublicKeyOf(keyOf(name)) }

func digest(text string) []byte {
	hash := sha256.Sum256([]byte(text))
	return hash[:]
}

// New founds a network with the given contracts, and commits its first block.
func New(t testing.TB, open bool, sources ...string) *Chain {
	t.Helper()
	g := &ledger.Genesis{Format: ledger.Format, Rules: contracts.RulesVersion, Time: time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC), Open: open, Contracts: sources}
	c := &Chain{Genesis: g, Now: ledger.TimeOf(g.Time), t: t}
	for i := range 4 {
		member, node := fmt.Sprint("org", i), fmt.Sprint("node", i)
		g.Members = append(g.Members, ledger.Member{Name: member, Key: ledger.PublicKeyOf(keyOf(member))})
		g.Nodes = append(g.Nodes, ledger.Node{Name: node, Member: member, Key: ledger.PublicKeyOf(keyOf(node)), Validator: true})
		c.validators = append(c.validators, node)
	}
	if !open {
		for _, name := range []string{"meter", "sum", "door", "fleet", "other", "free"} {
			g.Members = append(g.Members, ledger.Member{Name: name, Key: ledger.PublicKeyOf(keyOf(name))})
			g.Nodes = append(g.Nodes, ledger.Node{Name: name + "-node", Member: name, Key: ledger.PublicKeyOf(keyOf(name + "-node"))})
		}
	}
	var err error
	c.clerk, err = governance.NewClerk(ledger.MemoryState{}, g)
	c.must(err)
	c.Block(0)
	return c
}

func (c *Chain) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Publish returns the draft of a message through node1.
func Publish(topic, payload string) ledger.Record {
	return ledger.Record{
		Header: ledger.Header{Kind: ledger.KindPublish, Node: "node1", Member: "org1", Topic: topic},
		Body:   ledger.Body{Device: "sensor", QoS: 1, Payload: []byte(payload)},
	}
}

// Act returns the draft of an act that the given members have approved.
func (c *Chain) Act(terms governance.Terms, approvers ...string) ledger.Record {
	act := c.clerk.Charter().Propose(terms, ledger.MaxTime)
	for _, member := range approvers {
		act.Approve(member, keyOf(member))
	}
	file, err := act.JSON()
	c.must(err)
	return ledger.Record{Header: ledger.Header{Kind: ledger.KindAct, Node: "node1"}, Body: ledger.Body{Payload: file}}
}

// Block commits a block some time after the last. No checkpoint covers it until Sign.
func (c *Chain) Block(after time.Duration, drafts ...ledger.Record) {
	c.Height, c.Now = c.Height+1, c.Now.Add(after)
	c.clerk.Begin(ledger.Block{Height: c.Height, Time: c.Now, First: uint64(len(c.Records))}, len(drafts))
	for _, draft := range drafts {
		if draft.Kind == ledger.KindAct {
			_, err := c.clerk.Enact(draft.Node, draft.Payload, nil)
			c.must(err)
			continue
		}
		if !c.Genesis.Open { // each topic's first level is then a member, who owns that namespace
			draft.Member, draft.Node = topic.Root(draft.Topic), topic.Root(draft.Topic)+"-node"
		}
		if draft.Received, draft.Salt = c.Now, ledger.Salt(digest(fmt.Sprint(c.clerk.Size()))); c.clerk.Publish(&draft) == nil {
			c.t.Fatalf("%s may not publish on %s", draft.Member, draft.Topic)
		}
	}
	records, err := c.clerk.End()
	c.must(err)
	c.Records = append(c.Records, records...)
}

// HandOver has the validators sign a change to those with the given names. Any name has a key.
func (c *Chain) HandOver(names ...string) {
	c.Sign()
	c.changes = append(c.changes, c.signHeader(names))
	c.validators = names
	c.Block(time.Second)
}

// Sign makes the checkpoint that covers Records as they are now.
func (c *Chain) Sign() *Chain {
	c.tree = newTree(c.Records)
	c.checkpoint = proof.Checkpoint{
		Size: uint64(len(c.Records)), Root: c.tree.root(), Time: c.Now.UTC(), State: ledger.Hash(digest("state")), Changes: c.changes,
	}
	c.checkpoint.Signed = c.signHeader(c.validators)
	return c
}

// sorted puts validators in CometBFT's order, which is that of their addresses.
func sorted(names []string) (keys []ed25519.PrivateKey, validators []proof.Validator) {
	for _, name := range names {
		keys = append(keys, keyOf(name))
	}
	slices.SortFunc(keys, func(a, b ed25519.PrivateKey) int { return bytes.Compare(address(a), address(b)) })
	for _, key := range keys {
		validators = append(validators, proof.Validator{Key: ledger.PublicKeyOf(key), Power: 100})
	}
	return keys, validators
}

func address(key ed25519.PrivateKey) []byte { return digest(string(key[ed25519.SeedSize:]))[:20] }

// signHeader has just enough validators sign, so that no vote can be spared.
func (c *Chain) signHeader(next []string) proof.SignedHeader {
	keys, validators := sorted(c.validators)
	_, successors := sorted(next)
	appHash := c.checkpoint.Commitment().AppHash()
	s := proof.SignedHeader{
		Header: proof.Header{
			BlockVersion: 11, ChainID: c.Genesis.ChainID(), Height: int64(c.Height) + 1, Time: c.Now.UTC().Add(20_000_123),
			LastBlockHash: digest("last block"), LastParts: proof.Parts{Total: 1, Hash: digest("last parts")},
			LastCommitHash: digest("last commit"), DataHash: digest("data"),
			ValidatorsHash: audit.ValidatorsHash(validators), NextValidatorsHash: audit.ValidatorsHash(successors),
			ConsensusHash: digest("consensus"), AppHash: appHash[:], LastResultsHash: digest("last results"),
			EvidenceHash: digest(""), Proposer: address(keys[0]),
		},
		Round: int32(len(c.changes)), Parts: proof.Parts{Total: 1, Hash: digest("parts")}, Validators: validators,
	}
	for i, key := range keys[:len(keys)*2/3+1] {
		at := s.Header.Time.Add(time.Duration(i+1) * time.Millisecond)
		message, err := audit.VoteBytes(&s, at)
		c.must(err)
		validators[i].Vote = &proof.Vote{Time: at, Signature: ed25519.Sign(key, message)}
	}
	return s
}
