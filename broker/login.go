package broker

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/broker/codec"
	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/internal/session"
)

var (
	errMayNotPublish = notAuthorized("the client may not publish on this topic")
	errOthersSession = notAuthorized("this client id belongs to another user; choose another")
	errDenied        = notAuthorized("this client id belongs to another user, or the client's member has lost its rights")
	errExpired       = notAuthorized("the client's certificate or token has expired")
	errMayNotShare   = notAuthorized("a shared subscription needs the right to read every topic under its filter")
	errLostShare     = notAuthorized("the client may no longer read all of its shared subscription, so its session has ended")
)

func notAuthorized(text string) *codec.Refusal { return codec.Refuse(packets.ErrNotAuthorized, text) }

// transport is what a connection's lower layers know of the client.
type transport struct {
	accepted net.Conn // as the listener gave it
	secure   bool
	chain    []*x509.Certificate
}

// claim is a client id as one user has it. Only connections with the same claim can evict each other.
type claim struct {
	session.Key
	owner string
}

// serveTCP finishes any TLS handshake, and then serves the connection.
func (b *Broker) serveTCP(socket net.Conn) {
	via := transport{accepted: socket}
	if secure, ok := socket.(*tls.Conn); ok {
		_ = socket.SetDeadline(time.Now().Add(connectTimeout)) // if the socket is closed, the handshake says so
		if err := secure.Handshake(); err != nil {
			if !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
				b.cfg.Logger.Info("a TLS handshake for MQTT failed", zap.Stringer("address", socket.RemoteAddr()), zap.Error(err))
			}
			_ = socket.Close()
			return
		}
		via.secure, via.chain = true, secure.ConnectionState().PeerCertificates
	}
	b.serve(socket, via)
}

// login finds out who the client is, and gives it one of the node's places.
func (r *reader) login(pk *codec.Packet) error {
	b := r.broker
	caller, err := b.cfg.Guard.Login(r.ctx, access.Credentials{
		Client: r.client, User: string(pk.Connect.Username), Password: pk.Connect.Password,
		Chain: r.via.chain, NeedsCertificate: r.via.secure && b.cfg.RequireCertificate,
	})
	switch {
	case errors.Is(err, access.ErrBusy):
		return codec.Refuse(packets.ErrServerBusy, err.Error())
	case err != nil:
		return notAuthorized(err.Error())
	case !b.seat(r.conn, caller):
		return codec.Refuse(packets.ErrServerBusy, fmt.Sprintf("this node has its limit of %d connections; try another node", b.cfg.MaxConnections))
	}
	access.Admit(r.via.accepted)
	r.claim = claim{session.Key{Realm: caller.Realm(), Client: r.client}, caller.Owner()}
	r.quota = b.cfg.Quotas.Client(caller.Member, r.client)
	if c := r.conn; !caller.Expires.IsZero() {
		r.expiry = time.AfterFunc(time.Until(caller.Expires), func() { c.close(errExpired) })
	}
	if refusal := r.revoked(); refusal != nil { // a review may have passed it by just before it was seated
		return refusal
	}
	return nil
}

// seat reports whether there is room for one more client. Those that have not logged in take none.
func (b *Broker) seat(c *conn, caller *access.Caller) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.seated) >= b.cfg.MaxConnections {
		return false
	}
	c.caller, b.seated[c.number] = caller, c
	return true
}

// revoked says why the client's log-in no longer counts, or returns nil.
func (c *conn) revoked() *codec.Refusal {
	if err := c.caller.Err(); err != nil {
		return notAuthorized(err.Error())
	}
	return nil
}

// ReviewLogins closes the connections whose log-ins have been withdrawn.
func (b *Broker) ReviewLogins() {
	b.each(b.seated, func(c *conn) {
		if refusal := c.revoked(); refusal != nil {
			c.close(refusal)
		}
	})
}

// mayRead decides on a delivery. If it may neither be sent nor passed over, the connection is closed and carryOn is false.
func (w *writer) mayRead(d *session.Delivery) (allowed, carryOn bool) {
	if w.caller.MayRead(d.Record.Subject()) {
		return true, true
	}
	refusal := w.revoked() // the backlog stays for the client's next log-in
	if refusal == nil && d.Shared {
		// To pass over a group's message would lose it. The end of the session hands it to another member.
		refusal, w.forfeit = errLostShare, true
	}
	if refusal != nil {
		w.close(refusal)
	}
	return false, refusal == nil
}
