package membership

import (
	"path/filepath"
	"testing"

	"github.com/sealmq/sealmq/internal/access"
	"github.com/sealmq/sealmq/tests/rawmqtt"
	"github.com/sealmq/sealmq/tests/testnet"
)

func TestAClosedNetworksNodeServesLocalBeforeItHasCaughtUp(t *testing.T) {
	t.Parallel()
	var users access.Passwords
	file := filepath.Join(t.TempDir(), "passwords")
	must(t, users.Set("ann", []byte("secret")))
	must(t, users.Write(file))
	n := testnet.New(t, testnet.Options{Closed: true, PasswordFile: file}).Nodes[0]
	n.Start(t)
	waitUnhealthy(t, n, "no quorum")

	hello := rawmqtt.Hello(rawmqtt.V5, "c")
	hello.UsernameFlag, hello.Username, hello.PasswordFlag, hello.Password = true, "ann", true, []byte("secret")
	client := rawmqtt.Connect(t, n.MQTT, hello)
	client.Subscribe("$local/a", 0)
	client.Publish("$local/a", "x", 0)
	if got := client.Message().Payload; string(got) != "x" {
		t.Errorf("got %q", got)
	}
}
