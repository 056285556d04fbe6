package audit_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/audit/audittest"
	"github.com/sealmq/sealmq/ledger/proof"
	"github.com/sealmq/sealmq/ledger/topic"
)

func everything(filters ...string) audit.Query {
	return audit.Query{Filters: filters, Until: ledger.MaxTime}
}

func export(t *testing.T, c *audittest.Chain, source audit.Source, query audit.Query) (e *audit.Export, indexes []uint64, err error) {
	if e, err = audit.NewExport(t.Context(), audit.NewNetwork(c.Genesis), audit.Node{Name: "the node", Source: source}, query); err != nil {
		return nil, nil, err
	}
	err = e.Each(t.Context(), func(leaf *proof.Leaf) error {
		indexes = append(indexes, leaf.Index)
		return nil
	})
	return e, indexes, err
}

func TestExportIsExactlyWhatMatches(t *testing.T) {
	c := corpusChain(t)
	c.StretchLimit = 3
	times := []ledger.Time{0, ledger.MaxTime}
	for _, r := range c.Records {
		times = append(times, r.Time, r.Time+1)
	}
	slices.Sort(times)
	times = slices.Compact(times)
	for _, filters := range [][]string{{"#"}, {"fleet/+/temp"}, {"none"}, {"other", "$ledger/#"}} {
		for i, from := range times {
			for _, until := range times[i+1:] {
				var want []uint64
				for _, r := range c.Records {
					if from <= r.Time && r.Time < until && slices.ContainsFunc(filters, func(f string) bool { return topic.Match(f, r.Topic) }) {
						want = append(want, r.Index)
					}
				}
				if _, got, err := export(t, c, c, audit.Query{Filters: filters, From: from, Until: until}); err != nil || !slices.Equal(got, want) {
					t.Fatalf("%v from %d until %d gave %v and %v, want %v", filters, from, until, got, err, want)
				}
			}
		}
	}
}

type wrongIndex struct {
	audit.Source
	index uint64
}

func (w wrongIndex) GetIndexAt(context.Context, time.Time) (uint64, error) { return w.index, nil }

func TestOnlyTheTrueBoundaryIsBelieved(t *testing.T) {
	c := corpusChain(t)
	at := c.Records[5].Time
	for index := range uint64(len(c.Records) + 3) {
		for _, query := range []audit.Query{{Filters: []string{"#"}, From: at, Until: ledger.MaxTime}, {Filters: []string{"#"}, Until: at}} {
			if _, _, err := export(t, c, wrongIndex{c, index}, query); (err == nil) != (index == 5) {
				t.Errorf("%+v with the boundary at %d: %v", query, index, err)
			}
		}
	}
}

func TestExportCatchesColludingValidators(t *testing.T) {
	for _, tc := range []struct {
		name  string
		edit  func(r []ledger.Record)
		index uint64
		says  string
	}{
		{"gap", func(r []ledger.Record) { r[8].Seq++ }, 8, "number 3 is due"},
		{"late start", func(r []ledger.Record) { r[2].Seq++ }, 2, "number 1 is due"},
		{"time going back", func(r []ledger.Record) { r[6].Time-- }, 6, "goes back"},
		{"index", func(r []ledger.Record) { r[6].Index = 60 }, 6, "calls itself"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := corpusChain(t)
			tc.edit(c.Records)
			_, _, err := export(t, c, c.Sign(), everything("fleet/s1/temp"))
			wantFault(t, err, tc.index, true, tc.says)
		})
	}
}
