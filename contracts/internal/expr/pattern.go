package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"

	"github.com/sealmq/sealmq/contracts/internal/value"
)

const maxPatternSize = 2000

// patternToken matches an escape, a group's flags, a counted repeat, or any one character.
var patternToken = regexp.MustCompile(`(?s)\\.|\(\?[imsU-]+|\)?\{(?:\d+,)?(\d+),?\}|.`)

func (c *compiler) matches(e ast.Expr, args []ast.Expr) (node, error) {
	source, literal := "", false
	if len(args) == 2 {
		source, literal = literalText(args[1])
	}
	if !literal {
		return node{}, c.errorf(e, `matches needs a pattern written out in quotes, as in value.matches("^[A-Z]+$")`)
	}
	pattern, size, err := CompilePattern(source)
	if err != nil {
		return node{}, c.errorf(e, "%v", err)
	}
	if c.patterns += size; c.patterns > MaxParts {
		return node{}, c.errorf(e, "with its names from let written out, its patterns have over %d parts; simplify it", MaxParts)
	}
	subject, err := c.compileAs(args[0], value.Text, "what matches searches")
	return node{value.Bool, func(m *Machine) value.Value {
		text := subject.eval(m)
		if text.Kind() != value.Text {
			return unusable(text)
		}
		if !m.spend((text.Len()/bytesPerStep + 1) * size) {
			return tooCostly()
		}
		return value.OfBool(pattern.Match(text.Bytes()))
	}}, err
}

// CompilePattern compiles a pattern that matches alike on every machine. Its size measures the work of matching.
func CompilePattern(source string) (pattern *regexp.Regexp, size int, err error) {
	if size, err = patternSize(source); err != nil {
		return nil, 0, err
	}
	if pattern, err = regexp.Compile(source); err != nil {
		return nil, 0, fmt.Errorf("%w; patterns use RE2 syntax", err)
	}
	return pattern, size, nil
}

// patternSize bounds the length of a pattern with its counted repeats written
// out. It goes by the text, as the size of Go's compiled form may change, and
// refuses what depends on a Go release's Unicode tables.
func patternSize(pattern string) (int, error) {
	size := 0
	for _, match := range patternToken.FindAllStringSubmatch(pattern, -1) {
		token := match[0]
		count, _ := strconv.ParseInt(match[1], 10, 16) // 0 if absent; saturates
		size++
		switch {
		case token == `\p` || token == `\P`:
			return 0, errors.New(`\p classes change with each Unicode release; list the characters, as in [A-Za-zäöü]`)
		case token == `\Q`:
			return 0, errors.New(`\Q is not allowed; put a backslash before each special character`)
		case strings.HasPrefix(token, "(?") && strings.Contains(token, "i"):
			return 0, errors.New("(?i) changes with each Unicode release; write value.lowerAscii().matches(…)")
		case token[0] == ')' && count > 0:
			size *= int(count) // as if the group were all that came before
		default:
			size += int(count)
		}
		if size > maxPatternSize {
			return 0, fmt.Errorf("with its repeats written out the pattern may pass %d characters; use + or * and check size() apart", maxPatternSize)
		}
	}
	return size, nil
}
