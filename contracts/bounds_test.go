package contracts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
)

func TestContractsThatAreRefusedAsAWhole(t *testing.T) {
	// doubled has rules that each write a condition out 512 times.
	doubled := func(condition string, rules int) string {
		lets := "let:\n  a0: " + condition + "\n"
		for i := range 9 {
			lets += fmt.Sprintf("  a%d: a%d && a%[2]d\n", i+1, i)
		}
		return contractOf("c", "t", "flag", slices.Repeat([]string{"a9"}, rules)...) + lets
	}
	for name, c := range map[string]struct{ source, says string }{
		"names written out":    {doubled("value > 1", 64), "parts"},
		"patterns written out": {doubled(`topic.matches("a{900}")`, 1), "parts"},
		"a deadline by the clock": {
			"{name: c, topics: [t], deadlines: [{name: d, every: 15m, while: now.getHours() < 17}]}", "now cannot be used here",
		},
	} {
		if _, err := contracts.Parse("c.yaml", []byte(c.source)); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAllContractsTogetherHaveOneBudgetForAMessage(t *testing.T) {
	rules := slices.Repeat([]string{`!value.contains("y")`}, 64)
	var sources []string
	for i := range 8 {
		sources = append(sources, contractOf(fmt.Sprint("c", i), "t", "flag", rules...))
	}
	m := contracts.Message{Topic: "t", Payload: []byte(strings.Repeat("x", 1<<20))}
	set := setOf(t, sources...)
	j := set.Cover("t").Judge(&m)
	if last := j.Checks[7].Failed; len(j.Checks[0].Failed) > 0 || len(last) != 64 || last[0].Reason != tooCostly {
		t.Fatalf("after %d steps the last contract has %d failures", set.Work(), len(last))
	}
	m.Payload = []byte("x")
	if j := set.Cover("t").Judge(&m); len(j.Checks[7].Failed) > 0 {
		t.Fatal("the next message has no budget")
	}
}

func TestEmittingOnAKeyThatIsTheTopic(t *testing.T) {
	set := setOf(t, "{name: c, topics: ['a/+'], key: topic, rules: [{name: r, emit: {topic: 'alerts/{key}', payload: value}}]}")
	if j := set.Cover("a/1").Judge(&contracts.Message{Topic: "a/1", Payload: []byte("4")}); len(j.After) != 1 || j.After[0].Topic != "alerts/a/1" {
		t.Fatalf("got %+v", j)
	}
}

func TestSlipsThatWouldSilentlyDoNothing(t *testing.T) {
	const start = "name: c\ntopics: ['t/{line}']\nstate: {mode: idle}\n"
	const sets = "rules: [{name: r, set: {mode: line}}]\n"
	for name, c := range map[string]struct{ source, says string }{
		"a level among numbers": {`rules: [{name: r, when: 'line in [1, 2]', set: {mode: line}}]`, "text never equals a number"},
		"a misspelt quoted key": {sets + `key: "lnie"`, "could be text or an expression"},
		"a quoted choice":       {`rules: [{name: r, set: {mode: "value > 7 ? hot : warm"}}]`, "could be text or an expression"},
		"a name in text":        {`rules: [{name: r, set: {mode: "line {line} is hot"}}]`, "only in a topic"},
		"uniqueItems as a word": {`rules: [{name: r, else: flag, schema: {uniqueItems: yes}}]`, "schema is not valid"},
		"one key for all":       {sets + `key: '"all"'`, "<nil>"},
	} {
		if _, err := contracts.Parse("c.yaml", []byte(start+c.source)); !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestUniqueItems(t *testing.T) {
	set := setOf(t, `{name: c, topics: [t], rules: [{name: r, else: flag, schema: {$ref: "#/$defs/set", $defs: {set: {uniqueItems: true}}}}]}`)
	judge := func(payload string) ledger.Reason {
		return reasonOf(set.Cover("t").Judge(&contracts.Message{Topic: "t", Payload: []byte(payload)}))
	}
	for payload, want := range map[string]ledger.Reason{
		`[1, "1", [1], -1, 1.5]`: holds, `5`: holds, `[1, 1.0]`: unmet, `[0.50, 5e-1]`: unmet, `[{"a":1,"b":2}, {"b":2,"a":1}]`: unmet,
	} {
		if got := judge(payload); got != want {
			t.Errorf("%s: got %v, want %v", payload, got, want)
		}
	}
	// These differ only in how their lists nest. Comparing two allocates, so allocations count the comparisons.
	items := []string{""}
	for range 8 {
		var longer []string
		for _, item := range items {
			longer = append(longer, "["+item+"],[]", "[["+item+"]]")
		}
		items = longer
	}
	for i, item := range items {
		items[i] = "[1.5,[" + item + "]]"
	}
	payload := "[" + strings.Join(items, ",") + "]"
	if allocations := testing.AllocsPerRun(1, func() { judge(payload) }); judge(payload) != holds || allocations > float64(200*len(items)) {
		t.Errorf("%d items took %v allocations", len(items), allocations)
	}
}
