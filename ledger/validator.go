package ledger

// ValidatorStatus is how one node of the network looks to another.
type ValidatorStatus struct {
	Name      string    `json:"name"`
	Member    string    `json:"member"`
	Key       PublicKey `json:"key"`
	Validator bool      `json:"validator"` // false for a node that only follows
	Online    bool      `json:"online"`
	Height    uint64    `json:"height"` // the last that it claimed to have
}
