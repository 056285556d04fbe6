package access

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/argon2"
)

const (
	// New hashes have Mosquitto 2.1's iterations, and the one size of salt that 2.0 reads too.
	newIterations = 1000
	newSaltBytes  = 12

	// These keep one log-in from taking minutes, or all memory.
	maxIterations   = 10_000_000
	maxArgon2KiB    = 1 << 20
	maxArgon2Passes = 100
)

// passwordHash is the part of a password file's line after the colon.
type passwordHash struct {
	derive    func(password, salt []byte) []byte
	salt, sum []byte
}

func (h *passwordHash) matches(password []byte) bool {
	return subtle.ConstantTimeCompare(h.derive(password, h.salt), h.sum) == 1
}

// parseHash never quotes its text, which may be a password.
func parseHash(text string) (h passwordHash, err error) {
	fields, encoding := strings.Split(text, "$"), base64.StdEncoding
	switch {
	case strings.HasPrefix(text, "$6$") && len(fields) == 4:
		h.derive = saltedSHA512
	case strings.HasPrefix(text, "$7$") && len(fields) == 5:
		iterations, err := strconv.Atoi(fields[2])
		if err != nil || iterations < 1 || iterations > maxIterations {
			return h, fmt.Errorf("the hash must have 1 to %d iterations", maxIterations)
		}
		h.derive = pbkdf2SHA512(iterations)
	case strings.HasPrefix(text, "$argon2id$v=19$") && len(fields) == 6:
		encoding = base64.RawStdEncoding
		if h.derive, err = argon2id(fields[3]); err != nil {
			return h, err
		}
	default:
		return h, errors.New(`the password is not hashed as Mosquitto does it ($6$, $7$ or $argon2id$); "mosquitto_passwd -U FILE" hashes a file of plain ones`)
	}
	if h.salt, err = encoding.DecodeString(fields[len(fields)-2]); err == nil {
		h.sum, err = encoding.DecodeString(fields[len(fields)-1])
	}
	if err != nil || len(h.salt) == 0 || len(h.sum) != sha512.Size {
		return h, errors.New(`the hash is damaged, or was not made by mosquitto_passwd; remove the line and use "sealmq user add"`)
	}
	return h, nil
}

func saltedSHA512(password, salt []byte) []byte {
	sum := sha512.Sum512(slices.Concat(password, salt))
	return sum[:]
}

func pbkdf2SHA512(iterations int) func(password, salt []byte) []byte {
	return func(password, salt []byte) []byte {
		sum, _ := pbkdf2.Key(sha512.New, string(password), salt, iterations, sha512.Size) // it fails only in FIPS mode, and nil matches nothing
		return sum
	}
}

func argon2id(parameters string) (func(password, salt []byte) []byte, error) {
	var memory, passes uint32
	var lanes uint8
	_, err := fmt.Sscanf(parameters, "m=%d,t=%d,p=%d", &memory, &passes, &lanes)
	if err != nil || memory > maxArgon2KiB || passes < 1 || passes > maxArgon2Passes || lanes < 1 {
		return nil, fmt.Errorf("the hash must have m up to %d, t from 1 to %d and p from 1 to 255", maxArgon2KiB, maxArgon2Passes)
	}
	return func(password, salt []byte) []byte {
		return argon2.IDKey(password, salt, passes, memory, lanes, sha512.Size)
	}, nil
}

func newHash(password []byte) string {
	salt := make([]byte, newSaltBytes)
	rand.Read(salt)
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("$7$%d$%s$%s", newIterations, encode(salt), encode(pbkdf2SHA512(newIterations)(password, salt)))
}
