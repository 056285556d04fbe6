package consensus

import (
	"testing"
	"time"

	abcitypes "github.com/cometbft/cometbft/abci/types"
	cmtconsensus "github.com/cometbft/cometbft/consensus"
	"go.uber.org/zap"

	"github.com/sealmq/sealmq/ledger"
)

func TestWhichProposalsAreRefused(t *testing.T) {
	p := &proposer{logger: zap.NewNop(), gossip: &gossip{comet: &comet{state: &cmtconsensus.State{}}}}
	stamp := func(ahead time.Duration) []byte { return ledger.StampTx(ledger.TimeOf(time.Now().Add(ahead))) }
	for name, c := range map[string]struct {
		txs      [][]byte
		accepted bool
	}{
		"a second ahead":           {[][]byte{stamp(time.Second)}, true},
		"an hour ago":              {[][]byte{stamp(-time.Hour)}, true},
		"a stamp and most batches": {make([][]byte, 1+ledger.MaxBlockBatches), true},
		"one transaction more":     {make([][]byte, 2+ledger.MaxBlockBatches), false},
		"no stamp":                 {[][]byte{{}, {0xff}}, true},
		"an hour ahead":            {[][]byte{stamp(time.Hour)}, false},
		"behind an honest stamp":   {[][]byte{stamp(0), stamp(time.Hour)}, false},
	} {
		res, err := p.ProcessProposal(t.Context(), &abcitypes.RequestProcessProposal{Txs: c.txs})
		if err != nil || res.IsAccepted() != c.accepted {
			t.Errorf("%s: got %v, %v", name, res, err)
		}
	}
}
