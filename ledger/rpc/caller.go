package rpc

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// Caller is whom a request comes from.
type Caller interface {
	// MayRead reports whether it may see the bodies of the records about a topic, as Header.Subject gives it.
	MayRead(subject string) bool
	MayReadAll(filter string) bool
	MayWrite(topic string) bool
	// Publish names the caller in the message, and blocks until that is committed. Its errors
	// are shown to the caller, and wrap ledger.ErrRefused if the message itself is at fault.
	Publish(ctx context.Context, topic string, body ledger.Body) (*ledger.Record, error)
	// IssueToken returns a token that is limited to the filters and its expiry, or says why the caller may not have one.
	IssueToken(read, write []string, lifetime time.Duration) (string, time.Time, error)
}

// Gate finds out whom a request comes from. If it returns nil, it has answered the request.
type Gate func(http.ResponseWriter, *http.Request) Caller

type callerKey struct{}

func callerOf(ctx context.Context) Caller { return ctx.Value(callerKey{}).(Caller) }

// Refuse answers a request that is not let in.
func Refuse(w http.ResponseWriter, status int, cause error) {
	code := CodeDenied
	if status == http.StatusServiceUnavailable {
		code = CodeBusy
	}
	out := newResponder(w)
	w.WriteHeader(status)
	out.fail(nil, errorf(code, "%v", cause))
	out.finish()
}

// checkGovernance refuses a caller from whom the records of governance are withheld.
func checkGovernance(ctx context.Context) *Error {
	if callerOf(ctx).MayRead(ledger.GenesisTopic) {
		return nil
	}
	return errorf(CodeDenied, "this call needs the right to read %s; ask for a token or an ACL that allows it", ledger.GenesisTopic)
}

const (
	defaultTokenSeconds = 15 * 60
	maxTokenFilters     = 100
)

// TokenRequest is what IssueToken asks for.
type TokenRequest struct {
	Read    []string `json:"read,omitzero" want:"a list of topic filters, such as [\"fleet/7/#\"]"`
	Write   []string `json:"write,omitzero" want:"a list of topic filters, such as [\"fleet/7/temp\"]"`
	Seconds uint32   `json:"seconds,omitzero" want:"a whole number from 1 to 3600" min:"1" max:"3600"`
}

// Token is the result of IssueToken.
type Token struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

func (s *service) issueToken(ctx context.Context, p TokenRequest) (Token, *Error) {
	filters := slices.Concat(p.Read, p.Write)
	if len(filters) == 0 || len(filters) > maxTokenFilters || slices.Contains(filters, "") {
		return Token{}, errorf(CodeInvalidParams, `give 1 to %d topic filters in "read" and "write", none of them empty`, maxTokenFilters)
	}
	var invalid *Error
	for _, filter := range filters {
		invalid = cmp.Or(invalid, checkFilter(filter))
	}
	if invalid != nil {
		return Token{}, invalid
	}
	token, expires, err := callerOf(ctx).IssueToken(p.Read, p.Write, time.Duration(p.Seconds)*time.Second)
	if err != nil {
		return Token{}, errorf(CodeDenied, "%v", err)
	}
	return Token{token, expires.UTC()}, nil
}

// IssueToken returns a short-lived JWT with a part of the caller's rights, to use as an MQTT password or a bearer token.
func (c *Client) IssueToken(ctx context.Context, request TokenRequest) (*Token, error) {
	return tokenMethod.call(ctx, c, request)
}
