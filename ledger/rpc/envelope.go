package rpc

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	version        = "2.0"
	exampleRequest = `{"jsonrpc":"2.0","id":1,"method":"GetBlock","params":{"height":1}}`
)

// request is a JSON-RPC request object. One with no ID is a notification, which gets no response.
type request struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params,omitzero"`
}

// response is a JSON-RPC response object. An empty ID is written as null.
type response struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  any            `json:"result,omitzero"`
	Error   *Error         `json:"error,omitzero"`
}

// parseRequest reads one request from valid JSON. With an error it returns the ID, if that was readable.
func parseRequest(data jsontext.Value) (request, *Error) {
	var req request
	err := json.Unmarshal(data, &req)
	var cause string
	switch id := req.ID.Kind(); {
	case req.ID != nil && id != '"' && id != '0' && id != 'n':
		req.ID, cause = nil, `"id" must be a string or a number`
	case data.Kind() != '{':
		cause = "it must be an object"
	case err != nil:
		cause = `"jsonrpc" and "method" must be strings`
	case req.Version != version:
		cause = `"jsonrpc" must be "2.0"`
	case req.Method == "":
		cause = `"method" is missing`
	default:
		return req, nil
	}
	return req, errorf(CodeInvalidRequest, "invalid request: %s, as in %s", cause, exampleRequest)
}

// Encode writes a result as the server does, without holding all of its JSON in memory.
func Encode(w io.Writer, result any, options ...json.Options) error {
	// An error's text may quote bytes that are not UTF-8.
	return json.MarshalWrite(w, result, append(options, jsontext.AllowInvalidUTF8(true))...)
}
