// Package access tests, on real networks, that one check guards every way in and out.
package access

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/keyfile"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m) }

const notAuthorized = 0x87

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func passwordOf(user string) string { return "hunter2-" + user }

// run runs one of Mosquitto's programs, and returns what it wrote.
func run(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	return string(output), err
}

func succeed(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := run(t, program, args...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return output
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// passwordFile has mosquitto_passwd make a file, in each of its two layouts by turns.
func passwordFile(t *testing.T, users ...string) string {
	t.Helper()
	path := writeFile(t, "")
	for i, user := range users {
		succeed(t, "mosquitto_passwd", "-H", []string{"sha512-pbkdf2", "sha512"}[i%2], "-b", path, user, passwordOf(user))
	}
	return path
}

func withLogin(hello *packets.Connect, user, password string) *packets.Connect {
	hello.UsernameFlag, hello.Username, hello.PasswordFlag, hello.Password = user != "", user, password != "", []byte(password)
	return hello
}

func as(user string, hello *packets.Connect) *packets.Connect {
	return withLogin(hello, user, passwordOf(user))
}

// hello returns a CONNECT with a client id that no other test has.
func hello(t *testing.T, name string) *packets.Connect {
	return rawmqtt.Hello(rawmqtt.V5, strings.ReplaceAll(t.Name(), "/", "-")+"-"+name)
}

func connect(t *testing.T, n *testnet.Node, user string) *rawmqtt.Client {
	t.Helper()
	return rawmqtt.Connect(t, n.MQTT, as(user, hello(t, user)))
}

func expectConnack(t *testing.T, address string, hello *packets.Connect, want byte) {
	t.Helper()
	c := rawmqtt.Dial(t, address, hello.ProtocolVersion)
	defer c.Close()
	if got := c.Handshake(hello); got.ReasonCode != want {
		t.Fatalf("%q as %q got %v, want code %X", hello.ClientID, hello.Username, got, want)
	}
}

func expectRefusedPublish(t *testing.T, c *rawmqtt.Client, topic string) {
	t.Helper()
	if code := c.PublishWith(&packets.Publish{Topic: topic, QoS: 1, Payload: []byte("5")}); code != notAuthorized {
		t.Fatalf("publishing on %s got code %X", topic, code)
	}
}

// expectTopics requires that the next messages have these topics.
func expectTopics(t *testing.T, c *rawmqtt.Client, topics ...string) {
	t.Helper()
	for _, want := range topics {
		message := c.Message()
		if message.Topic != want {
			t.Fatalf("got a message on %s, want one on %s", message.Topic, want)
		}
		c.Ack(message)
	}
}

func clientWith(t *testing.T, n *testnet.Node, login rpc.Login) *rpc.Client {
	t.Helper()
	client, err := rpc.NewClient(n.URL, rpc.WithLogin(login))
	must(t, err)
	return client
}

func rpcAs(t *testing.T, n *testnet.Node, user string) *rpc.Client {
	t.Helper()
	return clientWith(t, n, rpc.Login{User: user, Password: passwordOf(user)})
}

func expectDenied(t *testing.T, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*rpc.Error](err); !ok || refusal.Code != rpc.CodeDenied {
		t.Fatalf("got %v, want a denial", err)
	}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// get sends headers given as names and values by turns.
func get(t *testing.T, transport http.RoundTripper, url, user string, headers ...string) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	if user != "" {
		request.SetBasicAuth(user, passwordOf(user))
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Client{Transport: transport}).Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// enact puts an act in force with every member's approval.
func enact(t *testing.T, network *testnet.Network, via *rpc.Client, terms governance.Terms) {
	t.Helper()
	charter, err := via.GetCharter(t.Context())
	must(t, err)
	act := charter.Propose(terms, ledger.TimeOf(time.Now().Add(time.Hour)))
	for _, n := range network.Nodes {
		key, err := keyfile.Read(filepath.Join(n.Home, "member.key"))
		must(t, err)
		act.Approve(n.Member, key)
	}
	_, err = via.SubmitAct(t.Context(), act)
	must(t, err)
}

func expectNoSecrets(t *testing.T, n *testnet.Node) {
	t.Helper()
	for _, secret := range []string{"hunter2", "eyJ", "$6$", "$7$1", "PRIVATE KEY"} {
		if strings.Contains(strings.ReplaceAll(n.Log(), "($6$, ", ""), secret) {
			t.Errorf("the log of %s holds %q:\n%s", n.Name, secret, n.Log())
		}
	}
}

// awaitLog waits until a node has logged a text.
func awaitLog(t *testing.T, n *testnet.Node, text string, times int) {
	t.Helper()
	testnet.Eventually(t, func() error {
		if got := strings.Count(n.Log(), text); got < times {
			return fmt.Errorf("%q is logged %d times, not %d", text, got, times)
		}
		return nil
	})
}
