package audit

import (
	"bytes"
	"fmt"
	"maps"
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
	switch {
	case bytes.Equal(got, want):
		return nil
	case got == nil:
		return fmt.Errorf("the field %s is missing", at)
	case want == nil:
		return fmt.Errorf("the field %s must be left out when it is empty", at)
	}
	var gotFields, wantFields map[string]jsontext.Value
	if got.Kind() == '{' && json.Unmarshal(got, &gotFields) == nil && json.Unmarshal(want, &wantFields) == nil {
		for _, name := range slices.Concat(slices.Sorted(maps.Keys(wantFields)), slices.Sorted(maps.Keys(gotFields))) {
			if err := difference(at.AppendToken(name), gotFields[name], wantFields[name]); err != nil {
				return err
			}
		}
	}
	var gotItems, wantItems []jsontext.Value
	if json.Unmarshal(got, &gotItems) == nil && json.Unmarshal(want, &wantItems) == nil {
		for i := range min(len(gotItems), len(wantItems)) {
			if err := difference(at.AppendToken(fmt.Sprint(i)), gotItems[i], wantItems[i]); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the field %s is %.80s, which a node would write as %.80s", at, got, want)
}
