package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/internal/node"
	"github.com/sealmq/sealmq/tests/testnet"
)

// step is the commands under one "# in ..." line of docs/consortium.md.
type step struct {
	section string
	folders []string
	script  string
}

// guide acts out docs/consortium.md, with a folder and a shell's variables for each organisation.
type guide struct {
	root, variables string
	ports           node.Ports
	steps           []step
	nodes           map[string]*testnet.Process // the first that each folder started
	processes       []*testnet.Process
	fingerprint     string
}

func newGuide(t *testing.T) *guide {
	text, err := os.ReadFile("../../docs/consortium.md")
	must(t, err)
	g := &guide{root: t.TempDir(), variables: t.TempDir(), ports: testnet.FreePorts(t), nodes: map[string]*testnet.Process{}}
	section, inCode := "", false
	for line := range strings.Lines(string(text)) {
		heading, isHeading := strings.CutPrefix(strings.TrimSpace(line), "## ")
		folders, isStep := strings.CutPrefix(strings.TrimSpace(line), "# in ")
		switch {
		case strings.HasPrefix(line, "```"):
			inCode = !inCode
		case isHeading:
			section = heading
		case isStep:
			g.steps = append(g.steps, step{section: section, folders: strings.Split(folders, ", ")})
		case inCode:
			g.steps[len(g.steps)-1].script += line
		}
	}
	for _, folder := range []string{"acme", "bolt", "cargo", "delta", "echo", "post"} {
		must(t, os.Mkdir(g.path(folder), 0o700))
		must(t, os.WriteFile(filepath.Join(g.variables, folder), nil, 0o600))
	}
	return g
}

func (g *guide) path(parts ...string) string { return filepath.Join(g.root, filepath.Join(parts...)) }

var (
	guidePort       = regexp.MustCompile(`\b(888|844|2665)([1-6])\b`)
	fingerprintLine = regexp.MustCompile(`Fingerprint: (\w+)`)
)

// fillIn puts free ports and the fingerprint in place of those that the page has.
func (g *guide) fillIn(script string) string {
	firsts := map[string]int{"888": g.ports.MQTT, "844": g.ports.HTTP, "2665": g.ports.P2P}
	script = guidePort.ReplaceAllStringFunc(script, func(port string) string {
		parts := guidePort.FindStringSubmatch(port)
		n, _ := strconv.Atoi(parts[2])
		return strconv.Itoa(firsts[parts[1]] + n - 1)
	})
	return strings.ReplaceAll(script, "FINGERPRINT", g.fingerprint)
}

func (g *guide) start(t *testing.T, folder, script string) *testnet.Process {
	t.Helper()
	p := testnet.Shell(t, g.path(folder), fmt.Sprintf("variables=%q\nsource \"$variables\"\n%s", filepath.Join(g.variables, folder), g.fillIn(script)))
	g.processes = append(g.processes, p)
	return p
}

// run runs a script in a folder, keeps the variables that it exports, and returns what it wrote.
func (g *guide) run(t *testing.T, folder, script string, status int) string {
	t.Helper()
	p := g.start(t, folder, script+"\nexport -p | grep -E '^declare -x (NAME|PEER|MQTT|HTTP|SEALMQ_[A-Z_]+)=' > \"$variables\"")
	if got := p.Wait(t); got != status {
		t.Fatalf("in %s, the exit status is %d, want %d:\n%s\n%s", folder, got, status, script, p.Output())
	}
	return p.Output()
}

// follow runs the next section of the page, which must have the given heading, and returns all that it wrote.
func (g *guide) follow(t *testing.T, section string) (output string) {
	t.Helper()
	if len(g.steps) == 0 || g.steps[0].section != section {
		t.Fatalf("the section %q is not the next with commands", section)
	}
	for ; len(g.steps) > 0 && g.steps[0].section == section; g.steps = g.steps[1:] {
		var starting []*testnet.Process
		for _, folder := range g.steps[0].folders {
			if command, background := strings.CutSuffix(g.steps[0].script, " &\n"); background {
				starting = append(starting, g.start(t, folder, "exec "+command))
				if g.nodes[folder] == nil {
					g.nodes[folder] = starting[len(starting)-1]
				}
				continue
			}
			output += g.run(t, folder, g.steps[0].script, 0)
		}
		for _, p := range starting {
			p.WaitFor(t, nodeIsUp)
		}
		for _, found := range fingerprintLine.FindAllStringSubmatch(output, -1) {
			if g.fingerprint != "" && g.fingerprint != found[1] {
				t.Fatalf("one member has the fingerprint %s and another %s", g.fingerprint, found[1])
			}
			g.fingerprint = found[1]
		}
	}
	return output
}
