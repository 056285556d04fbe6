package consensus

import (
	"time"

	"github.com/cometbft/cometbft/crypto/ed25519"
	"github.com/cometbft/cometbft/types"

	"github.com/sealmq/sealmq/ledger"
)

func cometGenesis(genesis *ledger.Genesis) *types.GenesisDoc {
	params := types.DefaultConsensusParams()
	params.Block.MaxBytes = ledger.MaxBlockBytes
	// The size leaves room for the largest batch beside the evidence. Blocks inside both
	// ages cannot be pruned in full.
	params.Evidence = types.EvidenceParams{MaxAgeNumBlocks: 1000, MaxAgeDuration: 10 * time.Minute, MaxBytes: 64 << 10}
	doc := &types.GenesisDoc{
		GenesisTime:     ledger.TimeOf(genesis.Time).UTC(), // only as exact as the genesis hash
		ChainID:         genesis.ChainID(),
		InitialHeight:   1,
		ConsensusParams: params,
	}
	for _, node := range genesis.Nodes {
		if node.Validator {
			key := ed25519.PubKey(node.Key[:])
			doc.Validators = append(doc.Validators, types.GenesisValidator{
				Address: key.Address(), PubKey: key, Power: ledger.VotingPower, Name: node.Name,
			})
		}
	}
	return doc
}
