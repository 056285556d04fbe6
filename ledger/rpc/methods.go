package rpc

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	// commitTimeout is how long DeliverTransaction waits for its block.
	commitTimeout = 30 * time.Second
	// maxPendingBytes bounds the messages that await their blocks. Each counts as its size plus pendingOverhead.
	maxPendingBytes = 256 << 20
	pendingOverhead = 16 << 10
	// maxBlockReaders bounds the blocks held in memory. A further GetBlock waits blockReaderTimeout for its turn.
	maxBlockReaders    = 4
	blockReaderTimeout = 10 * time.Second
	// device stands where a record from MQTT has its client id.
	device = "rpc"
)

// method is one callable name. run either calls reply once or returns an error;
// what it holds for the result stays held until reply has written it.
type method struct {
	run    func(ctx context.Context, args arguments, reply func(result any)) *Error
	writes bool
}

// service implements the methods, and knows nothing of HTTP.
type service struct {
	Config
	methods      map[string]method
	blockReaders *semaphore.Weighted
	pendingBytes *semaphore.Weighted
}

func newService(cfg Config) *service {
	s := &service{
		Config:       cfg,
		blockReaders: semaphore.NewWeighted(maxBlockReaders),
		pendingBytes: semaphore.NewWeighted(maxPendingBytes),
	}
	s.methods = map[string]method{
		methodHeight:  {run: s.height},
		methodBlock:   {run: s.block},
		methodDeliver: {run: s.deliver, writes: true},
	}
	return s
}

func (s *service) method(name string) (method, *Error) {
	if m, ok := s.methods[name]; ok {
		return m, nil
	}
	known := strings.Join(slices.Sorted(maps.Keys(s.methods)), ", ")
	if name == "" {
		return method{}, errorf(CodeInvalidRequest, "name a method, as in GET %s/%s; there are %s", path, methodHeight, known)
	}
	return method{}, errorf(CodeUnknownMethod, "there is no method %.64q: use one of %s", name, known)
}

func (s *service) height(_ context.Context, args arguments, reply func(any)) *Error {
	if err := args.decode(); err != nil {
		return err
	}
	reply(headOf(s.ChainID, s.Ledger.Head()))
	return nil
}

func (s *service) block(ctx context.Context, args arguments, reply func(any)) *Error {
	var height uint64
	heightParam := param{name: "height", want: "a whole number from 1 up", into: &height}
	if err := args.decode(heightParam); err != nil {
		return err
	}
	if height == 0 {
		return heightParam.invalid(args["height"])
	}
	if newest := s.Ledger.Head().Height; height > newest {
		return errorf(CodeInvalidParams, "block %d does not exist yet: this node's newest is %d; ask for that or an earlier one", height, newest)
	}

	ctx, cancel := context.WithTimeout(ctx, blockReaderTimeout)
	defer cancel()
	if s.blockReaders.Acquire(ctx, 1) != nil {
		return errorf(CodeBusy, "the node is busy sending %d other blocks; try again shortly", maxBlockReaders)
	}
	defer s.blockReaders.Release(1)
	block, err := s.readBlock(height)
	if err != nil {
		return errorf(CodeInternal, "the node cannot read block %d: %v; ask another node", height, err)
	}
	reply(block)
	return nil
}

func (s *service) readBlock(height uint64) (*Block, error) {
	block, err := s.Ledger.Block(height)
	if err != nil {
		return nil, err
	}
	records := make([]Record, 0, block.Size-block.First)
	for index := block.First; index < block.Size; {
		run, err := s.Ledger.Read(index)
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(run) && index < block.Size; i, index = i+1, index+1 {
			records = append(records, recordOf(&run[i]))
		}
	}
	return &Block{Head: headOf(s.ChainID, block), Records: records}, nil
}

func (s *service) decodeMessage(args arguments) (Message, *Error) {
	msg := Message{QoS: 1}
	qosParam := param{name: "qos", want: "0, 1 or 2", optional: true, into: &msg.QoS}
	err := args.decode(
		param{name: "topic", want: `a string such as "fleet/7/temp"`, into: &msg.Topic},
		param{name: "payload", want: `a string of padded base64, such as "NC41Mg==" for 4.52`, into: &msg.Payload},
		qosParam,
		param{name: "retain", want: "true or false", optional: true, into: &msg.Retain},
	)
	if err != nil {
		return msg, err
	}
	if msg.QoS > 2 {
		return msg, qosParam.invalid(args["qos"])
	}
	if err := topic.CheckName(msg.Topic); err != nil {
		return msg, errorf(CodeInvalidParams, `bad topic %.64q: %v; give a name such as "fleet/7/temp"`, msg.Topic, err)
	}
	if len(msg.Payload) > s.MaxPayloadBytes {
		return msg, errorf(CodeInvalidParams, "the payload has %d bytes and the limit is %d; send a smaller one", len(msg.Payload), s.MaxPayloadBytes)
	}
	return msg, nil
}

func (s *service) deliver(ctx context.Context, args arguments, reply func(any)) *Error {
	msg, invalid := s.decodeMessage(args)
	if invalid != nil {
		return invalid
	}
	cost := int64(len(msg.Topic) + len(msg.Payload) + pendingOverhead)
	if !s.pendingBytes.TryAcquire(cost) {
		return errorf(CodeBusy, "not sent, because too many messages are waiting to commit; send it again later")
	}
	defer s.pendingBytes.Release(cost)

	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	record, err := s.Publisher.Publish(ctx, msg.Topic, ledger.Body{Device: device, QoS: msg.QoS, Retain: msg.Retain, Payload: msg.Payload})
	const advice = "It may still commit, so look for it in the ledger before you send it again"
	switch {
	case err == nil:
		reply(recordOf(record))
		return nil
	case errors.Is(err, ledger.ErrRefused):
		return errorf(CodeInvalidParams, "%v", err)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return errorf(CodeUnconfirmed, "the message was not committed within %v: the node may have no quorum (see /healthz). %s", commitTimeout, advice)
	default:
		return errorf(CodeUnconfirmed, "the message was not confirmed: %v. %s", err, advice)
	}
}
