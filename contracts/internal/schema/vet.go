package schema

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealmq/sealmq/contracts/internal/expr"
	"github.com/sealmq/sealmq/contracts/internal/suggest"
)

const (
	// maxSubschemas bounds a schema with its references written out.
	maxSubschemas = 2000
	// stepsPerSubschema is what applying one to one value costs, in the steps of a rule.
	stepsPerSubschema = 8
)

// Keywords by what they hold.
var (
	plainKeywords = []string{
		"type", "enum", "const", "required", "dependentRequired", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
		"multipleOf", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minContains", "maxContains",
		"minProperties", "maxProperties", "pattern", "format", "$ref", "$schema", "$id", "$comment",
		"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly",
	}
	oneSchema    = []string{"items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"}
	listOfSchema = []string{"prefixItems", "allOf", "anyOf", "oneOf"}
	namedSchemas = []string{"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
	// The subschemas of these never apply to the same value as each other.
	partitioning = []string{"properties", "additionalProperties", "items", "prefixItems", "$defs", "definitions"}
	keywords     = slices.Concat(plainKeywords, oneSchema, listOfSchema, namedSchemas)
)

type vetter struct {
	root       *yaml.Node
	following  []*yaml.Node // the references being written out
	subschemas int
	unique     []*yaml.Node // the keys that say uniqueItems
}

func field(n *yaml.Node, key string) *yaml.Node {
	if n != nil && n.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(n.Content, 2) {
			if pair[0].Value == key {
				return pair[1]
			}
		}
	}
	return nil
}

// vet refuses what the library would ignore or could not bound, and returns the schema's breadth.
func (v *vetter) vet(n *yaml.Node) (breadth int, err error) {
	if v.subschemas++; v.subschemas > maxSubschemas {
		return 0, fault(n, "with its references written out, the schema has over %d parts; simplify it", maxSubschemas)
	}
	if n.Kind == yaml.ScalarNode && (n.Value == "true" || n.Value == "false") {
		return stepsPerSubschema, nil
	}
	if n.Kind != yaml.MappingNode {
		return 0, fault(n, `expected a schema, written here in full, as in {type: number}; a tuple takes "prefixItems"`)
	}
	breadth, widestPart := stepsPerSubschema, 0
	for pair := range slices.Chunk(n.Content, 2) {
		keyword, operand := pair[0].Value, pair[1]
		if !slices.Contains(keywords, keyword) {
			return 0, fault(pair[0], "unknown key %q in a schema; %s", keyword, suggest.Among(keyword, keywords))
		}
		steps, err := v.vetOperand(n, keyword, operand)
		if err != nil {
			return 0, err
		}
		if breadth += steps; keyword == "uniqueItems" {
			v.unique = append(v.unique, pair[0])
		}
		for _, subschema := range subschemas(keyword, operand) {
			if steps, err = v.vet(subschema); err != nil {
				return 0, err
			}
			if slices.Contains(partitioning, keyword) {
				widestPart = max(widestPart, steps)
			} else {
				breadth += steps
			}
		}
	}
	return max(breadth, breadth-stepsPerSubschema+widestPart), nil
}

func subschemas(keyword string, operand *yaml.Node) (found []*yaml.Node) {
	switch {
	case slices.Contains(oneSchema, keyword):
		return []*yaml.Node{operand}
	case slices.Contains(listOfSchema, keyword) && operand.Kind == yaml.SequenceNode:
		return operand.Content
	case slices.Contains(namedSchemas, keyword) && operand.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(operand.Content, 2) {
			found = append(found, pair[1])
		}
	}
	return found
}

// vetOperand checks a keyword of the schema n, and returns the steps that it adds for each value.
func (v *vetter) vetOperand(n *yaml.Node, keyword string, operand *yaml.Node) (steps int, err error) {
	switch keyword {
	case "$ref":
		return v.follow(operand)
	case "$schema", "$id":
		if n != v.root {
			return 0, fault(operand, "%s may stand only at the top of the schema; remove it here", keyword)
		}
	case "format":
		if formats[operand.Value] == nil {
			return 0, fault(operand, "the format %q would not be checked alike everywhere; write a pattern, or %s",
				operand.Value, suggest.Among(operand.Value, slices.Collect(maps.Keys(formats))))
		}
	case "then", "else":
		if field(n, "if") == nil {
			return 0, fault(operand, "%s does nothing in a schema without if; if it is the rule's, indent it as far as schema", keyword)
		}
	case "enum", "required", "dependentRequired":
		return len(operand.Content), nil
	case "uniqueItems":
		return 20, nil // each value is written out once more
	case "pattern":
		return vetPattern(operand)
	case "patternProperties":
		for i := 0; i < len(operand.Content) && err == nil; i += 2 {
			var size int
			size, err = vetPattern(operand.Content[i])
			steps += size
		}
	}
	return steps, err
}

func vetPattern(n *yaml.Node) (int, error) {
	_, size, err := expr.CompilePattern(n.Value)
	if err != nil {
		return 0, fault(n, "%v", err)
	}
	return size, nil
}

func (v *vetter) follow(reference *yaml.Node) (int, error) {
	path := strings.Split(reference.Value, "/")
	var target *yaml.Node
	if len(path) == 3 && path[0] == "#" && (path[1] == "$defs" || path[1] == "definitions") && !strings.ContainsAny(path[2], "%~") {
		target = field(field(v.root, path[1]), path[2])
	}
	if target == nil {
		return 0, fault(reference, `$ref must name a part of this schema, in quotes, as in "#/$defs/name"; nothing is fetched`)
	}
	if slices.Contains(v.following, target) {
		return 0, fault(reference, "%s refers to itself, so its work has no bound; write the levels out", reference.Value)
	}
	v.following = append(v.following, target)
	defer func() { v.following = v.following[:len(v.following)-1] }()
	return v.vet(target)
}
