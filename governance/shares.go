package governance

// share is how much of something that burdens everyone for good a member may use without the majority.
// A limit on the total alone would let one member use it up, and so block the acts of all.
type share struct {
	of    string
	limit int
}

var (
	subjects      = share{"subjects", 5000}
	adoptions     = share{"versions of contracts", 256}
	validatorKeys = share{"validator keys", 8} // each lengthens every later proof
)

type account struct {
	member string
	share  share
}

// charge counts an act against the share of each member who must approve it. If none has any left, it needs the majority.
func (c *Charter) charge(consent Consent, s share) Consent {
	if consent.Majority {
		return consent
	}
	covered := false
	for _, member := range consent.members() {
		c.used[account{member, s}]++
		covered = covered || c.used[account{member, s}] <= s.limit
	}
	switch {
	case covered:
		return consent
	case consent.OrMajority:
		return Consent{Majority: true}
	}
	return Consent{Each: consent.Each, Majority: true}
}
