package founding

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
)

// ErrNotAFounder means that a genesis file does not have a card's node key.
var ErrNotAFounder = errors.New("the genesis file does not have this node's key")

// Assemble returns the genesis of a network that denies by default. The order of the cards does not matter.
func Assemble(cards []*Card, now time.Time) (*ledger.Genesis, error) {
	genesis := &ledger.Genesis{Format: ledger.Format, Rules: contracts.RulesVersion, Time: now.UTC().Truncate(time.Second)}
	holders := map[string]string{} // who has each name, key and address
	claim := func(what, holder string) error {
		if other, taken := holders[what]; taken && other != holder {
			return fmt.Errorf("%s and %s have the same %s: each needs its own, so one must run \"sealmq init\" again", other, holder, what)
		}
		holders[what] = holder
		return nil
	}
	for _, card := range slices.SortedFunc(slices.Values(cards), func(a, b *Card) int { return strings.Compare(a.Node, b.Node) }) {
		if n := len(genesis.Nodes); n > 0 && genesis.Nodes[n-1].Name == card.Node {
			return nil, fmt.Errorf("two cards are for the node %s: give each node's newest card, once", card.Node)
		}
		switch known, found := memberOf(genesis, card); {
		case !found:
			genesis.Members = append(genesis.Members, ledger.Member{Name: card.Member, Key: card.MemberKey})
		case known.Key != card.MemberKey:
			return nil, fmt.Errorf("two cards give %s different member keys: make the card of a further node with \"sealmq init node\"", card.Member)
		}
		genesis.Nodes = append(genesis.Nodes, card.AsNode())
		if err := errors.Join(
			card.CheckComplete(),
			claim(fmt.Sprintf("key %x", card.MemberKey[:]), "member "+card.Member),
			claim(fmt.Sprintf("key %x", card.NodeKey[:]), "node "+card.Node),
			claim("address "+card.Address, "node "+card.Node),
		); err != nil {
			return nil, err
		}
	}
	_, err := genesis.JSON()
	return genesis, err
}

func memberOf(genesis *ledger.Genesis, card *Card) (ledger.Member, bool) {
	i := slices.IndexFunc(genesis.Members, func(m ledger.Member) bool { return m.Name == card.Member })
	if i < 0 {
		return ledger.Member{}, false
	}
	return genesis.Members[i], true
}

// CheckFounder reports how a genesis file departs from the card. Whoever assembled it could have changed anything.
func (c *Card) CheckFounder(genesis *ledger.Genesis) error {
	i := slices.IndexFunc(genesis.Nodes, func(n ledger.Node) bool { return n.Key == c.NodeKey })
	if i < 0 {
		return ErrNotAFounder
	}
	const advice = "have it assembled again from your card, and tell the other members"
	if n := genesis.Nodes[i]; n != c.AsNode() {
		return fmt.Errorf("the genesis file has this node as %s, and your card says %s: %s", Describe(n), Describe(c.AsNode()), advice)
	}
	if m, _ := memberOf(genesis, c); m.Key != c.MemberKey {
		return fmt.Errorf("the genesis file gives %s the member key %x, which is not yours, so someone else could approve in your name: %s", c.Member, m.Key[:], advice)
	}
	return nil
}

// Role says in a word whether a node votes.
func Role(validator bool) string {
	if validator {
		return "validator"
	}
	return "follower"
}

// Describe says what a node is, apart from its key.
func Describe(n ledger.Node) string {
	return fmt.Sprintf("%s, a %s of %s at %q", n.Name, Role(n.Validator), n.Member, n.Address)
}
