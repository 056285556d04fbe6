package access

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/internal/durable"

	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger/topic"
)

// Passwords is a Mosquitto password_file. The zero value has no users.
type Passwords struct {
	lines []string // as read, so that an edit keeps the comments
	users map[string]passwordLine
}

type passwordLine struct {
	at   int // in lines
	text string
	hash passwordHash
}

// ReadPasswords reads a password file. An error names the line at fault, and never shows its password.
func ReadPasswords(path string) (*Passwords, error) {
	lines, err := readLines(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the password file: %w", err)
	}
	p := &Passwords{lines: lines, users: map[string]passwordLine{}}
	for i := range lines {
		if err := p.index(i); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return p, nil
}

// readLines returns a file's lines, however they end.
func readLines(path string) (lines []string, err error) {
	text, err := textfile.Read(path)
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines, err
}

func (p *Passwords) index(at int) error {
	user, text, found := strings.Cut(p.lines[at], ":")
	if !found || strings.HasPrefix(user, "#") {
		return nil
	}
	user, text = strings.TrimSpace(user), strings.TrimSpace(text)
	if user == "" || topic.CheckShown(user) != nil {
		return errors.New("the user's name is empty or is not UTF-8 text; correct it, or save the file as UTF-8")
	}
	if first, repeated := p.users[user]; repeated {
		return fmt.Errorf("the user %q is on line %d already; remove one of the two", user, first.at+1)
	}
	hash, err := parseHash(text)
	p.users[user] = passwordLine{at, text, hash}
	return err
}

// Users returns the users' names in order.
func (p *Passwords) Users() []string { return slices.Sorted(maps.Keys(p.users)) }

// Has reports whether the file has a user.
func (p *Passwords) Has(user string) bool {
	_, found := p.users[user]
	return found
}

// Set adds a user, or changes its password.
func (p *Passwords) Set(user string, password []byte) error {
	if user == "" || user != strings.TrimSpace(user) || user[0] == '#' || strings.Contains(user, ":") || topic.CheckShown(user) != nil {
		return fmt.Errorf("%q cannot be a user's name: it must be text with no colon, no space at either end and no # in front", user)
	}
	if len(password) == 0 || len(password) > topic.MaxBytes {
		return fmt.Errorf("a password must have 1 to %d bytes", topic.MaxBytes)
	}
	old, found := p.users[user]
	if !found {
		old.at, p.lines = len(p.lines), append(p.lines, "")
	}
	if p.users == nil {
		p.users = map[string]passwordLine{}
	}
	delete(p.users, user)
	p.lines[old.at] = user + ":" + newHash(password)
	return p.index(old.at)
}

// Remove takes a user out, if it is there.
func (p *Passwords) Remove(user string) {
	gone, found := p.users[user]
	if !found {
		return
	}
	delete(p.users, user)
	p.lines = slices.Delete(p.lines, gone.at, gone.at+1)
	for name, line := range p.users {
		if line.at > gone.at {
			line.at--
			p.users[name] = line
		}
	}
}

// Write replaces the file at path in one step. Only its owner can read it.
func (p *Passwords) Write(path string) error {
	text := strings.Join(append(slices.Clip(p.lines), ""), "\n")
	return durable.WriteFile(path, []byte(text))
}
