package certs_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sealmq/sealmq/tests/debian"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/certs"
)

const (
	patience = time.Minute
	isCA     = "basicConstraints=CA:TRUE"
	loopback = "subjectAltName=DNS:localhost,IP:127.0.0.1"
)

// lab is a directory in which the real openssl makes NAME.crt and NAME.key, and a charter that can change.
type lab struct {
	*testing.T
	dir     string
	charter atomic.Pointer[governance.Charter]
	logs    *observer.ObservedLogs
}

func newLab(t *testing.T) *lab {
	t.Helper()
	debian.Need(t, "openssl")
	l := &lab{T: t, dir: t.TempDir()}
	l.trust(nil)
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) path(file string) string { return filepath.Join(l.dir, file) }

func (l *lab) read(file string) string {
	data, err := os.ReadFile(l.path(file))
	l.must(err)
	return string(data)
}

func (l *lab) write(file, text string) { l.must(os.WriteFile(l.path(file), []byte(text), 0o600)) }

func (l *lab) sh(format string, args ...any) string {
	l.Helper()
	cmd := exec.CommandContext(l.Context(), "sh", "-ec", fmt.Sprintf(format, args...))
	cmd.Dir = l.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

const newKey = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"

func (l *lab) root(name, subject string) {
	l.sh("openssl req -x509 %s -days 365 -keyout %s.key -out %[2]s.crt -subj '%s'", newKey, name, subject)
}

// sign makes a certificate as the usual recipe does: with no extensions, OpenSSL 3.0 writes version 1.
// It is signed by its own key if ca is empty.
func (l *lab) sign(name, subject, ca, extensions string, options ...string) {
	if extensions != "" {
		l.write(name+".ext", extensions)
		options = append(options, "-extfile", name+".ext")
	}
	signer := fmt.Sprintf("-CA %s.crt -CAkey %[1]s.key -CAcreateserial", ca)
	if ca == "" {
		signer = "-signkey " + name + ".key"
	}
	l.sh("openssl req -new %s -keyout %s.key -out %[2]s.csr -subj '%s'; openssl x509 -req -in %[2]s.csr -out %[2]s.crt -days 90 %[4]s %s",
		newKey, name, subject, signer, strings.Join(options, " "))
}

// needVersion1 skips the test where openssl, as from 3.2, no longer writes version 1.
func (l *lab) needVersion1(name string) {
	if l.chain(name)[0].Version != 1 {
		l.Skip("this openssl cannot make a version 1 certificate")
	}
}

// bundle returns the text of several certificates.
func (l *lab) bundle(names ...string) (text string) {
	for _, name := range names {
		text += l.read(name + ".crt")
	}
	return text
}

func (l *lab) chain(name string) (chain []*x509.Certificate) {
	pair, err := tls.LoadX509KeyPair(l.path(name+".crt"), l.path(name+".key"))
	l.must(err)
	for _, der := range pair.Certificate {
		cert, err := x509.ParseCertificate(der)
		l.must(err)
		chain = append(chain, cert)
	}
	return chain
}

type trusts map[string]governance.Trust

func (l *lab) trust(all trusts) {
	charter := &governance.Charter{Members: map[string]governance.Member{"idle": {Name: "idle"}}}
	for name, trust := range all {
		charter.Members[name] = governance.Member{Name: name, Trust: trust}
	}
	l.charter.Store(charter)
}

func (l *lab) server(name string, requireClient bool) (*certs.Server, error) {
	core, logs := observer.New(zap.WarnLevel)
	l.logs = logs
	return certs.NewServer(l.path(name+".crt"), l.path(name+".key"), requireClient, l.charter.Load, zap.New(core))
}

// goodServer serves a certificate that clients verify by web.crt.
func (l *lab) goodServer(requireClient bool) *certs.Server {
	l.root("web", "/CN=web CA")
	l.sign("server", "/CN=localhost", "web", loopback)
	server, err := l.server("server", requireClient)
	l.must(err)
	return server
}

// client presents a certificate unless name is empty. It vets nothing, as other programs do not.
func (l *lab) client(ca, name string) *tls.Config {
	config, err := certs.ClientConfig(l.path(ca+".crt"), "", "")
	l.must(err)
	if name != "" {
		pair, err := tls.LoadX509KeyPair(l.path(name+".crt"), l.path(name+".key"))
		l.must(err)
		config.Certificates = []tls.Certificate{pair}
	}
	config.ServerName = "127.0.0.1"
	return config
}

func (l *lab) logged() string {
	var text strings.Builder
	for _, entry := range l.logs.All() {
		fmt.Fprintln(&text, entry.Message, entry.ContextMap())
	}
	return text.String()
}

// connect runs a handshake over loopback, and returns the server's view of it and the errors of both sides.
func (l *lab) connect(server, client *tls.Config) (tls.ConnectionState, error) {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	l.must(err)
	defer listener.Close()
	dialled := make(chan error, 1)
	go func() {
		conn, err := tls.DialWithDialer(&net.Dialer{Timeout: patience}, "tcp", listener.Addr().String(), client)
		if err == nil {
			_, err = io.ReadAll(conn) // takes the session ticket, or the alert
			_ = conn.Close()
		}
		dialled <- err
	}()
	accepted, err := listener.Accept()
	l.must(err)
	conn := accepted.(*tls.Conn)
	l.must(conn.SetDeadline(time.Now().Add(patience)))
	err = conn.Handshake()
	state := conn.ConnectionState()
	_ = conn.Close()
	return state, errors.Join(<-dialled, err)
}

func (l *lab) says(text string, wants ...string) {
	l.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			l.Errorf("%q is missing from %q", want, text)
		}
	}
}

func (l *lab) refuses(err error, wants ...string) {
	l.Helper()
	if err == nil {
		l.Fatalf("there is no error; want one with %q", wants)
	}
	l.says(err.Error(), wants...)
}
