package abci

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/contracts"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// version is one version of a contract, in force or past.
type version struct {
	contracts.InForce
	index  uint64
	ended  bool
	source string
}

func (a *App) saveVersion(v version) {
	b := wire.AppendFlags(wire.AppendUint(wire.AppendUint(nil, v.Version), v.index), v.ended)
	a.store.Set(fmt.Sprintf("%s%s/%d", contractPrefix, v.Contract.Name, v.Version), wire.AppendBytes(b, v.source))
}

func (a *App) readVersion(name string, r *wire.Reader) (err error) {
	v := version{InForce: contracts.InForce{Version: uint32(r.Uint())}, index: r.Uint()}
	r.Flags(&v.ended)
	v.source = r.Text()
	v.Contract, err = contracts.Parse(name, []byte(v.source))
	a.versions = append(a.versions, v)
	return err
}

func (a *App) inForce() (inForce []contracts.InForce) {
	for _, v := range a.versions {
		if !v.ended {
			inForce = append(inForce, v.InForce)
		}
	}
	return inForce
}

func memberNames(members []ledger.Member) []string {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.Name
	}
	return names
}

// CheckParties reports a party to the contract that is not a member.
func CheckParties(contract *contracts.Contract, members []ledger.Member) error {
	names := memberNames(members)
	for _, party := range contract.Parties {
		if !slices.Contains(names, party) {
			return fmt.Errorf("contract %s names the party %q, but the members are %s", contract.Name, party, strings.Join(names, ", "))
		}
	}
	return nil
}

// Contracts returns every version of every contract, by name and then by version.
func (a *App) Contracts() []ledger.ContractVersion {
	a.applying.Lock()
	defer a.applying.Unlock()
	all := make([]ledger.ContractVersion, len(a.versions))
	for i, v := range a.versions {
		c := v.Contract
		all[i] = ledger.ContractVersion{Name: c.Name, Version: v.Version, Index: v.index, InForce: !v.ended, Topics: c.Topics, Parties: c.Parties, Source: v.source}
		if len(c.Parties) == 0 {
			all[i].Parties = memberNames(a.genesis.Members)
		}
	}
	slices.SortFunc(all, func(x, y ledger.ContractVersion) int {
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Version, y.Version))
	})
	return all
}

// ContractStates returns a contract's state for up to limit keys from the given one on, and the height that it is of.
// It holds up the next block while it runs, so keep the limit small.
func (a *App) ContractStates(name, from string, limit int) (states []ledger.ContractState, height uint64) {
	a.applying.Lock()
	defer a.applying.Unlock()
	return a.notary.Contracts().States(name, from, limit), a.applied
}
