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

const (
	maxNamespaces       = 1000
	maxGrantsPerOwner   = 1000
	maxDevicesPerMember = 100_000
	maxVersions         = 10_000 // of all contracts together
)

// overlapping returns a namespace that lies inside or around the given one, if there is any.
func (c *Charter) overlapping(namespace string) string {
	for _, other := range slices.Sorted(maps.Keys(c.Namespaces)) {
		if topic.Overlap(other+"/#", namespace+"/#") {
			return other
		}
	}
	return ""
}

// assignNamespace takes the approval of the new owner, who comes under any contract there, and of the old one.
func (c *Charter) assignNamespace(t *Terms) (Consent, error) {
	consent := Consent{Each: []string{t.Member}, Majority: true}
	if _, err := c.member(t.Member); err != nil {
		return consent, err
	}
	if topic.CheckName(t.Topics) != nil || strings.HasSuffix(t.Topics, "/") {
		return consent, fmt.Errorf("%q is not a namespace: give its first levels with no wildcard, as in fleet or plant/north", t.Topics)
	}
	if owner, owned := c.Namespaces[t.Topics]; owned {
		consent.Each = append(consent.Each, owner)
	} else if other := c.overlapping(t.Topics); other != "" {
		return consent, fmt.Errorf("%s overlaps the namespace %s of %s, who can grant access there instead", t.Topics, other, c.Namespaces[other])
	} else if len(c.Namespaces) >= maxNamespaces {
		return consent, fmt.Errorf("the network has its limit of %d namespaces", maxNamespaces)
	}
	if c.Namespaces[t.Topics] != t.Member { // the new owner has given nobody access
		c.Grants = slices.DeleteFunc(c.Grants, func(g Granted) bool { return topic.Includes(t.Topics+"/#", g.Topics) })
	}
	c.Namespaces[t.Topics] = t.Member
	return consent, nil
}

// grant also revokes, when the terms give no access.
func (c *Charter) grant(t *Terms) (Consent, error) {
	if _, err := c.member(t.Member); err != nil {
		return Consent{}, err
	}
	owner, owned := c.ownerOf(t.Topics)
	if !owned {
		return Consent{}, fmt.Errorf("%s does not lie within one namespace: the namespaces are %s", t.Topics, slices.Sorted(maps.Keys(c.Namespaces)))
	}
	before := len(c.Grants)
	c.Grants = slices.DeleteFunc(c.Grants, func(g Granted) bool { return g.Topics == t.Topics && g.Member == t.Member })
	given := 0
	for namespace, name := range c.Namespaces {
		for i := 0; i < len(c.Grants) && name == owner; i++ {
			if topic.Includes(namespace+"/#", c.Grants[i].Topics) {
				given++
			}
		}
	}
	switch {
	case t.Kind == Revoke && len(c.Grants) == before:
		return Consent{}, fmt.Errorf("%s has no grant on exactly %s", t.Member, t.Topics)
	case t.Kind == Revoke:
	case t.Access != Read && t.Access != Write && t.Access != ReadWrite:
		return Consent{}, fmt.Errorf("access cannot be %.64q: use read, write or readwrite", t.Access)
	case given >= maxGrantsPerOwner:
		return Consent{}, fmt.Errorf("%s has given its limit of %d grants; merge some with wildcards", owner, maxGrantsPerOwner)
	default:
		c.Grants = append(c.Grants, Granted{t.Topics, t.Member, t.Access})
	}
	return Consent{Each: []string{owner}}, nil
}

// endContract ends the version in force, if there is one. It returns who is bound by it, and the last version's number.
func (c *Charter) endContract(name string) (bound []string, last uint32, found bool) {
	for i := range c.contracts {
		v := &c.contracts[i]
		if v.Contract.Name != name {
			continue
		}
		if last = v.Version; !v.ended {
			v.ended, found, bound = true, true, c.bound(v.Contract)
		}
	}
	return bound, last, found
}

func (c *Charter) adoptContract(t *Terms) (Consent, error) {
	contract, err := contracts.Parse(t.Contract, []byte(t.Source))
	if err != nil {
		return Consent{}, err
	}
	if contract.Name != t.Contract {
		return Consent{}, fmt.Errorf("the act is about %s, but its source is named %s", t.Contract, contract.Name)
	}
	if err := c.checkParties(contract); err != nil {
		return Consent{}, err
	}
	if len(c.contracts) >= maxVersions {
		return Consent{}, fmt.Errorf("the network has adopted its limit of %d versions of contracts", maxVersions)
	}
	bound, last, found := c.endContract(contract.Name)
	c.contracts = append(c.contracts, version{InForce: contracts.InForce{Contract: contract, Version: last + 1}, source: t.Source})
	_, err = contracts.NewSet(c.inForce())
	// Topics that nobody owns yet, and all topics of an open network, are everyone's affair.
	commons := c.Open || slices.ContainsFunc(contract.Filters(), func(filter string) bool {
		_, owned := c.ownerOf(filter)
		return !owned
	})
	return c.charge(Consent{Each: append(bound, c.parties(contract)...), Majority: commons || (found && len(bound) == 0)}, adoptions), err
}

func (c *Charter) retireContract(t *Terms) (Consent, error) {
	bound, _, found := c.endContract(t.Contract)
	if !found {
		return Consent{}, fmt.Errorf("no contract named %s is in force", t.Contract)
	}
	return Consent{Each: bound}, nil
}

// changeMember edits one member's entry.
func (c *Charter) changeMember(name string, change func(*Member)) error {
	m, err := c.member(name)
	if err == nil {
		change(&m)
		c.Members[name] = m
	}
	return err
}

func (c *Charter) setQuota(t *Terms) (Consent, error) {
	return Consent{Majority: true}, c.changeMember(t.Member, func(m *Member) { m.Quota = t.Quota })
}

func (c *Charter) setTrust(t *Terms) (Consent, error) {
	return Consent{Each: []string{t.Member}}, c.changeMember(t.Member, func(m *Member) { m.Trust = t.Trust })
}

// setHosts takes the approval of a new host's owner too, since its node will let the member's clients in.
func (c *Charter) setHosts(t *Terms) (Consent, error) {
	consent := Consent{Each: []string{t.Member}}
	for _, name := range t.Hosts {
		host, err := c.node(name)
		if err != nil {
			return consent, err
		}
		if !c.SpeaksFor(name, t.Member) {
			consent.Each = append(consent.Each, host.Member)
		}
	}
	return consent, c.changeMember(t.Member, func(m *Member) { m.Hosts = slices.Compact(slices.Sorted(slices.Values(t.Hosts))) })
}

func (c *Charter) setDevices(t *Terms) (Consent, error) {
	if _, err := c.member(t.Member); err != nil {
		return Consent{}, err
	}
	for _, device := range t.Devices {
		if err := topic.CheckShown(device.ID); err != nil || device.ID == "" || len(device.ID) > maxAddressBytes {
			return Consent{}, fmt.Errorf("%.64q cannot be a device's client id", device.ID)
		}
		if id := (deviceID{t.Member, device.ID}); device.Key == (ledger.PublicKey{}) {
			delete(c.devices, id)
		} else {
			c.devices[id] = device.Key
		}
	}
	count := 0
	for id := range c.devices {
		if id.member == t.Member {
			count++
		}
	}
	if count > maxDevicesPerMember {
		return Consent{}, fmt.Errorf("%s would have %d devices that sign, and the limit is %d", t.Member, count, maxDevicesPerMember)
	}
	return Consent{Each: []string{t.Member}}, nil
}
