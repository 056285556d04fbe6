package trial_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/contracts/trial"
)

// play returns all that a test file finds wrong with an example contract, or the file's own fault.
func play(t *testing.T, contractPath string, source []byte) string {
	t.Helper()
	text, err := os.ReadFile(contractPath)
	if err != nil {
		t.Fatal(err)
	}
	contract, err := contracts.Parse(contractPath, text)
	if err != nil {
		t.Fatal(err)
	}
	cases, err := trial.ParseCases("f", source, contract)
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, c := range cases {
		differences, err := c.Play()
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, differences...)
	}
	return strings.Join(all, "\n")
}

func TestEveryExamplePassesItsCases(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/*.test.yaml")
	if len(paths) < 4 {
		t.Fatalf("only %v have cases", paths)
	}
	for _, path := range paths {
		source, _ := os.ReadFile(path) // an empty file fails below
		if wrong := play(t, strings.Replace(path, ".test", "", 1), source); wrong != "" {
			t.Errorf("%s:\n%s", path, wrong)
		}
	}
}

func TestNothingPassesByAccident(t *testing.T) {
	story := func(steps ...string) string {
		return "cases:\n- name: c\n  steps:\n  - {" + strings.Join(steps, "}\n  - {") + "}"
	}
	const on, good = "publish: fleet/s/temp, payload: ", "publish: fleet/s/temp, payload: 4, verdict: accepted"
	for name, tc := range map[string]struct{ source, want string }{
		"empty file":        {"# nothing\n", "the file is empty"},
		"no cases":          {"cases: []", "f:1: there are no cases"},
		"second document":   {story(good) + "\n---\n" + story(good), "second YAML document"},
		"no expectation":    {story(on + "4"), `f:2: the case "c" expects nothing`},
		"misspelt key":      {story(on + "4, verdikt: accepted"), `f:4: unknown key "verdikt"; did you mean "verdict"?`},
		"repeated key":      {story(good + ", payload: 5"), `"payload" is here twice`},
		"misspelt rule":     {story(on + "9, verdict: flagged, failed: [in-rang]"), `did you mean "in-range"?`},
		"misspelt field":    {story(good + ", state: {s: {streek: 0}}"), `did you mean "streak"?`},
		"flag with no rule": {story(on + "9, verdict: flagged"), `goes together with "failed"`},
		"verdict on a wait": {story("wait: 1m, verdict: accepted"), "verdict belongs to a step that publishes"},
		"wait with no unit": {story(good, "wait: 15"), `f:5: "15" is not a duration`},
		"no payload":        {story("publish: fleet/s/temp, verdict: accepted"), "the payload is missing"},
		"other topic":       {story("publish: fleet/s/tmp, payload: 4, verdict: accepted"), "does not cover fleet/s/tmp"},
		"unexpected flag":   {story(good, on+"9"), "f:5: in-range failed, and should have passed: in_range is false, where value is 9"},
		"wrong verdict":     {story(on + "9, verdict: rejected, failed: in-range"), "was flagged, and should have been rejected"},
		"rule that passes":  {story(on + "9, verdict: flagged, failed: [in-range, plausible]"), "plausible did not fail"},
		"unexpected miss":   {story(good, "after: 15m, "+good), "missed deadlines were [silent], and should have been []"},
		"miss too early":    {story(good, "wait: 14m, missed: silent"), "should have been [silent]"},
		"unexpected emit":   {story(good, "wait: 1h, missed: silent"), "emitted alerts/s"},
		"absent emit":       {story(good + ", emits: alerts/s"), "should have emitted alerts/s, and did not"},
		"wrong emit":        {story(good, "wait: 1h, missed: silent, emits: {topic: alerts/s, payload: {a: 1}}"), `should have emitted alerts/s {"a":1}`},
		"wrong state":       {story(good + ", state: {s: {time_out: 1m}}"), `time_out of "s" is "0s", and should be "1m"`},
		"absent state":      {story(good + ", state: {r: {streak: 0}}"), `no state for the key "r"`},
		"present state":     {story(good + ", state: {s: null}"), "should be none"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := play(t, "../../examples/cold-chain.yaml", []byte(tc.source)); !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
