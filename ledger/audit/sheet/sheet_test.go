package sheet_test

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger/audit/sheet"
	"github.com/sealmq/sealmq/ledger/proof"
)

// row writes a leaf, and reads it back by column.
func row(t *testing.T, leaf *proof.Leaf) func(column string) string {
	var out strings.Builder
	w, err := sheet.NewWriter(&out)
	if err != nil || w.Write(leaf) != nil || w.Flush() != nil {
		t.Fatal("cannot write the row")
	}
	rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatalf("%q reads as %q, %v", out.String(), rows, err)
	}
	return func(column string) string { return rows[1][slices.Index(rows[0], column)] }
}

func TestNoTextColumnIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"4.5": "4.5", "-18": "-18", "-1.5e-3": "-1.5e-3", "+.5": "+.5", "-7\n": "-7\n", "": "", "a=b": "a=b", `{"a":"x,y"}`: `{"a":"x,y"}`,
		"=1+1": "'=1+1", "-1+1": "'-1+1", "+A1": "'+A1", "@SUM(A1)": "'@SUM(A1)", "-": "'-", "-1\n=A1": "'-1\n=A1",
		"\t=A1": "'\t=A1", "\r=A1": "'\r=A1", "\ufeff=A1": "'\ufeff=A1", "＝A1": "'＝A1", "'quoted": "''quoted",
	} {
		var leaf proof.Leaf
		leaf.Topic, leaf.Device, leaf.Member, leaf.Node, leaf.Payload = text, text, text, text, []byte(text)
		cell := row(t, &leaf)
		for _, column := range []string{"topic", "device", "member", "node", "payload"} {
			if got := cell(column); got != want {
				t.Errorf("the %s %q is written as %q, want %q", column, text, got, want)
			}
		}
	}
}

func TestPayloadsAreMarked(t *testing.T) {
	for _, tc := range []struct {
		payload  string
		withheld bool
		want     string
	}{
		{"°C", false, "°C text"},
		{"\x00\x01", false, "AAE= base64"},
		{"\xf8\x00", false, "'+AA= base64"},
		{"", true, " withheld"},
	} {
		leaf := proof.Leaf{Withheld: tc.withheld}
		leaf.Payload = []byte(tc.payload)
		if cell := row(t, &leaf); cell("payload")+" "+cell("encoding") != tc.want {
			t.Errorf("%q is written as %q in %s, want %q", tc.payload, cell("payload"), cell("encoding"), tc.want)
		}
	}
}
