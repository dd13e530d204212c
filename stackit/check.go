package stackit

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/stackit-machinery/machinery/internal/pasted"
)

// A check collects what is wrong with a caller's input, so that one error names
// every offending field. Its methods return the value in the form to send.
type check struct{ problems []string }

func (k *check) add(field, format string, args ...any) {
	k.problems = append(k.problems, field+": "+fmt.Sprintf(format, args...))
}

func (k *check) err() error {
	if len(k.problems) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalid, strings.Join(k.problems, "; "))
}

// validate turns the results of a spec's checked into the result of its Validate.
func validate[Spec any](_ Spec, err error) error { return newError("Validate", "", err) }

// maxShown is the longest text of a caller's that an error repeats. Longer text
// is no name, and may be a secret in the wrong field.
const maxShown = 127

func quote(text string) string {
	if len(text) > maxShown {
		return fmt.Sprintf("a text of %d bytes", len(text))
	}
	return strconv.Quote(text)
}

func item(field string, i int) string { return field + "[" + strconv.Itoa(i) + "]" }

func notNegative[T ~int | ~int64](k *check, field string, value T) {
	if value < 0 {
		k.add(field, "must not be negative")
	}
}

func orDefault[T ~int | ~int64](k *check, field string, value, fallback T) T {
	notNegative(k, field, value)
	return cmp.Or(value, fallback)
}

func cleanID(id string) string { return strings.ToLower(pasted.Clean(id)) }

// isUUID reports whether id is a UUID in its usual form of 36 characters.
func isUUID(id string) bool { return len(id) == 36 && uuid.Validate(id) == nil }

func (k *check) id(field, id string) string {
	cleaned := cleanID(id)
	if id == "" {
		k.add(field, "is required")
	} else if !isUUID(cleaned) {
		k.add(field, "%s is not a UUID", quote(id))
	}
	return cleaned
}

func (k *check) optionalID(field, id string) string {
	if id == "" {
		return ""
	}
	return k.id(field, id)
}

// ids keeps the order and drops repeats.
func (k *check) ids(field string, ids []string) (cleaned []string) {
	for i, id := range ids {
		if id = k.id(item(field, i), id); !slices.Contains(cleaned, id) {
			cleaned = append(cleaned, id)
		}
	}
	return cleaned
}

// A nameRule is one of the API's rules for a name.
type nameRule struct {
	pattern *regexp.Regexp
	max     int
	allows  string
}

var (
	hostName = nameRule{
		regexp.MustCompile(`^[A-Za-z0-9]+(?:(?:\.|-+)[A-Za-z0-9]+)*$`), 63,
		"letters and digits, joined by hyphens or a dot",
	}
	resourceName = nameRule{
		regexp.MustCompile(`^[A-Za-z0-9]+(?:[ /._-]+[A-Za-z0-9]+)*$`), 127,
		`letters and digits, joined by spaces or any of "/._-"`,
	}
	keypairName = nameRule{
		regexp.MustCompile(`^[A-Za-z0-9@._-]+$`), 127,
		`letters, digits or any of "@._-"`,
	}
	balancerName = nameRule{
		regexp.MustCompile(`^[a-z0-9]+(?:-+[a-z0-9]+)*$`), 63,
		"lower-case letters and digits, joined by hyphens",
	}
	targetNameRule = nameRule{
		regexp.MustCompile(`^[A-Za-z0-9]+(?:-+[A-Za-z0-9]+)*$`), 63,
		"letters and digits, joined by hyphens",
	}
)

func (r nameRule) accepts(name string) bool { return len(name) <= r.max && r.pattern.MatchString(name) }

func (k *check) name(field, name string, rule nameRule) {
	if name == "" {
		k.add(field, "is required")
	}
	k.optionalName(field, name, rule)
}

func (k *check) optionalName(field, name string, rule nameRule) {
	if name != "" && !rule.accepts(name) {
		k.add(field, "%s must be at most %d characters: %s", quote(name), rule.max, rule.allows)
	}
}

// maxDescription is the API's limit for a description.
const maxDescription = 255

func (k *check) description(field, text string) {
	if len([]rune(text)) > maxDescription {
		k.add(field, "is longer than %d characters", maxDescription)
	}
}

func (k *check) zone(field, zone string) string {
	zone = strings.ToLower(pasted.Clean(zone))
	if usualRegionName.MatchString(zone) {
		k.add(field, "%q is a region; a zone is such as %q", zone, zone+"-1")
	}
	k.optionalName(field, zone, resourceName)
	return zone
}

// addr accepts an address that a host can have.
func (k *check) addr(field string, addr netip.Addr) netip.Addr {
	if addr = addr.Unmap(); !addr.IsValid() {
		k.add(field, "is required")
	} else if addr.IsUnspecified() || addr.Zone() != "" {
		k.add(field, "%s is not the address of a host", quote(addr.String()))
	}
	return addr
}

func (k *check) optionalAddr(field string, addr netip.Addr) netip.Addr {
	if !addr.IsValid() {
		return addr
	}
	return k.addr(field, addr)
}

// prefix masks a prefix, unless that would turn one host into the whole world.
func (k *check) prefix(field string, prefix netip.Prefix) netip.Prefix {
	if !prefix.IsValid() {
		k.add(field, "is not a valid prefix")
	} else if prefix.Bits() == 0 && prefix != prefix.Masked() {
		k.add(field, "%s covers every address; write %s if that is meant", prefix, prefix.Masked())
	}
	return prefix.Masked()
}

// prefixes returns a set in the order of [sortPrefixes].
func (k *check) prefixes(field string, prefixes []netip.Prefix) []netip.Prefix {
	masked := make([]netip.Prefix, len(prefixes))
	for i, prefix := range prefixes {
		masked[i] = k.prefix(item(field, i), prefix)
	}
	return sortPrefixes(masked)
}
