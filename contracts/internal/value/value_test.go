package value

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// Operands cluster where int64 overflows, which is where narrow numbers become wide.
func TestArithmeticMatchesBigRat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	positive := func() int64 {
		edges := []int64{1, 10, 100, 1e9, 1e18, 3037000499, 3037000500, 1 << 62, math.MaxInt64}
		if random.IntN(2) == 0 {
			return edges[random.IntN(len(edges))]
		}
		return max(1, random.Int64()>>random.IntN(63))
	}
	var s Store
	operand := func() Value {
		v := narrow(positive()*(random.Int64N(3)-1), positive())
		if random.IntN(8) == 0 {
			return s.wideNumber(v.rat())
		}
		return v
	}
	for range 5000 {
		s.Reset()
		x, y := operand(), operand()
		a, b := x.rat(), y.rat()
		expect := func(name string, got Value, want *big.Rat) {
			if got.rat().Cmp(want) != 0 {
				t.Fatalf("%s of %v and %v: got %v, want %v", name, a, b, got.rat(), want)
			}
		}
		expect("sum", s.Sum(x, y), new(big.Rat).Add(a, b))
		expect("difference", s.Difference(x, y), new(big.Rat).Sub(a, b))
		expect("product", s.Product(x, y), new(big.Rat).Mul(a, b))
		expect("order", OfInt(int64(CompareNumbers(x, y))), big.NewRat(int64(a.Cmp(b)), 1))
		expect("floor", s.Floor(x), new(big.Rat).SetInt(new(big.Int).Div(a.Num(), a.Denom())))
		if b.Sign() != 0 {
			expect("quotient", s.Quotient(x, y), new(big.Rat).Quo(a, b))
		}
	}
}

// One Reader reads them all, so what a broken payload leaves behind must not affect the next.
func TestDamagedJSONIsReadOnlyIfValid(t *testing.T) {
	const original = `{"a":[1,-2.5e1,{"b":null,"c":"x\n\u00e9"}],"b":true,"":{},"c":[]}`
	const alphabet = "{}[]\",:\\abc01-.e \x00\xff"
	random := rand.New(rand.NewPCG(3, 4))
	var r Reader
	for range 20_000 {
		payload := []byte(original)
		for range random.IntN(3) {
			payload[1+random.IntN(len(payload)-1)] = alphabet[random.IntN(len(alphabet))]
		}
		before := bytes.Clone(payload)
		if read, valid := !r.Read(payload).Failed(), jsontext.Value(payload).IsValid(); read && !valid {
			t.Fatalf("%q was read, but is not valid", payload)
		} else if valid && !read && bytes.Contains(payload, []byte(",-2.5e1,")) { // a damaged number may overflow
			t.Fatalf("%q is valid, but was refused", payload)
		}
		if !bytes.Equal(payload, before) {
			t.Fatalf("reading changed %q to %q", before, payload)
		}
	}
}
