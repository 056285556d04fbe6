package rpc

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

var discoverMethod = signature[none, jsontext.Value]{"rpc.discover", "This description, in OpenRPC."}

// descriptor is OpenRPC's content descriptor.
type descriptor struct {
	Name        string             `json:"name"`
	Description string             `json:"description,omitempty"`
	Required    bool               `json:"required"`
	Schema      *jsonschema.Schema `json:"schema"`
}

type describedMethod struct {
	Name           string       `json:"name"`
	Summary        string       `json:"summary"`
	ParamStructure string       `json:"paramStructure"`
	Params         []descriptor `json:"params"`
	Result         descriptor   `json:"result"`
}

// schemaOptions describes the types that do not show in JSON as their Go form would.
func schemaOptions() (*jsonschema.ForOptions, error) {
	hex, word := &jsonschema.Schema{Type: "string", Pattern: "^([0-9a-f]{2})*$"}, &jsonschema.Schema{Type: "string"}
	options := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[ledger.Hash](): hex, reflect.TypeFor[ledger.Salt](): hex, reflect.TypeFor[ledger.PublicKey](): hex, reflect.TypeFor[proof.Hex](): hex,
		reflect.TypeFor[ledger.Kind](): word, reflect.TypeFor[ledger.Verdict](): word, reflect.TypeFor[ledger.Reason](): word,
		reflect.TypeFor[[]byte]():         {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[time.Time]():      {Type: "string", Format: "date-time"},
		reflect.TypeFor[jsontext.Value](): {},
	}}
	record, err := jsonschema.For[Record](options)
	if err != nil {
		return nil, err
	}
	for field := range reflect.TypeFor[proof.Content]().Fields() { // a withheld record has none of these
		record.Required = slices.DeleteFunc(record.Required, func(name string) bool { return name == field.Tag.Get("json") })
	}
	options.TypeSchemas[reflect.TypeFor[Record]()] = record
	return options, nil
}

// discover derives the description from the methods' own types, so it cannot fall out of date.
func (s *service) discover(context.Context, none) (jsontext.Value, *Error) {
	options, fault := schemaOptions()
	schemaOf := func(t reflect.Type) (schema *jsonschema.Schema) {
		if fault == nil {
			schema, fault = jsonschema.ForType(t, options)
		}
		return schema
	}
	document := struct {
		OpenRPC string            `json:"openrpc"`
		Info    map[string]string `json:"info"`
		Methods []describedMethod `json:"methods"`
	}{OpenRPC: "1.3.2", Info: map[string]string{"title": "sealmq", "version": "1"}}
	for _, name := range slices.Sorted(maps.Keys(s.methods)) {
		m := s.methods[name]
		described := describedMethod{name, m.summary, "by-name", []descriptor{}, descriptor{Name: "result", Required: true, Schema: schemaOf(m.result)}}
		for _, p := range m.params {
			described.Params = append(described.Params, descriptor{p.name, p.want, !p.optional, schemaOf(p.field.Type)})
		}
		document.Methods = append(document.Methods, described)
	}
	encoded, err := stdjson.Marshal(document)
	if err = cmp.Or(fault, err); err != nil {
		return nil, errorf(CodeInternal, "the description cannot be made: %v", err)
	}
	return encoded, nil
}
