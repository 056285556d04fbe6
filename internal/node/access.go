package node

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/internal/quota"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
)

// Path returns where a file that the configuration names is, or "" if it names none.
func (h *Home) Path(file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(h.Dir, file)
}

// startGuard reads the node's password file, ACL and certificate.
func (n *Node) startGuard() (err error) {
	home, config := n.home, &n.home.Config
	n.guard, err = access.NewGuard(access.Config{
		Node: home.Self.Name, Member: home.Self.Member, Key: home.key, Charter: n.app.Charter, Logger: n.logger,
		PasswordFile: home.Path(config.PasswordFile), ACLFile: home.Path(config.ACLFile),
	})
	if err != nil || config.TLS.CertFile == "" {
		return err
	}
	certFile, keyFile := home.Path(config.TLS.CertFile), home.Path(config.TLS.KeyFile)
	server, err := certs.NewServer(certFile, keyFile, config.TLS.RequireClientCertificate, n.app.Charter, n.logger)
	if err != nil {
		return err
	}
	n.guard.Watch(server.Reload, certFile, keyFile)
	n.tls = server.TLSConfig()
	return nil
}

// httpTLS lets a client with no certificate finish its handshake, since /healthz is for anyone. The log-in refuses it.
func (n *Node) httpTLS() *tls.Config {
	if n.tls == nil {
		return nil
	}
	lenient := n.tls.Clone()
	lenient.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config, err := n.tls.GetConfigForClient(hello)
		if err == nil && config.ClientAuth == tls.RequireAnyClientCert {
			config.ClientAuth = tls.RequestClientCert
		}
		return config, err
	}
	return lenient
}

var errCrossOrigin = errors.New("a web page from another origin cannot use this browser's credentials; call from a server, or use a token over WebSocket")

// logIn returns whom a request comes from, or answers it and returns nil.
func (n *Node) logIn(w http.ResponseWriter, r *http.Request, crossOrigin bool) *access.Caller {
	var given access.Credentials
	if !crossOrigin {
		given = access.CredentialsOf(r)
	}
	given.NeedsCertificate = n.home.Config.TLS.RequireClientCertificate
	caller, err := n.guard.Login(r.Context(), given)
	switch {
	case err == nil:
		access.Admit(access.ConnOf(r))
		if !caller.Unchecked {
			w.Header().Set("Cache-Control", "no-store")
		}
		return caller
	case crossOrigin:
		rpc.Refuse(w, http.StatusForbidden, errCrossOrigin)
	case errors.Is(err, access.ErrBusy):
		rpc.Refuse(w, http.StatusServiceUnavailable, err)
	default:
		if len(given.Password) > 0 || given.Chain != nil { // a browser's first request has neither
			n.logger.Info("refused an HTTP log-in", zap.String("address", r.RemoteAddr), zap.Error(err))
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="sealmq", charset="UTF-8"`)
		rpc.Refuse(w, http.StatusUnauthorized, err)
	}
	return nil
}

// guardPages lets any caller that has logged in through. Another site may link to the explorer, whose files hold no data.
func (n *Node) guardPages(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		followsLink := r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
		if n.logIn(w, r, access.IsCrossOrigin(r) && !followsLink) != nil {
			pages.ServeHTTP(w, r)
		}
	})
}

func (n *Node) guardCalls(w http.ResponseWriter, r *http.Request) rpc.Caller {
	if caller := n.logIn(w, r, access.IsCrossOrigin(r)); caller != nil {
		return rpcCaller{caller, n}
	}
	return nil
}

// anonymousDevice stands where a record from MQTT has its client id, if the caller has no name.
const anonymousDevice = "rpc"

type rpcCaller struct {
	*access.Caller
	node *Node
}

// current is asked at each check, since a batch of calls can outlast the certificate or token that began it.
func (c rpcCaller) current() bool { return c.Expires.IsZero() || time.Now().Before(c.Expires) }

func (c rpcCaller) MayRead(subject string) bool { return c.current() && c.Caller.MayRead(subject) }

func (c rpcCaller) MayReadAll(filter string) bool { return c.current() && c.Caller.MayReadAll(filter) }

func (c rpcCaller) MayWrite(topic string) bool { return c.current() && c.Caller.MayWrite(topic) }

// Publish records a message that came by RPC, and returns its record once it is committed.
func (c rpcCaller) Publish(ctx context.Context, topic string, body ledger.Body) (*ledger.Record, error) {
	if body.Device, body.Received = c.User, ledger.TimeOf(time.Now()); c.User == "" {
		body.Device = anonymousDevice
	}
	if err := ledger.CheckMessage(topic, &body); err != nil {
		return nil, err
	}
	if err := c.node.quotas.Client(c.Member, body.Device).Wait(ctx, quota.Size(topic, &body)); err != nil {
		return nil, rpc.ErrNotSent
	}
	outcome, err := c.node.submit(ctx, &ledger.Entry{Kind: ledger.EntryPublish, Member: c.Member, Topic: topic, Body: body})
	return outcome.Record, err
}
