// Package contracts checks the example contracts on whole networks, and that their verdicts do not depend on the host.
package contracts

import (
	"os"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/tests/testnet"
)

// replayVariable makes the test binary print the root of the seeded history, and run no test.
const replayVariable = "SEALMQ_TEST_REPLAY"

func TestMain(m *testing.M) {
	if os.Getenv(replayVariable) != "" {
		printReplay()
		return
	}
	testnet.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// examples returns the sources of the example contracts, with each old text replaced by the new one after it.
func examples(oldNew ...string) (sources []string) {
	for _, name := range []string{"cold-chain", "custody", "metering", "shape"} {
		sources = append(sources, strings.NewReplacer(oldNew...).Replace(string(must(os.ReadFile("../../examples/"+name+".yaml")))))
	}
	return sources
}
