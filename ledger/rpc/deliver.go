package rpc

import (
	"context"
	"errors"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	// commitTimeout is how long DeliverTransaction waits for its block.
	commitTimeout = 30 * time.Second
	// maxPendingBytes bounds the messages that await their blocks. Each counts as its size plus pendingOverhead.
	maxPendingBytes = 256 << 20
	pendingOverhead = 16 << 10
)

// ErrNotSent is what Caller.Publish returns if its time ran out before the caller's quota let the message go.
var ErrNotSent = errors.New("not sent, because the caller is over its quota; send it again later")

// Message is what DeliverTransaction publishes.
type Message struct {
	Topic   string `json:"topic" want:"a string such as \"fleet/7/temp\""`
	Payload []byte `json:"payload" want:"a string of padded base64, such as \"NC41Mg==\" for 4.52"`
	QoS     byte   `json:"qos" want:"0, 1 or 2" max:"2" optional:"yes"`
	Retain  bool   `json:"retain,omitzero" want:"true or false"`
}

func (s *service) deliver(ctx context.Context, msg Message) (shown Record, _ *Error) {
	if err := topic.CheckName(msg.Topic); err != nil {
		return shown, errorf(CodeInvalidParams, `bad topic %.64q: %v; give a name such as "fleet/7/temp"`, msg.Topic, err)
	}
	if !callerOf(ctx).MayWrite(msg.Topic) {
		return shown, errorf(CodeDenied, "you may not publish on %.64q; check the node's acl_file and your member's grants", msg.Topic)
	}
	if len(msg.Payload) > s.MaxPayloadBytes {
		return shown, errorf(CodeInvalidParams, "the payload has %d bytes and the limit is %d; send a smaller one", len(msg.Payload), s.MaxPayloadBytes)
	}
	cost := int64(len(msg.Topic) + len(msg.Payload) + pendingOverhead)
	if !s.pendingBytes.TryAcquire(cost) {
		return shown, errorf(CodeBusy, "not sent, because too many messages are waiting to commit; send it again later")
	}
	defer s.pendingBytes.Release(cost)

	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	record, err := callerOf(ctx).Publish(ctx, msg.Topic, ledger.Body{QoS: msg.QoS, Retain: msg.Retain, Payload: msg.Payload})
	const advice = "It may still commit, so look for it in the ledger before you send it again"
	switch {
	case err == nil:
		return newViewer(ctx).show(record), nil
	case errors.Is(err, ErrNotSent):
		return shown, errorf(CodeBusy, "%v", err)
	case errors.Is(err, ledger.ErrRefused):
		return shown, errorf(CodeInvalidParams, "%v", err)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return shown, errorf(CodeUnconfirmed, "the message was not committed within %v: the node may have no quorum (see /healthz). %s", commitTimeout, advice)
	default:
		return shown, errorf(CodeUnconfirmed, "the message was not confirmed: %v. %s", err, advice)
	}
}
