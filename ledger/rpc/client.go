package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxResponseBytes bounds what a node can make a client read. The fullest block is far smaller.
	maxResponseBytes = 1 << 30
	// callTimeout outlasts every wait of the server's.
	callTimeout = commitTimeout + transferTimeout
)

// ErrUnreachable marks a call that got no HTTP response.
var ErrUnreachable = errors.New("no node answers")

// Client calls one node, and is safe for concurrent use. A call that the node refuses returns an *Error.
type Client struct {
	endpoint *url.URL
	http     *http.Client
}

// NewClient returns a client for the node at a URL such as http://127.0.0.1:8080.
func NewClient(nodeURL string) (*Client, error) {
	endpoint, err := url.Parse(nodeURL)
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" {
		return nil, fmt.Errorf("%q is not a node's URL: write it as http://host:port", nodeURL)
	}
	endpoint.Path = strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), path) + path
	return &Client{endpoint: endpoint, http: &http.Client{Timeout: callTimeout}}, nil
}

// GetCurrentBlockHeight describes the node's newest block.
func (c *Client) GetCurrentBlockHeight(ctx context.Context) (*Head, error) {
	return call[Head](ctx, c, methodHeight, struct{}{})
}

// GetBlock returns a block with all of its records.
func (c *Client) GetBlock(ctx context.Context, height uint64) (*Block, error) {
	return call[Block](ctx, c, methodBlock, map[string]uint64{"height": height})
}

// DeliverTransaction publishes msg and returns its committed record, whatever the verdict.
func (c *Client) DeliverTransaction(ctx context.Context, msg Message) (*Record, error) {
	return call[Record](ctx, c, methodDeliver, msg)
}

func call[Result, Params any](ctx context.Context, c *Client, method string, params Params) (*Result, error) {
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
