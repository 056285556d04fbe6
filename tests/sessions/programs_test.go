package sessions

import (
	"bufio"
	"context"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/sealmq/sealmq/tests/testnet"
)

// needPackage skips the test if a probe for a Debian package failed. In CI it fails the test.
func needPackage(t *testing.T, name string, probe error) {
	t.Helper()
	switch {
	case probe == nil:
	case os.Getenv("CI") == "true":
		t.Fatalf("CI needs Debian's %s: %v", name, probe)
	default:
		t.Skipf("install Debian's %s to run this test: %v", name, probe)
	}
}

// command returns a program that reads none of the user's own settings, and ends with the test.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), testnet.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+t.TempDir())
	return cmd
}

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
	_, err := exec.LookPath("mosquitto_sub")
	needPackage(t, "mosquitto-clients", err)
	program := func(t *testing.T, name string, n *testnet.Node, args ...string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(n.MQTT)
		return command(t, name, append([]string{"-h", host, "-p", port, "-V", version}, args...)...)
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
	const python = "/usr/bin/python3" // Debian's own, the one that sees Debian's Python packages
	needPackage(t, "python3-paho-mqtt", command(t, python, "-c", "import paho.mqtt.client").Run())
	script := func(t *testing.T, n *testnet.Node, args ...string) *exec.Cmd {
		return command(t, python, append([]string{"testdata/client.py", level, n.MQTT}, args...)...)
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
