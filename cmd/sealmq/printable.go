package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// How much of a topic or payload a table shows.
const (
	previewRunes       = 120
	previewBinaryBytes = 24
)

// printable escapes whatever in text from the network could steer a terminal or hide from its reader.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// preview shows the start of a topic or payload on one line: text as text, and binary in hexadecimal.
func preview(payload []byte) string {
	switch {
	case len(payload) == 0:
		return "(empty)"
	case !utf8.Valid(payload) && len(payload) > previewBinaryBytes:
		return fmt.Sprintf("0x%x… (binary, %d bytes)", payload[:previewBinaryBytes], len(payload))
	case !utf8.Valid(payload):
		return fmt.Sprintf("0x%x (binary)", payload)
	case utf8.RuneCount(payload) > previewRunes:
		return printable(fmt.Sprintf("%.*s… (%d bytes)", previewRunes, payload, len(payload)))
	}
	return printable(string(payload))
}
