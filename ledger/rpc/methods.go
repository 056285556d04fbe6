package rpc

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger/proof"
)

// signature names a method and ties its types together for the server, the client and the OpenRPC description.
type signature[Params, Result any] struct{ name, summary string }

type none struct{}

var (
	heightMethod  = signature[none, Head]{"GetCurrentBlockHeight", "The newest block, and the log's size and root after it."}
	statusMethod  = signature[none, Status]{"GetStatus", "Whether the node can commit, and how it sees the other nodes."}
	blockMethod   = signature[blockParams, Block]{"GetBlock", "A block with all of its records."}
	blocksMethod  = signature[blocksParams, BlockList]{"GetBlocks", "Blocks without their records, newest first."}
	deliverMethod = signature[Message, Record]{"DeliverTransaction", "Publishes a message, and returns its committed record whatever the verdict."}

	recordMethod  = signature[indexParams, Record]{"GetRecord", "One record."}
	queryMethod   = signature[Query, Page]{"QueryRecords", "A page of records by topic filter, time, member and verdict."}
	indexAtMethod = signature[timeParams, indexParams]{"GetIndexAt", "The index of the first record at or after a time."}

	checkpointMethod  = signature[none, proof.Checkpoint]{"GetCheckpoint", "The log's size and root, signed by the validators."}
	proofMethod       = signature[indexParams, proof.Proof]{"GetProof", "All that is needed, beside the genesis file, to verify one record."}
	inclusionsMethod  = signature[inclusionsParams, inclusionList]{"GetInclusions", "Records with their audit paths."}
	consistencyMethod = signature[consistencyParams, proof.Consistency]{"GetConsistencyProof", "Proof that the log of one size extends that of another."}
	stretchMethod     = signature[stretchParams, proof.Stretch]{"GetStretch", "Consecutive records in binary, with the proof that none is left out."}

	contractsMethod     = signature[contractsParams, ContractList]{"GetContracts", "Every version of every contract."}
	contractStateMethod = signature[StateQuery, StatePage]{"GetContractState", "What a contract keeps, for one key or a page of keys."}

	charterMethod   = signature[none, governance.Charter]{"GetCharter", "The members, nodes and rights as they stand."}
	reviewActMethod = signature[actParams, governance.Standing]{"ReviewAct", "Whose approval an act needs and has."}
	submitActMethod = signature[actParams, Record]{"SubmitAct", "Puts an approved act in force, and returns its record."}

	tokenMethod = signature[TokenRequest, Token]{"IssueToken", "A short-lived JWT with a part of the caller's rights."}
)

// method is a signature with its implementation.
type method struct {
	summary string
	params  []param
	result  reflect.Type
	lane    *lane // nil for a call that costs next to nothing, or that bounds itself
	writes  bool
	// bind decodes the arguments, and returns the call.
	bind func(arguments) (func(context.Context) (any, *Error), *Error)
}

// service implements the methods, and knows nothing of HTTP.
type service struct {
	Config
	methods      map[string]*method
	lookups      *lane
	pendingBytes *semaphore.Weighted
}

func serveMethod[P, R any](s *service, m signature[P, R], l *lane, defaults P, run func(context.Context, P) (R, *Error)) {
	params := paramsOf(reflect.TypeFor[P]())
	s.methods[m.name] = &method{
		summary: m.summary, params: params, result: reflect.TypeFor[R](), lane: l,
		writes: slices.Contains([]string{deliverMethod.name, submitActMethod.name, tokenMethod.name}, m.name),
		bind: func(args arguments) (func(context.Context) (any, *Error), *Error) {
			given := defaults
			err := args.decode(params, reflect.ValueOf(&given).Elem())
			return func(ctx context.Context) (any, *Error) { return run(ctx, given) }, err
		},
	}
}

func newService(cfg Config) *service {
	// Lookups have a lane of their own, so that a proof never waits behind an audit.
	bulk, lookups := newLane(cfg.Ledger, maxBulkReplies), newLane(cfg.Ledger, maxLookupReplies)
	s := &service{Config: cfg, methods: map[string]*method{}, lookups: lookups, pendingBytes: semaphore.NewWeighted(maxPendingBytes)}
	serveMethod(s, heightMethod, nil, none{}, s.height)
	serveMethod(s, statusMethod, nil, none{}, s.status)
	serveMethod(s, blockMethod, bulk, blockParams{}, s.block)
	serveMethod(s, blocksMethod, lookups, blocksParams{Limit: 20}, s.blocks)
	serveMethod(s, deliverMethod, nil, Message{QoS: 1}, s.deliver)
	serveMethod(s, recordMethod, lookups, indexParams{}, s.record)
	serveMethod(s, queryMethod, bulk, Query{Limit: 100}, s.query)
	serveMethod(s, indexAtMethod, lookups, timeParams{}, s.indexAt)
	serveMethod(s, checkpointMethod, nil, none{}, s.checkpoint)
	serveMethod(s, proofMethod, nil, indexParams{}, s.proof)
	serveMethod(s, inclusionsMethod, bulk, inclusionsParams{}, s.inclusions)
	serveMethod(s, consistencyMethod, lookups, consistencyParams{}, s.consistency)
	serveMethod(s, stretchMethod, bulk, stretchParams{}, s.stretch)
	serveMethod(s, contractsMethod, bulk, contractsParams{}, s.contracts)
	serveMethod(s, contractStateMethod, bulk, StateQuery{Limit: 100}, s.contractState)
	serveMethod(s, charterMethod, bulk, none{}, s.charter)
	serveMethod(s, reviewActMethod, bulk, actParams{}, s.reviewAct)
	serveMethod(s, submitActMethod, nil, actParams{}, s.submitAct)
	serveMethod(s, tokenMethod, lookups, TokenRequest{Seconds: defaultTokenSeconds}, s.issueToken)
	serveMethod(s, discoverMethod, lookups, none{}, s.discover)
	return s
}

func (s *service) method(name string) (*method, *Error) {
	if m, ok := s.methods[name]; ok {
		return m, nil
	}
	known := strings.Join(slices.Sorted(maps.Keys(s.methods)), ", ")
	if name == "" {
		return nil, errorf(CodeInvalidRequest, "name a method, as in GET %s/%s; there are %s", path, heightMethod.name, known)
	}
	return nil, errorf(CodeUnknownMethod, "there is no method %.64q: use one of %s", name, known)
}

// call either calls reply once or returns an error.
func (s *service) call(ctx context.Context, m *method, args arguments, reply func(result any)) *Error {
	run, err := m.bind(args)
	if err != nil {
		return err
	}
	if m.lane != nil {
		return m.lane.serve(ctx, run, reply)
	}
	result, err := run(ctx)
	if err == nil {
		reply(result)
	}
	return err
}

func unreadable(err error) *Error {
	if err == nil {
		return nil
	}
	return errorf(CodeInternal, "the node cannot read its ledger: %v; ask another node", err)
}
