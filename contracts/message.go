package contracts

import (
	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
)

// MaxPreviousBytes bounds previous. Without it, one large message would make every small one after it costly.
const MaxPreviousBytes = 16 << 10

// Message is what rules can know of a publish.
type Message struct {
	Topic    string
	Payload  []byte
	Retain   bool
	Previous []byte // the topic's last delivered payload; empty if there is none, or it was over MaxPreviousBytes
	Member   string
	Device   string
	Signed   bool        // by its device, with a key that its member has registered
	Now      ledger.Time // ledger time
	Received ledger.Time // by the clock of the sender's node
	Salt     ledger.Salt // hidden from rules; the salts of what follows from the message derive from it
}

// ClearsRetained reports whether the message only removes the topic's retained
// message [MQTT-3.3.1-6]. It carries no reading, so rules on payloads skip it.
func (m *Message) ClearsRetained() bool { return m.Retain && len(m.Payload) == 0 }

// The built-in variables. A view gives those before keyVariable, and a scope the rest.
const (
	valueVariable = iota
	previousVariable
	sizeVariable
	memberVariable
	deviceVariable
	signedVariable
	originTimeVariable
	topicVariable
	nowVariable
	keyVariable
	elapsedVariable
	builtinCount
)

var (
	payloadVariables = []int{valueVariable, previousVariable, sizeVariable}
	messageVariables = []int{valueVariable, previousVariable, sizeVariable, memberVariable, deviceVariable, signedVariable, originTimeVariable, elapsedVariable}
)

var builtins = [builtinCount]expr.Variable{
	valueVariable:      {Name: "value", Kinds: value.JSON},
	previousVariable:   {Name: "previous", Kinds: value.JSON},
	sizeVariable:       {Name: "payload_size", Kinds: value.Number},
	memberVariable:     {Name: "member", Kinds: value.Text},
	deviceVariable:     {Name: "device", Kinds: value.Text},
	signedVariable:     {Name: "signed", Kinds: value.Bool},
	originTimeVariable: {Name: "origin_time", Kinds: value.Time},
	topicVariable:      {Name: "topic", Kinds: value.Text},
	nowVariable:        {Name: "now", Kinds: value.Time},
	keyVariable:        {Name: "key", Kinds: value.Text},
	elapsedVariable:    {Name: "elapsed", Kinds: value.Duration},
}

// view shows one message to all contracts. It works out each variable once, when a rule first reaches it.
type view struct {
	message    *Message
	workBefore uint64
	known      [keyVariable]bool
	values     [keyVariable]value.Value

	payload, previous value.Reader
	texts             value.Store
	bytesRead         uint64
}

func (v *view) show(m *Message, workBefore uint64) {
	v.message, v.workBefore, v.known = m, workBefore, [keyVariable]bool{}
	v.texts.Reset()
}

func (v *view) variable(index int) value.Value {
	if !v.known[index] {
		v.values[index], v.known[index] = v.read(index), true
	}
	return v.values[index]
}

func (v *view) read(index int) value.Value {
	switch m := v.message; index {
	case valueVariable:
		v.bytesRead += uint64(len(m.Payload))
		return v.payload.Read(m.Payload)
	case previousVariable:
		return v.readPrevious()
	case sizeVariable:
		return value.OfInt(int64(len(m.Payload)))
	case memberVariable:
		return v.texts.String(m.Member)
	case deviceVariable:
		return v.texts.String(m.Device)
	case signedVariable:
		return value.OfBool(m.Signed)
	case originTimeVariable:
		return value.OfTime(m.Received.UTC())
	case topicVariable:
		return v.texts.String(m.Topic)
	default:
		return value.OfTime(m.Now.UTC())
	}
}

// readPrevious gives null for a payload that held no reading. Failing instead
// would let one such message make a rejecting rule refuse all that follow it.
func (v *view) readPrevious() value.Value {
	if len(v.message.Previous) > 0 {
		v.bytesRead += uint64(len(v.message.Previous))
		if previous := v.previous.Read(v.message.Previous); !previous.Failed() {
			return previous
		}
	}
	return value.OfNull()
}
