package expr

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/sealmq/sealmq/contracts/internal/value"
	"github.com/sealmq/sealmq/ledger"
)

// grammar leaves out where rules differ from plain CEL on purpose: division,
// inexact decimals and the order of an object's keys.
var grammar = map[string][]string{
	"B": {"v.yes", "v.no", "v.missing", "has(v.n)", "has(v.missing)", "!(B)", "(B && B)", "(B || B)", "(B ? B : B)",
		"(N < N)", "(N >= N)", "(N == N)", "(S <= S)", "(S > S)", "(S != S)", "(L == L)", "(N in L)", "(S in v)", "(v.o == v.p)",
		"S.contains(S)", "S.startsWith(S)", "S.endsWith(S)", `S.matches("^a.?$")`, "(size(L) > 2)", "(size(S) == 2)",
		"L.all(x, x > N)", "L.exists(y, y == N || B)", "L.exists_one(z, z <= N)", "v.exists(k, k == S)",
		"(T < T)", "(T - T > D)", "(T.getHours('-03:30') > 3)", "(T.getDayOfWeek() == 0)", "(T.getDayOfYear() == 59)", "(T.getMonth() == 2)"},
	"N": {"v.n", "2.0", "-1.5", "v.s", "(N + N)", "(N - N)", "(N * N)", "-(N)", "L[1]", "(B ? N : N)", "math.floor(N)", "math.round(N)", "math.abs(N)"},
	"S": {"v.s", `"n"`, `""`, "v.n", "(S + S)", "S.lowerAscii()", "S.upperAscii()", "S.trim()", "S.split(S)[1]"},
	"L": {"v.l", "v.mixed", "[]", "[N, N]", "(L + L)", "L.filter(f, f < N)", "L.map(m, m + N)"},
	"T": {"timestamp(v.t)", `timestamp("2026-02-28T23:59:59.5-01:00")`, "(T + D)", "(T - D)"},
	"D": {"duration('1.5h')", "duration('-26h3s')", "(D + D)", "(D - D)"},
}

var symbol = regexp.MustCompile(`\b[BNSLTD]\b`)

func generate(random *rand.Rand, name string, depth int) string {
	for {
		choice := grammar[name][random.IntN(len(grammar[name]))]
		if depth > 0 || !symbol.MatchString(choice) {
			return symbol.ReplaceAllStringFunc(choice, func(name string) string { return generate(random, name, depth-1) })
		}
	}
}

type oneInput struct{ v value.Value }

func (in oneInput) Variable(int) value.Value { return in.v }

func TestAgreesWithTheReferenceInterpreter(t *testing.T) {
	payload := []byte(`{"yes":true,"no":false,"n":2.5,"s":"aé B ","l":[1,2.5,-3],"mixed":[2,"a",null],` +
		`"o":{"a":[1],"b":2},"p":{"b":2.0,"a":[1]},"t":"2026-03-01T08:15:00+01:00"}`)
	var decoded map[string]any
	if err := json.Unmarshal(payload, &decoded); err != nil {
		t.Fatal(err)
	}
	env, err := cel.NewEnv(cel.Variable("v", cel.DynType), ext.Strings(), ext.Math())
	if err != nil {
		t.Fatal(err)
	}
	input := oneInput{new(value.Reader).Read(payload)}
	random := rand.New(rand.NewPCG(5, 6))
	var machine Machine
	seen := map[ledger.Reason]int{}
	for range 1500 {
		source := generate(random, "B", 3)
		program, err := Compile(source, []Variable{{Name: "v", Kinds: value.JSON}})
		if err != nil {
			continue // a loop reuses a name
		}
		tree, issues := env.Parse(source)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		reference, err := env.Program(tree)
		if err != nil {
			t.Fatal(err)
		}
		want := ledger.NotEvaluable
		switch result, _, _ := reference.Eval(map[string]any{"v": decoded}); result {
		case types.True:
			want = 0
		case types.False:
			want = ledger.Unmet
		}
		result, got := machine.Eval(program, input, 10_000), ledger.NotEvaluable
		if result.Is(true) {
			got = 0
		} else if result.Is(false) {
			got = ledger.Unmet
		}
		if got != want {
			t.Errorf("%s: got %v, want %v (0 is a pass)", source, got, want)
		}
		seen[want]++
	}
	if min(seen[0], seen[ledger.Unmet], seen[ledger.NotEvaluable]) < 100 {
		t.Errorf("too few expressions of some outcome were compared: %v", seen)
	}
}
