package testnet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/ledger/rpc"
)

// Main is the TestMain of a package that starts networks.
func Main(m *testing.M) {
	MainWith(m, func() {
		if err := runNode(os.Args[1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	})
}

func runNode(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	home, err := node.OpenHome(dir)
	if err != nil {
		return err
	}
	logger, err := zap.NewDevelopment(zap.AddStacktrace(zap.DPanicLevel))
	if err != nil {
		return err
	}
	return node.Run(ctx, []*node.Home{home}, logger, func() { logger.Info("ready") })
}

// Node is one node of a network. It keeps its addresses and data from run to run.
// Only one goroutine at a time may start, stop or pause it.
type Node struct {
	Name   string
	Member string
	Home   string // its directory
	MQTT   string // host:port
	URL    string // http://host:port
	RPC    *rpc.Client
	// Transport, unless nil, is how Health reaches a node whose URL has been changed to https.
	Transport http.RoundTripper

	runs    []*Process
	process *Process // nil while the node is down
	paused  bool
}

func newNode(t testing.TB, dir string) *Node {
	t.Helper()
	home, err := node.OpenHome(dir)
	must(t, err)
	n := &Node{Name: home.Self.Name, Member: home.Self.Member, Home: dir, MQTT: home.Config.MQTT.Listen, URL: "http://" + home.Config.HTTP.Listen}
	n.RPC, err = rpc.NewClient(n.URL)
	must(t, err)
	// The network's test owns every run, even one that a subtest started.
	t.Cleanup(func() {
		for i, run := range n.runs {
			run.finish(t, fmt.Sprintf("%s, run %d", n.Name, i+1))
		}
	})
	return n
}

// Configure edits the node's configuration file, for its next start. Leave its own addresses as they are.
func (n *Node) Configure(t testing.TB, edit func(*node.Config)) {
	t.Helper()
	home, err := node.OpenHome(n.Home)
	must(t, err)
	edit(&home.Config)
	text, err := toml.Marshal(home.Config)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(n.Home, "config.toml"), text, 0o644))
}

// Start starts the node, and does not wait for it to listen.
func (n *Node) Start(t testing.TB) {
	t.Helper()
	if n.process != nil {
		t.Fatalf("%s is running already", n.Name)
	}
	n.process = spawn(t, n.Home)
	n.runs = append(n.runs, n.process)
}

// Stop sends SIGTERM, and requires a clean exit.
func (n *Node) Stop(t testing.TB) {
	t.Helper()
	n.process.Signal(t, syscall.SIGTERM)
	status := n.process.Wait(t)
	n.process = nil
	if status != 0 {
		t.Fatalf("%s stopped with exit status %d", n.Name, status)
	}
}

// Kill ends the node as kill -9 does.
func (n *Node) Kill(t testing.TB) {
	t.Helper()
	Kill(t, n)
}

// Kill ends all the nodes at the same moment, as kill -9 does.
func Kill(t testing.TB, nodes ...*Node) {
	t.Helper()
	for _, n := range nodes {
		n.process.Signal(t, syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.process.Wait(t)
		n.process, n.paused = nil, false
	}
}

// Restart stops the node cleanly, starts it, and waits until it is healthy.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	n.Stop(t)
	n.Start(t)
	n.WaitHealthy(t)
}

// Pause freezes the node. Its connections stay open, and it answers on none.
func (n *Node) Pause(t testing.TB) {
	t.Helper()
	n.process.Signal(t, syscall.SIGSTOP)
	n.paused = true
}

// Resume undoes Pause.
func (n *Node) Resume(t testing.TB) {
	t.Helper()
	n.process.Signal(t, syscall.SIGCONT)
	n.paused = false
}

// Log returns what the node has logged since it was last started.
func (n *Node) Log() string { return n.runs[len(n.runs)-1].Output() }

// Health returns nil if /healthz answers 200, and else the status and the cause that it gives.
func (n *Node) Health() error {
	client := http.Client{Timeout: Patience, Transport: n.Transport}
	response, err := client.Get(n.URL + "/healthz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %d %s", n.Name, response.StatusCode, body)
	}
	return err
}

// WaitHealthy waits until the node is caught up and able to commit.
func (n *Node) WaitHealthy(t testing.TB) {
	t.Helper()
	Eventually(t, func() error {
		if n.process == nil || n.process.hasExited() {
			t.Fatalf("%s is not running", n.Name)
		}
		return n.Health()
	})
}
