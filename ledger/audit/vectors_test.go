package audit_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/proof"
)

func TestTheFormatPageHasTheVectors(t *testing.T) {
	var p proof.Proof
	if err := json.Unmarshal(must(os.ReadFile("testdata/proof.json")), &p); err != nil {
		t.Fatal(err)
	}
	leaf, signed, hasher := must(p.Record.Leaf()), &p.Checkpoint.Signed, new(ledger.Hasher)
	hash := func(h ledger.Hash) []byte { return h[:] }
	var want strings.Builder
	for _, vector := range []struct {
		name  string
		value []byte
	}{
		{"genesis hash", hash(corpusNetwork().Genesis.Hash())},
		{"header", leaf.Header.Append(nil)},
		{"body", leaf.Body.Append(nil)},
		{"commitment", hash(hasher.Commit(leaf.Salt, &leaf.Body))},
		{"leaf hash", hash(leaf.Hash(hasher))},
		{"root", hash(p.Checkpoint.Root)},
		{"app hash", hash(p.Checkpoint.Commitment().AppHash())},
		{"validators hash", audit.ValidatorsHash(signed.Validators)},
		{"header hash", audit.HeaderHash(&signed.Header)},
		{"signed by vote", must(audit.VoteBytes(signed, signed.Validators[0].Vote.Time))},
	} {
		for line := range slices.Chunk(vector.value, 32) {
			fmt.Fprintf(&want, "%-17s%x\n", vector.name, line)
			vector.name = ""
		}
	}
	if block := "```\n" + want.String() + "```"; !strings.Contains(string(must(os.ReadFile("../../docs/ledger-format.md"))), block) {
		t.Fatalf("docs/ledger-format.md lacks\n%s", block)
	}
}
