package trial

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/ledger"
)

// defaultStart is when a case begins unless it says.
const defaultStart = "2026-01-01T00:00:00Z"

// Case is one story from a test file.
type Case struct {
	Name string

	file     string
	contract *contracts.Contract
	start    ledger.Time
	steps    []step
}

// step lets time pass and then, if it has a message, publishes it.
type step struct {
	line    int
	wait    time.Duration
	message *ledger.Record

	verdict        ledger.Verdict
	failed, missed []string
	emits          []emitted
	states         []keyState
}

type emitted struct {
	topic   string
	payload []byte // nil for any
}

type keyState struct {
	key    string
	absent bool
	fields []fieldValue
}

type fieldValue struct {
	name  string
	value jsontext.Value
}

// expectations are the keys of a step that expect something.
var expectations = []string{"verdict", "failed", "missed", "emits", "state"}

type parser struct {
	document
	contract                 *contracts.Contract
	rules, deadlines, fields []string
}

// ParseCases reads the test file of a contract. Its errors read "filename:line: cause; suggestion".
func ParseCases(filename string, source []byte, contract *contracts.Contract) ([]Case, error) {
	root, err := decode(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filename, err)
	}
	outline := contract.Outline()
	p := &parser{document: document{name: filename}, contract: contract, fields: outline.Fields}
	for _, r := range outline.Rules {
		p.rules = append(p.rules, r.Name)
	}
	for _, d := range outline.Deadlines {
		p.rules, p.deadlines = append(p.rules, d.Name), append(p.deadlines, d.Name)
	}
	if outline.Key != "" {
		p.rules = append(p.rules, "key")
	}
	var cases []Case
	for _, n := range p.list(p.mapping(root, "cases", "cases")["cases"]) {
		c := p.readCase(n)
		if slices.ContainsFunc(cases, func(other Case) bool { return other.Name == c.Name }) {
			p.fail(n, "two cases are named %q; rename one", c.Name)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		p.fail(root, "there are no cases; add one with a name and steps")
	}
	return cases, p.err
}

func decode(source []byte) (*yaml.Node, error) {
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	switch err := decoder.Decode(&first); {
	case errors.Is(err, io.EOF):
		return nil, errors.New(`the file is empty; it needs "cases:", each with a name and steps`)
	case err != nil:
		return nil, fmt.Errorf("%w; check the indentation and the gap after each colon (plain spaces only)", err)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || !isNull(second.Content[0])) {
		return nil, errors.New(`a second YAML document follows the first; put all cases in one list, with no "---" between them`)
	}
	return first.Content[0], nil
}

func (p *parser) readCase(n *yaml.Node) Case {
	keys := p.mapping(n, "a case", "name", "start", "steps")
	c := Case{Name: p.text(keys["name"], "a name"), file: p.name, contract: p.contract}
	start, ok := expr.ParseTime(cmp.Or(p.text(keys["start"], "a time"), defaultStart))
	if c.start = ledger.TimeOf(start); !ok {
		p.fail(keys["start"], "start is not a time with a zone; write it like %s", defaultStart)
	}
	expects := false
	for _, item := range p.list(keys["steps"]) {
		keys := p.mapping(item, "a step", append([]string{"publish", "payload", "member", "device", "retain", "after", "wait"}, expectations...)...)
		c.steps = append(c.steps, p.readStep(item, keys))
		expects = expects || slices.ContainsFunc(expectations, func(key string) bool { return keys[key] != nil })
	}
	switch {
	case c.Name == "" || len(c.steps) == 0:
		p.fail(n, "a case needs a name and steps")
	case !expects:
		p.fail(n, "the case %q expects nothing; give a step one of %s", c.Name, strings.Join(expectations, ", "))
	}
	return c
}

func (p *parser) readStep(n *yaml.Node, keys map[string]*yaml.Node) step {
	s := step{line: n.Line, wait: p.duration(cmp.Or(keys["wait"], keys["after"])), states: p.readStates(keys["state"])}
	for _, item := range p.list(keys["missed"]) {
		s.missed = append(s.missed, p.oneOf(item, "deadline", p.deadlines))
	}
	for _, item := range p.list(keys["emits"]) {
		s.emits = append(s.emits, p.readEmitted(item))
	}
	switch {
	case (keys["publish"] == nil) == (keys["wait"] == nil):
		p.fail(n, `a step has either "publish: TOPIC" or "wait: DURATION"; to publish later, add "after: DURATION"`)
	case keys["publish"] != nil:
		s.message = p.readMessage(n, keys)
		p.readVerdict(&s, n, keys)
	default:
		for _, key := range []string{"payload", "member", "device", "retain", "after", "verdict", "failed"} {
			if keys[key] != nil {
				p.fail(keys[key], "%s belongs to a step that publishes, and this one waits", key)
			}
		}
	}
	return s
}

func (p *parser) duration(n *yaml.Node) time.Duration {
	text := p.text(n, "a duration")
	d, ok := expr.ParseDuration(text)
	if n != nil && (!ok || d < 0) {
		p.fail(n, "%q is not a duration; write it as in 90s, 15m, 1h30m or 7d", text)
	}
	return d
}

func (p *parser) readMessage(n *yaml.Node, keys map[string]*yaml.Node) *ledger.Record {
	m := &ledger.Record{
		Header: ledger.Header{Kind: ledger.KindPublish, Topic: p.text(keys["publish"], "a topic"), Member: cmp.Or(p.text(keys["member"], "a member"), DefaultMember)},
		Body:   ledger.Body{Device: p.text(keys["device"], "a device"), Retain: p.oneOf(keys["retain"], "choice", []string{"true", "false"}) == "true"},
	}
	if keys["payload"] == nil {
		p.fail(n, `the payload is missing; write payload: "" for an empty one`)
		return m
	}
	m.Payload = p.payload(keys["payload"])
	if err := ledger.CheckMessage(m.Topic, &m.Body); err != nil {
		p.fail(keys["publish"], "nobody could publish this: %v", err)
	}
	return m
}

func (p *parser) readVerdict(s *step, n *yaml.Node, keys map[string]*yaml.Node) {
	s.verdict = ledger.Accepted
	if word := p.oneOf(keys["verdict"], "verdict", []string{"accepted", "flagged", "rejected"}); word != "" {
		_ = s.verdict.UnmarshalText([]byte(word)) // oneOf has reported any other word
	}
	for _, item := range p.list(keys["failed"]) {
		s.failed = append(s.failed, p.oneOf(item, "rule", p.rules))
	}
	if (s.verdict == ledger.Accepted) != (len(s.failed) == 0) {
		p.fail(n, `"verdict: flagged" or "verdict: rejected" goes together with "failed", which lists the rules that fail`)
	}
}

func (p *parser) readEmitted(n *yaml.Node) (e emitted) {
	if n.Kind == yaml.ScalarNode {
		return emitted{topic: p.text(n, "a topic")}
	}
	keys := p.mapping(n, "an emitted message", "topic", "payload")
	if e.topic = p.text(keys["topic"], "a topic"); e.topic == "" {
		p.fail(n, "an emitted message needs a topic")
	}
	if keys["payload"] != nil {
		e.payload = p.payload(keys["payload"])
	}
	return e
}

func (p *parser) readStates(n *yaml.Node) (states []keyState) {
	const want = "each key with its fields, as in state: {truck1: {streak: 0}}"
	p.eachPair(n, want, func(key, fields *yaml.Node) {
		state := keyState{key: key.Value, absent: isNull(fields) && fields.Value != ""}
		if !state.absent {
			p.eachPair(fields, want, func(name, value *yaml.Node) {
				state.fields = append(state.fields, fieldValue{p.oneOf(name, "field", p.fields), p.appendJSON(nil, value)})
			})
		}
		states = append(states, state)
	})
	if n != nil && states == nil {
		p.fail(n, "expected %s", want)
	}
	return states
}
