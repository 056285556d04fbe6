// Package governance holds what a consortium has agreed, its charter, and the signed acts that change it.
// It is pure. Nodes and auditors both keep the ledger through its Clerk, so they cannot disagree.
package governance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Charter is the members, nodes, rights and contracts of a network at one index.
// It never changes once made, so goroutines share it; an act makes a new one.
type Charter struct {
	ChainID string `json:"chain_id"`
	// Open lets every member publish and read anywhere, and puts all sessions in one realm.
	Open       bool                   `json:"open"`
	Rules      uint32                 `json:"rules"`
	Members    map[string]Member      `json:"members"`
	Nodes      map[string]ledger.Node `json:"nodes"`
	Namespaces map[string]string      `json:"namespaces"` // the owner of each, by its first levels
	Grants     []Granted              `json:"grants"`
	// Versions counts the acts on each subject.
	Versions map[string]uint64 `json:"versions"`

	contracts []version // every version, in the order of adoption
	devices   map[deviceID]ledger.PublicKey
	past      map[string]bool // the names and keys of members and nodes that have gone, which are never used again
	used      map[account]int
	rights    topic.Tree[[]Granted]
}

// Member is an organisation.
type Member struct {
	Name  string           `json:"name"`
	Key   ledger.PublicKey `json:"key"`
	Hosts []string         `json:"hosts"` // other members' nodes that may speak for it
	Quota Quota            `json:"quota"`
	Trust Trust            `json:"trust"`
}

// Granted is access that the owner of a namespace has given to another member.
type Granted struct {
	Topics string `json:"topics"`
	Member string `json:"member"`
	Access Access `json:"access"`
}

type deviceID struct{ member, id string }

type version struct {
	contracts.InForce
	index  uint64
	ended  bool
	source string
}

// Found returns a network's first charter. Each member owns the namespace of its own name.
func Found(genesis *ledger.Genesis) (*Charter, error) {
	c := &Charter{
		ChainID: genesis.ChainID(), Open: genesis.Open, Rules: genesis.Rules,
		Members: map[string]Member{}, Nodes: map[string]ledger.Node{}, Namespaces: map[string]string{},
		Versions: map[string]uint64{}, devices: map[deviceID]ledger.PublicKey{}, past: map[string]bool{}, used: map[account]int{},
	}
	for _, member := range genesis.Members {
		c.Members[member.Name], c.Namespaces[member.Name] = Member{Name: member.Name, Key: member.Key}, member.Name
	}
	for _, node := range genesis.Nodes {
		c.Nodes[node.Name] = node
	}
	for i, source := range genesis.Contracts {
		contract, err := contracts.Parse(fmt.Sprintf("genesis contract %d", i+1), []byte(source))
		if err == nil {
			err = c.checkParties(contract)
		}
		if err != nil {
			return nil, err
		}
		c.contracts = append(c.contracts, version{InForce: contracts.InForce{Contract: contract, Version: 1}, index: uint64(i + 1), source: source})
	}
	c.indexRights()
	_, err := contracts.NewSet(c.inForce())
	return c, err
}

func (c *Charter) clone() *Charter {
	next := *c
	next.Members, next.Nodes, next.Namespaces = maps.Clone(c.Members), maps.Clone(c.Nodes), maps.Clone(c.Namespaces)
	next.Grants, next.Versions, next.contracts = slices.Clone(c.Grants), maps.Clone(c.Versions), slices.Clone(c.contracts)
	next.devices, next.past, next.used = maps.Clone(c.devices), maps.Clone(c.past), maps.Clone(c.used)
	return &next
}

func (c *Charter) indexRights() {
	c.rights = topic.Tree[[]Granted]{}
	add := func(g Granted) {
		others, _ := c.rights.Get(g.Topics)
		c.rights.Set(g.Topics, append(others, g))
	}
	for namespace, owner := range c.Namespaces {
		add(Granted{namespace + "/#", owner, ReadWrite})
	}
	for _, g := range c.Grants {
		add(g)
	}
}

func (c *Charter) may(member, name string, access Access) (allowed bool) {
	if c.Open {
		return true
	}
	c.rights.Covering(name, func(rights []Granted) {
		for _, g := range rights {
			allowed = allowed || (g.Member == member && (g.Access == access || g.Access == ReadWrite))
		}
	})
	return allowed
}

// MayWrite reports whether a member may publish on a topic.
func (c *Charter) MayWrite(member, name string) bool { return c.may(member, name, Write) }

// MayRead reports whether a member may read the records of a topic, as ledger.Subject gives it.
// The records of governance are for every member.
func (c *Charter) MayRead(member, name string) bool {
	return c.may(member, name, Read) || (topic.IsSystem(name) && topic.Root(name) == "$ledger")
}

// MayReadAll reports whether one of a member's rights covers every topic under a filter.
func (c *Charter) MayReadAll(member, filter string) bool {
	owner, _ := c.ownerOf(filter)
	return c.Open || owner == member || slices.ContainsFunc(c.Grants, func(g Granted) bool {
		return g.Member == member && g.Access != Write && topic.Includes(g.Topics, filter)
	})
}

// SpeaksFor reports whether a node may attest a member's messages: it is the member's own, or the member has named it.
func (c *Charter) SpeaksFor(node, member string) bool {
	n, known := c.Nodes[node]
	return known && (n.Member == member || slices.Contains(c.Members[member].Hosts, node))
}

// ownerOf returns the member whose namespace holds everything under a filter.
func (c *Charter) ownerOf(filter string) (string, bool) {
	for namespace, owner := range c.Namespaces { // they never overlap, so at most one fits
		if topic.Includes(namespace+"/#", filter) {
			return owner, true
		}
	}
	return "", false
}

// MemberNames returns the members' names in order.
func (c *Charter) MemberNames() []string { return slices.Sorted(maps.Keys(c.Members)) }

// NodeList returns the nodes in order of name.
func (c *Charter) NodeList() []ledger.Node {
	return slices.SortedFunc(maps.Values(c.Nodes), func(a, b ledger.Node) int { return strings.Compare(a.Name, b.Name) })
}

// Validators returns the nodes that vote, in order of name.
func (c *Charter) Validators() []ledger.Node {
	return slices.DeleteFunc(c.NodeList(), func(n ledger.Node) bool { return !n.Validator })
}

func (c *Charter) inForce() (inForce []contracts.InForce) {
	for _, v := range c.contracts {
		if !v.ended {
			inForce = append(inForce, v.InForce)
		}
	}
	return inForce
}

// Contracts returns every version of every contract, by name and then by version.
func (c *Charter) Contracts() []ledger.ContractVersion {
	all := make([]ledger.ContractVersion, len(c.contracts))
	for i, v := range c.contracts {
		all[i] = ledger.ContractVersion{
			Name: v.Contract.Name, Version: v.Version, Index: v.index, InForce: !v.ended,
			Topics: v.Contract.Topics, Parties: c.parties(v.Contract), Source: v.source,
		}
		if !v.ended {
			all[i].Parties = c.bound(v.Contract)
		}
	}
	slices.SortStableFunc(all, func(a, b ledger.ContractVersion) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// parties returns those of a contract's parties that are members.
func (c *Charter) parties(contract *contracts.Contract) []string {
	return slices.DeleteFunc(c.MemberNames(), func(name string) bool {
		return len(contract.Parties) > 0 && !slices.Contains(contract.Parties, name)
	})
}

// owners returns the owner of each namespace that a contract covers or emits on. An open network has none.
func (c *Charter) owners(contract *contracts.Contract) map[string]string {
	owners, filters := maps.Clone(c.Namespaces), contract.Filters()
	maps.DeleteFunc(owners, func(namespace, _ string) bool {
		whole := namespace + "/#"
		return c.Open || !slices.ContainsFunc(filters, func(filter string) bool { return topic.Overlap(filter, whole) })
	})
	return owners
}

// bound returns a contract's parties, with those who have since come to own a namespace that it touches.
func (c *Charter) bound(contract *contracts.Contract) []string {
	return Consent{Each: slices.AppendSeq(c.parties(contract), maps.Values(c.owners(contract)))}.members()
}

// checkParties refuses a stranger among the parties, and a contract that binds a namespace without its owner.
func (c *Charter) checkParties(contract *contracts.Contract) error {
	for _, party := range contract.Parties {
		if _, known := c.Members[party]; !known {
			return fmt.Errorf("contract %s names the party %q, but the members are %s", contract.Name, party, strings.Join(c.MemberNames(), ", "))
		}
	}
	parties, owners := c.parties(contract), c.owners(contract)
	for _, namespace := range slices.Sorted(maps.Keys(owners)) {
		if owner := owners[namespace]; !slices.Contains(parties, owner) {
			return fmt.Errorf("contract %s covers or emits on topics under %s/, so it must name their owner %s among its parties", contract.Name, namespace, owner)
		}
	}
	return nil
}
