package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sealmq/sealmq/ledger/proof"
)

const (
	// maxResponseBytes bounds what a node can make a client read. The fullest block is far smaller.
	maxResponseBytes = 1 << 30
	// callTimeout outlasts every wait of the server's.
	callTimeout = commitTimeout + transferTimeout
	// busyTries keeps a moment's crowd at a node from ending an audit that has run for an hour.
	busyTries = 4
)

// ErrUnreachable marks a call that got no HTTP response.
var ErrUnreachable = errors.New("no node answers")

// Client calls one node, and is safe for concurrent use. A call that the node refuses returns an *Error.
// One that finds the node busy is made again a few times first.
type Client struct {
	endpoint *url.URL
	http     *http.Client
	login    Login
}

// Login is how a client proves who it is, and whom it trusts. Every field may be empty.
type Login struct {
	User, Password string
	Token          string      // used in place of User and Password
	TLS            *tls.Config // for an https URL
}

// Option changes how a client calls.
type Option func(*Client)

// WithLogin makes every call carry credentials.
func WithLogin(login Login) Option {
	return func(c *Client) {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig = login.TLS
		c.login, c.http.Transport = login, transport
	}
}

// NewClient returns a client for the node at a URL such as http://127.0.0.1:8080.
func NewClient(nodeURL string, options ...Option) (*Client, error) {
	endpoint, err := url.Parse(nodeURL)
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" {
		return nil, fmt.Errorf("%q is not a node's URL: write it as http://host:port", nodeURL)
	}
	endpoint.Path = strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), path) + path
	c := &Client{endpoint: endpoint, http: &http.Client{Timeout: callTimeout}}
	for _, option := range options {
		option(c)
	}
	return c, nil
}

// LogsIn reports whether the calls carry credentials.
func (c *Client) LogsIn() bool {
	hasCertificate := c.login.TLS != nil && (len(c.login.TLS.Certificates) > 0 || c.login.TLS.GetClientCertificate != nil)
	return c.login.User != "" || c.login.Token != "" || c.endpoint.User != nil || hasCertificate
}

// GetCurrentBlockHeight describes the node's newest block.
func (c *Client) GetCurrentBlockHeight(ctx context.Context) (*Head, error) {
	return heightMethod.call(ctx, c, none{})
}

// GetStatus says how the node stands with the others.
func (c *Client) GetStatus(ctx context.Context) (*Status, error) {
	return statusMethod.call(ctx, c, none{})
}

// GetBlock returns a block with all of its records.
func (c *Client) GetBlock(ctx context.Context, height uint64) (*Block, error) {
	return blockMethod.call(ctx, c, blockParams{height})
}

// DeliverTransaction publishes msg and returns its committed record, whatever the verdict.
func (c *Client) DeliverTransaction(ctx context.Context, msg Message) (*Record, error) {
	return deliverMethod.call(ctx, c, msg)
}

// GetContracts returns every version of the named contract, or with no name of every contract.
func (c *Client) GetContracts(ctx context.Context, name string) (*ContractList, error) {
	return contractsMethod.call(ctx, c, contractsParams{name})
}

// GetContractState returns what a contract keeps for one key, or for a page of keys.
func (c *Client) GetContractState(ctx context.Context, q StateQuery) (*StatePage, error) {
	return contractStateMethod.call(ctx, c, q)
}

// GetRecord returns one record, on the node's word alone.
func (c *Client) GetRecord(ctx context.Context, index uint64) (*Record, error) {
	return recordMethod.call(ctx, c, indexParams{index})
}

// QueryRecords returns one page of the records that match, on the node's word alone.
func (c *Client) QueryRecords(ctx context.Context, q Query) (*Page, error) {
	return queryMethod.call(ctx, c, q)
}

// Records yields every record that matches, fetching pages as it goes. It ends after an error.
func (c *Client) Records(ctx context.Context, q Query) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			page, err := c.QueryRecords(ctx, q)
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range page.Records {
				if !yield(record, nil) {
					return
				}
			}
			if q.Cursor = page.Next; q.Cursor == nil {
				return
			}
		}
	}
}

// GetIndexAt returns the index of the first record at or after t, or the log's size.
func (c *Client) GetIndexAt(ctx context.Context, t time.Time) (uint64, error) {
	found, err := indexAtMethod.call(ctx, c, timeParams{t})
	if err != nil {
		return 0, err
	}
	return found.Index, nil
}

// GetCheckpoint returns a checkpoint of all that is committed or, without a quorum to sign one, the newest there is.
func (c *Client) GetCheckpoint(ctx context.Context) (*proof.Checkpoint, error) {
	return checkpointMethod.call(ctx, c, none{})
}

// GetProof returns all that is needed, beside the genesis file, to verify one record.
func (c *Client) GetProof(ctx context.Context, index uint64) (*proof.Proof, error) {
	return proofMethod.call(ctx, c, indexParams{index})
}

// GetInclusions returns records with their paths in the log of the given size: at least the first, and at most MaxInclusions.
func (c *Client) GetInclusions(ctx context.Context, indexes []uint64, size uint64) ([]proof.Inclusion, error) {
	found, err := inclusionsMethod.call(ctx, c, inclusionsParams{indexes, size})
	if err != nil {
		return nil, err
	}
	return found.Records, nil
}

// GetConsistencyProof shows that the log of size to extends that of size from.
func (c *Client) GetConsistencyProof(ctx context.Context, from, to uint64) (*proof.Consistency, error) {
	return consistencyMethod.call(ctx, c, consistencyParams{from, to})
}

// GetStretch returns a first part of the records [from, until) in the log of the given size.
// Unless filter is empty, only those whose topics it covers come with their bodies.
func (c *Client) GetStretch(ctx context.Context, from, until, size uint64, filter string) (*proof.Stretch, error) {
	return stretchMethod.call(ctx, c, stretchParams{from, until, size, filter})
}

func (m signature[Params, Result]) call(ctx context.Context, c *Client, params Params) (*Result, error) {
	return backoff.Retry(ctx, func() (*Result, error) {
		result, err := m.callOnce(ctx, c, params)
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == CodeBusy {
			return nil, err
		}
		return result, backoff.Permanent(err)
	}, backoff.WithMaxTries(busyTries))
}

func (m signature[Params, Result]) callOnce(ctx context.Context, c *Client, params Params) (*Result, error) {
	method := m.name
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, fmt.Errorf("bad parameters for %s: %w", method, err)
	}
	body, err := json.Marshal(request{Version: version, ID: jsontext.Value("1"), Method: method, Params: encoded})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.login.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.login.Token)
	} else if c.login.User != "" {
		req.SetBasicAuth(c.login.User, c.login.Password)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, c.endpoint.Redacted(), errors.Unwrap(err))
	}
	defer resp.Body.Close()

	var answer struct {
		Result *Result `json:"result"`
		Error  *Error  `json:"error"`
	}
	err = json.UnmarshalRead(io.LimitReader(resp.Body, maxResponseBytes), &answer)
	switch {
	case err == nil && answer.Error != nil:
		return nil, answer.Error
	case err == nil && answer.Result != nil:
		return answer.Result, nil
	case err == nil:
		err = errors.New("it has neither a result nor an error")
	}
	return nil, fmt.Errorf("the answer from %s (HTTP %d) is not a node's: %w; check that this is a node's HTTP port",
		c.endpoint.Redacted(), resp.StatusCode, err)
}
