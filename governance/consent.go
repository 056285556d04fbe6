package governance

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/ledger"
)

// Consent says whose approval an act takes.
type Consent struct {
	Each       []string // every one of these members
	Majority   bool     // and over two thirds of all members
	OrMajority bool     // or, in place of both, over two thirds of all members
}

func (c Consent) members() []string { return slices.Compact(slices.Sorted(slices.Values(c.Each))) }

// Standing is how far an act is from taking effect.
type Standing struct {
	Needs    string   `json:"needs"`    // whose approval it takes, in words
	Approved []string `json:"approved"` // members whose approval is valid
	Invalid  []string `json:"invalid"`  // names under which an approval is not
	Enough   bool     `json:"enough"`
}

// Propose returns an act with no approvals yet, for the charter as it stands.
func (c *Charter) Propose(terms Terms, expires ledger.Time) *Act {
	return &Act{Format: ledger.Format, ChainID: c.ChainID, Replaces: c.Versions[terms.Subject()], Expires: expires.UTC(), Terms: terms}
}

// Review returns the charter as an act would leave it, and how the act stands.
// An error means that no further approval could make it take effect.
func (c *Charter) Review(act *Act, now ledger.Time) (*Charter, Standing, error) {
	t := &act.Terms
	if err := t.checkForm(); err != nil {
		return nil, Standing{}, err
	}
	var err error
	switch at := c.Versions[t.Subject()]; {
	case act.ChainID != c.ChainID:
		err = fmt.Errorf("the act is for the network %.64s, and this is %s", act.ChainID, c.ChainID)
	case act.Replaces != at:
		err = fmt.Errorf("the act replaces version %d of %s, which is now at %d: it has taken effect already, or another act has; propose it again if it is still wanted",
			act.Replaces, t.Subject(), at)
	case ledger.TimeOf(act.Expires) <= now:
		err = fmt.Errorf("the act expired at %s; propose it again", act.Expires.UTC().Format("2006-01-02 15:04 MST"))
	case len(act.Approvals) > 2*maxMembers:
		err = fmt.Errorf("the act has over %d approvals", 2*maxMembers)
	}
	if err != nil {
		return nil, Standing{}, err
	}
	next := c.clone()
	consent, err := next.carryOut(t)
	if err != nil {
		return nil, Standing{}, err
	}
	next.indexRights()
	return next, c.standing(act, consent), nil
}

func (c *Charter) carryOut(t *Terms) (Consent, error) {
	c.Versions[t.Subject()]++
	consent, err := procedures[t.Kind].carryOut(c, t)
	if c.Versions[t.Subject()] == 1 {
		consent = c.charge(consent, subjects)
	}
	return consent, err
}

// approvers sorts an act's approvals into valid and invalid. A newcomer approves with the key that the act gives it.
func (c *Charter) approvers(act *Act) (valid, invalid []string) {
	message := act.signedBytes()
	for _, approval := range act.Approvals {
		m, known := c.Members[approval.Member]
		if !known && act.Terms.Kind == AddMember && approval.Member == act.Terms.Member {
			m.Key, known = act.Terms.Key, true
		}
		if known && ed25519.Verify(m.Key[:], message, approval.Signature) {
			valid = append(valid, approval.Member)
		} else {
			invalid = append(invalid, fmt.Sprintf("%.64s", approval.Member))
		}
	}
	slices.Sort(valid)
	return slices.Compact(valid), invalid
}

func (c *Charter) standing(act *Act, consent Consent) (s Standing) {
	s.Approved, s.Invalid = c.approvers(act)
	votes, threshold := 0, 2*len(c.Members)/3+1
	for _, name := range s.Approved {
		if _, isMember := c.Members[name]; isMember {
			votes++
		}
	}
	each := consent.members()
	if len(each) == 0 { // as when every party to a contract has left
		consent = Consent{Majority: true}
	}
	all := !slices.ContainsFunc(each, func(name string) bool { return !slices.Contains(s.Approved, name) })
	s.Enough = (all && (!consent.Majority || votes >= threshold)) || (consent.OrMajority && votes >= threshold)

	majority := fmt.Sprintf("%d of the %d members", threshold, len(c.Members))
	if consent.Majority {
		each = append(each, majority)
	}
	if s.Needs = strings.Join(each, " and "); consent.OrMajority {
		s.Needs += ", or else " + majority
	}
	return s
}

// Shortfall returns nil if the act has enough approvals, and else says whose it lacks.
func (s Standing) Shortfall() error {
	if s.Enough {
		return nil
	}
	have := "none"
	if len(s.Approved) > 0 {
		have = "that of " + strings.Join(s.Approved, ", ")
	}
	if len(s.Invalid) > 0 {
		have += fmt.Sprintf(" (the signatures given for %q do not match the act and their keys)", s.Invalid)
	}
	return fmt.Errorf("the act needs the approval of %s, and has %s", s.Needs, have)
}
