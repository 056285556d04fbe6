package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sealmq/sealmq/ledger/wire"
)

func fromHex(t *testing.T, parts ...string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.Join(parts, ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func fullBody() Body {
	return Body{Device: "d", Received: 300, QoS: 1, Retain: true, Payload: []byte("9.5"), Properties: &Properties{
		PayloadFormat: new(byte(1)), ExpirySeconds: new(uint32(60)), ContentType: new("c"), ResponseTopic: new("r"),
		CorrelationData: new([]byte{0xff}), User: []UserProperty{{"k", "v"}},
	}}
}

func fullChecks() []Check {
	return []Check{{Contract: "c", Version: 2, Failed: []Failure{{"r", NotEvaluable}}}, {Contract: "d", Version: 1}}
}

// The preimages are spelled out byte by byte. A change to one breaks every existing ledger.
func TestHashedBytesArePinned(t *testing.T) {
	record := Record{Body: fullBody(), Salt: Salt{0: 0xaa, 15: 0xbb}, SaltSource: SaltSource{N: 9}, Header: Header{
		Kind: KindWill, Verdict: Flagged, Index: 128, Height: 5, Time: 301,
		Node: "n", Member: "m", Topic: "a/b", Seq: 6, Replaces: 7, Checks: fullChecks(),
	}}
	root, state := Hash{0: 0x11}, Hash{0: 0x22}
	tag := func(text string) string { return hex.EncodeToString(append([]byte{byte(len(text))}, text...)) + "01" }
	var hasher Hasher
	commitment := hasher.Commit(record.Salt, &record.Body)
	genesis := Genesis{
		Rules: 3, Time: time.UnixMicro(300), Open: true, Contracts: []string{"y"},
		Members: []Member{{"m", PublicKey(root)}}, Nodes: []Node{{"n", "m", PublicKey(state), true, ""}},
	}
	for _, tc := range []struct {
		name     string
		got      Hash
		preimage []string
	}{
		{"body commitment", commitment, []string{
			"aa0000000000000000000000000000bb", "01", "03", "0164", "ac02",
			"1f", "01", "3c", "0163", "0172", "01ff", "01", "016b", "0176", "03392e35",
		}},
		{"leaf", hasher.Record(&record), []string{
			"00", "01", "03", "02", "8001", "05", "ad02", "016e", "016d", "03612f62", "06", "07",
			"02", "0163", "02", "01", "0172", "02", "0164", "01", "00", commitment.String(),
		}},
		{
			"app hash",
			Commitment{Size: 128, Root: root, Time: 300, State: state}.AppHash(),
			[]string{tag("sealmq/app"), "8001", root.String(), "ac02", state.String()},
		},
		{
			"block",
			Block{Height: 5, Time: 300, First: 3, Size: 128, Root: root}.Hash("x"),
			[]string{tag("sealmq/block"), "0178", "05", "8001", root.String()},
		},
		{"genesis", genesis.Hash(), []string{
			tag("sealmq/genesis"), "03", "ac02", "01", "01", "016d", root.String(),
			"01", "016e", "016d", state.String(), "01", "01", "0179",
		}},
	} {
		if want := Hash(sha256.Sum256(fromHex(t, tc.preimage...))); tc.got != want {
			t.Errorf("%s = %s, want %s", tc.name, tc.got, want)
		}
	}
}

// These are H and E(K, Y0) of the first test case in the specification of GCM.
func TestSaltsAreAES(t *testing.T) {
	salts, salt := new(Seed).Salts(), Salt{1, 2, 3}
	for n, want := range []string{"66e94bd4ef8a2c3b884cfa59ca342b2e", "58e2fccefa7e3061367f1d57a4e7455a"} {
		if salts.Fill(&salt, uint32(n)); !bytes.Equal(salt[:], fromHex(t, want)) {
			t.Errorf("salt %d = %x, want %s", n, salt, want)
		}
	}
}

func TestChecksRoundTrip(t *testing.T) {
	r := wire.NewReader(AppendChecks(nil, fullChecks()))
	got := ReadChecks(r)
	if r.Finish() != nil || !reflect.DeepEqual(got, fullChecks()) {
		t.Errorf("read %+v, %v, want %+v", got, r.Err(), fullChecks())
	}
	if text, want := Breaches(got), "c/r (not-evaluable)"; text != want {
		t.Errorf("Breaches = %q, want %q", text, want)
	}
}

func TestTextForms(t *testing.T) {
	type textual interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
	for _, tc := range []struct {
		text       string
		want, read textual
	}{
		{"will", new(KindWill), new(Kind)},
		{"rejected", new(Rejected), new(Verdict)},
		{"too-costly", new(TooCostly), new(Reason)},
		{"ab" + strings.Repeat("00", 31), &Hash{0xab}, new(Hash)},
		{"cd" + strings.Repeat("00", 31), &PublicKey{0xcd}, new(PublicKey)},
		{"ef" + strings.Repeat("00", 15), &Salt{0xef}, new(Salt)},
	} {
		if text, err := tc.want.MarshalText(); err != nil || string(text) != tc.text {
			t.Errorf("%T is written %q, %v, want %q", tc.want, text, err, tc.text)
		}
		if err := tc.read.UnmarshalText([]byte(tc.text)); err != nil || !reflect.DeepEqual(tc.read, tc.want) {
			t.Errorf("%q is read as %v, %v, want %v", tc.text, tc.read, err, tc.want)
		}
		for _, bad := range []string{"", tc.text + "00", "z" + tc.text[1:]} {
			if tc.read.UnmarshalText([]byte(bad)) == nil {
				t.Errorf("%T accepts %q", tc.read, bad)
			}
		}
	}
}

func TestTimeOfClamps(t *testing.T) {
	for year, want := range map[int]Time{1969: 0, 1971: 365 * 86400e6, 10000: MaxTime} {
		if got := TimeOf(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)); got != want {
			t.Errorf("TimeOf(%d) = %d, want %d", year, got, want)
		}
	}
}

func TestExpiry(t *testing.T) {
	body := fullBody()
	if at, expires := body.Expiry(); !expires || at != 60_000_300 {
		t.Errorf("Expiry = %d, %v, want 60000300, true", at, expires)
	}
	if _, expires := new(Body).Expiry(); expires {
		t.Error("a message without properties expires")
	}
}
