// Package contracts parses the contracts that members agree on, and judges
// messages by them. docs/contracts.md describes the form.
//
// The package is pure: a verdict depends only on the contracts and the message,
// and is the same on every machine.
package contracts

import (
	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/ledger"
)

// RulesVersion names the way verdicts are reached. Any change that could alter
// a verdict or its reason, or whether a contract loads, needs a new one.
const RulesVersion = 1

// Contract is a compiled contract. It is read-only, and Sets may share it.
type Contract struct {
	Name    string
	Topics  []string // MQTT filters
	Parties []string // empty if the file names none

	rules []rule
}

type rule struct {
	name      string
	require   *expr.Program
	otherwise ledger.Verdict
}

// readsPayload reports whether the rule is about what messages carry, and not only their topic.
func (r *rule) readsPayload() bool {
	return r.require.Reads(valueVariable) || r.require.Reads(previousVariable) || r.require.Reads(sizeVariable)
}
