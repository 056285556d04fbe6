package main

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sealmq/sealmq/tests/debian"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/certs"
	"github.com/sealmq/sealmq/tests/testnet"
)

// runInstalled runs another maker's program in dir, and returns its output.
func runInstalled(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := debian.Command(t, program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// greetOne accepts one client, whether it speaks HTTP or MQTT 3.1.1, and says who it was.
func greetOne(listener net.Listener, charter *governance.Charter) string {
	conn, err := listener.Accept()
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	reader := bufio.NewReader(conn)
	first, err := reader.ReadByte()
	if err != nil {
		return err.Error()
	}
	answer := "\x20\x02\x00\x00" // CONNACK
	if first == 'G' {
		answer = "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"
	}
	_, _ = io.WriteString(conn, answer)
	_, _ = io.Copy(io.Discard, reader)
	id, err := certs.Identify(charter, conn.(*tls.Conn).ConnectionState().PeerCertificates, time.Now())
	if err != nil {
		return err.Error()
	}
	return id.User + " of " + id.Member
}

func TestCertMakesWhatClientsAccept(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	assertSays(t, succeeds(t, "cert", "ca", "--member", "acme", "--out", in("ca")), "set-trust --member acme")
	succeeds(t, "cert", "server", "localhost", "127.0.0.1", "--ca", in("ca.crt"), "--out", in("server"))
	succeeds(t, "cert", "device", "truck-7", "--ca", in("ca.crt"), "--out", in("truck"))
	for _, key := range []string{"ca.key", "server.key", "truck.key"} {
		if info, err := os.Stat(in(key)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v; want mode 0600", key, info, err)
		}
	}
	cas, err := certs.ReadCAs(in("ca.crt"))
	must(t, err)
	charter := &governance.Charter{Members: map[string]governance.Member{"acme": {Trust: governance.Trust{CAs: cas}}}}
	server, err := certs.NewServer(in("server.crt"), in("server.key"), true, func() *governance.Charter { return charter }, zap.NewNop())
	must(t, err)

	for name, connect := range map[string]func(t *testing.T, host, port string){
		"mosquitto_pub": func(t *testing.T, host, port string) {
			runInstalled(t, dir, "mosquitto_pub", "-h", host, "-p", port, "--cafile", "ca.crt", "--cert", "truck.crt", "--key", "truck.key", "-t", "a", "-m", "1")
		},
		"curl": func(t *testing.T, host, port string) {
			runInstalled(t, dir, "curl", "-sS", "--noproxy", "*", "--cacert", "ca.crt", "--cert", "truck.crt", "--key", "truck.key", "https://"+host+":"+port)
		},
		"Go": func(t *testing.T, host, port string) {
			config, err := certs.ClientConfig(in("ca.crt"), in("truck.crt"), in("truck.key"))
			must(t, err)
			client := http.Client{Transport: &http.Transport{TLSClientConfig: config}, Timeout: testnet.Patience}
			response, err := client.Get("https://" + host + ":" + port)
			must(t, err)
			must(t, response.Body.Close())
		},
	} {
		for _, host := range []string{"localhost", "127.0.0.1"} {
			t.Run(name+" to "+host, func(t *testing.T) {
				listener, err := tls.Listen("tcp", "127.0.0.1:0", server.TLSConfig())
				must(t, err)
				defer listener.Close()
				greeted := make(chan string, 1)
				go func() { greeted <- greetOne(listener, charter) }()
				connect(t, host, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
				assertSays(t, testnet.Receive(t, greeted, "the client's identity"), "truck-7 of acme")
			})
		}
	}
	t.Run("strict openssl", func(t *testing.T) {
		runInstalled(t, dir, "openssl", "verify", "-x509_strict", "-CAfile", "ca.crt", "server.crt", "truck.crt")
	})
}

func TestCertRefuses(t *testing.T) {
	ca := filepath.Join(t.TempDir(), "ca")
	succeeds(t, "cert", "ca", "--member", "acme", "--out", ca)
	for want, args := range map[string][]string{
		"--member":           {"ca"},
		"never overwritten":  {"ca", "--member", "acme", "--out", ca},
		"--days":             {"ca", "--member", "acme", "--days", "0"},
		"give each host":     {"server"},
		"no scheme or port":  {"server", "localhost:8883"},
		"address to listen":  {"server", "0.0.0.0"},
		`"sealmq cert ca"`:   {"device", "truck-7", "--ca", ca + "-missing.crt"},
		"cannot be a file's": {"device", "../truck-7"},
	} {
		assertSays(t, fails(t, append([]string{"cert"}, args...)...), want)
	}
}
