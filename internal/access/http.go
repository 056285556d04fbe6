package access

import (
	"context"
	"crypto/x509"
	"net"
	"net/http"
	"strings"
)

type connKey struct{}

// WithConn is an http.Server's ConnContext. It lets ConnOf find a request's connection.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// ConnOf returns the connection that a request came by, to pass to Admit, or nil.
func ConnOf(r *http.Request) net.Conn {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	return conn
}

// IsCrossOrigin reports whether a browser made the request for a page of another origin.
// A browser adds its user's password and certificate to such a request unasked, so they prove nothing.
func IsCrossOrigin(r *http.Request) bool {
	// The library passes every GET, on the ground that its reply cannot be read. A WebSocket's can.
	asPost := *r
	asPost.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&asPost) != nil
}

// ChainOf returns the client certificate of a request's connection.
func ChainOf(r *http.Request) []*x509.Certificate {
	if r.TLS == nil {
		return nil
	}
	return r.TLS.PeerCertificates
}

// CredentialsOf returns a request's client certificate, and its bearer token or its user and password.
func CredentialsOf(r *http.Request) Credentials {
	given := Credentials{Chain: ChainOf(r)}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given.Password = []byte(strings.TrimSpace(token))
	} else if user, password, ok := r.BasicAuth(); ok {
		given.User, given.Password = user, []byte(password)
	}
	return given
}
