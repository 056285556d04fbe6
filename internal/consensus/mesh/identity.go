package mesh

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/sealmq/sealmq/ledger"
)

// configureTLS prepares both ends. A certificate only carries a key, which the handshake
// proves and the list of nodes vouches for, so no authority or expiry is involved.
func (m *Mesh) configureTLS() error {
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, m.cfg.Key.Public(), m.cfg.Key)
	if err != nil {
		return fmt.Errorf("make a certificate of the node's key: %w", err)
	}
	m.dialing = &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: m.cfg.Key}},
		NextProtos:                  []string{m.cfg.Protocol},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	// Refusing inside the handshake sends the alert by which a removed node learns its lot.
	m.accepting = m.dialing.Clone()
	m.accepting.VerifyConnection = func(state tls.ConnectionState) error {
		key, err := m.peerKey(state)
		if err == nil && m.nameOf(key) == "" {
			return errStranger
		}
		return err
	}
	return nil
}

// peerKey returns the key at the other end of a connection.
func (m *Mesh) peerKey(state tls.ConnectionState) (ledger.PublicKey, error) {
	if state.NegotiatedProtocol != m.cfg.Protocol || len(state.PeerCertificates) == 0 {
		return ledger.PublicKey{}, errStranger
	}
	key, isEd25519 := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	switch {
	case !isEd25519:
		return ledger.PublicKey{}, errStranger
	case key.Equal(m.cfg.Key.Public()):
		return ledger.PublicKey{}, errors.New("it has this node's own key")
	}
	return ledger.PublicKey(key), nil
}

// nameOf returns the name of the node that holds a key, or "" if none does.
func (m *Mesh) nameOf(key ledger.PublicKey) string {
	for _, node := range m.cfg.Nodes() {
		if node.Key == key {
			return node.Name
		}
	}
	return ""
}

// isRefusal reports whether a link ended because the peer does not know our key.
// In TLS 1.3 that reaches the dialer after its handshake, and crypto/tls exports no type for it.
func isRefusal(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && alert.Err.Error() == "tls: bad certificate"
}
