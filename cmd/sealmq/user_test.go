package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sealmq/sealmq/tests/testnet"
)

// manageUser runs sealmq user in this process, with the given standard input.
func manageUser(input string, args ...string) (string, error) {
	var out strings.Builder
	root := newRootCommand()
	root.SetIn(strings.NewReader(input))
	root.SetOut(&out)
	root.SetArgs(append([]string{"user"}, args...))
	err := root.Execute()
	return out.String(), err
}

func TestUserEditsAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "passwords")
	must(t, os.WriteFile(path, []byte("# the north plant\n"), 0o644))
	for _, step := range []struct{ input, verb, user, wantError string }{
		{"one\n", "add", "alice", ""},
		{"two\r\n", "add", "bob", ""},
		{"three", "add", "carol", ""},
		{"four", "add", "alice", "already"},
		{"four", "passwd", "dave", "no user"},
		{"", "add", "dave", "must have 1 to"},
		{"four", "add", "a:b", "no colon"},
		{"", "remove", "bob", ""},
		{"", "remove", "bob", "no user"},
		{"four", "passwd", "carol", ""},
	} {
		_, err := manageUser(step.input, step.verb, step.user, "--file", path)
		if (err == nil) != (step.wantError == "") || (err != nil && !strings.Contains(err.Error(), step.wantError)) {
			t.Fatalf("%+v: got %v", step, err)
		}
	}
	if listed, err := manageUser("", "list", "--file", path); err != nil || listed != "alice\ncarol\n" {
		t.Errorf("got %q, %v", listed, err)
	}
	text, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if !strings.HasPrefix(string(text), "# the north plant\nalice:$7$") || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has mode %v and holds\n%s", info.Mode(), text)
	}
}

func TestCommandsLogIn(t *testing.T) {
	s, passwords, acl := newSite(t), filepath.Join(t.TempDir(), "passwords"), filepath.Join(t.TempDir(), "acl")
	_, err := manageUser("first secret\n", "add", "alice", "--file", passwords)
	must(t, err)
	write := s.args("testnet", "--nodes", "1", "--password-file", passwords, "--acl-file", acl)
	must(t, os.WriteFile(acl, []byte("user alice\ntopic reed fleet/#\n"), 0o600))
	assertSays(t, fails(t, write...), "acl:2:")
	must(t, os.WriteFile(acl, []byte("user alice\ntopic read fleet/#\n"), 0o600))
	succeeds(t, write...)
	_, err = manageUser("second secret\n", "passwd", "alice", "--home", s.home(0))
	must(t, err)

	running := testnet.Exec(t, "start", "--home", s.home(0))
	running.WaitFor(t, "ready")
	assertSays(t, fails(t, "height", "--rpc", s.url(0)), "log in", "--user")
	assertSays(t, fails(t, "height", "--rpc", s.url(0), "--user", "alice", "--password", "first secret"), "password is wrong")
	t.Setenv("SEALMQ_PASSWORD", "second secret")
	assertSays(t, fails(t, "token", "--rpc", s.url(0), "--user", "alice", "--write", "fleet/7"), "may not write")
	token := strings.TrimSpace(succeeds(t, "token", "--rpc", s.url(0), "--user", "alice", "--read", "fleet/7/#"))
	succeeds(t, "height", "--rpc", s.url(0), "--token", token)
	if log := stop(t, running, syscall.SIGTERM); strings.Contains(log, "secret") || strings.Contains(log, token) {
		t.Errorf("a secret is in the log:\n%s", log)
	}
}
