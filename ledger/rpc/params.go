package rpc

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// arguments are a call's parameters by name, not yet decoded.
type arguments map[string]jsontext.Value

func argumentsOfParams(params jsontext.Value) (arguments, *Error) {
	var args arguments
	// Many clients send an empty array for a call that has no parameters.
	var positional []jsontext.Value
	if params == nil || json.Unmarshal(params, &args) == nil ||
		(json.Unmarshal(params, &positional) == nil && len(positional) == 0) {
		return args, nil
	}
	return nil, errorf(CodeInvalidParams, `parameters go by name: make "params" an object, as in %s`, exampleRequest)
}

func argumentsOfQuery(query string) (arguments, *Error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, errorf(CodeInvalidParams, "bad query: %v; write it as ?name=value", err)
	}
	args := arguments{}
	for name, given := range values {
		if len(given) > 1 {
			return nil, errorf(CodeInvalidParams, "parameter %.64q is given %d times; give it once", name, len(given))
		}
		args[name] = jsontext.Value(given[0])
	}
	return args, nil
}

// param describes one parameter of a method, and where its value goes.
type param struct {
	name     string
	want     string // completes "it must be ..."
	optional bool
	into     any
}

func (p param) invalid(got jsontext.Value) *Error {
	return errorf(CodeInvalidParams, "parameter %q must be %s; got %.64s", p.name, p.want, got)
}

// decode fills params, and refuses arguments that are unknown, missing or of the wrong type.
func (a arguments) decode(params ...param) *Error {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.name
	}
	for _, name := range slices.Sorted(maps.Keys(a)) {
		switch {
		case len(params) == 0:
			return errorf(CodeInvalidParams, "unknown parameter %.64q: this method takes none", name)
		case !slices.Contains(names, name):
			return errorf(CodeInvalidParams, "unknown parameter %.64q: this method takes %s", name, strings.Join(names, ", "))
		}
	}
	for _, p := range params {
		value, given := a[p.name]
		switch {
		case given && string(value) != "null":
			if json.Unmarshal(value, p.into) != nil {
				return p.invalid(value)
			}
		case !p.optional:
			return errorf(CodeInvalidParams, "parameter %q is missing: give %s", p.name, p.want)
		}
	}
	return nil
}
