package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/tests/debian"
)

const (
	vectors = "../ledger/audit/testdata"
)

func TestVerifyScriptProvesGoodFiles(t *testing.T) {
	debian.NeedModule(t, "cryptography")
	for _, name := range []string{"proof.json", "bundle.json"} {
		t.Run(name, func(t *testing.T) {
			checkScript(t, filepath.Join(vectors, name), 0, "proved: ")
		})
	}
}

func TestVerifyScriptRefusesDamagedFiles(t *testing.T) {
	debian.NeedModule(t, "cryptography")
	files, err := filepath.Glob(filepath.Join(vectors, "damaged", "*"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no damaged files: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			checkScript(t, file, 1, "refused: ")
		})
	}
}

// checkScript wants one line with the prefix, since Python also exits with 1 when it crashes.
func checkScript(t *testing.T, file string, code int, prefix string) {
	t.Helper()
	genesis := filepath.Join(vectors, "genesis.json")
	// Reading the inputs here tells the test cache that the result depends on them.
	for _, input := range []string{"verify.py", genesis, file} {
		if _, err := os.ReadFile(input); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), debian.Python, "verify.py", genesis, file)
	out, err := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		t.Errorf("exit code %d (%v), want %d", got, err, code)
	}
	if text := string(out); !strings.HasPrefix(text, prefix) || strings.Count(text, "\n") != 1 {
		t.Errorf("want one line that starts with %q, got:\n%s", prefix, text)
	}
}
