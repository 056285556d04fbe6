// Package audit checks what a node shows against the genesis file, the auditor's one trusted input:
// proofs and bundles offline, and whole ledgers and exports through a node's RPC.
//
// It shares no storage code with the node, and hands its caller nothing that it has not verified.
package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sealmq/sealmq/ledger/proof"
)

// Source is a node's RPC. Nothing that it answers is believed.
type Source interface {
	GetCheckpoint(ctx context.Context) (*proof.Checkpoint, error)
	// GetInclusions answers for a non-empty prefix of up to 256 indexes.
	GetInclusions(ctx context.Context, indexes []uint64, size uint64) ([]proof.Inclusion, error)
	GetConsistencyProof(ctx context.Context, from, to uint64) (*proof.Consistency, error)
	// GetStretch answers for a non-empty prefix of [from, until), with the bodies that filter matches, or all if it is empty.
	GetStretch(ctx context.Context, from, until, size uint64, filter string) (*proof.Stretch, error)
	// GetIndexAt returns the index of the first record at or after t.
	GetIndexAt(ctx context.Context, t time.Time) (uint64, error)
}

// Node is a source, with the name by which errors refer to it.
type Node struct {
	Name string
	Source
	// LoggedIn says that the calls carry credentials, whose rights may end short of some bodies.
	LoggedIn bool
}

// owesBodies reports whether a withheld body is a fault of the node's.
func (n Node) owesBodies(network *Network) bool { return network.Genesis.Open && !n.LoggedIn }

// ErrNoAnswer marks a call that failed. It proves nothing about the ledger, and may work later.
var ErrNoAnswer = errors.New("no answer")

func (n Node) noAnswer(question string, err error) error {
	return fmt.Errorf("%w from %s when asked for %s: %w", ErrNoAnswer, n.Name, question, err)
}

// checkpoint fetches the node's checkpoint and verifies it.
func (n Node) checkpoint(ctx context.Context, network *Network) (*Signed, error) {
	checkpoint, err := n.GetCheckpoint(ctx)
	if err != nil {
		return nil, n.noAnswer("its checkpoint", err)
	}
	signed, err := network.VerifyCheckpoint(checkpoint)
	if err != nil {
		return nil, fmt.Errorf("the checkpoint from %s does not hold: %w", n.Name, err)
	}
	return signed, nil
}

// Fault names the first record that does not hold.
type Fault struct {
	Index uint64
	Cause string
	// Signed means that the validators signed the ledger with this fault in it. Otherwise only the node that was asked is to blame.
	Signed bool
}

func (f *Fault) Error() string {
	if f.Signed {
		return fmt.Sprintf("record %d is the first bad record: %s. The validators signed the ledger with this fault in it: keep this message and tell the members", f.Index, f.Cause)
	}
	return fmt.Sprintf("record %d is the first bad record: %s. The node is lying or damaged: ask another one", f.Index, f.Cause)
}

func servedFault(index uint64, format string, args ...any) *Fault {
	return &Fault{Index: index, Cause: fmt.Sprintf(format, args...)}
}

func signedFault(index uint64, format string, args ...any) *Fault {
	return &Fault{Index: index, Cause: fmt.Sprintf(format, args...), Signed: true}
}

func withheldFault(node Node, index uint64) *Fault {
	return servedFault(index, "%s withholds its body, which anyone may read on an open network; if the node has an ACL, log in as a user", node.Name)
}
