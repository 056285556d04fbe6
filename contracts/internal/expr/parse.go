package expr

import (
	"fmt"
	"regexp"
	"strings"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/parser"
)

const (
	maxSourceBytes = 4096
	maxNesting     = 64
)

var quotedText = regexp.MustCompile(`(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)

// commonSlips explain a syntax error by what stands outside quotes. The first match wins.
var commonSlips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`[“”‘’„]`), `use straight quotes, " or '`},
	{regexp.MustCompile(`["']`), "a quote is not closed"},
	{regexp.MustCompile(`(?i)\b(and|or|not)\b`), "write && for and, || for or, and ! for not"},
	{regexp.MustCompile(`=<|=>|<>|[≤≥≠]`), "the comparisons are <, <=, >, >=, == and !="},
	{regexp.MustCompile(`[^=!<>]=[^=]|===`), "write == to compare"},
	{regexp.MustCompile(`[^&]&[^&]|[^|]\|[^|]`), "write && for and, and || for or"},
	{regexp.MustCompile(`\d,\d`), "write decimals with a point, as in 2.5"},
	{regexp.MustCompile(`\.\w+:\w`), `write a key with punctuation in brackets, as in value["switch:0"]`},
	{regexp.MustCompile(`#`), "move the comment out of the expression, to a line before it"},
	{regexp.MustCompile(``), "a rule reads like value >= 2 && value <= 8"},
}

// parse leaves macros unexpanded: has, all and the like arrive as plain calls.
func parse(source string) (*ast.AST, error) {
	if len(source) > maxSourceBytes {
		return nil, &Error{1, fmt.Sprintf("it has %d bytes and the limit is %d; split it into several rules", len(source), maxSourceBytes)}
	}
	unquoted := quotedText.ReplaceAllString(source, "_")
	if before, _, found := strings.Cut(unquoted, "//"); found {
		// YAML joins lines, so a CEL comment could swallow the conditions below it.
		return nil, &Error{1 + strings.Count(before, "\n"), "// would hide all that follows it; divide with /, and put a comment on its own line after #"}
	}
	p, err := parser.NewParser(parser.MaxRecursionDepth(maxNesting))
	if err != nil {
		return nil, &Error{1, err.Error()}
	}
	tree, problems := p.Parse(common.NewTextSource(source))
	if len(problems.GetErrors()) == 0 {
		return tree, nil
	}
	first := problems.GetErrors()[0]
	message, _, _ := strings.Cut(strings.TrimPrefix(first.Message, "Syntax error: "), " expecting ")
	for _, slip := range commonSlips {
		if slip.pattern.MatchString(unquoted) {
			message += "; " + slip.advice
			break
		}
	}
	return nil, &Error{max(first.Location.Line(), 1), "syntax error: " + message}
}
