package tests

import (
	"bufio"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/tests/debian"

	"github.com/sealmq/sealmq/ledger/rpc"
	"github.com/sealmq/sealmq/tests/testnet"
)

func mosquitto(t *testing.T, program string, n *testnet.Node, v version, qos int, args ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(n.MQTT)
	return debian.Command(t, program, append([]string{"-h", host, "-p", port, "-V", v.String(), "-q", fmt.Sprint(qos)}, args...)...)
}

func testMosquittoClients(t *testing.T, network *testnet.Network) {
	debian.Need(t, "mosquitto_sub")
	// A subscriber that has printed this is known to be listening.
	_, err := network.Nodes[0].RPC.DeliverTransaction(t.Context(), rpc.Message{Topic: "mosquitto/ready", Payload: []byte("yes"), Retain: true})
	must(t, err)
	network.AssertSameRoot(t)
	for _, v := range versions {
		for qos := range 3 {
			t.Run(fmt.Sprintf("%v at QoS %d", v, qos), func(t *testing.T) {
				sub := mosquitto(t, "mosquitto_sub", network.Nodes[3], v, qos, "-t", "mosquitto/+/temp/#", "-t", "mosquitto/ready", "-C", "2", "-F", "%t %q %p")
				pipe, err := sub.StdoutPipe()
				must(t, err)
				sub.Stderr = sub.Stdout
				must(t, sub.Start())
				lines := bufio.NewScanner(pipe)
				expect := func(want string) {
					if !lines.Scan() || lines.Text() != want {
						t.Fatalf("mosquitto_sub printed %q, want %q", lines.Text(), want)
					}
				}
				expect("mosquitto/ready 0 yes")
				output, err := mosquitto(t, "mosquitto_pub", network.Nodes[qos], v, qos, "-t", "mosquitto/room1/temp", "-m", "28.51").CombinedOutput()
				if err != nil || len(output) > 0 {
					t.Fatalf("mosquitto_pub: %v\n%s", err, output)
				}
				expect(fmt.Sprintf("mosquitto/room1/temp %d 28.51", qos))
				must(t, sub.Wait())
			})
		}
	}
}

func testPythonClient(t *testing.T, network *testnet.Network) {
	debian.NeedModule(t, "paho.mqtt.client")
	for _, v := range versions {
		t.Run(v.String(), func(t *testing.T) {
			var faults strings.Builder
			script := debian.Command(t, debian.Python, "testdata/round_trip.py", fmt.Sprint(uint(v)), network.Nodes[1].MQTT, network.Nodes[2].MQTT)
			script.Stderr = &faults
			got, err := script.Output()
			const want = "python/room1/temp 0 28.51\npython/room1/temp 1 28.51\npython/room1/temp 2 28.51\n"
			if err != nil || string(got) != want {
				t.Errorf("got %v and\n%s%s\nwant\n%s", err, got, &faults, want)
			}
		})
	}
}
