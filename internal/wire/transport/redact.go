package transport

import (
	"encoding/json"
	"slices"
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
	var forms []string
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			forms = append(forms, spellings(secret)...)
		}
	}
	message = removeQuotes(message, forms)
	// Map also replaces invalid UTF-8.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !unicode.IsSpace(r) {
			return utf8.RuneError
		}
		return r
	}, message)
}

// spellings returns the secret as it is, and as JSON writes it with and without HTML escapes.
func spellings(secret string) []string {
	forms := []string{secret}
	for _, escapeHTML := range []bool{false, true} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapeHTML)
		_ = encoder.Encode(secret) // A string can always be encoded.
		forms = append(forms, strings.TrimSuffix(quoted.String()[1:], "\"\n"))
	}
	return slices.Compact(forms)
}

// removeQuotes looks for all secrets in one pass. Removing one first could leave a part of
// another that is too short to be recognized.
func removeQuotes(message string, secrets []string) string {
	var out strings.Builder
	quotedUntil := -1
	for i := range len(message) {
		for _, secret := range secrets {
			end := i + min(minQuoteBytes, len(secret))
			if end <= len(message) && strings.Contains(secret, message[i:end]) {
				if i > quotedUntil {
					out.WriteString(redacted)
				}
				quotedUntil = max(quotedUntil, end)
			}
		}
		if i >= quotedUntil {
			out.WriteByte(message[i])
		}
	}
	return out.String()
}
