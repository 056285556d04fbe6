package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sealmq/sealmq/internal/textfile"
	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/audit"
	"github.com/sealmq/sealmq/ledger/proof"
)

func newVerifyCommand() *cobra.Command {
	var genesis genesisFlag
	cmd := &cobra.Command{
		Use:   "verify --genesis FILE PROOF",
		Short: "Check a proof or an evidence bundle, with no network",
		Long: "Check a proof or an evidence bundle against the genesis file, with no network.\n" +
			"PROOF is a node's answer to GetProof, or a file from `sealmq export --bundle`; - is standard input.\n" +
			"The exit status is 0 only if it holds.",
		Example: "  curl -o proof.json 'http://127.0.0.1:8080/rpc/GetProof?index=2'\n  sealmq verify --genesis genesis.json proof.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one proof or bundle, as in `sealmq verify --genesis genesis.json proof.json`")
			}
			network, err := genesis.load()
			if err != nil {
				return err
			}
			name, read := args[0], textfile.Read
			if name == "-" {
				name, read = "standard input", func(string) ([]byte, error) { return io.ReadAll(textfile.NewReader(cmd.InOrStdin())) }
			}
			data, err := read(name)
			if err != nil {
				return err
			}
			evidence, err := network.Verify(data)
			if err != nil {
				return fmt.Errorf("%s does not hold: %s", name, printable(err.Error()))
			}
			return showEvidence(cmd.OutOrStdout(), network, evidence)
		},
	}
	genesis.addTo(cmd)
	return cmd
}

// genesisFlag names an auditor's one trusted input.
type genesisFlag struct{ path string }

func (f *genesisFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "genesis", "", "the network's genesis `FILE`, from a source that you trust (required)")
}

func (f *genesisFlag) load() (*audit.Network, error) {
	if f.path == "" {
		return nil, errors.New("give the network's genesis.json with --genesis: everything is checked against it, so get it from a member that you trust")
	}
	data, err := textfile.Read(f.path)
	if err != nil {
		return nil, fmt.Errorf("--genesis: %w", err)
	}
	genesis, err := ledger.ParseGenesis(data)
	if err != nil {
		return nil, fmt.Errorf("--genesis: %s is not a genesis file: %s", f.path, printable(err.Error()))
	}
	return audit.NewNetwork(genesis), nil
}

func showEvidence(w io.Writer, network *audit.Network, evidence *audit.Evidence) error {
	out := bufio.NewWriter(w)
	if evidence.IsBundle {
		showBundle(out, evidence.Records)
	} else {
		showProven(out, &evidence.Records[0])
	}
	fmt.Fprintf(out, "\n%s", describeCheckpoint(network, evidence.Checkpoint))
	return out.Flush()
}

func showProven(out *bufio.Writer, r *proof.Leaf) {
	fmt.Fprintf(out, "The proof holds: record %d is in the ledger, exactly as the file shows it.\n\n", r.Index)
	fmt.Fprintf(out, "  topic     %s (its record number %d)\n  kind      %s\n  recorded  %s, in block %d\n  verdict   %s\n",
		printable(r.Topic), r.Seq, r.Kind, exactTime(r.Time.UTC()), r.Height, verdictOf(r))
	if r.Node != "" {
		fmt.Fprintf(out, "  member    %s, through the node %s\n", printable(r.Member), printable(r.Node))
	}
	if r.Device != "" {
		fmt.Fprintf(out, "  device    %s\n", printable(r.Device))
	}
	fmt.Fprintf(out, "  payload   %s\n", payloadOf(r))
}

// shownBreaches bounds the list under a bundle's summary.
const shownBreaches = 20

func showBundle(out *bufio.Writer, records []proof.Leaf) {
	type run struct {
		first, last                 *proof.Leaf
		flagged, rejected, withheld int
	}
	var runs []*run
	var breaches []*proof.Leaf
	byTopic := map[string]*run{}
	for i := range records {
		r := &records[i]
		if byTopic[r.Topic] == nil {
			byTopic[r.Topic] = &run{first: r}
			runs = append(runs, byTopic[r.Topic])
		}
		t := byTopic[r.Topic]
		switch t.last = r; r.Verdict {
		case ledger.Flagged:
			t.flagged, breaches = t.flagged+1, append(breaches, r)
		case ledger.Rejected:
			t.rejected, breaches = t.rejected+1, append(breaches, r)
		}
		if r.Withheld {
			t.withheld++
		}
	}
	fmt.Fprintf(out, "The bundle holds: the ledger has its %s, exactly as the file shows.\n", counted(uint64(len(records)), "record"))
	fmt.Fprint(out, "No record of these topics is missing between the numbers below. Each topic counts from 1.\n"+
		"A bundle cannot show that there is no later record, or no other topic.\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nTOPIC\tNUMBERS\tFIRST\tLAST\tFLAGGED\tREJECTED\tWITHHELD\n")
	for _, t := range runs {
		fmt.Fprintf(table, "%s\t%d to %d\t%s\t%s\t%d\t%d\t%d\n", printable(t.first.Topic), t.first.Seq, t.last.Seq,
			exactTime(t.first.Time.UTC()), exactTime(t.last.Time.UTC()), t.flagged, t.rejected, t.withheld)
	}
	if len(breaches) > 0 {
		fmt.Fprint(table, "\nRECORD\tTIME\tTOPIC\tVERDICT\tPAYLOAD\n")
	}
	for _, r := range breaches[:min(len(breaches), shownBreaches)] {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", r.Index, exactTime(r.Time.UTC()), printable(r.Topic), verdictOf(r), payloadOf(r))
	}
	_ = table.Flush() // out keeps the error for its own Flush
	if len(breaches) > shownBreaches {
		fmt.Fprintf(out, "and %d more that are flagged or rejected\n", len(breaches)-shownBreaches)
	}
}

func verdictOf(r *proof.Leaf) string {
	if breaches := ledger.Breaches(r.Checks); breaches != "" {
		return r.Verdict.String() + ": " + printable(breaches)
	}
	return r.Verdict.String()
}

func payloadOf(r *proof.Leaf) string {
	if r.Withheld {
		return "(withheld: only the header is proved)"
	}
	return preview(r.Payload)
}

// describeCheckpoint says who signed what, and when.
func describeCheckpoint(network *audit.Network, c *audit.Signed) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The checkpoint covers %s of the network %s,\nwith the root %s.\n", counted(c.Size, "record"), network.ChainID, c.Root)
	fmt.Fprintf(&text, "It was signed at %s, at height %d, by %d of %s:\n",
		c.SignedAt().Format(time.RFC3339), c.Height(), len(c.Signers), counted(uint64(len(c.Signed.Validators)), "validator"))
	for _, signer := range c.Signers {
		fmt.Fprintf(&text, "  %s\n", signer)
	}
	if c.Handovers > 0 {
		fmt.Fprintf(&text, "They follow from the genesis file's validators by %s, signed by the validators of the time.\n", counted(uint64(c.Handovers), "change"))
	}
	return text.String()
}

func exactTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func counted(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
