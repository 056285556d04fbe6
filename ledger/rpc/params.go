package rpc

import (
	"maps"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// arguments are a call's parameters by name, not yet decoded.
type arguments struct {
	values  map[string]jsontext.Value
	untyped bool // they come from a query, where text has no quotes
}

func argumentsOfParams(params jsontext.Value) (arguments, *Error) {
	var args arguments
	// Many clients send an empty array for a call that has no parameters.
	var positional []jsontext.Value
	if params == nil || json.Unmarshal(params, &args.values) == nil ||
		(json.Unmarshal(params, &positional) == nil && len(positional) == 0) {
		return args, nil
	}
	return args, errorf(CodeInvalidParams, `parameters go by name: make "params" an object, as in %s`, exampleRequest)
}

func argumentsOfQuery(query string) (arguments, *Error) {
	args := arguments{values: map[string]jsontext.Value{}, untyped: true}
	values, err := url.ParseQuery(query)
	if err != nil {
		return args, errorf(CodeInvalidParams, "bad query: %v; write it as ?name=value", err)
	}
	for name, given := range values {
		if len(given) > 1 {
			return args, errorf(CodeInvalidParams, "parameter %.64q is given %d times; give it once", name, len(given))
		}
		args.values[name] = jsontext.Value(given[0])
	}
	return args, nil
}

// param is one field of a method's struct of parameters, as its tags describe it:
// json gives the name and, by omitzero, that it is optional; want completes "it must be ...";
// min and max bound a number.
type param struct {
	name, want string
	optional   bool
	min, max   uint64
	field      reflect.StructField
}

func paramsOf(t reflect.Type) (params []param) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		p := param{name: name, want: field.Tag.Get("want"), optional: options != "" || field.Tag.Get("optional") != "", max: math.MaxUint64, field: field}
		p.min, _ = strconv.ParseUint(field.Tag.Get("min"), 10, 64) // 0 if absent
		if limit, err := strconv.ParseUint(field.Tag.Get("max"), 10, 64); err == nil {
			p.max = limit
		}
		params = append(params, p)
	}
	return params
}

// set decodes a value into the parameter's field of the struct.
func (p *param) set(into reflect.Value, value jsontext.Value, untyped bool) *Error {
	field := into.FieldByIndex(p.field.Index)
	// A query has no types: 17 is text where text is wanted, and a number elsewhere.
	quoted, err := jsontext.AppendQuote(nil, value)
	valid := (untyped && err == nil && json.Unmarshal(quoted, field.Addr().Interface()) == nil) || json.Unmarshal(value, field.Addr().Interface()) == nil
	if valid && (field.CanUint() || field.CanInt()) {
		n := field.Convert(reflect.TypeFor[uint64]()).Uint() // a negative one becomes too large
		valid = p.min <= n && n <= p.max
	}
	if !valid {
		return errorf(CodeInvalidParams, "parameter %q must be %s; got %.64s", p.name, p.want, value)
	}
	return nil
}

// decode fills a struct of parameters, and refuses arguments that are unknown, missing or of the wrong type.
func (a arguments) decode(params []param, into reflect.Value) *Error {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.name
	}
	for _, name := range slices.Sorted(maps.Keys(a.values)) {
		switch {
		case len(params) == 0:
			return errorf(CodeInvalidParams, "unknown parameter %.64q: this method takes none", name)
		case !slices.Contains(names, name):
			return errorf(CodeInvalidParams, "unknown parameter %.64q: this method takes %s", name, strings.Join(names, ", "))
		}
	}
	for _, p := range params {
		value, given := a.values[p.name]
		switch {
		case given && (a.untyped || string(value) != "null"):
			if err := p.set(into, value, a.untyped); err != nil {
				return err
			}
		case !p.optional:
			return errorf(CodeInvalidParams, "parameter %q is missing: give %s", p.name, p.want)
		}
	}
	return nil
}
