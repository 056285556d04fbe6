package rpc

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/transparency-dev/merkle/compact"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/proof"
)

func (c *memoryChain) Record(index uint64) (*ledger.Record, error) {
	return &c.records[index], c.readErr
}

func (c *memoryChain) IndexAt(t ledger.Time) (uint64, error) {
	i, _ := slices.BinarySearchFunc(c.records, t, func(r ledger.Record, t ledger.Time) int { return int(r.Time - t) })
	return uint64(i), nil
}

// Find looks at only five records a call, so some pages are empty.
func (c *memoryChain) Find(_ context.Context, q ledger.Query, visit func(*ledger.Record) bool) (ledger.Query, error) {
	rest, more := q, true
	for i := 0; i < 5 && more && !rest.Empty(); i++ {
		r := &c.records[rest.From]
		if q.Reverse {
			rest.Until--
			r = &c.records[rest.Until]
		} else {
			rest.From++
		}
		more = !q.Matches(&r.Header) || visit(r)
	}
	return rest, nil
}

func (c *memoryChain) root(from, until uint64) ledger.Hash {
	tree := proof.NewRange(0)
	for i := from; i < until; i++ {
		leaf := new(ledger.Hasher).Record(&c.records[i])
		_ = tree.Append(leaf[:], nil)
	}
	root, _ := tree.GetRootHash(nil)
	return ledger.Hash(root)
}

func (c *memoryChain) Hashes(ids []compact.NodeID) (hashes []ledger.Hash, _ error) {
	for _, id := range ids {
		hashes = append(hashes, c.root(id.Coverage()))
	}
	return hashes, nil
}

// Checkpoint covers all but the last record while there is no quorum.
func (c *memoryChain) Checkpoint(ctx context.Context, minSize uint64) (*proof.Checkpoint, error) {
	size := c.Head().Size
	if c.noQuorum {
		size--
	}
	if size < minSize {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	signed := proof.SignedHeader{Validators: []proof.Validator{{Power: 100, Vote: &proof.Vote{Signature: proof.Hex{1}}}, {Power: 100}}}
	return &proof.Checkpoint{Size: size, Root: c.root(0, size), Signed: signed}, nil
}

func (c *memoryChain) Validators() []ledger.ValidatorStatus {
	return []ledger.ValidatorStatus{{Name: "node0"}}
}

func (c *memoryChain) Health() error {
	if c.noQuorum {
		return errors.New("no quorum")
	}
	return nil
}

func (c *memoryChain) Contracts() []ledger.ContractVersion {
	return []ledger.ContractVersion{{Name: "c", Version: 1}}
}

func (c *memoryChain) ContractStates(_, from string, _ int) ([]ledger.ContractState, uint64) {
	return []ledger.ContractState{{Key: from, Fields: map[string]jsontext.Value{"n": jsontext.Value("1")}}}, 1
}

func (c *memoryChain) Charter() *governance.Charter {
	return must(governance.Found(&ledger.Genesis{Members: []ledger.Member{{Name: "org0"}}, Nodes: []ledger.Node{{Name: "node0"}}}))
}

func (c *memoryChain) ReviewAct([]byte) (governance.Standing, error) {
	return governance.Standing{Approved: []string{"org0"}}, nil
}

func (c *memoryChain) SubmitAct(ctx context.Context, file []byte) (*ledger.Record, error) {
	return c.Publish(ctx, "act", ledger.Body{Payload: file})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// longChain adds 60 records, a second apart, to newChain's 8.
func longChain(t *testing.T) (*memoryChain, *Client) {
	chain, h := newChain()
	for i := range 60 {
		header := ledger.Header{Kind: ledger.KindPublish, Verdict: ledger.Verdict(1 + i%3), Member: fmt.Sprint("org", i%2), Topic: fmt.Sprint("t/", i%7)}
		chain.commit(ledger.Record{Header: header, Body: ledger.Body{Payload: []byte{byte(i)}}}).Time += ledger.Time(i) * 1e6
	}
	return chain, clientOf(t, h)
}

func TestQueriesPageThroughEveryMatchOnce(t *testing.T) {
	chain, client := longChain(t)
	at := func(index int) time.Time { return chain.records[index].Time.UTC() }
	for _, c := range []struct {
		query Query
		want  []uint64
	}{
		{Query{Topic: "t/3", Member: "org1"}, []uint64{11, 25, 39, 53, 67}},
		{Query{Topic: "t/+", Verdict: ledger.Rejected, From: at(13), Until: at(22)}, []uint64{13, 16, 19}},
		{Query{From: at(64).Add(time.Nanosecond), Limit: 1}, []uint64{65, 66, 67}},
		{Query{Member: "nobody"}, nil},
	} {
		for _, c.query.Reverse = range []bool{false, true} {
			var got []uint64
			for record, err := range client.Records(t.Context(), c.query) {
				got = append(got, must(record, err).Index)
			}
			if c.query.Reverse {
				slices.Reverse(got)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%+v: got %v, want %v", c.query, got, c.want)
			}
		}
	}
}

func TestServedProofsVerify(t *testing.T) {
	chain, client := longChain(t)
	ctx := t.Context()
	checkpoint := must(client.GetCheckpoint(ctx))
	for index := range checkpoint.Size {
		must(must(client.GetProof(ctx, index)).Verify(checkpoint.Size, checkpoint.Root))
		older := &proof.Checkpoint{Size: index + 1, Root: chain.root(0, index+1)}
		must(must(client.GetInclusions(ctx, []uint64{index / 2}, older.Size))[0].Verify(older.Size, older.Root))
		if err := must(client.GetConsistencyProof(ctx, older.Size, checkpoint.Size)).Verify(older, checkpoint); err != nil {
			t.Error(err)
		}
	}
	leaves := must(must(client.GetStretch(ctx, 5, 61, checkpoint.Size, "t/1")).Verify(checkpoint.Size, checkpoint.Root, nil))
	for _, leaf := range leaves {
		if leaf.Withheld == (leaf.Topic == "t/1") || len(leaves) != 56 {
			t.Fatalf("record %d of %d, on %s: withheld is %v", leaf.Index, len(leaves), leaf.Topic, leaf.Withheld)
		}
	}
}

func TestRepliesAreBounded(t *testing.T) {
	chain, h := newChain()
	big := ledger.Record{Header: ledger.Header{Kind: ledger.KindPublish, Verdict: ledger.Accepted, Topic: "big"}, Body: ledger.Body{Payload: make([]byte, 3<<20)}}
	chain.commit(big, big, big, big)
	client := clientOf(t, h)
	page := must(client.QueryRecords(t.Context(), Query{Cursor: new(uint64(8))}))
	stretch := must(client.GetStretch(t.Context(), 8, 12, 12, ""))
	inclusions := must(client.GetInclusions(t.Context(), []uint64{8, 9, 10}, 12))
	if len(page.Records) != 2 || *page.Next != 10 || stretch.Until != 9 || len(inclusions) != 2 {
		t.Errorf("a page of %d, a stretch until %d, %d inclusions", len(page.Records), stretch.Until, len(inclusions))
	}
}

func TestBadAuditCalls(t *testing.T) {
	_, h := newChain()
	for _, call := range []string{
		"GetRecord?index=8", "GetRecord?index=-1", "GetProof?index=8", "GetProof", "GetIndexAt?time=yesterday",
		"QueryRecords?topic=a%23", "QueryRecords?verdict=bad", "QueryRecords?limit=0", "QueryRecords?limit=-1", "QueryRecords?limit=10001",
		"QueryRecords?from=2026-03-02T00:00:00Z&until=2026-03-01T00:00:00Z", "GetBlocks?height=4",
		"GetConsistencyProof?from=5&to=4", "GetConsistencyProof?from=0&to=4", "GetConsistencyProof?from=1&to=9",
		"GetStretch?from=3&until=3&size=8", "GetStretch?from=3&until=6&size=5", "GetStretch?from=3&until=6&size=9",
		"GetInclusions?indexes=[]&size=8", "GetInclusions?indexes=[7]&size=7", "GetInclusions?indexes=[18446744073709551615]&size=7",
	} {
		if got := decodeBody[struct {
			Error *Error `json:"error"`
		}](t, serve(h, get("/rpc/"+call))).Error; got == nil || got.Code != CodeInvalidParams {
			t.Errorf("%s: got %v", call, got)
		}
	}
}

type answer struct {
	Result jsontext.Value `json:"result"`
	Error  *Error         `json:"error"`
}

func TestWithoutAQuorumOnlyWhatIsSignedCanBeProved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain, h := newChain()
		chain.noQuorum = true
		for call, wantError := range map[string]bool{"GetCheckpoint": false, "GetProof?index=6": false, "GetProof?index=7": true} {
			if got := decodeBody[answer](t, serve(h, get("/rpc/"+call))).Error; (got != nil) != wantError || (wantError && got.Code != CodeBusy) {
				t.Errorf("%s: got %v", call, got)
			}
		}
	})
}

func TestEveryResultMatchesItsOpenRPCSchema(t *testing.T) {
	_, h := newChain()
	var document struct{ Methods []describedMethod }
	if err := stdjson.Unmarshal(decodeBody[answer](t, serve(h, get("/rpc/rpc.discover"))).Result, &document); err != nil {
		t.Fatal(err)
	}
	examples := map[string]any{
		"height": 1, "index": 2, "time": "2026-03-01T08:15:00Z", "indexes": []int{1}, "size": 8, "from": 1, "to": 3, "until": 4,
		"contract": "c", "topic": "t", "payload": "", "act": map[string]any{}, "read": []string{"t"},
	}
	for _, m := range document.Methods {
		params := map[string]any{}
		for _, p := range m.Params {
			if p.Required || p.Name == "read" {
				params[p.Name] = examples[p.Name]
			}
		}
		got := decodeBody[answer](t, serve(h, post(callText(m.Name, string(must(stdjson.Marshal(params)))))))
		var result any
		if err := stdjson.Unmarshal(got.Result, &result); err != nil {
			t.Fatalf("%s: %v", m.Name, got.Error)
		}
		if err := must(m.Result.Schema.Resolve(&jsonschema.ResolveOptions{})).Validate(result); err != nil {
			t.Errorf("%s: %v", m.Name, err)
		}
	}
	if len(document.Methods) != len(h.(*handler).service.methods) {
		t.Errorf("only %d methods are described", len(document.Methods))
	}
}

func TestSlowReadersFillOnlyTheirOwnLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, h := newChain()
		s := h.(*handler).service
		call := func(name, query string, reply func(any)) *Error {
			args, _ := argumentsOfQuery(query)
			return s.call(context.WithValue(t.Context(), callerKey{}, &memoryChain{}), s.methods[name], args, reply)
		}
		var slowReaders sync.WaitGroup
		for range maxBulkReplies {
			slowReaders.Go(func() { _ = call("GetBlock", "height=1", func(any) { time.Sleep(time.Minute) }) })
		}
		synctest.Wait()
		if bulk, lookup := call("GetBlock", "height=1", func(any) {}), call("GetProof", "index=1", func(any) {}); bulk == nil || bulk.Code != CodeBusy || lookup != nil {
			t.Errorf("a block got %v, and a proof %v", bulk, lookup)
		}
		slowReaders.Wait()
		if err := call("GetBlock", "height=1", func(any) {}); err != nil {
			t.Error(err)
		}
	})
}

func TestReadersRestOnlyWhileTheLedgerIsBusy(t *testing.T) {
	for growth, want := range map[int]bool{0: false, 100: true} {
		synctest.Test(t, func(t *testing.T) {
			chain, _ := newChain()
			l, worked, start := newLane(chain, 1), time.Duration(0), time.Now()
			for len(l.workers) > 1 {
				<-l.workers
			}
			for range 400 {
				before := time.Now()
				_ = l.work(t.Context(), func() *Error {
					time.Sleep(time.Millisecond)
					worked += time.Millisecond
					chain.blocks[2].Size += uint64(growth) * uint64(time.Since(before)/time.Millisecond)
					return nil
				})
			}
			if rested := time.Since(start) > worked; rested != want {
				t.Errorf("with %d records a millisecond it worked %v of %v", growth, worked, time.Since(start))
			}
		})
	}
}
