package stackit

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

var requestMethods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// checked returns the request as it is sent. An invalid method is left empty, and an invalid path nil.
func (r Request) checked(in *check.Input) transport.Raw {
	raw := transport.Raw{Segments: checkPath(in, r.Base, r.Path), Query: r.Query, Body: checkBody(in, r.Body)}
	method := cmp.Or(strings.ToUpper(r.Method), http.MethodGet)
	if slices.Contains(requestMethods, method) {
		raw.Method = method
	} else {
		in.Fail("Method", "%s is none of %s", check.Quote(r.Method), strings.Join(requestMethods, ", "))
	}
	if method == http.MethodGet && len(raw.Body) > 0 {
		in.Fail("Body", "cannot be sent with a GET")
	}
	if !slices.Contains([]RequestBase{BaseIaaS, BaseLoadBalancer, BaseProject}, r.Base) {
		in.Fail("Base", "%d is not a RequestBase", r.Base)
	}
	return raw
}

// plainSegment matches what every server and gateway takes for one segment. It has no escapes, since
// each of them may decode a path once more.
var plainSegment = regexp.MustCompile(`^[A-Za-z0-9._~@:+-]+$`)

func isStraySegment(segment string) bool {
	return !plainSegment.MatchString(segment) || strings.Trim(segment, ".") == ""
}

// checkPath returns a path's segments. Its messages do not quote the path, which may hold a query.
func checkPath(in *check.Input, base RequestBase, path string) []string {
	path = strings.TrimPrefix(path, "/")
	segments := strings.Split(path, "/")
	switch {
	case path == "" && base == BaseProject:
		return []string{}
	case path == "":
		in.Fail("Path", "is required")
	case strings.Contains(path, "?"):
		in.Fail("Path", "holds a query, which belongs in Query")
	case slices.ContainsFunc(segments, isStraySegment):
		in.Fail("Path", `must be segments of letters, digits and "-._~@:+", none of them empty or only dots`)
	case segments[0] == "v2":
		in.Fail("Path", `starts from Base, as in "/backups", and not from the API's root`)
	case base == BaseProject && strings.EqualFold(segments[0], "regions"):
		in.Fail("Path", "cannot name a region; BaseIaaS is the Client's own")
	default:
		return segments
	}
	return nil
}

// checkBody returns a body's JSON. It does not pass on the encoder's error, which may quote a value.
func checkBody(in *check.Input, body any) []byte {
	var text []byte
	var err error
	switch body := body.(type) {
	case []byte:
		text = body
	case io.Reader:
		// Most readers would be encoded as an empty object.
		in.Fail("Body", "is a reader; give its bytes")
		return nil
	default:
		text, err = json.Marshal(body)
	}
	unsupported, isUnsupported := errors.AsType[*json.UnsupportedTypeError](err)
	switch {
	case isUnsupported:
		in.Fail("Body", "holds a %s, which cannot be encoded as JSON", unsupported.Type)
	case err != nil:
		in.Fail("Body", "holds a value that cannot be encoded as JSON")
	case len(text) == 0 || string(text) == "null":
	case !transport.IsJSONDocument(text):
		in.Fail("Body", "is no JSON object or array; give JSON text as a []byte")
	default:
		return text
	}
	return nil
}
