package auth

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Endpoints are the URLs that the operator of a process has configured. They decide where a key
// is exchanged, because the key itself may have been written by someone else.
type Endpoints struct {
	// Token, if set, is used whatever the key names.
	Token string
	// APIs are the base URLs of the APIs.
	APIs []string
}

const stackitDomain = "stackit.cloud"

// errForeignTokenEndpoint does not quote the URL, which is a part of a Secret.
var errForeignTokenEndpoint = errors.New("names a tokenEndpoint that is neither an HTTPS URL under " + stackitDomain +
	" nor at the origin of a configured endpoint; to use another, set Endpoints.Token")

// tokenURL returns where to exchange a key that names the given endpoint. An empty result means
// the SDK's default.
func (e Endpoints) tokenURL(namedByKey string) (string, error) {
	if e.Token != "" || namedByKey == "" {
		return e.Token, nil
	}
	u, err := url.Parse(namedByKey)
	if err != nil || u.User != nil || !isASCII(u.Host) {
		return "", errForeignTokenEndpoint
	}
	if !isSTACKIT(u) && !slices.ContainsFunc(e.APIs, func(api string) bool { return hasOriginOf(u, api) }) {
		return "", errForeignTokenEndpoint
	}
	return namedByKey, nil
}

// isASCII must hold before hosts are compared. "stackİt" is "stackit" in lower case, but net/http
// would dial another domain.
func isASCII(host string) bool {
	return !strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII })
}

// stackitHost matches only plain host names. An IPv6 address with a zone can also end in the domain.
var stackitHost = regexp.MustCompile(`^([a-z0-9-]+\.)*` + regexp.QuoteMeta(stackitDomain) + `$`)

func isSTACKIT(u *url.URL) bool {
	return u.Scheme == "https" && stackitHost.MatchString(strings.ToLower(u.Hostname()))
}

func hasOriginOf(u *url.URL, endpoint string) bool {
	configured, err := url.Parse(endpoint)
	return err == nil && origin(configured) == origin(u)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}
