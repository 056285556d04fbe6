package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
)

// newCardProposer makes a proposer that takes its node from a card, and the other terms from complete.
func newCardProposer(kind governance.Kind, summary string, complete func(*governance.Terms, *founding.Card, *governance.Charter) error) *proposer {
	p := newProposer(kind, "CARD", summary)
	p.Args = argument("the card from \"sealmq init\"")
	p.complete = func(args []string, charter *governance.Charter) error {
		card, err := founding.ReadCard(args[0])
		if err != nil {
			return fromNetwork(err)
		}
		p.terms.Node, p.terms.NodeKey, p.terms.Address = card.Node, card.NodeKey, card.Address
		return complete(&p.terms, card, charter)
	}
	return p
}

func proposeAddMember() *proposer {
	return newCardProposer(governance.AddMember, "Admit an organisation, with its first node",
		func(t *governance.Terms, card *founding.Card, _ *governance.Charter) error {
			t.Member, t.Key, t.Validator = card.Member, card.MemberKey, card.Validator
			return card.CheckComplete()
		})
}

// The next two need no member's signature on the card, since that member must approve the act.

func proposeAddNode() *proposer {
	return newCardProposer(governance.AddNode, "Add a further node for a member",
		func(t *governance.Terms, card *founding.Card, charter *governance.Charter) error {
			t.Member, t.Validator = card.Member, card.Validator
			return checkCardsMember(card, charter)
		})
}

func proposeReplaceNodeKey() *proposer {
	return newCardProposer(governance.ReplaceNodeKey, "Give a node a new key and address, as when its server is lost",
		func(_ *governance.Terms, card *founding.Card, charter *governance.Charter) error {
			if n, known := charter.Nodes[card.Node]; known && n.Member != card.Member {
				return fmt.Errorf("the card is from %s, and the node %s belongs to %s", card.Member, card.Node, printable(n.Member))
			}
			return checkCardsMember(card, charter)
		})
}

func checkCardsMember(card *founding.Card, charter *governance.Charter) error {
	switch m, known := charter.Members[card.Member]; {
	case !known:
		return fmt.Errorf("the card is from %s, which is not a member: propose add-member", card.Member)
	case m.Key != card.MemberKey:
		return fmt.Errorf("the card does not have the member key of %s: make it with \"sealmq init node\" and that key", card.Member)
	}
	return nil
}

func proposeRemoveMember() *proposer {
	return newProposer(governance.RemoveMember, "--member NAME", "Remove a member, with its nodes, namespaces and grants").aboutMember()
}

func proposeRotateMemberKey() *proposer {
	p := newProposer(governance.RotateMemberKey, "--member NAME --new-key HEX", "Replace a member's key").aboutMember()
	p.Flags().Var(publicKeyFlag{&p.terms.Key}, "new-key", "the new key's public half, as \"sealmq init key\" prints it (required)")
	p.MarkFlagsOneRequired("new-key")
	return p
}

func proposeRemoveNode() *proposer {
	return newProposer(governance.RemoveNode, "--node NAME", "Remove a node").aboutNode()
}

func proposeSetValidator() *proposer {
	p := newProposer(governance.SetValidator, "--node NAME [--follower]", "Make a follower a validator, or a validator a follower").aboutNode()
	follower := p.Flags().Bool("follower", false, "take the node's vote away")
	p.complete = func([]string, *governance.Charter) error {
		p.terms.Validator = !*follower
		return nil
	}
	return p
}

func proposeSetHosts() *proposer {
	p := newProposer(governance.SetHosts, "--member NAME [--host NODE]...", "Name the other members' nodes that may serve a member's clients").aboutMember()
	p.Flags().StringSliceVar(&p.terms.Hosts, "host", nil, "a `NODE` that may speak for the member (repeatable); those not named no longer may")
	return p
}

func proposeAssignNamespace() *proposer {
	p := newProposer(governance.AssignNamespace, "--namespace LEVELS --member NAME", "Make a member the owner of a namespace of topics").aboutMember()
	return p.require(&p.terms.Topics, "namespace", "the first `LEVELS` of its topics, as in fleet or plant/north")
}

func proposeGrant() *proposer {
	p := newProposer(governance.Grant, "--member NAME --topics FILTER --access read|write|readwrite", "Let a member read or publish in another's namespace").aboutMember()
	p.require(&p.terms.Topics, "topics", "a topic `FILTER` within one namespace, as in 'acme/fleet/#'")
	return p.require((*string)(&p.terms.Access), "access", "the `ACCESS` to give: read, write or readwrite")
}

func proposeRevoke() *proposer {
	p := newProposer(governance.Revoke, "--member NAME --topics FILTER", "Take a grant back").aboutMember()
	return p.require(&p.terms.Topics, "topics", "the grant's `FILTER`, as \"sealmq charter\" prints it")
}

func proposeAdoptContract() *proposer {
	p := newProposer(governance.AdoptContract, "FILE", "Adopt a contract, or a new version of one")
	p.Args = argument("one contract file")
	p.complete = func(args []string, _ *governance.Charter) error {
		source, err := textfile.Read(args[0])
		if err != nil {
			return err
		}
		contract, err := contracts.Parse(args[0], source)
		if err == nil {
			p.terms.Contract, p.terms.Source = contract.Name, string(source)
		}
		return err
	}
	return p
}

func proposeRetireContract() *proposer {
	p := newProposer(governance.RetireContract, "--contract NAME", "End a contract")
	return p.require(&p.terms.Contract, "contract", "the contract's `NAME`")
}

func proposeSetQuota() *proposer {
	p := newProposer(governance.SetQuota, "--member NAME", "Bound what a member and each of its clients publish in a second").aboutMember()
	p.Long = p.Short + ".\nA bound that you do not name stays as it is, and 0 lifts one."
	fields := func(q *governance.Quota) map[string]*uint32 {
		return map[string]*uint32{"messages": &q.Messages, "bytes": &q.Bytes, "client-messages": &q.ClientMessages, "client-bytes": &q.ClientBytes}
	}
	for name, value := range fields(&p.terms.Quota) {
		unit, perClient := strings.CutPrefix(name, "client-")
		by := "the member, over all nodes"
		if perClient {
			by = "each of its clients"
		}
		p.Flags().Uint32Var(value, name, 0, fmt.Sprintf("at most `N` %s a second by %s", unit, by))
	}
	p.MarkFlagsOneRequired("messages", "bytes", "client-messages", "client-bytes")
	p.complete = func(_ []string, charter *governance.Charter) error {
		current := charter.Members[p.terms.Member].Quota
		for name, value := range fields(&p.terms.Quota) {
			if !p.Flags().Changed(name) {
				*value = *fields(&current)[name]
			}
		}
		return nil
	}
	return p
}

func proposeSetDevices() *proposer {
	p := newProposer(governance.SetDevices, "--member NAME --device ID=HEXKEY...", "Register or withdraw the keys with which devices sign their messages").aboutMember()
	devices := p.Flags().StringArray("device", nil, "a device's client id and public key, as `ID=HEXKEY` (repeatable)")
	withdrawn := p.Flags().StringArray("withdraw", nil, "withdraw the key of the device with this client `ID` (repeatable)")
	p.MarkFlagsOneRequired("device", "withdraw")
	p.complete = func([]string, *governance.Charter) error {
		for _, id := range *withdrawn {
			p.terms.Devices = append(p.terms.Devices, governance.Device{ID: id})
		}
		for _, text := range *devices {
			var key ledger.PublicKey
			at := strings.LastIndexByte(text, '=') // an id may hold the sign too
			if at < 1 || (publicKeyFlag{&key}).Set(text[at+1:]) != nil {
				return fmt.Errorf("--device %q: write the client id, an equals sign and the 64 hexadecimal digits of the public key", text)
			}
			p.terms.Devices = append(p.terms.Devices, governance.Device{ID: text[:at], Key: key})
		}
		named := map[string]bool{}
		for _, device := range p.terms.Devices {
			if named[device.ID] {
				return errors.New("the device " + device.ID + " is named twice: name each once")
			}
			named[device.ID] = true
		}
		return nil
	}
	return p
}

func proposeStartRules() *proposer {
	p := newProposer(governance.StartRules, "[--version N]", "Start a new version of how verdicts are reached, once every validator runs a release that has it")
	p.Flags().Uint32Var(&p.terms.Rules, "version", contracts.RulesVersion, "the rules version `N`")
	return p
}
