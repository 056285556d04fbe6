package expr

import "github.com/sealmq/sealmq/contracts/internal/value"

// Work is counted in steps. Outside loops an expression's size bounds its work,
// so only turns of a loop and work on operands of varying size are counted.
// A verdict can depend on the count: changing it needs a new rules version.
const (
	bytesPerStep    = 16 // of text that is copied, compared or searched
	wideNumberSteps = 16
	wideBitsPerStep = 4
	conversionSteps = 32 // to parse or format a number or a time
)

// spend takes steps from the budget, and reports whether they were there.
// An overdrawn budget fails the whole evaluation, whatever || and && make of it.
func (m *Machine) spend(steps int) bool {
	m.stepsLeft -= steps
	return m.stepsLeft >= 0
}

// weight is the cost of going through a text or a wide number once.
func weight(v value.Value) int {
	switch v.Kind() {
	case value.Text:
		return v.Len() / bytesPerStep
	case value.Number:
		if bits := v.WideBits(); bits > 0 {
			return wideNumberSteps + bits/wideBitsPerStep
		}
	}
	return 0
}
