package testnet

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	childVariable = "SEALMQ_TEST_CHILD"
	// shownLines is how much of a process's output a failed test shows.
	shownLines = 60
)

// MainWith is the TestMain of a package that calls Exec. The processes run main in place of the tests.
func MainWith(m *testing.M, main func()) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	if filepath.Base(os.Args[0]) == shellCommand { // its standard input is the script's to use
		main()
		return
	}
	go func() {
		// The test binary holds the other end, which closes however it dies.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	main()
}

// Process is the test binary, running the function that was given to MainWith.
type Process struct {
	cmd     *exec.Cmd
	exited  chan struct{}
	awaited bool // the test expected it to exit

	mu     sync.Mutex
	output strings.Builder
}

// Exec starts a process with the given arguments. It is killed when the test ends.
func Exec(t testing.TB, args ...string) *Process {
	t.Helper()
	p := spawn(t, args...)
	t.Cleanup(func() { p.finish(t, strings.Join(args, " ")) })
	return p
}

func spawn(t testing.TB, args ...string) *Process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return launch(t, exec.Command(self, args...))
}

func launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	// By default the race detector sleeps for a second at exit.
	p.cmd.Env = append(cmd.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0")
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = p, p, diesWithParent()
	_, err := p.cmd.StdinPipe()
	must(t, err)
	must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // its exit status is read from ProcessState
		close(p.exited)
	}()
	return p
}

// Write collects the process's output.
func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output returns what the process has written so far, to standard output and standard error.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// WaitFor waits until the process has written text.
func (p *Process) WaitFor(t testing.TB, text string) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(pollInterval) {
		exited := p.hasExited()
		if strings.Contains(p.Output(), text) {
			return
		}
		if exited || time.Now().After(deadline) {
			t.Fatalf("the process did not write %q", text)
		}
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	must(t, p.cmd.Process.Signal(signal))
}

// Wait waits for the process to exit and returns its status, which is -1 if a signal ended it.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	Receive(t, p.exited, "the process to exit")
	p.awaited = true
	return p.cmd.ProcessState.ExitCode()
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

var crashReport = regexp.MustCompile(`WARNING: DATA RACE|panic: |panic serving|fatal error: |CONSENSUS FAILURE`)

// finish kills the process, fails the test if it had crashed, and shows its output if the test has failed.
func (p *Process) finish(t testing.TB, name string) {
	if p.hasExited() && !p.awaited {
		t.Errorf("%s exited unasked: %v", name, p.cmd.ProcessState)
	}
	_ = p.cmd.Process.Kill() // it fails only if the process is gone
	<-p.exited
	lines := strings.SplitAfter(p.Output(), "\n")
	if i := slices.IndexFunc(lines, crashReport.MatchString); i >= 0 {
		t.Errorf("%s crashed or raced:\n%s", name, strings.Join(lines[i:min(i+2*shownLines, len(lines))], ""))
	} else if t.Failed() {
		t.Logf("the last output of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-shownLines):], ""))
	}
}
