package transport

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxMessageBytes keeps an error fit for a status condition.
	maxMessageBytes = 1024
	// minQuoteBytes is the shortest part of a secret that counts as a quotation.
	// Shorter runs occur in any text by chance.
	minQuoteBytes = 16
	// minSecretBytes is the same for a whole secret.
	minSecretBytes = 6

	redacted = "(redacted)"
)

// redact shortens message and removes whatever it quotes of the secrets, whole
// or in part: a validation error may repeat the offending value, or its start.
func redact(message string, secrets ...string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "…"
	}
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			message = removeQuotes(message, secret)
		}
	}
	// Map also replaces invalid UTF-8.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !unicode.IsSpace(r) {
			return utf8.RuneError
		}
		return r
	}, message)
}

func removeQuotes(message, secret string) string {
	window := min(minQuoteBytes, len(secret))
	var out strings.Builder
	quotedUntil := -1
	for i := range len(message) {
		if i+window <= len(message) && strings.Contains(secret, message[i:i+window]) {
			if i > quotedUntil {
				out.WriteString(redacted)
			}
			quotedUntil = i + window
		}
		if i >= quotedUntil {
			out.WriteByte(message[i])
		}
	}
	return out.String()
}
