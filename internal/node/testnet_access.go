package node

import (
	"os"
	"path/filepath"

	"github.com/sealmq/sealmq/internal/access"
)

// The names under which a testnet's nodes get their copies.
const (
	testnetPasswordFile = "passwords"
	testnetACLFile      = "acl"
)

// checkAccessFiles finds a broken file before anything is written.
func (t Testnet) checkAccessFiles() (err error) {
	if t.PasswordFile != "" {
		_, err = access.ReadPasswords(t.PasswordFile)
	}
	if t.ACLFile != "" && err == nil {
		_, err = access.ReadACL(t.ACLFile)
	}
	return err
}

// copyAccessFiles gives a home its own copies, and names them in its configuration.
func (t Testnet) copyAccessFiles(dir string, config *Config) error {
	for _, file := range []struct {
		from, name string
		setting    *string
	}{{t.PasswordFile, testnetPasswordFile, &config.PasswordFile}, {t.ACLFile, testnetACLFile, &config.ACLFile}} {
		if file.from == "" {
			continue
		}
		data, err := os.ReadFile(file.from)
		if err == nil {
			err = os.MkdirAll(dir, 0o700)
		}
		if err == nil {
			err = writeSynced(filepath.Join(dir, file.name), data, 0o600)
		}
		if err != nil {
			return err
		}
		*file.setting = file.name
	}
	return nil
}

// useAccessFiles makes a node read the files where they are, for one run.
func (t Testnet) useAccessFiles(config *Config) (err error) {
	if t.PasswordFile != "" {
		config.PasswordFile, err = filepath.Abs(t.PasswordFile)
	}
	if t.ACLFile != "" && err == nil {
		config.ACLFile, err = filepath.Abs(t.ACLFile)
	}
	return err
}
