package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

const sampleACL = `# a comment
topic read lobby

user alice
topic plant/#
topic deny plant/safe/#
topic read #
pattern deny vault/#

user Bob Smith
topic write two words
pattern read users/%u/#
pattern write clients/%c/#
pattern read %c/own
pattern read vault/#
pattern deny users/%u/locked

user alice
	topic	write	late
`

func TestACL(t *testing.T) {
	for name, text := range map[string]string{"plain": sampleACL, "from Windows": "\ufeff" + strings.ReplaceAll(sampleACL, "\n", "\r\n")} {
		acl, err := ReadACL(writeFile(t, text))
		must(t, err)
		for _, c := range []struct {
			why, user, client, topic string
			want                     right
		}{
			{"lines before any user serve the anonymous", "", "c", "lobby", read},
			{"and nobody else", "carol", "c", "lobby", 0},
			{"readwrite is the default", "alice", "c", "plant/a", read | write},
			{"a user's denial beats its grants", "alice", "c", "plant/safe", 0},
			{"a user's grant beats a pattern's denial", "alice", "c", "vault/a", read},
			{"a pattern's denial beats a pattern's grant", "carol", "c", "vault/a", 0},
			{"blocks add up", "alice", "c", "late", read | write},
			{"# leaves out $ topics", "alice", "c", "$SYS/broker/uptime", 0},
			{"spaces in names and filters", "Bob Smith", "c", "two words", write},
			{"a pattern serves everyone", "carol", "c", "users/carol/a", read},
			{"only under their own names", "carol", "c", "users/dave/a", 0},
			{"a denial is filled in too", "carol", "c", "users/carol/locked", 0},
			{"the anonymous have no %u", "", "c", "users//a", 0},
			{"but they have %c", "", "c", "clients/c/a", write},
			{"HTTP has no %c", "carol", "", "clients//a", 0},
			{"a wildcard in the id", "carol", "+", "clients/d/a", 0},
			{"spoils every pattern", "carol", "#", "users/carol/a", 0},
			{"an id does not span levels", "carol", "d/a", "clients/d/a", 0},
			{"nor reach a $ topic", "carol", "$local", "$local/own", 0},
			{"a name is not filled in twice", "%c", "dave", "users/dave/a", 0},
		} {
			rules := acl.rulesFor(c.user, c.client)
			if got := (rules.decide(c.topic, read) | rules.decide(c.topic, write)) &^ deny; got != c.want {
				t.Errorf("%s, %s: got %02b, want %02b", name, c.why, got, c.want)
			}
		}
	}
}

func TestAWholeFilterIsGrantedOnlyIfEachTopicIs(t *testing.T) {
	acl, err := ReadACL(writeFile(t, sampleACL))
	must(t, err)
	filters := []string{"#", "+"}
	for _, first := range []string{"plant", "users", "vault", "+"} {
		for _, rest := range []string{"#", "+", "safe", "carol/#", "carol/a", "+/locked", "a/#"} {
			filters = append(filters, first+"/"+rest)
		}
	}
	granted := 0
	for _, user := range []string{"alice", "carol"} {
		rules := acl.rulesFor(user, "c")
		for _, filter := range filters {
			if rules.decideAll(filter, read) != read {
				continue
			}
			granted++
			for _, plus := range []string{"plant", "safe", "carol", "vault"} {
				for _, hash := range []string{"a", "locked", "safe/a", "plant/safe"} {
					if name := strings.NewReplacer("+", plus, "#", hash).Replace(filter); rules.decide(name, read) != read {
						t.Errorf("%s has all of %s, but not %s", user, filter, name)
					}
				}
			}
		}
	}
	if granted < 10 {
		t.Errorf("only %d filters were granted", granted)
	}
}

func TestABadACLLineIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"topic raed a": `"raed" is not read`, "topic two words": "needs one of those", "topic": "it is empty", "topic a/#/b": "last level",
		"topic read a # why": "whole level", "pattern dev-%u/#": "must fill a whole level", "user": "a user's name",
		" # indented": "first column", "alice:secret": "must start with",
	} {
		_, err := ReadACL(writeFile(t, "\n"+line))
		if err == nil || !strings.Contains(err.Error(), "file:2: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}
