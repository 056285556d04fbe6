package sessions

import (
	"bufio"
	"net"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/sealmq/sealmq/tests/debian"

	"github.com/sealmq/sealmq/tests/testnet"
)

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil || len(output) > 0 {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
}

// follow starts a program that prints a line for each message.
func follow(t *testing.T, cmd *exec.Cmd) *subscriber {
	t.Helper()
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	s := newSubscriber(t)
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			s.lines <- lines.Text()
		}
	})
	s.die = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it fails only if the process is gone
		reading.Wait()
		_ = cmd.Wait() // it reports the kill
	})
	t.Cleanup(s.die)
	return s
}

func mosquitto(t *testing.T, version string) stockClient {
	debian.Need(t, "mosquitto_sub")
	program := func(t *testing.T, name string, n *testnet.Node, args ...string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(n.MQTT)
		return debian.Command(t, name, append([]string{"-h", host, "-p", port, "-V", version}, args...)...)
	}
	return stockClient{
		subscribe: func(t *testing.T, n *testnet.Node, w wish) *subscriber {
			args := []string{"-i", w.id, "-q", "1", "-t", w.filter, "-t", readyTopic, "-F", "%r %p"}
			if w.persistent {
				args = append(args, "-c")
			}
			if w.will != "" {
				args = append(args, "--will-topic", w.will, "--will-payload", "gone")
			}
			return follow(t, program(t, "mosquitto_sub", n, args...))
		},
		publish: func(t *testing.T, n *testnet.Node, topic, payload string) {
			run(t, program(t, "mosquitto_pub", n, "-q", "2", "-r", "-t", topic, "-m", payload))
		},
	}
}

func pahoPython(t *testing.T, level string) stockClient {
	debian.NeedModule(t, "paho.mqtt.client")
	script := func(t *testing.T, n *testnet.Node, args ...string) *exec.Cmd {
		return debian.Command(t, debian.Python, append([]string{"testdata/client.py", level, n.MQTT}, args...)...)
	}
	return stockClient{
		subscribe: func(t *testing.T, n *testnet.Node, w wish) *subscriber {
			return follow(t, script(t, n, "subscribe", w.id, strconv.FormatBool(w.persistent), w.will, w.filter, readyTopic))
		},
		publish: func(t *testing.T, n *testnet.Node, topic, payload string) {
			run(t, script(t, n, "publish", topic, payload))
		},
	}
}
