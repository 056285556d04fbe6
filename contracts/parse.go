package contracts

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/suggest"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

const (
	maxRules   = 64
	maxTopics  = 256
	maxParties = 256
)

// Parse compiles the YAML source of one contract. Its errors read
// "filename:line: cause; suggestion".
func Parse(filename string, source []byte) (*Contract, error) {
	f := &file{name: filename}
	root, err := f.load(source)
	if err != nil {
		return nil, err
	}
	fields, err := f.mapping(root, "a contract", []string{"name", "topics", "rules"}, "parties")
	if err != nil {
		return nil, err
	}
	c := &Contract{}
	if c.Name, err = f.identifier(fields["name"]); err != nil {
		return nil, err
	}
	if c.Topics, err = f.filters(fields["topics"]); err != nil {
		return nil, err
	}
	if parties := fields["parties"]; parties != nil {
		if c.Parties, err = distinctList(f, parties, "parties", maxParties, f.identifier, strings.Clone); err != nil {
			return nil, err
		}
	}
	if c.rules, err = distinctList(f, fields["rules"], "rules", maxRules, f.rule, func(r rule) string { return r.name }); err != nil {
		return nil, err
	}
	return c, nil
}

func (f *file) identifier(n *yaml.Node) (string, error) {
	name, err := f.text(n, "a name")
	if err != nil {
		return "", err
	}
	if err := ledger.CheckName(name); err != nil {
		return "", f.errorf(n.Line, "%w", err)
	}
	return name, nil
}

func (f *file) filters(n *yaml.Node) ([]string, error) {
	// Between brackets, a line that holds only # is a comment to YAML.
	for line := n.Line; n.Style == yaml.FlowStyle && line <= len(f.lines) && !strings.Contains(f.lines[line-1], "]"); line++ {
		if strings.Trim(f.lines[line-1], " \t,") == "#" {
			return nil, f.errorf(line, `YAML reads this # as a comment; put it in quotes to cover every topic, or remove it`)
		}
	}
	return distinctList(f, n, "topics", maxTopics, f.filter, strings.Clone)
}

func (f *file) filter(n *yaml.Node) (string, error) {
	filter, err := f.text(n, "a topic filter")
	if err != nil {
		return "", err
	}
	if n.Style == 0 && n.LineComment != "" && !strings.HasPrefix(n.LineComment, "# ") {
		return "", f.errorf(n.Line, "YAML reads %q as a comment, which leaves the filter %q; put the whole filter in quotes, or start the comment with \"# \"", n.LineComment, filter)
	}
	if err := checkFilter(filter); err != nil {
		return "", f.errorf(n.Line, "bad topic filter %q: %w", filter, err)
	}
	return filter, nil
}

var severalFilters = regexp.MustCompile(`/.*[,;] .*/`)

// checkFilter also refuses filters that MQTT allows but that would not match what their author meant.
func checkFilter(filter string) error {
	const wildcards = "use + for one level and a final # for any number, as in fleet/+/temp or fleet/#"
	if err := topic.CheckFilter(filter); err != nil {
		return fmt.Errorf("%w; %s", err, wildcards)
	}
	switch {
	case topic.IsReserved(filter):
		return errors.New("contracts never see the broker's own topics, which start with $ledger, $local, $share or $SYS; name the topic that devices publish to")
	case strings.Trim(filter, " \t\n") != filter:
		return errors.New("it starts or ends with white space; remove that")
	case severalFilters.MatchString(filter):
		return errors.New("it looks like several filters; list them as in [a/b, c/d], or use + for that level")
	}
	for level := range strings.SplitSeq(filter, "/") {
		if strings.Contains(level, "*") || strings.HasPrefix(level, "{") && strings.HasSuffix(level, "}") {
			return fmt.Errorf("%s is not a wildcard in MQTT; %s", level, wildcards)
		}
	}
	return nil
}

func (f *file) rule(n *yaml.Node) (r rule, err error) {
	fields, err := f.mapping(n, "a rule", []string{"name", "require", "else"})
	if err != nil {
		return r, err
	}
	if r.name, err = f.identifier(fields["name"]); err != nil {
		return r, err
	}
	if r.require, err = f.condition(fields["require"], r.name); err != nil {
		return r, err
	}
	r.otherwise, err = f.verdict(fields["else"])
	return r, err
}

func (f *file) condition(n *yaml.Node, ruleName string) (*expr.Program, error) {
	source, err := f.text(n, "a condition")
	if err != nil {
		return nil, err
	}
	program, err := expr.Compile(source, variables[:])
	if fault, ok := errors.AsType[*expr.Error](err); ok {
		line := n.Line
		if n.Style == yaml.LiteralStyle || n.Style == yaml.FoldedStyle {
			line += fault.Line
		}
		if n.Style == 0 && n.LineComment != "" && strings.ContainsAny(n.LineComment, `"'`) {
			err = fmt.Errorf("%w (YAML reads %s as a comment; %s)", err, n.LineComment, quotingAdvice)
		}
		return nil, f.errorf(line, "rule %s: %w", ruleName, err)
	}
	if isAlwaysMet(program) {
		return nil, f.errorf(n.Line, "rule %s: every message passes it, as it reads no variable; test value, previous or topic", ruleName)
	}
	return program, nil
}

func isAlwaysMet(program *expr.Program) bool {
	for variable := range variableCount {
		if program.Reads(variable) {
			return false
		}
	}
	_, holds := new(expr.Machine).Check(program, nil, baseSteps)
	return holds
}

func (f *file) verdict(n *yaml.Node) (ledger.Verdict, error) {
	words, verdicts := []string{"flag", "reject"}, []ledger.Verdict{ledger.Flagged, ledger.Rejected}
	word, err := f.text(n, "flag or reject")
	if err != nil {
		return 0, err
	}
	i := slices.Index(words, word)
	if i < 0 {
		return 0, f.errorf(n.Line, "else cannot be %q; %s", word, suggest.Among(word, words))
	}
	return verdicts[i], nil
}
