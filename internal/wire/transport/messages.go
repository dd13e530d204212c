package transport

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// This file holds all matching on the text of the API's messages.

var (
	// ErrAlreadyAttached is the API's refusal to add a security group to a server, of whose NICs
	// at least one has it.
	ErrAlreadyAttached = errors.New("already attached")
	// ErrNotEnabled is a service that the project does not use. It also matches
	// ErrProjectUnavailable.
	ErrNotEnabled = fmt.Errorf("%w", sentinel.ErrProjectUnavailable)
)

// quotaText matches, in lower case, what STACKIT and the OpenStack behind it say
// when a quota is used up. It does not match OpenStack's RequestLimitExceeded,
// which is a rate limit.
var quotaText = regexp.MustCompile(strings.Join([]string{
	`quotas?:?( \S+){0,4}[ _]exceeded`,
	`exceed(ed|s)( [\w']+){0,3} quota`,
	`exceedsavailablequota`,
	`quota has been met`,
	`(volume|snapshot|backup|instance|server|port|ip|network|group|rule|keypair)limitexceeded`,
	`maximum number of (ports|volumes)[\w ()]* exceeded`,
	`maximum number of (load balancing servers|credentials)`,
	`maximum allowed number of disk devices`,
}, "|"))

// phrases lists the other messages that mean something else than their status.
// The first match counts.
var phrases = []struct {
	text   string // in lower case
	status int    // 0 for any
	method string // empty for any
	means  error
}{
	{text: "no valid host", means: sentinel.ErrNoCapacity},
	{text: "no more ip addresses available", means: sentinel.ErrNoCapacity},
	{text: "invalid_grant", means: sentinel.ErrUnauthenticated},
	{text: "service not enabled", status: http.StatusForbidden, means: ErrNotEnabled},
	{text: "as device id on any ports", status: http.StatusNotFound, means: sentinel.ErrNotReady},
	{text: "is not reachable from subnet", status: http.StatusNotFound, means: sentinel.ErrInvalid},
	{text: "duplicate items in the list", status: http.StatusBadRequest, method: http.MethodPut, means: ErrAlreadyAttached},
	{text: "duplicate items in the list", status: http.StatusConflict, method: http.MethodPut, means: ErrAlreadyAttached},
	{text: "not found", status: http.StatusBadRequest, method: http.MethodPost, means: sentinel.ErrMissingReference},
	{text: "volume status must be", status: http.StatusBadRequest, method: http.MethodDelete, means: sentinel.ErrInUse},
	{text: "in use", status: http.StatusConflict, means: sentinel.ErrInUse},
}

// nouns maps each word by which a 404 can name what is missing to its sentinel.
var nouns = func() map[string]error {
	nouns := map[string]error{
		"project":       sentinel.ErrProjectUnavailable,
		"region":        sentinel.ErrProjectUnavailable,
		"route":         sentinel.ErrUnavailable,
		"path":          sentinel.ErrUnavailable,
		"page":          sentinel.ErrUnavailable,
		"machinetype":   sentinel.ErrMissingReference,
		"flavor":        sentinel.ErrMissingReference,
		"affinitygroup": sentinel.ErrMissingReference,
	}
	for _, k := range kind.All() {
		for _, noun := range k.Nouns {
			nouns[noun] = k.NotFound
		}
	}
	return nouns
}()

// missingThing returns the sentinel for what a lower-case 404 message names as
// missing, or nil if it names nothing that is known. That is its first noun, apart
// from nouns that say where the search was made.
func missingThing(message string) error {
	words := strings.FieldsFunc(joiners.Replace(message), func(r rune) bool { return strings.ContainsRune(" :,.", r) })
	for i := range words {
		if i > 0 && slices.Contains([]string{"in", "within", "for", "of"}, words[i-1]) {
			continue
		}
		// The longest noun counts, as "load balancer credential" begins with another.
		for end := min(len(words), i+maxNounWords); end > i; end-- {
			missing := nouns[strings.Join(words[i:end], "")]
			if missing != nil {
				return missing
			}
		}
	}
	return nil
}

const maxNounWords = 3

var joiners = strings.NewReplacer("-", "", "_", "", " the given ", " ", " the ", " ", " this ", " ", " your ", " ")

func sentinelOfMessage(req Request, status int, message string) error {
	message = strings.ToLower(message)
	if quotaText.MatchString(message) {
		return sentinel.ErrQuotaExceeded
	}
	for _, p := range phrases {
		if (p.status == 0 || p.status == status) && (p.method == "" || p.method == req.Method) &&
			strings.Contains(message, p.text) {
			return p.means
		}
	}
	return nil
}

// Failure returns the error for a resource that the cloud has given up on. It
// matches failed, and ErrQuotaExceeded or ErrNoCapacity if the cloud's message says so.
func Failure(failed error, message string, secrets ...string) *Error {
	e := &Error{Kinds: []error{failed}, Message: redact(message, secrets...)}
	cause := sentinelOfMessage(Request{}, 0, message)
	if errors.Is(cause, sentinel.ErrResourceExhausted) {
		e.Kinds = append(e.Kinds, cause)
	}
	return e
}
