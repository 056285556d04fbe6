package rpc

import "fmt"

// Code tells a program what kind of failure an Error is. Wording may change; a code's meaning stays.
type Code int

// The first five codes are JSON-RPC 2.0's own (section 5.1).
const (
	CodeParse          Code = -32700
	CodeInvalidRequest Code = -32600
	CodeUnknownMethod  Code = -32601
	CodeInvalidParams  Code = -32602
	CodeInternal       Code = -32603
	CodeBusy           Code = -32000 // nothing was done, so the call is safe to repeat
	CodeUnconfirmed    Code = -32001 // the message was not seen to commit, and still may
	CodeDenied         Code = -32002 // the caller has not logged in, or lacks the right; nothing was done
)

// Error is a JSON-RPC error object.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

func errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
