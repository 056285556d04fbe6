package testnet

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// shellCommand is the name under which a script runs the function that was given to MainWith.
const shellCommand = "sealmq"

// Shell starts a bash script in dir, which ends at the first command that fails. It is killed when the test ends.
func Shell(t testing.TB, dir, script string) *Process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(self, filepath.Join(bin, shellCommand)))
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	p := launch(t, cmd)
	t.Cleanup(func() { p.finish(t, "the script in "+filepath.Base(dir)) })
	return p
}
