package contracts

import (
	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// maxEmittedBytes bounds the topic and payload of an emitted message together.
const maxEmittedBytes = 4 << 10

// Output is a record that a contract makes: a message that it emits, or a missed deadline.
type Output struct {
	Kind    ledger.Kind
	Topic   string
	Payload []byte
	Retain  bool
	Check   ledger.Check // names the contract
	Rule    string       // that made it
	Cause   ledger.Salt  // the salt of the message that it follows from
}

func (s *scope) emit(rule string, e *emission) ledger.Reason {
	name, reason := s.emittedTopic(e)
	if reason != 0 {
		return reason
	}
	payload, reason := s.emittedPayload(e)
	if reason != 0 {
		return reason
	}
	if len(name)+len(payload) > maxEmittedBytes {
		return ledger.TooCostly
	}
	s.machine.Work += uint64(8*entrySteps + len(name) + len(payload))
	s.emitted = append(s.emitted, Output{Kind: ledger.KindEmit, Topic: name, Payload: payload, Retain: e.retain, Rule: rule})
	return 0
}

func (s *scope) emittedTopic(e *emission) (string, ledger.Reason) {
	var name []byte
	for _, level := range e.levels {
		name = append(name, level.text...)
		if level.value != nil {
			v := s.store.Spell(s.eval(level.value))
			switch {
			case v.Failed():
				return "", v.Reason()
			case v.Kind() != value.Text:
				return "", ledger.NotEvaluable
			}
			name = append(name, v.Bytes()...)
		}
		name = append(name, '/')
	}
	text := string(name[:len(name)-1])
	// A slash in a sender's text must not steer the message off the topics that are the contract's own.
	if topic.CheckName(text) != nil || !topic.Match(e.filter, text) {
		return "", ledger.NotEvaluable
	}
	return text, 0
}

// emittedPayload writes fields as a JSON object, a lone text as it is, and any other lone value as JSON.
func (s *scope) emittedPayload(e *emission) (payload []byte, _ ledger.Reason) {
	for i, field := range e.payload {
		if e.object {
			payload = append(payload, "{,"[min(i, 1)])
			payload, _ = s.store.AppendJSON(payload, s.store.String(field.text), maxEmittedBytes)
			payload = append(payload, ':')
		}
		v, ok := s.eval(field.value), true
		switch {
		case v.Failed():
			return nil, v.Reason()
		case !e.object && v.Kind() == value.Text:
			payload = append(payload, v.Bytes()...)
		default:
			payload, ok = s.store.AppendJSON(payload, v, maxEmittedBytes)
		}
		if !ok {
			return nil, ledger.NotEvaluable
		}
		if len(payload) > maxEmittedBytes {
			return nil, ledger.TooCostly
		}
	}
	if e.object {
		payload = append(payload, '}')
	}
	return payload, 0
}
