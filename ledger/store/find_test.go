package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger"
)

// randomTopic gives common and rare topics, with some that are too long for a term.
func randomTopic(rng *rand.Rand) string {
	name := []string{"t", "t", "tt", "$t", "", strings.Repeat("l", maxTermBytes-2), strings.Repeat("l", maxTermBytes+9)}[rng.IntN(7)]
	for range rng.IntN(3) {
		name += fmt.Sprint("/", rng.IntN(1+rng.IntN(12)))
	}
	if name == "" {
		return "/"
	}
	return name
}

func randomQuery(rng *rand.Rand, size uint64) ledger.Query {
	q := ledger.Query{Until: math.MaxUint64, Reverse: rng.IntN(2) == 0}
	if rng.IntN(2) == 0 {
		q.From, q.Until = rng.Uint64N(size/2+2), rng.Uint64N(size+9)
	}
	if rng.IntN(4) > 0 {
		levels := strings.Split(randomTopic(rng), "/")
		switch at := rng.IntN(len(levels)); rng.IntN(4) {
		case 0:
			levels[at] = "+"
		case 1:
			levels = append(levels[:at+rng.IntN(2)], "#")
		}
		q.Filter = strings.Join(levels, "/")
	}
	if rng.IntN(3) == 0 {
		q.Member = []string{"org0", "org1", "org2", "org"}[rng.IntN(4)]
	}
	for range rng.IntN(2) * rng.IntN(3) {
		q.Verdicts = append(q.Verdicts, ledger.Verdict(1+rng.IntN(3)))
	}
	return q
}

// compareFind pages through a query, and checks it against a scan of the log.
func compareFind(s *Store, log []ledger.Record, q ledger.Query, pageSize int) error {
	want := slices.DeleteFunc(slices.Clone(log), func(r ledger.Record) bool { return !q.Matches(&r.Header) })
	if q.Reverse {
		slices.Reverse(want)
	}
	got := []ledger.Record{}
	for rest := q; !rest.Empty(); {
		before, room := rest, pageSize
		var err error
		if rest, err = s.Find(context.Background(), rest, func(r *ledger.Record) bool {
			got, room = append(got, *r), room-1
			return room > 0
		}); err != nil {
			return err
		}
		if room < 0 || rest.Until-rest.From >= before.Until-before.From {
			return fmt.Errorf("Find(%+v) left %+v, with room for %d", before, rest, room)
		}
	}
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		return fmt.Errorf("Find(%+v) in %d records gave %d that differ from the %d wanted", q, len(log), len(got), len(want))
	}
	return nil
}

func (m *model) compareQueries(t *testing.T, s *Store, count int) {
	t.Helper()
	head := s.Head()
	log, rng := m.log[:head.Size], rand.New(rand.NewPCG(head.Size, 3))
	for range count {
		check(t, compareFind(s, log, randomQuery(rng, head.Size), 1+rng.IntN(60)))
	}
	for range 20 {
		at := epoch + ledger.Time(rng.Uint64N(2*head.Height+4))*10_000
		want := slices.IndexFunc(log, func(r ledger.Record) bool { return r.Time >= at })
		if want < 0 {
			want = len(log)
		}
		if got, err := s.IndexAt(at); err != nil || got != uint64(want) {
			t.Fatalf("IndexAt(%d) = %d, %v, want %d", at, got, err, want)
		}
	}
}

func awaitIndex(t testing.TB, s *Store, size uint64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		s.index.mu.RLock()
		end, full := s.index.open.end(), s.index.full()
		s.index.mu.RUnlock()
		if end >= size && !full {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the index ends at %d of %d", end, size)
		}
	}
}

func TestIndexIsRebuiltFromTheLog(t *testing.T) {
	m, dir := newModel(t, rand.New(rand.NewPCG(9, 1)), smallLimits(), 200, 3), t.TempDir()
	s := mustOpen(t, dir, smallLimits())
	m.advance(t, s, 200)
	check(t, s.Close())
	db, err := openDatabase(filepath.Join(dir, "state"))
	check(t, err)
	writes := map[string][]byte{}
	for _, table := range []string{pageTable, termTable} {
		check(t, db.scan(table, func(key string, _ []byte) error { writes[key] = nil; return nil }))
	}
	check(t, errors.Join(db.apply(writes), db.Close()))

	s = mustOpen(t, dir, smallLimits())
	m.compareQueries(t, s, 20)
	awaitIndex(t, s, s.Head().Size)
	m.compareQueries(t, s, 400)
}

func TestFindBoundsItsWorkAndUsesTheIndex(t *testing.T) {
	// One page is full, with a topic for each record, and the next is open.
	const size = 1<<16 + 9000
	l, dir := defaultLimits(), t.TempDir()
	l.findWork = 4000
	b := testBlock{height: 1, records: make([]ledger.Record, size)}
	for i := range b.records {
		b.records[i].Header = ledger.Header{Index: uint64(i), Topic: fmt.Sprint("t/", i, "/x"), Member: "org0", Verdict: ledger.Accepted}
	}
	b.records[5].Member, b.records[size-5].Verdict = "org1", ledger.Flagged
	s := mustOpen(t, dir, l)
	b.apply(t, s)
	check(t, s.Close())
	s = mustOpen(t, dir, l)
	awaitIndex(t, s, size)
	for _, tc := range []struct {
		name  string
		query ledger.Query
		want  []uint64
	}{
		{"a page's last row", ledger.Query{Filter: "t/65535/x"}, []uint64{65535}},
		{"the open page", ledger.Query{Filter: "t/65536/x"}, []uint64{65536}},
		{"a wildcard", ledger.Query{Filter: "t/40000/#"}, []uint64{40000}},
		{"an unknown topic", ledger.Query{Filter: "t/7"}, nil},
		{"a member", ledger.Query{Member: "org1", Reverse: true}, []uint64{5}},
		{"a verdict", ledger.Query{Member: "org0", Verdicts: []ledger.Verdict{ledger.Flagged}}, []uint64{size - 5}},
	} {
		var got []uint64
		tc.query.Until = size
		rest, err := s.Find(t.Context(), tc.query, func(r *ledger.Record) bool { got = append(got, r.Index); return true })
		if err != nil || !rest.Empty() || !slices.Equal(got, tc.want) {
			t.Errorf("%s: found %v and left %+v, %v; want %v in one call", tc.name, got, rest, err, tc.want)
		}
	}

	everything, keepOn := ledger.Query{Until: size}, func(*ledger.Record) bool { return true }
	if rest, err := s.Find(t.Context(), everything, keepOn); err != nil || rest.From == 0 || rest.From > 5000 {
		t.Errorf("a scan left %+v, %v; want it to stop within its bound", rest, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if rest, err := s.Find(ctx, everything, func(*ledger.Record) bool { cancel(); return true }); !errors.Is(err, context.Canceled) || rest.From != l.frameRecords {
		t.Errorf("a cancelled scan left %+v, %v; want it to stop after a frame", rest, err)
	}
	if _, err := s.Find(t.Context(), ledger.Query{Filter: "a/#/b"}, keepOn); err == nil {
		t.Error("a bad filter was accepted")
	}
	// A visitor holds no lock.
	if _, err := s.Find(t.Context(), everything, func(*ledger.Record) bool { return s.Close() == nil }); !errors.Is(err, ErrClosed) {
		t.Errorf("Find across Close: %v, want ErrClosed", err)
	}
}
