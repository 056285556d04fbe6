package mesh

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/sealmq/sealmq/ledger"
)

// tlsConfig serves both ends. A certificate only carries a key, which the handshake
// proves and the list of nodes vouches for, so no authority or expiry is involved.
func (m *Mesh) tlsConfig() (*tls.Config, error) {
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, m.cfg.Key.Public(), m.cfg.Key)
	if err != nil {
		return nil, fmt.Errorf("make a certificate of the node's key: %w", err)
	}
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: m.cfg.Key}},
		NextProtos:                  []string{m.cfg.Protocol},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := m.identify(state)
			return err
		},
	}, nil
}

// identify returns the other node of this network that holds the connection's key.
func (m *Mesh) identify(state tls.ConnectionState) (ledger.Node, error) {
	if state.NegotiatedProtocol != m.cfg.Protocol || len(state.PeerCertificates) == 0 {
		return ledger.Node{}, errors.New("it is not a node of this network")
	}
	key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	if key.Equal(m.cfg.Key.Public()) {
		return ledger.Node{}, errors.New("it has this node's own key")
	}
	for _, node := range m.cfg.Nodes() {
		if key.Equal(ed25519.PublicKey(node.Key[:])) {
			return node, nil
		}
	}
	return ledger.Node{}, fmt.Errorf("its key %x belongs to no node of this network", []byte(key))
}
