// Package debian lets tests run other makers' programs. A missing one skips the test, and in CI fails it.
package debian

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Python is Debian's own interpreter, the one that sees Debian's Python packages.
const Python = "/usr/bin/python3"

// patience allows for the race detector on a busy machine.
const patience = 2 * time.Minute

func need(t *testing.T, what string, probe error) {
	t.Helper()
	switch {
	case probe == nil:
	case os.Getenv("CI") == "true":
		t.Fatalf("CI needs %s: %v", what, probe)
	default:
		t.Skipf("install %s to run this test: %v", what, probe)
	}
}

// Need returns the path of a program.
func Need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	need(t, program, err)
	return path
}

// NeedModule requires that Python can import a module.
func NeedModule(t *testing.T, module string) {
	t.Helper()
	need(t, "the Python module "+module, Command(t, Python, "-c", "import "+module).Run())
}

// Command returns a program that reads none of the user's own settings, and ends with the test.
func Command(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, Need(t, program), args...)
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+t.TempDir())
	return cmd
}
