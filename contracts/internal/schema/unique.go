package schema

import (
	"encoding/json"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// uniqueKeyword takes the place of uniqueItems. The library hashes lists without their lengths,
// so a sender could make all items collide, and have each compared with every other.
const uniqueKeyword = "sealmqUniqueItems"

func uniqueVocabulary() *jsonschema.Vocabulary {
	return &jsonschema.Vocabulary{
		URL: "urn:sealmq:unique",
		Compile: func(_ *jsonschema.CompilerContext, schema map[string]any) (extension jsonschema.SchemaExt, _ error) {
			if schema[uniqueKeyword] == true {
				extension = uniqueItems{}
			}
			return extension, nil
		},
	}
}

type uniqueItems struct{}

// Validate compares items by their JSON, which has sorted keys and the converter's one spelling of each number.
func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, v any) {
	items, _ := v.([]any)
	seen := make(map[string]int, len(items))
	for i, item := range items {
		text, _ := json.Marshal(item) // the converter makes nothing that lacks a JSON form
		if first, twice := seen[string(text)]; twice {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{first, i}})
			return
		}
		seen[string(text)] = i
	}
}
