// Package ledger defines the formats that nodes and auditors share: the genesis
// file, records, batches and the hashes over them. It does no I/O.
//
// Every hashed or signed encoding starts with a format version.
package ledger

// Format is the version of the encodings in this package.
const Format = 1
