package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

const everyoneEverything = "pattern #\n"

func TestAnotherUserCannotTakeAClientID(t *testing.T) {
	t.Parallel()
	network := testnet.Start(t, testnet.Options{Nodes: 2, PasswordFile: passwordFile(t, "alice", "bob")})
	first, second := network.Nodes[0], network.Nodes[1]
	tryAsBob := func(id string) {
		for _, n := range network.Nodes {
			expectConnack(t, n.MQTT, as("bob", rawmqtt.Hello(rawmqtt.V5, id)), notAuthorized)
			expectConnack(t, n.MQTT, as("bob", rawmqtt.Persistent(rawmqtt.V311, id)), 5)
		}
	}
	expectConnack(t, first.MQTT, hello(t, "anonymous"), notAuthorized)
	clean := rawmqtt.Connect(t, first.MQTT, as("alice", rawmqtt.Hello(rawmqtt.V5, "clean")))
	stored := rawmqtt.Connect(t, first.MQTT, as("alice", rawmqtt.Persistent(rawmqtt.V5, "stored")))
	stored.Subscribe("mail", 1)
	tryAsBob("clean")
	tryAsBob("stored")
	stored.Ping()
	stored.Disconnect()

	clean.Publish("mail", "for alice", 1)
	tryAsBob("stored")
	expectTopics(t, rawmqtt.Connect(t, second.MQTT, as("alice", rawmqtt.Persistent(rawmqtt.V5, "stored"))), "mail")
}

// rewrite changes a file of a node, and waits until the node has taken it up.
func rewrite(t *testing.T, n *testnet.Node, change func()) {
	t.Helper()
	before := strings.Count(n.Log(), "reloaded")
	change()
	awaitLog(t, n, "reloaded", before+1)
}

func TestPasswordsReload(t *testing.T) {
	t.Parallel()
	n := testnet.Start(t, testnet.Options{Nodes: 1, PasswordFile: passwordFile(t, "stays", "leaves", "changes")}).Nodes[0]
	path := filepath.Join(n.Home, "passwords")
	stays := connect(t, n, "stays")
	stays.Subscribe("will", 0)
	leaves := rawmqtt.Connect(t, n.MQTT, withWill(as("leaves", hello(t, "leaves")), "will"))
	changes := rawmqtt.Connect(t, n.MQTT, as("changes", rawmqtt.Persistent(rawmqtt.V5, "changes")))
	changes.Subscribe("mail", 1)
	token, err := rpcAs(t, n, "leaves").IssueToken(t.Context(), rpc.TokenRequest{Read: []string{"#"}})
	must(t, err)
	phone := rawmqtt.Connect(t, n.MQTT, withLogin(hello(t, "phone"), "", token.Token))
	dated, err := rpcAs(t, n, "changes").IssueToken(t.Context(), rpc.TokenRequest{Read: []string{"#"}})
	must(t, err)

	succeed(t, "mosquitto_passwd", "-b", path, "arrives", passwordOf("arrives"))
	succeed(t, "mosquitto_passwd", "-b", path, "changes", "another")
	succeed(t, "mosquitto_passwd", "-D", path, "leaves")
	for _, c := range []*rawmqtt.Client{leaves, changes, phone} {
		c.ExpectDisconnect(notAuthorized)
	}
	connect(t, n, "arrives").Publish("mail", "x", 1)
	expectConnack(t, n.MQTT, as("changes", hello(t, "old password")), notAuthorized)
	expectConnack(t, n.MQTT, withLogin(hello(t, "phone"), "", token.Token), notAuthorized)
	expectConnack(t, n.MQTT, withLogin(hello(t, "dated"), "", dated.Token), notAuthorized)
	_, err = rpcAs(t, n, "leaves").GetCurrentBlockHeight(t.Context())
	expectDenied(t, err)
	expectTopics(t, rawmqtt.Connect(t, n.MQTT, withLogin(rawmqtt.Persistent(rawmqtt.V5, "changes"), "changes", "another")), "mail")

	must(t, os.WriteFile(path, []byte("# by hand\nstays:"+passwordOf("stays")+"\n"), 0o600))
	awaitLog(t, n, "passwords:2:", 1)
	stays.Ping() // it has had no will from the removed user either
	rawmqtt.Connect(t, n.MQTT, as("arrives", hello(t, "under the old rules")))
	expectNoSecrets(t, n)
}

func TestACLReloads(t *testing.T) {
	t.Parallel()
	n := testnet.Start(t, testnet.Options{Nodes: 1, PasswordFile: passwordFile(t, "alice", "bob", "boss"), ACLFile: writeFile(t, everyoneEverything)}).Nodes[0]
	alice, bob, boss := connect(t, n, "alice"), connect(t, n, "bob"), connect(t, n, "boss")
	alice.Subscribe("secret/news", 1)
	alice.Subscribe("news", 1)
	alice.Publish("secret/in", "x", 1)
	dying := rawmqtt.Connect(t, n.MQTT, withWill(as("alice", hello(t, "dying")), "secret/job"))
	worker := rawmqtt.Connect(t, n.MQTT, as("alice", rawmqtt.Persistent(rawmqtt.V5, "worker")))
	worker.Subscribe("$share/g/secret/job", 1)
	bob.Subscribe("$share/g/secret/job", 1)

	rewrite(t, n, func() {
		must(t, os.WriteFile(filepath.Join(n.Home, "acl"), []byte(everyoneEverything+"user alice\ntopic deny secret/#\n"), 0o600))
	})
	dying.Close()
	expectRefusedPublish(t, alice, "secret/in")
	boss.Publish("secret/news", "x", 1)
	boss.Publish("news", "x", 1)
	expectTopics(t, alice, "news")

	// The member that has lost its right must not swallow its half.
	const jobs = 6
	for range jobs {
		boss.Publish("secret/job", "job", 1)
	}
	worker.ExpectDisconnect(notAuthorized)
	for range jobs {
		job := bob.Message()
		if bob.Ack(job); string(job.Payload) != "job" {
			t.Fatalf("got %v", job)
		}
	}
	bob.Ping()
}
