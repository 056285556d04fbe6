package main

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sealmq/sealmq/governance"
	"github.com/sealmq/sealmq/internal/founding"
	"github.com/sealmq/sealmq/ledger"
)

// showAct prints everything that an act's digest covers. ParseAct has refused any field that its kind does not use.
func showAct(out io.Writer, act *governance.Act) {
	fmt.Fprintf(out, "%s\n%s\n", headline(&act.Terms), details(&act.Terms))
	fmt.Fprintf(out, "network  %s\nfollows  %d earlier acts on %s\nexpires  %s\ndigest   %s\n", printable(act.ChainID),
		act.Replaces, printable(act.Terms.Subject()), ledger.TimeOf(act.Expires).UTC().Format(time.RFC3339Nano), act.Digest())
}

// headline says in one inert line what an act does.
func headline(t *governance.Terms) string {
	role, hosts := founding.Role(t.Validator), "no other member's node"
	if len(t.Hosts) > 0 {
		hosts = "these nodes, beside its own,"
	}
	access := map[governance.Access]string{governance.Read: "read", governance.Write: "publish on", governance.ReadWrite: "read and publish on"}[t.Access]
	if access == "" {
		access = fmt.Sprintf("have the unknown access %q to", t.Access)
	}
	return printable(map[governance.Kind]string{
		governance.AddMember:       fmt.Sprintf("Admit %s as a member.", t.Member),
		governance.RemoveMember:    fmt.Sprintf("Remove the member %s, with its nodes, namespaces and grants.", t.Member),
		governance.RotateMemberKey: fmt.Sprintf("Replace the member key of %s. Whoever holds the new key approves in its name.", t.Member),
		governance.AddNode:         fmt.Sprintf("Add the node %s for %s.", t.Node, t.Member),
		governance.RemoveNode:      fmt.Sprintf("Remove the node %s.", t.Node),
		governance.SetValidator:    fmt.Sprintf("Make the node %s a %s.", t.Node, role),
		governance.ReplaceNodeKey:  fmt.Sprintf("Replace the key of the node %s.", t.Node),
		governance.SetHosts:        fmt.Sprintf("Let %s speak for %s.", hosts, t.Member),
		governance.AssignNamespace: fmt.Sprintf("Make %s the owner of every topic under %q.", t.Member, t.Topics),
		governance.Grant:           fmt.Sprintf("Let %s %s %q.", t.Member, access, t.Topics),
		governance.Revoke:          fmt.Sprintf("Take back the grant to %s on %q.", t.Member, t.Topics),
		governance.AdoptContract:   fmt.Sprintf("Adopt the contract %s, in place of any of that name.", t.Contract),
		governance.RetireContract:  fmt.Sprintf("Retire the contract %s.", t.Contract),
		governance.SetQuota:        fmt.Sprintf("Let %s publish %s.", t.Member, describeQuota(t.Quota)),
		governance.SetTrust:        fmt.Sprintf("Set which certificates and tokens log in as clients of %s, in place of those before.", t.Member),
		governance.SetDevices:      fmt.Sprintf("Set the keys with which devices of %s sign their messages.", t.Member),
		governance.StartRules:      fmt.Sprintf("Reach verdicts by rules version %d from now on.", t.Rules),
	}[t.Kind])
}

// details has the terms that do not fit in a headline.
func details(t *governance.Terms) string {
	var text strings.Builder
	line := func(given bool, label, value string) {
		if given {
			fmt.Fprintf(&text, "  %s: %s\n", label, printable(value))
		}
	}
	block := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %s:\n%s", label, quoted(value))
		}
	}
	var none ledger.PublicKey
	line(t.Key != none, "member key", keyText(t.Key))
	line(t.Kind == governance.AddMember && t.Node != "", "first node", t.Node)
	line(t.Kind == governance.AddNode || (t.Kind == governance.AddMember && (t.Node != "" || t.Validator)), "role", founding.Role(t.Validator))
	line(t.Address != "", "address", t.Address)
	line(t.NodeKey != none, "node key", keyText(t.NodeKey))
	for _, host := range t.Hosts {
		line(true, "node", host)
	}
	block("source", t.Source)
	for _, device := range t.Devices {
		line(device.Key != none, "device", fmt.Sprintf("%q signs with %s", device.ID, keyText(device.Key)))
		line(device.Key == none, "device", fmt.Sprintf("%q no longer signs", device.ID))
	}
	trust := &t.Trust
	line(t.Kind == governance.SetTrust && trust.CAs == "", "CAs", "none, so no certificate logs in")
	for _, ca := range describeCAs(trust.CAs) {
		line(true, "trusts", ca)
	}
	block("CAs in full", trust.CAs)
	for _, serial := range trust.Revoked {
		line(true, "revoked serial number", serial)
	}
	line(t.Kind == governance.SetTrust && trust.Keys == "", "identity provider", "none")
	line(trust.Issuer != "", "tokens' issuer", trust.Issuer)
	line(trust.Audience != "", "tokens' audience", trust.Audience)
	block("tokens' keys", trust.Keys)
	return text.String()
}

// quoted sets text behind a margin, so that none of its lines can pass for one of ours.
func quoted(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		fmt.Fprintf(&out, "  | %s\n", printable(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
	}
	return out.String()
}

func describeQuota(q governance.Quota) string {
	limit := func(n uint32) string {
		if n == 0 {
			return "unlimited"
		}
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s messages and %s bytes a second, and each client %s messages and %s bytes",
		limit(q.Messages), limit(q.Bytes), limit(q.ClientMessages), limit(q.ClientBytes))
}

func describeCAs(text string) (lines []string) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if ca, err := x509.ParseCertificate(block.Bytes); err != nil {
			lines = append(lines, "a block that is not a certificate")
		} else {
			lines = append(lines, fmt.Sprintf("the CA %q until %s, SHA-256 %x", ca.Subject, ca.NotAfter.Format(time.DateOnly), sha256.Sum256(ca.Raw)))
		}
	}
	return lines
}

func showStanding(out io.Writer, s *governance.Standing) {
	approved := "nobody yet"
	if len(s.Approved) > 0 {
		approved = strings.Join(s.Approved, ", ")
	}
	fmt.Fprintf(out, "\nIt needs the approval of %s.\nIt is approved by %s.\n", printable(s.Needs), printable(approved))
	if len(s.Invalid) > 0 {
		fmt.Fprintf(out, "The signatures given for %q do not count: the act was changed after them, or they are not by the member's key.\n", s.Invalid)
	}
	if s.Enough {
		fmt.Fprintln(out, "That is enough: put it in force with \"sealmq act submit\".")
	}
}
