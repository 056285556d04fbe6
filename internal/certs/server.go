package certs

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sealmq/sealmq/governance"
)

const (
	expiryNotice            = 30 * 24 * time.Hour
	refusalsLoggedPerSecond = 10
)

// Server is the TLS side of a node's listeners.
type Server struct {
	certFile, keyFile string
	requireClient     bool
	charter           func() *governance.Charter
	logger, refusals  *zap.Logger

	reloading sync.Mutex
	pair      atomic.Pointer[tls.Certificate]
}

// NewServer loads a node's certificate and key, and warns of anything for which some clients will refuse them.
func NewServer(certFile, keyFile string, requireClient bool, charter func() *governance.Charter, logger *zap.Logger) (*Server, error) {
	s := &Server{certFile: certFile, keyFile: keyFile, requireClient: requireClient, charter: charter, logger: logger}
	s.refusals = logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, refusalsLoggedPerSecond, 0)
	}))
	if err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload serves what the files now hold. It is silent if they have not changed, and after an error the old certificate stays.
func (s *Server) Reload() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	pair, err := readPair(s.certFile, s.keyFile)
	if err != nil {
		return err
	}
	if old := s.pair.Swap(pair); old != nil && slices.EqualFunc(old.Certificate, pair.Certificate, bytes.Equal) {
		return nil
	}
	logger := s.logger.With(zap.String("file", s.certFile))
	logger.Info("loaded the TLS certificate", zap.Time("expires", pair.Leaf.NotAfter))
	for _, warning := range s.warnings(pair, time.Now()) {
		logger.Warn(warning)
	}
	return nil
}

func (s *Server) warnings(pair *tls.Certificate, now time.Time) (warnings []string) {
	leaf := pair.Leaf
	if !hasNames(leaf) {
		warnings = append(warnings, "the certificate has only a CN, so browsers and Go clients, sealmq's commands among them, will refuse it; "+
			"reissue it with subjectAltName=DNS:host,IP:address in the file given to openssl's -extfile")
	}
	if bytes.Equal(leaf.RawSubject, leaf.RawIssuer) && !isSelfSigned(leaf) {
		warnings = append(warnings, "the certificate has the same subject as its CA, so OpenSSL clients such as mosquitto_pub will take it as self-signed; use different names")
	}
	switch {
	case now.Before(leaf.NotBefore):
		warnings = append(warnings, "the certificate is not valid yet, so clients will refuse it; check this computer's clock")
	case now.After(leaf.NotAfter):
		warnings = append(warnings, "the certificate has expired, so clients will refuse it; renew it")
	case now.Add(expiryNotice).After(leaf.NotAfter):
		warnings = append(warnings, "the certificate expires within 30 days; renew it")
	}
	if info, err := os.Stat(s.keyFile); err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o004 != 0 {
		warnings = append(warnings, fmt.Sprintf(`every user of this computer can read the key; run "chmod 600 %s"`, s.keyFile))
	}
	return warnings
}

// TLSConfig returns a configuration that follows Reload and the charter. A handshake fails if the client sends a
// certificate that Identify refuses. The caller learns whose it is by passing PeerCertificates to Identify.
func (s *Server) TLSConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: s.configFor}
}

// configFor names no acceptable CAs to the client. The list would show them to strangers, one member could swell
// it past what a handshake holds, and a client with the wrong certificate would send none, leaving nothing to log.
func (s *Server) configFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	remote := hello.Conn.RemoteAddr()
	return &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{*s.pair.Load()},
		ClientAuth:   s.clientAuth(),
		// Unlike VerifyPeerCertificate, this runs for a resumed session too.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return nil
			}
			_, err := Identify(s.charter(), state.PeerCertificates, time.Now())
			if err != nil {
				subject := fmt.Sprintf("%.200s", state.PeerCertificates[0].Subject)
				s.refusals.Warn("refused a client's certificate", zap.String("subject", subject), zap.Stringer("remote", remote), zap.Error(err))
			}
			return err
		},
	}, nil
}

func (s *Server) clientAuth() tls.ClientAuthType {
	if s.requireClient {
		return tls.RequireAnyClientCert
	}
	for _, member := range s.charter().Members {
		if member.Trust.CAs != "" {
			return tls.RequestClientCert
		}
	}
	return tls.NoClientCert
}
