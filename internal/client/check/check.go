// Package check validates a caller's input before anything is sent. It has the
// checks that several kinds of resource share; the others are beside their spec.
package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/base/trim"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// An Input collects what is wrong with a caller's input, so that one error names
// every offending field. Its methods return a value in the form in which it is
// sent. The zero Input is ready.
type Input struct{ problems []string }

// Fail records a problem with a field.
func (in *Input) Fail(field, format string, args ...any) {
	in.problems = append(in.problems, field+": "+fmt.Sprintf(format, args...))
}

// Err returns [sentinel.ErrInvalid] with every problem, or nil if there is none.
func (in *Input) Err() error {
	if len(in.problems) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", sentinel.ErrInvalid, strings.Join(in.problems, "; "))
}

// maxQuoted is the longest input that an error quotes. Anything longer cannot be a name, and may be a
// secret in the wrong field.
const maxQuoted = 127

// Quote returns a caller's text in a form that is safe to put into an error.
func Quote(text string) string {
	if len(text) > maxQuoted {
		return fmt.Sprintf("a text of %d bytes", len(text))
	}
	return strconv.Quote(text)
}

// QuoteIfNeeded is [Quote], except that short, printable text stays as it is.
func QuoteIfNeeded(text string) string {
	if len(text) > maxQuoted || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return Quote(text)
	}
	return text
}

// Item returns the name of an element of a field, such as "Pools[0]".
func Item(field string, i int) string { return field + "[" + strconv.Itoa(i) + "]" }

// NotNegative checks a number or a duration.
func NotNegative[T ~int | ~int64](in *Input, field string, value T) {
	if value < 0 {
		in.Fail(field, "must not be negative")
	}
}

// OrDefault is [NotNegative], and returns fallback for zero.
func OrDefault[T ~int | ~int64](in *Input, field string, value, fallback T) T {
	NotNegative(in, field, value)
	return cmp.Or(value, fallback)
}

// CleanID returns an ID as the API spells it: in lower case, without white space or a byte order mark.
func CleanID(id string) string { return strings.ToLower(trim.Text(id)) }

// IsUUID reports whether id is a UUID in its usual form of 36 characters.
func IsUUID(id string) bool { return len(id) == 36 && uuid.Validate(id) == nil }

// ID checks a required UUID.
func (in *Input) ID(field, id string) string {
	cleaned := CleanID(id)
	if id == "" {
		in.Fail(field, "is required")
	} else if !IsUUID(cleaned) {
		in.Fail(field, "%s is not a UUID", Quote(id))
	}
	return cleaned
}

// OptionalID checks a UUID that may be empty.
func (in *Input) OptionalID(field, id string) string {
	if id == "" {
		return ""
	}
	return in.ID(field, id)
}

// IDs checks a list of UUIDs. It keeps their order and drops repeats.
func (in *Input) IDs(field string, ids []string) (cleaned []string) {
	for i, id := range ids {
		id = in.ID(Item(field, i), id)
		if !slices.Contains(cleaned, id) {
			cleaned = append(cleaned, id)
		}
	}
	return cleaned
}

// maxDescription is the API's limit for a description.
const maxDescription = 255

// Description checks the length of a description.
func (in *Input) Description(field, text string) {
	if len([]rune(text)) > maxDescription {
		in.Fail(field, "is longer than %d characters", maxDescription)
	}
}

// Addr checks a required address, which must be one that a host can have.
func (in *Input) Addr(field string, addr netip.Addr) netip.Addr {
	addr = addr.Unmap()
	if !addr.IsValid() {
		in.Fail(field, "is required")
	} else if addr.IsUnspecified() || addr.Zone() != "" {
		in.Fail(field, "%s is not the address of a host", Quote(addr.String()))
	}
	return addr
}

// OptionalAddr is [Input.Addr] for an address that may be zero.
func (in *Input) OptionalAddr(field string, addr netip.Addr) netip.Addr {
	if !addr.IsValid() {
		return addr
	}
	return in.Addr(field, addr)
}

// Prefix masks a prefix. It refuses one such as 10.0.0.1/0, where masking would turn
// what looks like one host into the whole world.
func (in *Input) Prefix(field string, prefix netip.Prefix) netip.Prefix {
	if !prefix.IsValid() {
		in.Fail(field, "is not a valid prefix")
	} else if prefix.Bits() == 0 && prefix != prefix.Masked() {
		in.Fail(field, "%s covers every address; write %s if that is meant", prefix, prefix.Masked())
	}
	return prefix.Masked()
}

// Prefixes checks each prefix, and returns a new [netaddr.Set] that is never nil.
func (in *Input) Prefixes(field string, prefixes []netip.Prefix) []netip.Prefix {
	masked := make([]netip.Prefix, len(prefixes))
	for i, prefix := range prefixes {
		masked[i] = in.Prefix(Item(field, i), prefix)
	}
	return netaddr.Set(masked)
}
