package governance

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sealmq/sealmq/ledger"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyOf(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func public(name string) ledger.PublicKey { return ledger.PublicKeyOf(keyOf(name)) }

// office is a closed network of the members a, b, c and d, whose validators are na, nb, nc and nd.
type office struct {
	*Clerk
	t       *testing.T
	genesis *ledger.Genesis
	state   ledger.MemoryState
}

const now = ledger.Time(1_800_000_000_000_000)

func newOffice(t *testing.T) *office {
	o := &office{t: t, genesis: &ledger.Genesis{Format: 1, Rules: 1}, state: ledger.MemoryState{}}
	for name := range strings.FieldsSeq("a b c d") {
		o.genesis.Members = append(o.genesis.Members, ledger.Member{Name: name, Key: public(name)})
		o.genesis.Nodes = append(o.genesis.Nodes, ledger.Node{Name: "n" + name, Member: name, Key: public("n" + name), Validator: true})
	}
	o.Clerk = must(NewClerk(o.state, o.genesis))
	o.Begin(ledger.Block{Height: 1, Time: now}, 0)
	return o
}

func (o *office) approved(terms Terms, approvers string) *Act {
	act := o.Charter().Propose(terms, now+1)
	for name := range strings.FieldsSeq(approvers) {
		act.Approve(name, keyOf(name))
	}
	return act
}

func (o *office) submit(act *Act) error {
	_, err := o.Enact("na", must(act.JSON()), nil)
	return err
}

// pass puts an act in force, and then restarts the clerk, which must arrive at the same charter.
func (o *office) pass(terms Terms, approvers string) {
	o.t.Helper()
	if err := o.submit(o.approved(terms, approvers)); err != nil {
		o.t.Fatalf("%s: %v", terms.Kind, err)
	}
	must(o.End())
	before, size := o.Charter(), o.Size()
	o.Clerk = must(NewClerk(o.state, o.genesis))
	after := o.Charter()
	if !reflect.DeepEqual([]any{before.Members, before.Nodes, before.Namespaces, before.Versions, before.Contracts(), len(before.Grants)},
		[]any{after.Members, after.Nodes, after.Namespaces, after.Versions, after.Contracts(), len(after.Grants)}) {
		o.t.Fatalf("%s: after a restart the charter is\n%+v, not\n%+v", terms.Kind, after, before)
	}
	o.Begin(ledger.Block{Height: 2, Time: now, First: size}, 0)
}

func contractOf(topics, parties string) Terms {
	return Terms{Kind: AdoptContract, Contract: "k", Source: "{name: k, topics: ['" + topics + "'], parties: [" + parties + "], rules: [{name: r, require: signed, else: reject}]}"}
}

func TestEachActTakesExactlyItsApprovals(t *testing.T) {
	o := newOffice(t)
	for _, c := range []struct {
		terms           Terms
		tooFew, suffice string
	}{
		{Terms{Kind: AddMember, Member: "e", Key: public("e"), Node: "ne", NodeKey: public("ne")}, "a b c d|a b e|a a a e", "a b c e"},
		{Terms{Kind: SetValidator, Node: "ne", Validator: true}, "a b c d|a b e", "a b c e"},
		{Terms{Kind: AddNode, Member: "b", Node: "nb2", NodeKey: public("nb2")}, "a c d e", "b"},
		{Terms{Kind: ReplaceNodeKey, Node: "nb2", NodeKey: public("new")}, "a c d e", "b"},
		{Terms{Kind: SetHosts, Member: "c", Hosts: []string{"nb2"}}, "c|b", "b c"},
		{Terms{Kind: RemoveNode, Node: "nb2"}, "a c d", "a c d e"},
		{Terms{Kind: AssignNamespace, Topics: "fleet/cold", Member: "a"}, "b c d e|a b c", "a b c d"},
		{Terms{Kind: AssignNamespace, Topics: "fleet/cold", Member: "b"}, "b c d e", "a b c d"},
		{Terms{Kind: Grant, Topics: "fleet/cold/+/temp", Member: "c", Access: Read}, "a c d e", "b"},
		{Terms{Kind: Revoke, Topics: "fleet/cold/+/temp", Member: "c"}, "a c d e", "b"},
		{contractOf("a/#", "a, b"), "a c d e|b", "a b"},
		{contractOf("a/#", "a"), "a", "a b"},
		{contractOf("nobodys/#", "a"), "a", "a b c d"},
		{Terms{Kind: RetireContract, Contract: "k"}, "b c d e", "a"},
		{Terms{Kind: SetQuota, Member: "a", Quota: Quota{Messages: 5}}, "a b c", "b c d e"},
		{Terms{Kind: SetTrust, Member: "a", Trust: Trust{CAs: "x"}}, "b c d e", "a"},
		{Terms{Kind: SetDevices, Member: "a", Devices: []Device{{"probe", public("probe")}}}, "b c d e", "a"},
		{Terms{Kind: RotateMemberKey, Member: "e", Key: public("e2")}, "a b c", "e"},
		{Terms{Kind: RemoveMember, Member: "d"}, "a b c|a b c e", "a b c d"}, // e's old key counts no more
	} {
		for approvers := range strings.SplitSeq(c.tooFew, "|") {
			if err := o.submit(o.approved(c.terms, approvers)); err == nil || !strings.Contains(err.Error(), "needs the approval") {
				t.Fatalf("%s by %q: got %v", c.terms.Kind, approvers, err)
			}
		}
		again := o.approved(c.terms, c.suffice)
		if o.pass(c.terms, c.suffice); o.submit(again) == nil {
			t.Fatalf("%s was replayed", c.terms.Kind)
		}
	}
}

func TestActsThatCannotStand(t *testing.T) {
	o := newOffice(t)
	o.pass(Terms{Kind: RemoveMember, Member: "d"}, "a b c")
	for cause, terms := range map[string]Terms{
		"there is no act":           {Kind: "dissolve"},
		`needs "key"`:               {Kind: AddMember, Member: "e"},
		`does not take "validator"`: {Kind: RemoveMember, Member: "c", Validator: true},
		"is or was a member's":      {Kind: AddMember, Member: "d", Key: public("new")},
		"has been used":             {Kind: AddMember, Member: "e", Key: public("nd")},
		"two validators":            {Kind: AddNode, Member: "a", Node: "na2", NodeKey: public("na2"), Validator: true},
		"overlaps the namespace a":  {Kind: AssignNamespace, Topics: "a/inner", Member: "b"},
		"within one namespace":      {Kind: Grant, Topics: "+/temp", Member: "b", Access: Read},
		"not a filter over topics":  {Kind: AssignNamespace, Topics: "$ledger", Member: "b"},
		"must name their owner b":   contractOf("+/temp", "a"),
		"only move to a later":      {Kind: StartRules, Rules: 1},
	} {
		if err := o.submit(o.approved(terms, "a b c")); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: got %v, want %q", terms, err, cause)
		}
	}
	for cause, alter := range map[string]func(*Act){
		"for the network": func(a *Act) { a.ChainID = "another" },
		"expired":         func(a *Act) { a.Expires = now.UTC() },
		"do not match":    func(a *Act) { a.Terms.Quota.Bytes++ },
	} {
		act := o.approved(Terms{Kind: SetQuota, Member: "a"}, "a b c")
		if alter(act); !strings.Contains(fmt.Sprint(o.submit(act)), cause) {
			t.Errorf("got %v, want %q", o.submit(act), cause)
		}
	}
}

// alterEach calls visit once for each field under v, with that field changed.
func alterEach(v reflect.Value, visit func()) {
	saved := reflect.New(v.Type()).Elem()
	saved.Set(v)
	defer v.Set(saved)
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			alterEach(field, visit)
		}
		return
	case reflect.Array:
		alterEach(v.Index(0), visit)
		return
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		alterEach(v.Index(0), visit)
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetUint(1)
	}
	visit()
}

func TestTheDigestCoversEveryTerm(t *testing.T) {
	act := &Act{}
	seen := map[ledger.Hash]bool{act.Digest(): true}
	alterEach(reflect.ValueOf(&act.Terms).Elem(), func() {
		if seen[act.Digest()] {
			t.Errorf("the digest misses what sets %+v apart", act.Terms)
		}
		seen[act.Digest()] = true
	})
	if len(seen) < 25 {
		t.Fatalf("only %d variants were tried", len(seen))
	}
}

func TestAClosedNetworkDeniesByDefault(t *testing.T) {
	o := newOffice(t)
	o.pass(Terms{Kind: Grant, Topics: "a/+/temp", Member: "b", Access: Read}, "a")
	o.pass(Terms{Kind: Grant, Topics: "a/orders/#", Member: "c", Access: Write}, "a")
	c := o.Charter()
	for what, got := range map[string][2]bool{
		"owner":           {c.MayWrite("a", "a") && c.MayRead("a", "a/x/y"), c.MayRead("a", "ab") || c.MayWrite("a", "nobodys")},
		"reader":          {c.MayRead("b", "a/1/temp"), c.MayWrite("b", "a/1/temp") || c.MayRead("b", "a/1/price")},
		"writer":          {c.MayWrite("c", "a/orders/1"), c.MayRead("c", "a/orders/1")},
		"whole filters":   {c.MayReadAll("b", "a/+/temp") && c.MayReadAll("a", "a/#"), c.MayReadAll("b", "a/+/+") || c.MayReadAll("b", "a/#") || c.MayReadAll("a", "#")},
		"acts and $ ones": {c.MayRead("d", "$ledger/acts/grant"), c.MayRead("d", "$other/x")},
	} {
		if got != [2]bool{true, false} {
			t.Errorf("%s: allowed and denied came out as %v", what, got)
		}
	}
	if o.Publish(&ledger.Record{Header: ledger.Header{Node: "nb", Member: "b", Topic: "a/1/temp"}}) != nil {
		t.Error("a reader's publish was recorded")
	}
	if o.pass(Terms{Kind: RemoveMember, Member: "a"}, "b c d"); o.Charter().MayRead("b", "a/1/temp") {
		t.Error("a grant outlived its owner")
	}
}

func TestNotEvenItsOwnNodeCanForgeOrReplayADevice(t *testing.T) {
	o := newOffice(t)
	o.pass(contractOf("a/#", "a"), "a")
	o.pass(Terms{Kind: SetDevices, Member: "a", Devices: []Device{{"probe", public("probe")}}}, "a")
	send := func(counter uint64, alter func(*ledger.Record)) string {
		signed := DeviceMessage{ChainID: o.Charter().ChainID, Member: "a", Device: "probe", Topic: "a/t", Counter: counter, Payload: []byte("4")}
		r := &ledger.Record{Header: ledger.Header{Node: "na", Member: "a", Topic: "a/t"}, Body: ledger.Body{Device: "probe", Payload: []byte("4"),
			Properties: &ledger.Properties{User: []ledger.UserProperty{{Name: SignatureProperty, Value: signed.Sign(keyOf("probe"))}}}}}
		alter(r)
		r = o.Publish(r)
		return strings.TrimSpace(r.Verdict.String() + " " + ledger.Breaches(r.Checks))
	}
	same := func(*ledger.Record) {}
	for i, c := range [][2]string{
		{send(5, same), "accepted"},
		{send(5, same), "rejected $signature/not-replayed (unmet)"},
		{send(4, same), "rejected $signature/not-replayed (unmet)"},
		{send(6, func(r *ledger.Record) { r.Payload = []byte("5") }), "rejected $signature/valid (unmet)"},
		{send(6, func(r *ledger.Record) { r.Topic = "a/u" }), "rejected $signature/valid (unmet)"},
		{send(6, func(r *ledger.Record) { r.Retain = true }), "rejected $signature/valid (unmet)"},
		{send(6, func(r *ledger.Record) { r.Device = "other" }), "rejected $signature/registered-device (unmet)"},
		{send(6, func(r *ledger.Record) { r.Properties = nil }), "rejected k/r (unmet)"},
		{send(6, same), "accepted"},
	} {
		if c[0] != c[1] {
			t.Errorf("message %d: got %q, want %q", i, c[0], c[1])
		}
	}
}
