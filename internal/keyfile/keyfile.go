// Package keyfile keeps Ed25519 private keys in PKCS #8 PEM files that only their owner can read.
package keyfile

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/kballard/go-shellquote"

	"github.com/sealmq/sealmq/internal/durable"
	"github.com/sealmq/sealmq/internal/textfile"
)

// Read returns the key in a file. It refuses one that other users can read or change.
func Read(path string) (ed25519.PrivateKey, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var key ed25519.PrivateKey
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		key, _ = parsed.(ed25519.PrivateKey)
	}
	if key == nil {
		return nil, fmt.Errorf("%s is not an Ed25519 private key in PEM form: name the right file, or restore it from a backup", path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" { // Windows has no such bits
		return nil, fmt.Errorf("%s is a private key, and other users have access to it: run chmod 600 %s", path, shellquote.Join(path))
	}
	return key, nil
}

// WriteNew makes a key and stores it durably. It never overwrites a file: that error wraps fs.ErrExist.
func WriteNew(path string) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s: %w, and a key is never overwritten: choose another place, or move it away", path, fs.ErrExist)
	}
	if err != nil {
		return nil, err
	}
	err = pem.Encode(f, &pem.Block{Type: "PRIVATE KEY", Bytes: der})
	if err := errors.Join(err, f.Sync(), f.Close(), durable.SyncDir(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, os.Remove(path)) // half a key would block the next attempt
	}
	return key, nil
}

// Ensure returns the key in a file, which it first makes if there is none.
func Ensure(path string) (key ed25519.PrivateKey, made bool, err error) {
	if key, err = Read(path); !errors.Is(err, fs.ErrNotExist) {
		return key, false, err
	}
	key, err = WriteNew(path)
	return key, true, err
}
