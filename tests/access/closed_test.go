package access

import (
	"testing"

	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/tests/testnet"
)

const closedACL = `user admin
topic #
topic $local/#
topic read $SYS/#

user clerk
topic org0/public/#
topic read org0/+/gauge/s1
topic read org0/+/gauge/s4
topic $local/public

pattern org0/devices/%c/#
`

const gauges = `name: gauges
topics: ["org0/{shelf}/gauge/{id}"]
key: id
state:
  last: 0
rules:
  - name: keep
    set: {last: value}
  - name: plausible
    require: value < 100
    else: reject
  - name: low
    require: value < 10
    else: flag
`

// closed is a network that denies by default. Its users have the same passwords on both nodes, and only home has an ACL.
type closed struct {
	*testnet.Network
	home, partner *testnet.Node
}

func TestClosedNetwork(t *testing.T) {
	t.Parallel()
	network := testnet.New(t, testnet.Options{
		Nodes: 2, Closed: true, Contracts: []string{gauges},
		PasswordFile: passwordFile(t, "admin", "clerk", "device"), ACLFile: writeFile(t, closedACL),
	})
	c := closed{network, network.Nodes[0], network.Nodes[1]}
	c.partner.Configure(t, func(config *node.Config) { config.ACLFile = "" })
	c.home.Start(t)
	c.partner.Start(t)
	c.WaitHealthy(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"strangers", c.testStrangers},
		{"publish", c.testPublish},
		{"reserved", c.testReserved},
		{"will", c.testWill},
		{"DeliverTransaction", c.testDeliverTransaction},
		{"wildcard", c.testWildcard},
		{"retained", c.testRetained},
		{"replay", c.testReplay},
		{"notices", c.testNotices},
		{"shared group", c.testSharedGroup},
		{"node topics", c.testNodeTopics},
		{"realms", c.testRealms},
		{"grants", c.testGrants},
		{"RPC", c.testRPC},
		{"sizes", c.testSizes},
		{"contract state", c.testContractState},
		{"export", c.testExport},
		{"explorer", c.testExplorer},
		{"other origin", c.testOtherOrigin},
		{"tokens", c.testTokens},
		{"token expiry", c.testTokenExpiry},
	} {
		t.Run(test.name, test.run)
	}
	expectNoSecrets(t, c.home)
}
