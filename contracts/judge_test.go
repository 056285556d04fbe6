package contracts_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
)

const (
	holds        ledger.Reason = 0
	unmet                      = ledger.Unmet
	notEvaluable               = ledger.NotEvaluable
	badPayload                 = ledger.BadPayload
	tooCostly                  = ledger.TooCostly
)

// contractOf writes a contract whose rules are named r0, r1 and so on.
func contractOf(name, topics, otherwise string, conditions ...string) string {
	source := fmt.Sprintf("name: %s\ntopics: [%s]\nrules:\n", name, topics)
	for i, condition := range conditions {
		source += fmt.Sprintf("  - name: r%d\n    require: >-\n      %s\n    else: %s\n", i, condition, otherwise)
	}
	return source
}

// setOf puts the sources in force as versions 1, 2 and so on.
func setOf(t testing.TB, sources ...string) *contracts.Set {
	t.Helper()
	var inForce []contracts.InForce
	for i, source := range sources {
		contract, err := contracts.Parse("test.yaml", []byte(source))
		if err != nil {
			t.Fatal(err)
		}
		inForce = append(inForce, contracts.InForce{Contract: contract, Version: uint32(i + 1)})
	}
	set, err := contracts.NewSet(inForce)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func reasonOf(j contracts.Judgement) ledger.Reason {
	if len(j.Checks[0].Failed) == 0 {
		return holds
	}
	return j.Checks[0].Failed[0].Reason
}

func expectReason(t *testing.T, condition string, m contracts.Message, want ledger.Reason) {
	t.Helper()
	m.Topic = "fleet/truck7/temp"
	if got := reasonOf(setOf(t, contractOf("c", "'#'", "flag", condition)).Cover(m.Topic).Judge(&m)); got != want {
		t.Errorf("%s over %.80q: got %v, want %v (0 is a pass)", condition, m.Payload, got, want)
	}
}

type ruleCase struct {
	name, condition, payload string
	want                     ledger.Reason
}

func runRuleCases(t *testing.T, cases []ruleCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			expectReason(t, c.condition, contracts.Message{Payload: []byte(c.payload)}, c.want)
		})
	}
}

func TestPayloadShapes(t *testing.T) {
	const readable = `value != null`
	runRuleCases(t, []ruleCase{
		{"bare number", `value == 28.51`, "28.51", holds},
		{"trailing newline", `value == -4`, " -4\r\n", holds},
		{"exponent", `value == 0.0425`, "4.25E-2", holds},
		{"byte-order mark", `value.t == 4`, "\uFEFF{\"t\":4}\r\n", holds},
		{"bare word", `value == "ON"`, "ON\n", holds},
		{"quoted word", `value == "é\n"`, `"\u00e9\n"`, holds},
		{"boolean", `value`, "true", holds},
		{"null", `value == null`, "null", holds},
		{"empty", `value == ""`, "", holds},
		{"hexadecimal is text", `value == "0x1p4"`, "0x1p4", holds},
		{"decimal comma is text", `value > 0`, "4,2", notEvaluable},
		{"date is text", `value == "2026-03-01"`, "2026-03-01", holds},
		{"Tasmota", `value.DS18B20.Temperature == 4.2`, `{"Time":"2026-03-01T08:15:00","DS18B20":{"Temperature":4.2},"TempUnit":"C"}`, holds},
		{"Shelly", `!("switch:0" in value.params) || value.params["switch:0"].apower < 8`, `{"params":{"ts":1772352900.25,"switch:0":{"apower":8.5}}}`, unmet},
		{"Zigbee2MQTT", `value.contact && (!has(value.voltage) || value.voltage > 2)`, `{"contact":true,"battery":87}`, holds},
		{"SenML", `value.filter(r, has(r.v)).map(r, r.v) == [4.2]`, `[{"bn":"box7:","n":"temp","v":4.2},{"n":"open","vb":false,"t":5}]`, holds},
		{"EPCIS", `value.sensorElementList.all(e, e.sensorReport.all(r, !has(r.value) || r.value < 4))`,
			`{"sensorElementList":[{"sensorReport":[{"minValue":1},{"value":4.2,"uom":"CEL"}]}]}`, unmet},
		{"binary has no value", readable, "\x08\x01\x18\x00", badPayload},
		{"binary has a topic and a size", `payload_size == 4 && topic.startsWith("fleet/")`, "\x08\x01\x18\xff", holds},
		{"value not reached", `topic.endsWith("/temp") || value > 0`, "\xff", holds},
		{"NaN in an object", `!(value.t > 8)`, `{"t":nan}`, badPayload},
		{"bare NaN", readable, "NaN", badPayload},
		{"bare infinity", readable, "-Infinity", badPayload},
		{"overflow", readable, "1e999", badPayload},
		{"overflow of a float", readable, `{"t":1.8e308}`, badPayload},
		{"endless exponent", readable, "1e-99999999999999999999", badPayload},
		{"endless digits", readable, "0." + strings.Repeat("1", 1000), badPayload},
		{"repeated key", readable, `[{"t":1,"u":2,"\u0074":3}]`, badPayload},
		{"bad UTF-8", readable, "caf\xe9", badPayload},
		{"bad UTF-8 in JSON", readable, "{\"a\":\"\xe9\"}", badPayload},
		{"half a surrogate pair", readable, `["\ud800"]`, badPayload},
		{"trailing NUL", readable, "{\"t\":4}\x00", badPayload},
		{"two documents", readable, `{"t":4}{"t":9}`, badPayload},
		{"cut short", readable, `{"t":[4,`, badPayload},
		{"key that is not text", readable, `{"t":1,[]:2}`, badPayload},
		{"integer above 2^53", `value - 9007199254740992 == 1`, "9007199254740993", holds},
		{"integer above 2^64", `string(value.iccid + 1) == "89014103211118510721"`, `{"iccid":89014103211118510720}`, holds},
	})
}

func TestExpressions(t *testing.T) {
	runRuleCases(t, []ruleCase{
		{"Fahrenheit", `value * 9 / 5 + 32 == 83.318`, "28.51", holds},
		{"division keeps the fraction", `value / 2 == 3.5`, "7", holds},
		{"decimals are exact", `value + 0.2 == 0.3`, "0.1", holds},
		{"thirds are exact", `value / 3 * 3 == value`, "0.1", holds},
		{"division by zero", `1 / value > 0`, "0", notEvaluable},
		{"remainder", `value % 0.5 == -0.25`, "-7.25", holds},
		{"no overflow", `value * value > value`, "9223372036854775807", holds},
		{"rounding", `[round(value), floor(value), ceil(value), int(value), math.abs(value)] == [-3, -3, -2, -2, 2.5]`, "-2.5", holds},
		{"number in text", `double(value.t) > 4 && int(value.id) == 7`, `{"t":"4.2","id":"007"}`, holds},
		{"word is no number", `double(value) > 4`, "warm", notEvaluable},
		{"endless decimal", `string(value / 3) == "0.333333333333"`, "1", holds},
		{"type", `type(value) == number && type(topic) == string`, "4.2", holds},
		{"case", `value.lowerAscii() in ["on", "off"] && value == "On"`, "On", holds},
		{"trim", `value.s.trim().upperAscii() == "Aé"`, `{"s":" aé\t"}`, holds},
		{"text is not normalised", `value == "u\u0308"`, "ü", unmet},
		{"topic level", `topic.split("/")[1] == value.id`, `{"id":"truck7"}`, holds},
		{"pattern", `value.matches(r"^(\d{1,3}\.){3}\d{1,3}$")`, "10.0.0.1", holds},
		{"missing field", `value.t > 0`, `{"u":1}`, notEvaluable},
		{"negation does not hide a failure", `!(value.t > 0)`, `{"u":1}`, notEvaluable},
		{"not a condition", `value.t`, `{"t":1}`, notEvaluable},
		{"index out of range", `value[2] == 1`, `[1,1]`, notEvaluable},
		{"fractional index", `value[0.5] == 1`, `[1,1]`, notEvaluable},
		{"keys are sorted", `value.map(k, k) == ["B", "a", "b", "é"]`, `{"é":0,"b":0,"a":0,"B":0}`, holds},
		{"timestamps", `timestamp(value.t) - timestamp(value.ts) == duration("-250ms")`, `{"t":"2026-03-01T09:15:00+01:00","ts":1772352900.25}`, holds},
		{"offset", `timestamp(value).getHours("-03:30") == 3 && timestamp(value).getHours() == 7`, "2026-03-01T08:15:00+01:00", holds},
		{"time with no zone", `timestamp(value).getHours() == 8`, "2026-03-01T08:15:00", notEvaluable},
		{"durations overflow", `duration(value) + duration(value) < duration("1h")`, "2000000h", notEvaluable},
	})
}

func TestTimesAndSenders(t *testing.T) {
	m := contracts.Message{Payload: []byte("90"), Member: "org1", Device: "probe", Now: 1_772_352_900_000_000, Received: 1_772_352_899_500_000}
	for _, condition := range []string{
		`member == "org1" && device == "probe"`,
		`now == timestamp("2026-03-01T08:15:00Z") && seconds(now - origin_time) == 0.5`,
		`hours(value * duration("1m")) == 1.5 && days(duration("1d12h")) == 1.5 && duration("3m") / value == duration("2s")`,
		`min(value, 8) == 8 && max(value, 8) == 90 && max(now, origin_time) == now`,
		`string(now) == "2026-03-01T08:15:00Z" && string(now - origin_time) == "500ms" && string(100 / value) == "1.111111111111"`,
		`elapsed == duration("0s") && key == topic`,
	} {
		expectReason(t, condition, m, holds)
	}
}

func TestSchemas(t *testing.T) {
	const reading = `{"$schema": "http://json-schema.org/draft-07/schema#", type: object, required: [t], $defs: {t: {type: number, multipleOf: 0.1}},
      properties: {t: {$ref: "#/$defs/t"}, mode: {enum: [ON, OFF, 007]}, at: {format: date-time}, id: {const: 89014103211118510720}, l: {items: {pattern: "^(a?){200}$"}}}}`
	cover := setOf(t, "name: c\ntopics: [t]\nrules:\n  - name: r\n    else: reject\n    schema: "+reading).Cover("t")
	for payload, want := range map[string]ledger.Reason{
		"\uFEFF{\"t\":4.3}\r\n": holds, `{"t":4.35}`: unmet, `{}`: unmet, `4`: unmet, `{"t":nan}`: badPayload,
		`{"t":1,"mode":"ON"}`: holds, `{"t":1,"mode":"007"}`: holds, `{"t":1,"mode":true}`: unmet,
		`{"t":1,"at":"2026-03-01T08:15:00+01:00"}`: holds, `{"t":1,"at":"2026-03-01T08:15:00"}`: unmet,
		`{"t":1,"id":89014103211118510720}`: holds, `{"t":1,"id":89014103211118510721}`: unmet,
		`{"t":1,"l":` + listOf(`"a"`, 100) + "}": holds, `{"t":1,"l":` + listOf(`"a"`, 100_000) + "}": tooCostly,
	} {
		if got := reasonOf(cover.Judge(&contracts.Message{Topic: "t", Payload: []byte(payload)})); got != want {
			t.Errorf("%.80s: got %v, want %v (0 is a pass)", payload, got, want)
		}
	}
}

func listOf(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func TestWorkIsBounded(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	const pairs = `value.all(a, [1, 2].all(b, value == value))`
	runRuleCases(t, []ruleCase{
		{"one pass over 1 MiB", `value.all(r, r.v >= 2 && r.v <= 8)`, listOf(`{"n":"temp","u":"Cel","v":4.2}`, 33_000), holds},
		{"1 MiB of text", `!value.contains("b") && size(value) > 0`, strings.Repeat("a", 1<<20), holds},
		// n ones cost 2n² + 13n steps, and have a budget of 10,288 + 32n.
		{"last size within the budget", pairs, listOf("1", 76), holds},
		{"first size past the budget", pairs, listOf("1", 77), tooCostly},
		{"|| does not hide the cost", pairs + ` || true`, listOf("1", 50_000), tooCostly},
		{"deep equality in a loop", `value.all(a, value == value)`, listOf("1", 50_000), tooCostly},
		{"search in a loop", `value.all(a, a in value)`, listOf("1", 50_000), tooCostly},
		{"text in a loop", `value.l.all(a, value.s + "x" != "")`, `{"l":` + listOf("1", 1000) + `,"s":"` + strings.Repeat("a", 1<<19) + `"}`, tooCostly},
		{"pattern over long text", `value.matches("(a?){200}b")`, strings.Repeat("a", 1<<20), tooCostly},
		{"list that doubles", `[value]` + strings.Repeat(`.map(a, a + a)`, 40) + ` != []`, "[1]", tooCostly},
		{"number that squares", `[value]` + strings.Repeat(`.map(a, a * a)`, 40) + ` != []`, "3", tooCostly},
		{"deepest payload", `size(value) == 1`, nested(64), holds},
		{"too deep", `size(value) == 1`, nested(65), tooCostly},
		{"1 MiB of brackets", `size(value) == 1`, nested(1 << 19), tooCostly},
		{"too many long numbers", `size(value) > 0`, listOf("1e-399", 5000), tooCostly},
		{"too many values", `size(value) > 0`, listOf("1", 200_000), tooCostly},
	})
}

func TestPrevious(t *testing.T) {
	const rises = `previous == null || value - previous >= 0 && value - previous <= 0.5`
	for _, c := range []struct {
		name, previous string
		want           ledger.Reason
	}{
		{"first message", "", holds},
		{"at the limit", "3.9", holds},
		{"past the limit", "3", unmet},
		{"of another type", "ON", notEvaluable},
		{"unreadable", "nan", holds},
	} {
		t.Run(c.name, func(t *testing.T) {
			expectReason(t, rises, contracts.Message{Payload: []byte("4.4"), Previous: []byte(c.previous)}, c.want)
		})
	}
	expectReason(t, rises, contracts.Message{Payload: []byte("4.4" + strings.Repeat(" ", contracts.MaxPreviousBytes))}, tooCostly)
}

func TestClearingARetainedMessageSkipsPayloadRules(t *testing.T) {
	expectReason(t, `value > 0`, contracts.Message{Retain: true}, holds)
	expectReason(t, `payload_size > 0`, contracts.Message{Retain: true}, holds)
	expectReason(t, `value > 0`, contracts.Message{}, notEvaluable)
	expectReason(t, `value > 0`, contracts.Message{Retain: true, Payload: []byte("0")}, unmet)
	expectReason(t, `topic.endsWith("/door")`, contracts.Message{Retain: true}, unmet)
}

func TestSeveralContracts(t *testing.T) {
	set := setOf(t,
		contractOf("range", "fleet/+/temp, fleet/#", "flag", `value <= 8`, `value != 5`, `value < 50`),
		contractOf("plausible", "+/+/temp", "reject", `value < 60`),
		contractOf("meter", "meters/#", "reject", `previous == null || value >= previous`))
	cover := set.Cover("fleet/a/temp")
	switch {
	case set.Cover("office/door") != nil, set.Cover("$SYS/a/temp") != nil:
		t.Error("a topic under no contract has a cover")
	case set.Cover("fleet/b/temp") != cover, set.Cover("fleet/b/door") == cover:
		t.Error("covers must be shared exactly when their contracts are the same")
	case cover.UsesPrevious(), !set.Cover("meters/1").UsesPrevious():
		t.Error("only the meter contract uses previous")
	}

	failed := func(rules ...string) (failures []ledger.Failure) {
		for _, rule := range rules {
			failures = append(failures, ledger.Failure{Rule: rule, Reason: unmet})
		}
		return failures
	}
	cases := []struct {
		payload            string
		verdict            ledger.Verdict
		plausible, inRange []ledger.Failure
	}{
		{"70", ledger.Rejected, failed("r0"), failed("r0", "r2")},
		{"4", ledger.Accepted, nil, nil},
		{"5", ledger.Flagged, nil, failed("r1")},
	}
	// All are judged before any is compared, since results must outlive later calls.
	verdicts, checks := make([]ledger.Verdict, len(cases)), make([][]ledger.Check, len(cases))
	for i, c := range cases {
		judgement := cover.Judge(&contracts.Message{Topic: "fleet/a/temp", Payload: []byte(c.payload)})
		verdicts[i], checks[i] = judgement.Verdict, judgement.Checks
	}
	for i, c := range cases {
		want := []ledger.Check{{Contract: "plausible", Version: 2, Failed: c.plausible}, {Contract: "range", Version: 1, Failed: c.inRange}}
		if verdicts[i] != c.verdict || !reflect.DeepEqual(checks[i], want) {
			t.Errorf("%s: got %v %v, want %v %v", c.payload, verdicts[i], checks[i], c.verdict, want)
		}
	}
}

func TestNewSetRefusesARepeatedName(t *testing.T) {
	_, err := contracts.NewSet([]contracts.InForce{
		{Contract: &contracts.Contract{Name: "a"}}, {Contract: &contracts.Contract{Name: "b"}}, {Contract: &contracts.Contract{Name: "a"}},
	})
	if err == nil || !strings.Contains(err.Error(), `"a"`) {
		t.Errorf("got %v, want an error that names the contract", err)
	}
}

const reading = `{"device":"truck-0042","seq":183467,"ts":1772352900250,"temp":4.27,"humidity":61.5,"door":"closed"}`

var typicalLoads = []struct {
	name, payload, previous string
	conditions              []string
}{
	{"number", "4.27", "", []string{`value > -90 && value < 60`, `value >= 2 && value <= 8`}},
	{"object", reading, "", []string{`value.temp > -90 && value.temp < 60`, `value.temp >= 2 && value.temp <= 8`, `value.door in ["open", "closed"]`}},
	{"object and previous", reading, reading, []string{`value.temp >= 2 && value.temp <= 8`, `previous == null || value.temp - previous.temp < 5`}},
}

func judgeAccepted(t testing.TB, payload, previous string, conditions []string) func() {
	m := &contracts.Message{Topic: "fleet/a/temp", Payload: []byte(payload), Previous: []byte(previous)}
	cover := setOf(t, contractOf("c", "fleet/#", "flag", conditions...)).Cover(m.Topic)
	return func() {
		if j := cover.Judge(m); j.Verdict != ledger.Accepted {
			t.Fatal(ledger.Breaches(j.Checks))
		}
	}
}

func TestAcceptingAllocatesNothing(t *testing.T) {
	for _, load := range typicalLoads {
		if n := testing.AllocsPerRun(100, judgeAccepted(t, load.payload, load.previous, load.conditions)); n > 0 {
			t.Errorf("%s: %v allocations per message", load.name, n)
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	for _, load := range typicalLoads {
		b.Run(load.name, func(b *testing.B) {
			judge := judgeAccepted(b, load.payload, load.previous, load.conditions)
			b.ReportAllocs()
			for b.Loop() {
				judge()
			}
		})
	}
}
