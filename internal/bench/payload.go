package bench

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	alphabet    = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	runIDLength = 4
	seqKey      = `","n":`
	sentKey     = `,"t":`
	rawKey      = `,"raw":"`
)

// stamp is what a payload says about itself.
type stamp struct {
	publisher uint64
	seq       uint64        // counts the publisher's messages from 0
	sent      time.Duration // since the run began, to the microsecond
}

// newRunID returns the mark that tells a run's clients and messages from all others.
func newRunID() string {
	const alphanumeric = 62
	id := make([]byte, runIDLength)
	for i := range id {
		id[i] = alphabet[rand.IntN(alphanumeric)]
	}
	return string(id)
}

// payloadPrefix is how every payload of a run begins.
func payloadPrefix(runID string) []byte { return []byte(`{"id":"` + runID + "-") }

// appendReading appends exactly size bytes of JSON, such as
//
//	{"id":"x7Kq-12","n":4711,"t":1520033,"temp":4.52,"hum":61.2,"bat":3.71,"lat":52.5163,"raw":"mQ3x+a"}
//
// Every measurement is drawn afresh and spare room is filled with random
// digits or base64, so it compresses no better than a real sensor's readings.
func appendReading(b, prefix []byte, s stamp, size int, random *rand.PCG) []byte {
	end := len(b) + size - len("}")
	b = strconv.AppendUint(append(b, prefix...), s.publisher, 10)
	b = strconv.AppendUint(append(b, seqKey...), s.seq, 10)
	b = strconv.AppendInt(append(b, sentKey...), s.sent.Microseconds(), 10)

	// One reading in 256 is too warm for a cold chain's range of 2 to 8.
	bits := random.Uint64()
	hundredths := 200 + bits>>8%601
	if byte(bits) == 0 {
		hundredths = 801 + bits>>8%199
	}
	b = append(b, `,"temp":`...)
	b = append(b, '0'+byte(hundredths/100), '.', '0'+byte(hundredths/10%10), '0'+byte(hundredths%10))

	// Each # is a random digit.
	for _, field := range [...]string{`,"hum":6#.#`, `,"bat":3.##`, `,"lat":5#.####`, `,"lon":1#.####`, `,"hpa":100#.#`} {
		if len(b)+len(field) > end {
			break
		}
		bits = random.Uint64()
		b = append(b, field...)
		for i := len(b) - 1; b[i] != ':'; i-- {
			if b[i] == '#' {
				b[i], bits = '0'+byte(bits%10), bits/10
			}
		}
	}

	if end-len(b) <= len(rawKey+`"`) {
		for bits = random.Uint64(); len(b) < end; bits /= 10 {
			b = append(b, '0'+byte(bits%10))
		}
		return append(b, '}')
	}
	b = append(b, rawKey...)
	for end -= len(`"`); len(b) < end; {
		bits = random.Uint64()
		for range min(10, end-len(b)) {
			b, bits = append(b, alphabet[bits%64]), bits/64
		}
	}
	return append(b, '"', '}')
}

// readStamp reads the stamp of a payload that starts with prefix.
func readStamp(payload, prefix []byte) (s stamp, ok bool) {
	var micros uint64
	if s.publisher, payload, ok = cutNumber(payload, prefix); !ok {
		return s, false
	}
	if s.seq, payload, ok = cutNumber(payload, []byte(seqKey)); !ok {
		return s, false
	}
	micros, _, ok = cutNumber(payload, []byte(sentKey))
	s.sent = time.Duration(micros) * time.Microsecond
	return s, ok
}

// cutNumber reads key and the digits that follow it.
func cutNumber(b, key []byte) (n uint64, rest []byte, ok bool) {
	b, ok = bytes.CutPrefix(b, key)
	i := 0
	for ; i < len(b) && b[i]-'0' <= 9; i++ {
		n = n*10 + uint64(b[i]-'0')
	}
	return n, b[i:], ok && i > 0
}
