package ledger

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
)

// Salt keeps a withheld body from being guessed from its commitment.
type Salt [aes.BlockSize]byte

// MarshalText implements encoding.TextMarshaler.
func (s Salt) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Salt) UnmarshalText(text []byte) error { return decodeHex(s[:], text) }

// Seed is the random key from which all salts of one batch derive. It never leaves the nodes.
type Seed [16]byte

// SaltSource says that a salt is number N of a seed. A nil Seed means that the salt stands alone.
type SaltSource struct {
	Seed *Seed
	N    uint32
}

// Salts is a seed's keystream.
type Salts struct{ cipher cipher.Block }

// Salts returns the seed's keystream.
func (s *Seed) Salts() Salts {
	block, err := aes.NewCipher(s[:])
	if err != nil {
		panic(err) // only a wrong key length fails, and the type fixes it
	}
	return Salts{block}
}

// Fill sets salt to the AES-128 encryption of n as a 16-byte big-endian integer.
func (s Salts) Fill(salt *Salt, n uint32) {
	*salt = Salt{}
	binary.BigEndian.PutUint32(salt[12:], n)
	s.cipher.Encrypt(salt[:], salt[:])
}
