package access

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

func webSocketURL(n *testnet.Node) string { return strings.Replace(n.URL, "http", "ws", 1) + "/mqtt" }

func dialWebSocket(t *testing.T, n *testnet.Node, config *tls.Config, header http.Header) *rawmqtt.Client {
	t.Helper()
	socket, err := paho.NewWebsocket(webSocketURL(n), config, testnet.Patience, header, nil)
	must(t, err)
	return rawmqtt.New(t, socket, rawmqtt.V5)
}

func dialTLS(t *testing.T, n *testnet.Node, config *tls.Config) *rawmqtt.Client {
	t.Helper()
	socket, err := tls.Dial("tcp", n.MQTT, config)
	must(t, err)
	return rawmqtt.New(t, socket, rawmqtt.V5)
}

// secured is a closed network over TLS, in which org0 has registered its CA. Its node, home, also has
// passwords and a plain listener. That of org1, strict, requires a certificate.
type secured struct {
	*testnet.Network
	home, strict *testnet.Node
	plain        string
	ca           certs.Files
	trust        governance.Trust
	admin        *rpc.Client
}

func filesIn(dir, name string) certs.Files {
	return certs.Files{Cert: filepath.Join(dir, name+".crt"), Key: filepath.Join(dir, name+".key")}
}

func startSecured(t *testing.T) *secured {
	network := testnet.New(t, testnet.Options{Nodes: 2, Closed: true, PasswordFile: passwordFile(t, "admin", "latecomer")})
	s := &secured{Network: network, home: network.Nodes[0], strict: network.Nodes[1], plain: testnet.Address(testnet.FreePorts(t).MQTT), ca: filesIn(t.TempDir(), "ca")}
	_, err := certs.CreateCA(s.ca, "org0", time.Now().Add(48*time.Hour))
	must(t, err)
	for _, n := range s.Nodes {
		s.serverCertificate(t, n.Home)
		n.Configure(t, func(c *node.Config) {
			c.TLS.CertFile, c.TLS.KeyFile, c.TLS.RequireClientCertificate = "server.crt", "server.key", n == s.strict
			if n == s.home {
				c.MQTT.PlainListen, c.MQTT.MaxConnections = s.plain, 50
			}
		})
		n.URL, n.Transport = strings.Replace(n.URL, "http", "https", 1), &http.Transport{TLSClientConfig: s.config(t, certs.Files{})}
		n.Start(t)
	}
	s.WaitHealthy(t)
	s.admin = clientWith(t, s.home, rpc.Login{User: "admin", Password: passwordOf("admin"), TLS: s.config(t, certs.Files{})})
	s.trust.CAs, err = certs.ReadCAs(s.ca.Cert)
	must(t, err)
	enact(t, network, s.admin, governance.Terms{Kind: governance.SetTrust, Member: "org0", Trust: s.trust})
	return s
}

func (s *secured) serverCertificate(t *testing.T, dir string) certs.Files {
	t.Helper()
	files := filesIn(dir, "server")
	_, err := certs.CreateServer(files, s.ca, []string{"127.0.0.1"}, time.Now().Add(24*time.Hour))
	must(t, err)
	return files
}

func (s *secured) device(t *testing.T, user string, lifetime time.Duration) certs.Files {
	t.Helper()
	files := filesIn(t.TempDir(), user)
	_, err := certs.CreateDevice(files, s.ca, user, time.Now().Add(lifetime))
	must(t, err)
	return files
}

func (s *secured) config(t *testing.T, device certs.Files) *tls.Config {
	t.Helper()
	config, err := certs.ClientConfig(s.ca.Cert, device.Cert, device.Key)
	must(t, err)
	return config
}

func TestTLS(t *testing.T) {
	t.Parallel()
	s := startSecured(t)
	t.Run("stock clients", s.testStockClients)
	t.Run("other origin", s.testOtherOrigin)
	t.Run("hosts", s.testHosts)
	t.Run("revocation and expiry", s.testRevocationAndExpiry)
	t.Run("new certificate", s.testNewCertificate)
	t.Run("floods", s.testFloods)
	expectNoSecrets(t, s.home)
}

func at(address string, args ...string) []string {
	host, port, _ := net.SplitHostPort(address)
	return append([]string{"-h", host, "-p", port, "-q", "1"}, args...)
}

func (s *secured) testStockClients(t *testing.T) {
	truck := s.device(t, "truck", time.Hour)
	password, oneWay := []string{"-u", "admin", "-P", passwordOf("admin")}, []string{"--cafile", s.ca.Cert}
	mutual := slices.Concat(oneWay, []string{"--cert", truck.Cert, "--key", truck.Key})
	for name, args := range map[string][]string{
		"plain": at(s.plain, password...), "one-way": at(s.home.MQTT, slices.Concat(oneWay, password)...), "mutual": at(s.home.MQTT, mutual...),
	} {
		succeed(t, "mosquitto_pub", slices.Concat(args, []string{"-t", "org0/" + name, "-m", name, "-r"})...)
		if got := succeed(t, "mosquitto_sub", slices.Concat(args, []string{"-t", "org0/" + name, "-C", "1", "-W", "60"})...); got != name+"\n" {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for name, args := range map[string][]string{
		"no log-in": at(s.home.MQTT, oneWay...), "no TLS": at(s.home.MQTT, password...), "no certificate": at(s.strict.MQTT, slices.Concat(oneWay, password)...),
	} {
		if _, err := run(t, "mosquitto_pub", append(args, "-t", "org0/a", "-m", "x")...); err == nil {
			t.Errorf("%s: it was let in", name)
		}
	}
	if got := get(t, s.strict.Transport, s.strict.URL+"/rpc/GetStatus", "admin"); got.status != http.StatusUnauthorized {
		t.Errorf("HTTP with no certificate: %+v", got)
	}
	if code := dialWebSocket(t, s.strict, s.config(t, certs.Files{}), nil).Handshake(as("admin", hello(t, "a"))).ReasonCode; code != notAuthorized {
		t.Errorf("a WebSocket with no certificate got code %X", code)
	}

	client := paho.NewClient(paho.NewClientOptions().AddBroker(webSocketURL(s.home)).SetTLSConfig(s.config(t, truck)))
	connected := client.Connect()
	connected.Wait()
	must(t, connected.Error())
	defer client.Disconnect(0)
	published := client.Publish("org0/wss", 1, false, "x")
	if !published.WaitTimeout(testnet.Patience) || published.Error() != nil {
		t.Errorf("publishing over wss: %v", published.Error())
	}
}

func (s *secured) testOtherOrigin(t *testing.T) {
	browser := s.config(t, s.device(t, "browser", time.Hour))
	for origin, want := range map[string]struct {
		code   byte
		status int
	}{s.home.URL: {0, http.StatusOK}, "https://other.example": {notAuthorized, http.StatusForbidden}} {
		if code := dialWebSocket(t, s.home, browser, http.Header{"Origin": {origin}}).Handshake(hello(t, "page")).ReasonCode; code != want.code {
			t.Errorf("a WebSocket from %s got code %X", origin, code)
		}
		if got := get(t, &http.Transport{TLSClientConfig: browser}, s.home.URL+"/rpc/GetStatus", "", "Origin", origin); got.status != want.status {
			t.Errorf("a GET from %s: %+v", origin, got)
		}
	}
}

func (s *secured) testHosts(t *testing.T) {
	config := s.config(t, s.device(t, "roamer", time.Hour))
	via := clientWith(t, s.strict, rpc.Login{TLS: config})
	if _, err := via.GetStatus(t.Context()); err == nil {
		t.Fatal("a node let in a client of a member that has not named it")
	}
	enact(t, s.Network, s.admin, governance.Terms{Kind: governance.SetHosts, Member: "org0", Hosts: []string{s.strict.Name}})
	var record *rpc.Record
	testnet.Eventually(t, func() (err error) {
		record, err = via.DeliverTransaction(t.Context(), rpc.Message{Topic: "org0/abroad", Payload: []byte("x")})
		return err
	})
	if record.Member != "org0" || record.Node != s.strict.Name || record.Device != "roamer" {
		t.Errorf("got %+v", record)
	}
	roamer := dialTLS(t, s.strict, config)
	roamer.Handshake(hello(t, "roamer"))
	roamer.Publish("org0/abroad", "x", 1)
	expectRefusedPublish(t, roamer, "org1/a")
	expectRefusedPublish(t, roamer, "$local/a")
	enact(t, s.Network, s.admin, governance.Terms{Kind: governance.SetHosts, Member: "org0"})
	roamer.ExpectDisconnect(notAuthorized)
}

func (s *secured) testRevocationAndExpiry(t *testing.T) {
	join := func(device certs.Files) *rawmqtt.Client {
		c := dialTLS(t, s.home, s.config(t, device))
		if connack := c.Handshake(hello(t, filepath.Base(device.Cert))); connack.ReasonCode != 0 {
			t.Fatalf("got %v", connack)
		}
		return c
	}
	lost := s.device(t, "lost", time.Hour)
	expiring, revoked, kept := join(s.device(t, "expiring", 5*time.Second)), join(lost), join(s.device(t, "kept", time.Hour))
	web := clientWith(t, s.home, rpc.Login{TLS: s.config(t, lost)})
	token, err := web.IssueToken(t.Context(), rpc.TokenRequest{Read: []string{"org0/a"}})
	must(t, err)
	phone := rawmqtt.Connect(t, s.plain, withLogin(hello(t, "phone"), "", token.Token))

	serial, err := certs.ReadSerial(lost.Cert)
	must(t, err)
	s.trust.Revoked = []string{serial}
	enact(t, s.Network, s.admin, governance.Terms{Kind: governance.SetTrust, Member: "org0", Trust: s.trust})
	if _, err := web.GetStatus(t.Context()); err == nil {
		t.Error("a revoked certificate still works on its open HTTP connection")
	}
	revoked.ExpectDisconnect(notAuthorized)
	phone.ExpectDisconnect(notAuthorized)
	expectConnack(t, s.plain, withLogin(hello(t, "phone"), "", token.Token), notAuthorized)
	expiring.ExpectDisconnect(notAuthorized)
	kept.Publish("org0/kept", "x", 1)
}

func (s *secured) testNewCertificate(t *testing.T) {
	renewed, old := s.serverCertificate(t, t.TempDir()), filesIn(s.home.Home, "server")
	pair, err := tls.LoadX509KeyPair(renewed.Cert, renewed.Key)
	must(t, err)
	must(t, errors.Join(os.Rename(renewed.Cert, old.Cert), os.Rename(renewed.Key, old.Key)))
	testnet.Eventually(t, func() error {
		c := dialTLS(t, s.home, s.config(t, certs.Files{}))
		defer c.Close()
		if !c.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Equal(pair.Leaf) {
			return errors.New("the old certificate is still served")
		}
		return nil
	})
}

// The node has room for 50 clients and for 2,048 strangers on each listener.
func (s *secured) testFloods(t *testing.T) {
	for _, address := range []string{s.home.MQTT, strings.TrimPrefix(s.home.URL, "https://")} {
		for i := range 2200 {
			if c := rawmqtt.Dial(t, address, rawmqtt.V5); i%2 == 0 {
				c.SendBytes([]byte{0x16, 3, 1}) // the start of a TLS record
			}
		}
	}
	var guessing sync.WaitGroup
	stop := make(chan struct{})
	defer guessing.Wait()
	defer close(stop)
	for _, user := range slices.Repeat([]string{"admin", "nobody"}, 16) {
		guess, err := rawmqtt.Dial(t, s.plain, rawmqtt.V5).Encode(withLogin(hello(t, "guess"), user, passwordOf("guess")))
		must(t, err)
		guessing.Go(func() {
			for {
				select {
				case <-stop:
					return
				case <-time.After(20 * time.Millisecond):
				}
				if socket, err := net.Dial("tcp", s.plain); err == nil {
					_, _ = socket.Write(guess) // only the load matters
					_, _ = socket.Read(make([]byte, 1))
					socket.Close()
				}
			}
		})
	}
	awaitLog(t, s.home, "the password is wrong", 50)
	for _, user := range []string{"admin", "latecomer"} {
		c := dialTLS(t, s.home, s.config(t, certs.Files{}))
		if connack := c.Handshake(as(user, hello(t, user))); connack.ReasonCode != 0 {
			t.Fatalf("%s got %v", user, connack)
		}
		c.Publish("org0/during", "x", 1)
		_, err := clientWith(t, s.home, rpc.Login{User: user, Password: passwordOf(user), TLS: s.config(t, certs.Files{})}).GetStatus(t.Context())
		must(t, err)
	}
}
