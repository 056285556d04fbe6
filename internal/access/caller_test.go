package access

import (
	"fmt"
	"testing"

	"go.uber.org/zap"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/ledger"
)

// loggedIn returns a client of a closed network, whose user has a thousand lines of ACL and needs a pattern.
func loggedIn(t testing.TB) *Caller {
	charter, err := governance.Found(&ledger.Genesis{
		Format: ledger.Format, Rules: contracts.RulesVersion,
		Members: []ledger.Member{{Name: "acme"}}, Nodes: []ledger.Node{{Name: "n", Member: "acme", Validator: true}},
	})
	must(t, err)
	acl := "pattern acme/%c/#\npattern read acme/%u/#\nuser a\n"
	for i := range 1000 {
		acl += fmt.Sprintf("topic acme/site%d/+/temp\n", i)
	}
	guard, err := NewGuard(Config{
		Node: "n", Member: "acme", Charter: func() *governance.Charter { return charter }, Logger: zap.NewNop(),
		PasswordFile: writeFile(t, "a:"+sha512Hash), ACLFile: writeFile(t, acl),
	})
	must(t, err)
	caller, err := guard.Login(t.Context(), Credentials{Client: "truck", User: "a", Password: []byte("pässword")})
	must(t, err)
	return caller
}

func TestACheckAllocatesNothing(t *testing.T) {
	caller := loggedIn(t)
	allocations := testing.AllocsPerRun(100, func() {
		if !caller.MayWrite("acme/site7/1/temp") || !caller.MayRead("acme/truck/temp") || caller.MayWrite("acme/a/temp") {
			t.Error("a wrong answer")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkCheck(b *testing.B) {
	caller := loggedIn(b)
	for b.Loop() {
		caller.MayWrite("acme/site7/1/temp")
	}
}
