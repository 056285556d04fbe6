package audit

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// decodeExactly decodes JSON that says just what encoding the result would say, in any layout and order.
// So nothing that a person reads in the file can differ from what is verified.
func decodeExactly[T any](data jsontext.Value) (*T, error) {
	var decoded T
	if err := json.Unmarshal(data, &decoded, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	want, err := json.Marshal(&decoded)
	if err != nil {
		return nil, err
	}
	got := data.Clone()
	for _, v := range []*jsontext.Value{&got, (*jsontext.Value)(&want)} {
		if err := v.Canonicalize(); err != nil {
			return nil, err
		}
	}
	return &decoded, difference("", got, want)
}

// difference describes the first place where two canonical values differ.
func difference(at jsontext.Pointer, got, want jsontext.Value) error {
	var gotFields, wantFields map[string]jsontext.Value
	var gotItems, wantItems []jsontext.Value
	switch {
	case bytes.Equal(got, want):
	case got == nil:
		return fmt.Errorf("the field %s is missing", at)
	case want == nil:
		return fmt.Errorf("the field %s must be left out when it is empty", at)
	case got.Kind() == '{' && json.Unmarshal(got, &gotFields) == nil && json.Unmarshal(want, &wantFields) == nil:
		names := slices.AppendSeq(slices.Collect(maps.Keys(wantFields)), maps.Keys(gotFields))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			if err := difference(at.AppendToken(name), gotFields[name], wantFields[name]); err != nil {
				return err
			}
		}
	case got.Kind() == '[' && json.Unmarshal(got, &gotItems) == nil && json.Unmarshal(want, &wantItems) == nil && len(gotItems) == len(wantItems):
		for i := range gotItems {
			if err := difference(at.AppendToken(fmt.Sprint(i)), gotItems[i], wantItems[i]); err != nil {
				return err
			}
		}
	case !exactTime.Match(got):
		return fmt.Errorf("the field %s is %.80s, which a node would write as %.80s", at, got, want)
	}
	return nil
}

// exactTime matches a time that is decoded without loss. Other programs write +00:00 for Z, and add zeros.
var exactTime = regexp.MustCompile(`^"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)"$`)
