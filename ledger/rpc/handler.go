package rpc

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

const (
	// path is where a node mounts the handler.
	path = "/rpc"
	// maxBatchCalls bounds the calls in one request.
	maxBatchCalls = 100
	// envelopeBytes is the room in a request for all but the payload: the longest topic, fully escaped, fits.
	envelopeBytes = 512 << 10
	// maxHeldBytes bounds the bodies of all requests in hand.
	maxHeldBytes = 128 << 20
	// maxDrainBytes bounds how much of an oversized request is discarded so that its sender sees the error.
	maxDrainBytes = 64 << 20
	// transferTimeout bounds the reading of a request and the writing of each response.
	transferTimeout = time.Minute
)

// Ledger is the committed log.
type Ledger interface {
	// Head describes the newest block.
	Head() ledger.Block
	// Block describes a block from height 1 to the head's.
	Block(height uint64) (ledger.Block, error)
	// Read returns a non-empty, read-only run of records that starts at index.
	Read(index uint64) ([]ledger.Record, error)
	// Record returns one read-only record.
	Record(index uint64) (*ledger.Record, error)
	// IndexAt returns the first index whose time is at or after t, or the log's size.
	IndexAt(t ledger.Time) (uint64, error)
	// Find visits matches until visit returns false or a bounded amount of work is spent, and returns what is left to search.
	Find(ctx context.Context, q ledger.Query, visit func(*ledger.Record) bool) (rest ledger.Query, err error)
	proof.Tree
}

// Network is what a node knows of consensus.
type Network interface {
	// Checkpoint returns the newest signed checkpoint, once it covers minSize records.
	Checkpoint(ctx context.Context, minSize uint64) (*proof.Checkpoint, error)
	Validators() []ledger.ValidatorStatus
	// Health returns nil while the node can commit, and else the cause.
	Health() error
}

// Config is what a handler serves.
type Config struct {
	ChainID         string
	Node            string
	Ledger          Ledger
	Network         Network
	Gate            Gate
	Contracts       Contracts
	Governance      Governance
	MaxPayloadBytes int
}

type handler struct {
	service      *service
	origins      *http.CrossOriginProtection
	maxBodyBytes int
	heldBytes    *semaphore.Weighted
}

// NewHandler returns the handler for /rpc and everything under /rpc/.
func NewHandler(cfg Config) http.Handler {
	return &handler{
		service:      newService(cfg),
		origins:      http.NewCrossOriginProtection(),
		maxBodyBytes: base64.StdEncoding.EncodedLen(cfg.MaxPayloadBytes) + envelopeBytes,
		heldBytes:    semaphore.NewWeighted(maxHeldBytes),
	}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller := h.service.Gate(w, r)
	if caller == nil {
		return
	}
	r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller))
	out := newResponder(w)
	method := strings.Trim(strings.TrimPrefix(r.URL.Path, path), "/")
	switch {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		h.serveGet(r, method, out)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", "GET, HEAD, POST")
		w.WriteHeader(http.StatusMethodNotAllowed)
		out.fail(nil, errorf(CodeInvalidRequest, "use POST %s, or GET %[1]s/<Method> for a read", path))
	case h.origins.Check(r) != nil:
		w.WriteHeader(http.StatusForbidden)
		out.fail(nil, errorf(CodeInvalidRequest, "a web page from another origin may not POST here; call from a server instead"))
	case method != "":
		out.fail(nil, errorf(CodeInvalidRequest, "POST to %s and name the method in the body, as in %s", path, exampleRequest))
	default:
		h.servePost(r, out)
	}
	out.finish()
}

func (h *handler) serveGet(r *http.Request, name string, out *responder) {
	m, err := h.service.method(name)
	if err == nil && m.writes {
		err = errorf(CodeInvalidRequest, "%s is not a read, so GET cannot call it: POST it to %s", name, path)
	}
	var args arguments
	if err == nil {
		args, err = argumentsOfQuery(r.URL.RawQuery)
	}
	if err == nil {
		err = h.service.call(r.Context(), m, args, func(result any) { out.send(response{Result: result}) })
	}
	if err != nil {
		out.fail(nil, err)
	}
}

func (h *handler) servePost(r *http.Request, out *responder) {
	body := &heldReader{from: r.Body, room: h.heldBytes}
	defer body.release()
	calls, isBatch, err := h.readCalls(out.w, body)
	if err != nil {
		out.fail(nil, err)
		return
	}
	out.isBatch = isBatch
	// Calls run in turn, so a batch's messages keep their order. After one that
	// was not confirmed the rest are held back, or each would wait as long again.
	unconfirmed := false
	for _, call := range calls {
		req, err := parseRequest(call)
		if err != nil {
			out.fail(req.ID, err)
			continue
		}
		if unconfirmed && req.Method == deliverMethod.name {
			err = errorf(CodeBusy, "not sent, because an earlier message of this batch was not confirmed; send it again later")
		} else {
			err = h.run(r.Context(), req, out)
		}
		if err != nil && req.ID != nil {
			out.fail(req.ID, err)
		}
		unconfirmed = unconfirmed || (err != nil && (err.Code == CodeUnconfirmed || (err.Code == CodeBusy && req.Method == deliverMethod.name)))
		if r.Context().Err() != nil {
			return
		}
	}
}

func (h *handler) run(ctx context.Context, req request, out *responder) *Error {
	m, err := h.service.method(req.Method)
	if err != nil {
		return err
	}
	args, err := argumentsOfParams(req.Params)
	if err != nil {
		return err
	}
	return h.service.call(ctx, m, args, func(result any) {
		if req.ID != nil {
			out.send(response{ID: req.ID, Result: result})
		}
	})
}

func (h *handler) readCalls(w http.ResponseWriter, request *heldReader) (calls []jsontext.Value, isBatch bool, _ *Error) {
	// A writer with no connection behind it has no deadlines, and needs none.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTimeout))
	body, err := io.ReadAll(io.LimitReader(request, int64(h.maxBodyBytes)+1))
	if errors.Is(err, errNoRoom) {
		return nil, false, errorf(CodeBusy, "not sent, because the node has too many requests in hand; send it again later")
	}
	if err != nil {
		return nil, false, errorf(CodeParse, "the request was cut short: %v; send it again", err)
	}
	if len(body) > h.maxBodyBytes {
		_, _ = io.CopyN(io.Discard, request.from, maxDrainBytes)
		return nil, false, errorf(CodeInvalidRequest, "the request is over the limit of %d bytes: keep a payload within %d bytes, and split a large batch",
			h.maxBodyBytes, h.service.MaxPayloadBytes)
	}
	calls = make([]jsontext.Value, 1)
	if err := json.Unmarshal(body, &calls[0]); err != nil {
		return nil, false, errorf(CodeParse, "the request is not valid JSON (%.200s); send one like %s", err.Error(), exampleRequest)
	}
	if calls[0].Kind() != '[' {
		return calls, false, nil
	}
	// Counting comes first, since a list of tiny values takes many times its size once decoded.
	var count []skipped
	if json.Unmarshal(body, &count) != nil || len(count) == 0 || len(count) > maxBatchCalls || json.Unmarshal(body, &calls) != nil {
		return nil, false, errorf(CodeInvalidRequest, "the batch has %d calls: send 1 to %d at a time", len(count), maxBatchCalls)
	}
	return calls, true, nil
}

// skipped is any JSON value, and takes no memory.
type skipped struct{}

func (*skipped) UnmarshalJSONFrom(decoder *jsontext.Decoder) error { return decoder.SkipValue() }

// responder writes each response as it is ready, so a batch holds one result at a time.
// It ignores write errors: they mean that the caller has gone, which also ends the request's context.
type responder struct {
	w       http.ResponseWriter
	isBatch bool
	sent    int
}

func newResponder(w http.ResponseWriter) *responder {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return &responder{w: w}
}

func (o *responder) fail(id jsontext.Value, err *Error) { o.send(response{ID: id, Error: err}) }

func (o *responder) send(resp response) {
	o.extendDeadline()
	switch {
	case o.sent > 0:
		_, _ = io.WriteString(o.w, ",")
	case o.isBatch:
		_, _ = io.WriteString(o.w, "[")
	}
	o.sent++
	resp.Version = version
	_ = Encode(o.w, resp)
}

func (o *responder) finish() {
	o.extendDeadline()
	switch {
	case o.sent == 0:
		o.w.WriteHeader(http.StatusNoContent)
	case o.isBatch:
		_, _ = io.WriteString(o.w, "]\n")
	default:
		_, _ = io.WriteString(o.w, "\n")
	}
}

func (o *responder) extendDeadline() {
	_ = http.NewResponseController(o.w).SetWriteDeadline(time.Now().Add(transferTimeout))
}
