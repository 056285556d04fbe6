package governance

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sealmq/sealmq/ledger"
)

// Bounds on a charter.
const (
	maxMembers        = 100
	maxNodesPerMember = 16
	maxAddressBytes   = 260
)

func (c *Charter) member(name string) (Member, error) {
	m, known := c.Members[name]
	if !known {
		return m, fmt.Errorf("there is no member %q: the members are %s", name, c.MemberNames())
	}
	return m, nil
}

func (c *Charter) node(name string) (ledger.Node, error) {
	n, known := c.Nodes[name]
	if !known {
		return n, fmt.Errorf("there is no node %q: the nodes are %s", name, slices.Sorted(maps.Keys(c.Nodes)))
	}
	return n, nil
}

func keyMark(key ledger.PublicKey) string { return "key/" + string(key[:]) }

// checkNewKey refuses a key that is or was anyone's, so that a signature has one meaning for all time.
func (c *Charter) checkNewKey(key ledger.PublicKey) error {
	used := c.past[keyMark(key)] || key == ledger.PublicKey{}
	for _, m := range c.Members {
		used = used || m.Key == key
	}
	for _, n := range c.Nodes {
		used = used || n.Key == key
	}
	if used {
		return fmt.Errorf("the key %x is missing, or has been used in this network; make a new one", key[:])
	}
	return nil
}

func (c *Charter) addMember(t *Terms) (Consent, error) {
	consent := Consent{Each: []string{t.Member}, Majority: true}
	if _, taken := c.Members[t.Member]; taken || c.past["member/"+t.Member] {
		return consent, fmt.Errorf("the name %s is or was a member's, and records name it for good; choose another", t.Member)
	}
	if len(c.Members) >= maxMembers {
		return consent, fmt.Errorf("the network has its limit of %d members", maxMembers)
	}
	if err := c.checkNewKey(t.Key); err != nil {
		return consent, err
	}
	c.Members[t.Member] = Member{Name: t.Member, Key: t.Key}
	if c.overlapping(t.Member) == "" {
		c.Namespaces[t.Member] = t.Member
	}
	if t.Node == "" {
		if t.Validator || t.Address != "" || t.NodeKey != (ledger.PublicKey{}) {
			return consent, errors.New(`a member's first node needs a name under "node"`)
		}
		return consent, nil
	}
	_, err := c.addNode(t)
	return consent, err
}

func (c *Charter) removeMember(t *Terms) (Consent, error) {
	m, err := c.member(t.Member)
	if err != nil {
		return Consent{}, err
	}
	for _, n := range c.NodeList() {
		if n.Member == m.Name {
			c.dropNode(n)
		}
	}
	c.Grants = slices.DeleteFunc(c.Grants, func(g Granted) bool {
		owner, _ := c.ownerOf(g.Topics)
		return g.Member == m.Name || owner == m.Name
	})
	maps.DeleteFunc(c.Namespaces, func(_, owner string) bool { return owner == m.Name })
	maps.DeleteFunc(c.devices, func(d deviceID, _ ledger.PublicKey) bool { return d.member == m.Name })
	delete(c.Members, m.Name)
	c.past["member/"+m.Name], c.past[keyMark(m.Key)] = true, true
	return Consent{Majority: true}, c.checkValidators()
}

// rotateMemberKey lets the others restore a member whose key is lost.
func (c *Charter) rotateMemberKey(t *Terms) (Consent, error) {
	m, err := c.member(t.Member)
	if err = errors.Join(err, c.checkNewKey(t.Key)); err != nil {
		return Consent{}, err
	}
	c.past[keyMark(m.Key)], m.Key = true, t.Key
	c.Members[m.Name] = m
	return Consent{Each: []string{m.Name}, OrMajority: true}, nil
}

func (c *Charter) addNode(t *Terms) (Consent, error) {
	consent := Consent{Each: []string{t.Member}, Majority: t.Validator}
	_, err := c.member(t.Member)
	if err = errors.Join(err, c.checkNewKey(t.NodeKey)); err != nil {
		return consent, err
	}
	if _, taken := c.Nodes[t.Node]; taken || c.past["node/"+t.Node] {
		return consent, fmt.Errorf("the name %s is or was a node's, and records name it for good; choose another", t.Node)
	}
	if len(slices.DeleteFunc(c.NodeList(), func(n ledger.Node) bool { return n.Member != t.Member })) >= maxNodesPerMember {
		return consent, fmt.Errorf("%s has its limit of %d nodes; remove one first", t.Member, maxNodesPerMember)
	}
	c.Nodes[t.Node] = ledger.Node{Name: t.Node, Member: t.Member, Key: t.NodeKey, Validator: t.Validator, Address: t.Address}
	return consent, c.checkValidators()
}

func (c *Charter) removeNode(t *Terms) (Consent, error) {
	n, err := c.node(t.Node)
	if err != nil {
		return Consent{}, err
	}
	if c.dropNode(n); n.Validator {
		return Consent{Majority: true}, c.checkValidators()
	}
	return Consent{Each: []string{n.Member}, OrMajority: true}, nil
}

func (c *Charter) dropNode(n ledger.Node) {
	delete(c.Nodes, n.Name)
	c.past["node/"+n.Name], c.past[keyMark(n.Key)] = true, true
	for name, m := range c.Members {
		m.Hosts = slices.DeleteFunc(slices.Clone(m.Hosts), func(host string) bool { return host == n.Name })
		c.Members[name] = m
	}
}

func (c *Charter) setValidator(t *Terms) (Consent, error) {
	n, err := c.node(t.Node)
	if err != nil {
		return Consent{}, err
	}
	if n.Validator == t.Validator {
		return Consent{}, fmt.Errorf("the act would leave %s as it is", n.Name)
	}
	consent := Consent{Majority: true}
	if n.Validator = t.Validator; n.Validator {
		consent.Each = []string{n.Member}
	}
	c.Nodes[n.Name] = n
	return consent, c.checkValidators()
}

func (c *Charter) replaceNodeKey(t *Terms) (Consent, error) {
	n, err := c.node(t.Node)
	if err = errors.Join(err, c.checkNewKey(t.NodeKey)); err != nil {
		return Consent{}, err
	}
	c.past[keyMark(n.Key)], n.Key, n.Address = true, t.NodeKey, cmp.Or(t.Address, n.Address)
	c.Nodes[n.Name] = n
	consent := Consent{Each: []string{n.Member}}
	if n.Validator {
		consent = c.charge(consent, validatorKeys)
	}
	return consent, nil
}

func (c *Charter) checkValidators() error {
	voting := map[string]bool{}
	for _, n := range c.Validators() {
		if voting[n.Member] {
			return fmt.Errorf("%s would have two validators, and may have one; add the node as a follower", n.Member)
		}
		voting[n.Member] = true
	}
	if len(voting) == 0 {
		return errors.New("the network would have no validator left")
	}
	return nil
}

func (c *Charter) startRules(t *Terms) (Consent, error) {
	if t.Rules <= c.Rules {
		return Consent{}, fmt.Errorf("the network uses rules version %d already, and can only move to a later one", c.Rules)
	}
	c.Rules = t.Rules
	return Consent{Majority: true}, nil
}
