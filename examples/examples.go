// Package examples holds the example contracts, so that the binary needs no file beside it.
package examples

import _ "embed" // for the directive below

// ColdChain is the contract that a development network starts with.
//
//go:embed cold-chain.yaml
var ColdChain []byte
