package contracts_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
)

const coldChain = `name: cold-chain
topics: [fleet/+/temp]
parties: [org0, org1]        # who must approve it
rules:
  - name: plausible
    require: value > -90 && value < 60
    else: reject
  - name: in-range
    require: value >= 2 && value <= 8 # degrees
    else: flag
`

func TestSavedFormsLoadTheSame(t *testing.T) {
	for name, source := range map[string]string{
		"plain":            coldChain,
		"Windows":          "\uFEFF" + strings.ReplaceAll(coldChain, "\n", "\r\n"),
		"no final newline": strings.TrimSpace(coldChain),
		"document markers": "---\n" + coldChain + "---\n",
		"block list":       strings.Replace(coldChain, " [fleet/+/temp]", "\n  - fleet/+/temp # trucks", 1),
	} {
		t.Run(name, func(t *testing.T) {
			c, err := contracts.Parse("c.yaml", []byte(source))
			if err != nil {
				t.Fatal(err)
			}
			if c.Name != "cold-chain" || !slices.Equal(c.Topics, []string{"fleet/+/temp"}) || !slices.Equal(c.Parties, []string{"org0", "org1"}) {
				t.Errorf("got %+v", c)
			}
			cover := setOf(t, source).Cover("fleet/a/temp")
			for payload, want := range map[string]ledger.Verdict{"8": ledger.Accepted, "8.01": ledger.Flagged, "60": ledger.Rejected} {
				if got := cover.Judge(&contracts.Message{Payload: []byte(payload)}).Verdict; got != want {
					t.Errorf("%s: got %v, want %v", payload, got, want)
				}
			}
		})
	}
}

func TestMistakesNameTheirLineAndRemedy(t *testing.T) {
	const topics, condition = "[fleet/+/temp]", "value > -90 && value < 60"
	for _, c := range []struct {
		name, old, new string
		line           int
		advice         string
	}{
		{"empty file", coldChain, "# to do\n", 1, "needs name, topics and rules"},
		{"not a mapping", coldChain, "hello", 1, "expected a contract"},
		{"huge file", "rules:", strings.Repeat("\n", 1<<16) + "rules:", 1, "limit is 65536"},
		{"Latin-1", "degrees", "\xb0C", 9, "save it as UTF-8"},
		{"control character", "degrees", "\x1a", 9, "control character"},
		{"second document", "flag\n", "flag\n---\nname: b\n", 12, "its own file"},
		{"tab", "    else: reject", "\telse: reject", 7, "spaces only"},
		{"bad indentation", "    else: flag", "   else: flag", 10, "spaces only"},
		{"misspelt key", "topics:", "topic:", 2, `did you mean "topics"?`},
		{"misspelt rule key", "require: value >=", "requires: value >=", 9, `did you mean "require"?`},
		{"missing key", "    else: flag\n", "", 8, `"else" is missing`},
		{"missing dash", "  - name: in-range", "    name: in-range", 8, "start a new rule"},
		{"bad name", "cold-chain", "cold chain", 1, "not a valid name"},
		{"repeated rule", "in-range", "plausible", 8, "on line 5"},
		{"repeated party", "org1", "org0", 3, "already among the parties"},
		{"bad else", "else: flag", "else: flagged", 10, `did you mean "flag"?`},
		{"unlike else", "else: flag", "else: accept", 10, "use one of: flag, reject"},
		{"too many rules", "rules:\n", "rules:\n" + strings.Repeat("  - {}\n", 64), 69, "limit is 64"},

		{"no topics", topics, "[]", 2, "at least one"},
		{"bad filter", topics, "[fleet/#/temp]", 2, "last level"},
		{"system filter", topics, "[$SYS/#]", 2, "start with $"},
		{"glob", topics, "[fleet/*/temp]", 2, "use + for one level"},
		{"placeholder", topics, `["fleet/truck{id}/temp"]`, 2, "must fill a whole level"},
		{"two filters in one", topics, "\n  - a/b, c/d", 3, "several filters"},
		{"detached accent", topics, "[ku\u0308hlraum/#]", 2, `write "\u0308"`},
		{"padded filter", topics, `["a/b "]`, 2, "white space"},
		{"lone # as value", topics, "#", 2, "quotes"},
		{"lone # as item", topics, "\n  - a\n  - #", 4, "quotes"},
		{"lone # in brackets", topics, "[#]", 2, "quotes"},
		{"lone # ends a line in brackets", topics, "[a, #\n  b]", 2, "quotes"},
		{"lone # on its own line in brackets", topics, "[\n  a,\n  #\n  ]", 4, "quotes"},
		{"# cuts a filter", topics, "\n  - site/room #2/temp", 3, "quotes"},
		{"colon splits a filter", topics, "[room: 1/temp]", 2, "quotes"},

		{"! dropped", condition, "! (value > 8)", 6, "tag"},
		{"! as a tag", condition, "!has(value.error)", 6, "tag"},
		{"! before more", condition, "!(value > 8) && true", 6, "quotes"},
		{"! with quotes", condition, `!topic.endsWith("x")`, 6, "quotes"},
		{"anchor", condition, "&a value > 8", 6, "anchor"},
		{"alias", condition, "*a", 6, "quotes"},
		{"colon in a condition", condition, "value > 0 ? true : false", 6, "quotes"},
		{"condition starts with quotes", condition, `"t" in value`, 6, "quotes"},
		{"# cuts a condition", condition, `value == "room #2"`, 6, "as a comment"},
		{"no condition", condition, "", 6, "found nothing"},
		{"unknown variable", condition, "valeu > 0", 6, `did you mean "value"?`},
		{"bare field", condition, "temp > 0", 6, "value.temp"},
		{"bare word", condition, "value == ON", 6, `text "ON"`},
		{"line within a block", condition, "|\n      value > 0 &&\n      previus < 5", 8, `did you mean "previous"?`},
		{"unknown function", condition, `topic.startswith("a")`, 6, `did you mean "startsWith"?`},
		{"inexact function", condition, `math.pow(value, 2) > 1`, 6, `unknown function "pow"`},
		{"not a condition", condition, "value + 1", 6, "not true or false"},
		{"quoted twice", condition, `"'value > 1'"`, 6, "it gives text"},
		{"always true", condition, "1 < 2", 6, "every message passes"},
		{"chained comparison", condition, "2 <= value <= 8", 6, "join them with &&"},
		{"words for logic", condition, "value > 2 and value < 8", 6, "write && for and"},
		{"single =", condition, "value = 2", 6, "write =="},
		{"decimal comma", condition, "value > 2,5", 6, "with a point"},
		{"shortened ||", condition, `value == "a" || "b"`, 6, "must be true or false"},
		{"never equal", condition, "topic != 5", 6, "never equals"},
		{"wrong operand", condition, "topic > 5", 6, "> cannot take text and a number"},
		{"wrong operand count", condition, "size() > 5", 6, "size cannot take nothing"},
		{"CEL comment", condition, "value.a // 2 == 1", 6, "would hide"},
		{"map literal", condition, `'value in {"a":1}'`, 6, "cannot build an object"},
		{"named zone", condition, `timestamp(value).getHours("Europe/Paris") > 8`, 6, "fixed offset"},
		{"zone from the payload", condition, `timestamp(value.t).getHours(value.zone) > 8`, 6, "fixed offset"},
		{"bad duration", condition, `duration(value) < duration("2w")`, 6, "1h30m"},
		{"pattern from the payload", condition, "topic.matches(value)", 6, "written out"},
		{"bad pattern", condition, `value.matches("(")`, 6, "RE2"},
		{"Unicode class", condition, `value.matches(r"[\p{L}]")`, 6, "list the characters"},
		{"case folding", condition, `value.matches("(?si:on)")`, 6, "lowerAscii"},
		{"huge pattern", condition, `value.matches("(abcdef){1,900}")`, 6, "2000"},
		{"long condition", condition, strings.Repeat("value > 1 && ", 400) + "true", 6, "limit is 4096"},
		{"deep condition", condition, strings.Repeat("(", 100) + "value" + strings.Repeat(")", 100), 6, "64"},
		{"deep loops", condition, "value.all(a, a.all(b, b.all(c, c.all(d, d.all(e, e)))))", 6, "only 4 deep"},
		{"shadowed variable", condition, "value.all(value, value > 0)", 6, "is taken"},
	} {
		t.Run(c.name, func(t *testing.T) {
			expectMistake(t, strings.Replace(coldChain, c.old, c.new, 1), c.line, c.advice)
		})
	}
}

func expectMistake(t *testing.T, source string, line int, advice string) {
	t.Helper()
	for _, saved := range []string{source, "\uFEFF" + strings.ReplaceAll(source, "\n", "\r\n")} {
		_, err := contracts.Parse("c.yaml", []byte(saved))
		if err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("c.yaml:%d: ", line)) || !strings.Contains(err.Error(), advice) {
			t.Fatalf("got %v, want line %d and %q", err, line, advice)
		}
	}
}

const stateful = `name: doors
topics:
  - doors/{door}
state:
  opened: 0
  status: shut
let:
  open: value == "open"
key: door
rules:
  - name: count
    when: open
    set:
      opened: opened + 1
      status: "ajar"
  - name: shape
    schema: {type: string}
    else: reject
deadlines:
  - name: left-open
    while: status == "ajar"
    within: 5m
    emit:
      topic: alerts/{door}
      payload: opened
`

func TestMistakesWithStateNameTheirLineAndRemedy(t *testing.T) {
	if _, err := contracts.Parse("c.yaml", []byte(stateful)); err != nil {
		t.Fatal(err)
	}
	doubling := "open: value == 1\n  a0: value + value\n"
	for i := range 12 {
		doubling += fmt.Sprintf("  a%d: a%d + a%[2]d\n", i+1, i)
	}
	const schema = "{type: string}"
	for _, c := range []struct {
		name, old, new string
		line           int
		advice         string
	}{
		{"named level between brackets", "\n  - doors/{door}", " [doors/{door}]", 2, "single quotes"},
		{"level with a built-in name", "doors/{door}", "doors/{device}", 3, "is taken"},
		{"field with a dash", "opened: 0", "times-opened: 0", 5, "as in time_out"},
		{"field that is a word", "opened: 0", "number: 0", 5, "word of the rule language"},
		{"list in state", "opened: 0", "opened: []", 5, "without bound"},
		{"decimal comma in state", "opened: 0", "opened: 0,5", 5, "read as text"},
		{"call in state", "opened: 0", `opened: duration("0s")`, 5, "15m"},
		{"field that nothing sets", "status: shut", "status: shut\n  spare: 1", 7, "nothing sets spare"},
		{"name used before it is made", `open: value == "open"`, "open: open", 8, "unknown variable"},
		{"names that double", "open: value == \"open\"\n", doubling, 19, "over 4096 parts"},
		{"key from state", "key: door", "key: status", 9, "cannot depend on state"},
		{"misspelt field", "opened: opened + 1", "opend: opened + 1", 14, `did you mean "opened"?`},
		{"wrong type", "opened: opened + 1", "opened: topic", 14, "must give a number"},
		{"text without quotes", `status: "ajar"`, "status: ajar", 15, `text "ajar"`},
		{"text or expression", `status: "ajar"`, `status: "door"`, 15, "text or an expression"},
		{"test and step at once", "when: open", "require: open", 11, "split it"},
		{"a step that never runs", "when: open", "when: 1 > 2", 12, "reads no variable"},
		{"square work", "when: open", "when: value.all(a, value.all(b, a == b))", 12, "square of the payload"},
		{"misspelt schema key", schema, "{type: object, requried: [a]}", 17, `did you mean "required"?`}, //nolint:misspell // on purpose
		{"misspelt schema type", schema, "{type: strng}", 17, "not valid"},
		{"remote reference", schema, `{$ref: "https://example.com/s.json"}`, 17, "nothing is fetched"},
		{"file reference", schema, `{$ref: "file:///etc/passwd"}`, 17, "nothing is fetched"},
		{"recursive schema", schema, `{$defs: {a: {items: {$ref: "#/$defs/a"}}}}`, 17, "refers to itself"},
		{"unchecked format", schema, "{format: email}", 17, "write a pattern"},
		{"Unicode class in a schema", schema, `{pattern: '\p{L}'}`, 17, "list the characters"},
		{"rule's else inside the schema", schema, "{type: string, else: reject}", 17, "indent it"},
		{"deadline with a rule's name", "left-open", "count", 20, "is taken"},
		{"within alone", "    while: status == \"ajar\"\n", "", 20, `"within" and "while"`},
		{"duration in words", "5m", "5 minutes", 22, "15m"},
		{"payload in a deadline", "payload: opened", "payload: value", 25, "no message is at hand"},
		{"payload in a deadline through let", `while: status == "ajar"`, "while: open", 21, "in open: value cannot be used"},
		{"emitting on its own topics", "alerts/{door}", "doors/{door}", 3, "only contract doors may publish"},
		{"emitting anywhere", "alerts/{door}", "'{door}/alert'", 24, "fixed level"},
		{"emitting into the ledger's topics", "alerts/{door}", "$ledger/flagged/{door}", 24, "broker's own"},
		{"misspelt level", "alerts/{door}", "alerts/{dor}", 24, `did you mean "door"?`},
	} {
		t.Run(c.name, func(t *testing.T) { expectMistake(t, strings.Replace(stateful, c.old, c.new, 1), c.line, c.advice) })
	}
}

func TestDocumentedContractsLoad(t *testing.T) {
	page, err := os.ReadFile("../docs/contracts.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, example := range examples {
		if _, err := contracts.Parse("example", example[1]); err != nil {
			t.Error(err)
		}
	}
}
