package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sealmq/sealmq/ledger/topic"
)

// right is a set of the things that a line of an ACL can say.
type right uint8

const (
	read right = 1 << iota
	write
	deny
)

type rule struct {
	filter string
	right  right
}

// block is the topic lines of one user.
type block struct {
	rules []rule
	tree  topic.Tree[right]
}

func (b *block) add(r rule) {
	before, _ := b.tree.Get(r.filter)
	b.tree.Set(r.filter, before|r.right)
	b.rules = append(b.rules, r)
}

// ACL is a Mosquitto acl_file. It never changes once read.
type ACL struct {
	blocks   map[string]*block // by user; "" has the lines for clients with no name
	patterns []rule
}

// ReadACL reads an ACL file. An error names the line at fault.
func ReadACL(path string) (*ACL, error) {
	lines, err := readLines(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the ACL file: %w", err)
	}
	acl, user := &ACL{blocks: map[string]*block{}}, ""
	for i, line := range lines {
		switch keyword, rest := cutWord(line); {
		case keyword == "" || line[0] == '#':
		case keyword == "user":
			if user = rest; user == "" || topic.CheckShown(user) != nil {
				err = errors.New("write a user's name after \"user\", in UTF-8")
			}
		case keyword == "topic":
			err = acl.addTopic(user, rest)
		case keyword == "pattern":
			err = acl.addPattern(rest)
		default: // it is not quoted, since this may be the password file by mistake
			err = errors.New(`a line must start with "user", "topic" or "pattern", or with # in its first column`)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return acl, nil
}

func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}

func parseRule(text string) (rule, error) {
	word, filter := cutWord(text)
	if filter == "" {
		word, filter = "readwrite", word
	}
	r := rule{filter: filter}
	switch word {
	case "read":
		r.right = read
	case "write":
		r.right = write
	case "readwrite":
		r.right = read | write
	case "deny":
		r.right = deny
	default:
		return r, fmt.Errorf("%.64q is not read, write, readwrite or deny; a filter with a space needs one of those in front", word)
	}
	if err := topic.CheckFilter(filter); err != nil {
		return r, fmt.Errorf("bad filter %.64q: %w", filter, err)
	}
	return r, nil
}

func (a *ACL) addTopic(user, text string) error {
	r, err := parseRule(text)
	if err != nil {
		return err
	}
	if a.blocks[user] == nil {
		a.blocks[user] = &block{}
	}
	a.blocks[user].add(r)
	return nil
}

func (a *ACL) addPattern(text string) error {
	r, err := parseRule(text)
	if err != nil {
		return err
	}
	for level := range strings.SplitSeq(r.filter, "/") {
		if len(level) > 2 && (strings.Contains(level, "%c") || strings.Contains(level, "%u")) {
			return fmt.Errorf("%%c and %%u must fill a whole level, unlike in %.64q; change the topics, or give each user a topic line", level)
		}
	}
	a.patterns = append(a.patterns, r)
	return nil
}

// clientRules is what an ACL says of one client.
type clientRules struct {
	own      *block // nil if the user has no lines
	patterns []rule // with its names filled in
}

// rulesFor takes "" for a user or a client id that there is not.
func (a *ACL) rulesFor(user, client string) *clientRules {
	rules := &clientRules{own: a.blocks[user]}
	hasWildcard := strings.ContainsAny(user+client, "+#")
	for _, pattern := range a.patterns {
		if filled, applies := pattern.fill(user, client); applies && (!hasWildcard || pattern.right == deny) {
			rules.patterns = append(rules.patterns, filled)
		}
	}
	return rules
}

func (r rule) fill(user, client string) (_ rule, applies bool) {
	levels := strings.Split(r.filter, "/")
	for i, level := range levels {
		switch level {
		case "%u":
			levels[i] = user
		case "%c":
			levels[i] = client
		default:
			continue
		}
		// A name must not reach into another's levels, nor into $SYS and its like.
		overreaches := strings.Contains(levels[i], "/") || (i == 0 && topic.IsSystem(levels[i]))
		if levels[i] == "" || (overreaches && r.right != deny) {
			return r, false
		}
	}
	return rule{strings.Join(levels, "/"), r.right}, true
}

// decide looks in Mosquitto's order: the user's denials, its grants, then those of the patterns.
// It returns deny, want, or 0 if no line says either.
func (c *clientRules) decide(name string, want right) right {
	var found right
	if c.own != nil {
		c.own.tree.Covering(name, func(r right) { found |= r })
	}
	if found&(deny|want) == 0 {
		for _, pattern := range c.patterns {
			if pattern.right&(deny|want) != 0 && topic.Match(pattern.filter, name) {
				found |= pattern.right
			}
		}
	}
	if found&deny != 0 {
		return deny
	}
	return found & want
}

// decideAll is decide for every topic under a filter. It grants only what one line covers, and denies if any part may be denied.
func (c *clientRules) decideAll(filter string, want right) right {
	var own []rule
	if c.own != nil {
		own = c.own.rules
	}
	for _, rules := range [][]rule{own, c.patterns} {
		if slices.ContainsFunc(rules, func(r rule) bool { return r.right == deny && topic.Overlap(r.filter, filter) }) {
			return deny
		}
		if slices.ContainsFunc(rules, func(r rule) bool { return r.right&want != 0 && topic.Includes(r.filter, filter) }) {
			return want
		}
	}
	return 0
}
