package ledger

import (
	"fmt"
	"math"
	"strings"

	"github.com/sealmq/sealmq/ledger/wire"
)

// Verdict is what the contracts made of a message. A greater one is more severe.
type Verdict uint8

// The verdicts. The numbers are hashed and never change.
const (
	Accepted Verdict = 1
	Flagged  Verdict = 2 // delivered, with a notice
	Rejected Verdict = 3 // recorded, and never delivered
)

var verdictNames = names[Verdict]{Accepted: "accepted", Flagged: "flagged", Rejected: "rejected"}

func (v Verdict) String() string { return verdictNames.of(v) }

// MarshalText implements encoding.TextMarshaler.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Verdict) UnmarshalText(text []byte) error { return verdictNames.parse(v, text) }

// Reason says why a rule failed. A library's error text is never recorded,
// because it changes between releases.
type Reason uint8

// The reasons. The numbers are hashed and never change.
const (
	Unmet        Reason = 1 // the rule came out false
	NotEvaluable Reason = 2 // a field is missing, a type is wrong, or the like
	BadPayload   Reason = 3 // the payload has no single safe reading
	TooCostly    Reason = 4 // the rule ran past its bound on work
	Missed       Reason = 5 // the deadline passed
	Reserved     Reason = 6 // only the rule's contract may publish on the topic
)

var reasonNames = names[Reason]{
	Unmet: "unmet", NotEvaluable: "not-evaluable", BadPayload: "bad-payload", TooCostly: "too-costly", Missed: "missed", Reserved: "reserved",
}

func (r Reason) String() string { return reasonNames.of(r) }

// MarshalText implements encoding.TextMarshaler.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Reason) UnmarshalText(text []byte) error { return reasonNames.parse(r, text) }

// Check is one contract's judgement of a message.
type Check struct {
	Contract string    `json:"contract"`
	Version  uint32    `json:"version"`
	Failed   []Failure `json:"failed,omitempty"` // in the contract's order
}

// Failure names a rule that a message did not pass.
type Failure struct {
	Rule   string `json:"rule"`
	Reason Reason `json:"reason"`
}

// AppendChecks appends the hashed encoding of checks.
func AppendChecks(b []byte, checks []Check) []byte {
	return wire.AppendList(b, checks, func(c *Check, b []byte) []byte {
		b = wire.AppendUint(wire.AppendBytes(b, c.Contract), c.Version)
		return wire.AppendList(b, c.Failed, func(f *Failure, b []byte) []byte {
			return append(wire.AppendBytes(b, f.Rule), byte(f.Reason))
		})
	})
}

// ReadChecks reads what AppendChecks wrote.
func ReadChecks(r *wire.Reader) []Check {
	return wire.ReadList(r, math.MaxUint16, func(c *Check, r *wire.Reader) {
		c.Contract, c.Version = r.Text(), uint32(r.UintUpTo(math.MaxUint32))
		c.Failed = wire.ReadList(r, math.MaxUint16, func(f *Failure, r *wire.Reader) {
			f.Rule, f.Reason = r.Text(), Reason(r.Byte())
		})
	})
}

// Breaches lists the failed rules for people, as in "cold-chain/in-range (unmet)".
func Breaches(checks []Check) string {
	var parts []string
	for _, check := range checks {
		for _, failure := range check.Failed {
			parts = append(parts, fmt.Sprintf("%s/%s (%s)", check.Contract, failure.Rule, failure.Reason))
		}
	}
	return strings.Join(parts, ", ")
}
