package contracts

import (
	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/value"
)

// Message is what rules can know of a publish.
type Message struct {
	Topic       string
	Payload     []byte
	Retain      bool
	Previous    []byte // the topic's last delivered payload
	HasPrevious bool
}

// ClearsRetained reports whether the message only removes the topic's retained
// message [MQTT-3.3.1-6]. It carries no reading, so rules on payloads skip it.
func (m *Message) ClearsRetained() bool { return m.Retain && len(m.Payload) == 0 }

const (
	valueVariable = iota
	previousVariable
	topicVariable
	sizeVariable
	variableCount
)

var variables = [variableCount]expr.Variable{
	valueVariable:    {Name: "value", Kinds: value.JSON},
	previousVariable: {Name: "previous", Kinds: value.JSON},
	topicVariable:    {Name: "topic", Kinds: value.Text},
	sizeVariable:     {Name: "payload_size", Kinds: value.Number},
}

// view shows one message to rules. It works out each variable once, when a rule first reaches it.
type view struct {
	message Message
	known   [variableCount]bool
	values  [variableCount]value.Value

	payload, previous value.Reader
	texts             value.Store
}

func (v *view) show(m *Message) { v.message, v.known = *m, [variableCount]bool{} }

// Variable implements expr.Inputs.
func (v *view) Variable(index int) value.Value {
	if !v.known[index] {
		v.values[index], v.known[index] = v.read(index), true
	}
	return v.values[index]
}

func (v *view) read(index int) value.Value {
	switch index {
	case valueVariable:
		return v.payload.Read(v.message.Payload)
	case previousVariable:
		return v.readPrevious()
	case topicVariable:
		v.texts.Reset()
		return v.texts.String(v.message.Topic)
	}
	return value.OfInt(int64(len(v.message.Payload)))
}

// readPrevious gives null for a payload that held no reading. Failing instead
// would let one such message make a rejecting rule refuse all that follow it.
func (v *view) readPrevious() value.Value {
	if v.message.HasPrevious && len(v.message.Previous) > 0 {
		if previous := v.previous.Read(v.message.Previous); !previous.Failed() {
			return previous
		}
	}
	return value.OfNull()
}
