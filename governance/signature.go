package governance

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sealmq/sealmq/ledger"
	"github.com/sealmq/sealmq/ledger/wire"
)

// SignatureProperty is the MQTT 5 user property in which a device signs a message: "<counter>:<base64 signature>".
const SignatureProperty = "sealmq.signature"

// counterPrefix is followed by a member's name, its device's id and that device's key.
const counterPrefix = "device-counter/"

// DeviceMessage is what a device signs. Counter must be greater than in its last signed message.
type DeviceMessage struct {
	ChainID, Member, Device, Topic string
	Counter                        uint64
	Retain                         bool
	Payload                        []byte
}

// signedBytes are lines of text, so that a small device can make them with printf. No field but the payload can hold a line break.
func (m *DeviceMessage) signedBytes() []byte {
	return append(fmt.Appendf(nil, "sealmq/device/1\n%s\n%s\n%s\n%s\n%d\n%t\n", m.ChainID, m.Member, m.Device, m.Topic, m.Counter, m.Retain), m.Payload...)
}

// Sign returns the value of SignatureProperty.
func (m *DeviceMessage) Sign(key ed25519.PrivateKey) string {
	return fmt.Sprintf("%d:%s", m.Counter, base64.StdEncoding.EncodeToString(ed25519.Sign(key, m.signedBytes())))
}

func isSignature(u ledger.UserProperty) bool { return u.Name == SignatureProperty }

func hasSignature(body *ledger.Body) bool {
	return body.Properties != nil && slices.ContainsFunc(body.Properties.User, isSignature)
}

// checkSignature names the rule that a message's signature fails, if any, and else uses up its counter.
func (k *Clerk) checkSignature(r *ledger.Record) (failed string) {
	key, known := k.charter.devices[deviceID{r.Member, r.Device}]
	if !known {
		return "registered-device"
	}
	k.work += signatureWork + uint64(len(r.Payload)/16)
	properties := slices.DeleteFunc(slices.Clone(r.Properties.User), func(u ledger.UserProperty) bool { return !isSignature(u) })
	digits, encoded, _ := strings.Cut(properties[0].Value, ":")
	counter, counterErr := strconv.ParseUint(digits, 10, 64)
	signature, signatureErr := base64.StdEncoding.Strict().DecodeString(encoded)
	message := DeviceMessage{k.charter.ChainID, r.Member, r.Device, r.Topic, counter, r.Retain, r.Payload}
	if len(properties) > 1 || counterErr != nil || signatureErr != nil || !ed25519.Verify(key[:], message.signedBytes(), signature) {
		return "valid"
	}
	// The counter goes with the key, so a device that has lost count starts again under a new one.
	stateKey := counterPrefix + r.Member + "/" + r.Device + "/" + hex.EncodeToString(key[:])
	last, found, err := k.state.Get(stateKey)
	if k.fault = cmp.Or(k.fault, err); found && counter <= wire.NewReader(last).Uint() {
		return "not-replayed"
	}
	k.state.Set(stateKey, wire.AppendUint(nil, counter))
	return ""
}
