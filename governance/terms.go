package governance

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/topic"
)

// procedure is how one kind of act is carried out.
type procedure struct {
	// required and optional list the fields of Terms that it uses.
	required, optional string
	subject            func(*Terms) string
	// carryOut changes a private copy of the charter, and says whose approval that takes.
	carryOut func(*Charter, *Terms) (Consent, error)
}

func about(prefix string, name func(*Terms) string) func(*Terms) string {
	return func(t *Terms) string { return prefix + "/" + name(t) }
}

func member(t *Terms) string   { return t.Member }
func node(t *Terms) string     { return t.Node }
func contract(t *Terms) string { return t.Contract }
func grant(t *Terms) string    { return t.Member + "/" + t.Topics }
func newKey(t *Terms) string   { return fmt.Sprintf("%s/%x", t.Member, t.Key[:]) }

// An act that the others can pass against a member shares no subject with one that the member can pass alone,
// or the member could void their approvals each time. A key is never used twice, so each rotation has its own subject.
var procedures = map[Kind]procedure{
	AddMember:       {"member key", "node node_key address validator", about("member", member), (*Charter).addMember},
	RemoveMember:    {"member", "", about("member", member), (*Charter).removeMember},
	RotateMemberKey: {"member key", "", about("member-key", newKey), (*Charter).rotateMemberKey},
	AddNode:         {"member node node_key", "address validator", about("node", node), (*Charter).addNode},
	RemoveNode:      {"node", "", about("node", node), (*Charter).removeNode},
	SetValidator:    {"node", "validator", about("node", node), (*Charter).setValidator},
	ReplaceNodeKey:  {"node node_key", "address", about("node-key", node), (*Charter).replaceNodeKey},
	SetHosts:        {"member", "hosts", about("hosts", member), (*Charter).setHosts},
	AssignNamespace: {"topics member", "", about("namespace", func(t *Terms) string { return t.Topics }), (*Charter).assignNamespace},
	Grant:           {"topics member access", "", about("grant", grant), (*Charter).grant},
	Revoke:          {"topics member", "", about("grant", grant), (*Charter).grant},
	AdoptContract:   {"contract source", "", about("contract", contract), (*Charter).adoptContract},
	RetireContract:  {"contract", "", about("contract", contract), (*Charter).retireContract},
	SetQuota:        {"member", "quota", about("quota", member), (*Charter).setQuota},
	SetTrust:        {"member", "trust", about("trust", member), (*Charter).setTrust},
	SetDevices:      {"member devices", "", about("devices", member), (*Charter).setDevices},
	StartRules:      {"rules", "", func(*Terms) string { return "rules" }, (*Charter).startRules},
}

// Subject names what the terms are about. An act's Replaces is the charter's count of acts on it.
func (t *Terms) Subject() string {
	if p, known := procedures[t.Kind]; known {
		return p.subject(t)
	}
	return ""
}

// checkForm refuses a field that the kind would ignore, since someone who approves the act might count on it.
func (t *Terms) checkForm() error {
	p, known := procedures[t.Kind]
	if !known {
		return fmt.Errorf("there is no act %.64q: the kinds are %s", t.Kind, slices.Sorted(maps.Keys(procedures)))
	}
	for field, value := range reflect.ValueOf(*t).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		empty := value.IsZero() || (value.Kind() == reflect.Slice && value.Len() == 0)
		switch required := slices.Contains(strings.Fields("kind "+p.required), name); {
		case required && empty:
			return fmt.Errorf("%s needs %q", t.Kind, name)
		case !required && !empty && !slices.Contains(strings.Fields(p.optional), name):
			return fmt.Errorf("%s does not take %q; remove it", t.Kind, name)
		}
	}
	for _, name := range append([]string{t.Member, t.Node, t.Contract}, t.Hosts...) {
		if err := ledger.CheckName(name); name != "" && err != nil {
			return err
		}
	}
	if err := topic.CheckFilter(cmp.Or(t.Topics, "#")); err != nil || topic.IsReserved(t.Topics) {
		return fmt.Errorf("%.64q is not a filter over topics that clients publish on", t.Topics)
	}
	if len(t.Address) > maxAddressBytes || topic.HasDisallowed(t.Address) {
		return fmt.Errorf("%.64q is not an address", t.Address)
	}
	return nil
}
