package testnet

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/sealmq/sealmq/internal/node"
)

// MaxNodes is how many nodes the result of FreePorts has room for.
const MaxNodes = 8

// The ports lie below the ephemeral range, so no outgoing connection takes one while its node is down.
const (
	firstPort  = 12000
	blockPorts = 1 + 3*MaxNodes
	blocks     = 500
)

// FreePorts reserves a block of loopback ports until the test ends. Listening on the
// block's first port is the reservation, so it holds against other test binaries too.
func FreePorts(t testing.TB) node.Ports {
	t.Helper()
	for _, block := range rand.Perm(blocks) {
		first := firstPort + block*blockPorts
		reservation, err := listen(first)
		if err != nil {
			continue
		}
		if allFree(first+1, first+blockPorts) {
			t.Cleanup(func() { reservation.Close() })
			return node.Ports{MQTT: first + 1, HTTP: first + 1 + MaxNodes, P2P: first + 1 + 2*MaxNodes}
		}
		reservation.Close()
	}
	t.Fatalf("no block of %d ports is free from %d up", blockPorts, firstPort)
	return node.Ports{}
}

func allFree(from, to int) bool {
	for port := from; port < to; port++ {
		listener, err := listen(port)
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}

// Address returns a loopback port as host:port.
func Address(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func listen(port int) (net.Listener, error) { return net.Listen("tcp", Address(port)) }
