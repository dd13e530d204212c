package transport

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A Raw is a request that the library's user has written. Nothing is known of what it does, nor of
// which parts of its bodies are secret.
type Raw struct {
	// Method is in upper case, and is one of a few.
	Method string
	// Segments are those of the path below the base URL. They need no escaping.
	Segments []string
	Query    url.Values
	// Body is JSON, or empty.
	Body []byte
	// OnReply gets the JSON of the successful reply, unless that has no content.
	OnReply func(body []byte)
}

// ErrUnsafeToRepeat is the unknown outcome of a Raw, which no look-up can settle.
var ErrUnsafeToRepeat = fmt.Errorf("%w", sentinel.ErrOutcomeUnknown)

// SendRaw sends raw to a path below baseURL. It repeats a POST or a PATCH only if that has certainly
// not been carried out. If explain is not nil, it wraps each attempt.
func (p *Pipeline) SendRaw(
	ctx context.Context, rechecker kind.Rechecker, service Service, baseURL string, raw Raw, explain func(SendFunc) SendFunc,
) error {
	if explain == nil {
		explain = func(send SendFunc) SendFunc { return send }
	}
	req := raw.request(service, baseURL)
	namesNewResource := false
	for i, k := range req.Subjects {
		namesNewResource = namesNewResource || rechecker.Doubts(k, req.SubjectIDs[i])
	}

	var err error
	if isRepeatable(req.Method) {
		err = Rechecked(rechecker, explain(p.Do))(ctx, req)
	} else {
		err = p.Retry(ctx, func(try *Try) error {
			err := try.Rechecked(rechecker, explain(try.Send))(ctx, req)
			if !MayHaveApplied(err) {
				return err
			}
			try.Stop()
			return fmt.Errorf("%w: %w", ErrUnsafeToRepeat, err)
		})
	}
	switch {
	case errors.Is(err, ErrAlreadyAttached):
		return Reclassify(err, sentinel.ErrConflict)
	case errors.Is(err, errSomethingNotFound) && namesNewResource:
		return Reclassify(err, sentinel.ErrNotReady)
	}
	return err
}

func (raw Raw) request(service Service, baseURL string) Request {
	req := Request{
		Service: service,
		// A name is a metric's label, so it holds nothing of the path.
		Name:   "Do " + string(service) + " " + raw.Method,
		Method: raw.Method,
		URL:    strings.Join(append([]string{baseURL}, raw.Segments...), "/"),
		Body:   raw.Body,
		Decode: raw.decode,
		raw:    &raw,
	}
	query := raw.Query.Encode()
	if query != "" {
		req.URL += "?" + query
	}
	// In both APIs, a path is pairs of a collection and an ID, and perhaps one segment more.
	for i := len(raw.Segments)/2 - 1; i >= 0; i-- {
		k := kindAt(service, raw.Segments[2*i])
		if k != nil {
			req.Subjects = append(req.Subjects, k)
			req.SubjectIDs = append(req.SubjectIDs, raw.Segments[2*i+1])
		}
	}
	return req
}

func (raw Raw) hasSeveralIDs() bool { return len(raw.Segments)/2 > 1 }

// pathPattern returns the path without its IDs, such as "servers/*/reboot".
func (raw Raw) pathPattern() string {
	segments := slices.Clone(raw.Segments)
	for i := 1; i < len(segments); i += 2 {
		segments[i] = "*"
	}
	return strings.Join(segments, "/")
}

// kindAt returns the kind that a collection holds, or nil if the library does not know it.
func kindAt(service Service, collection string) *kind.Kind {
	for _, k := range kind.All() {
		if k.Path == collection && serviceOf(k) == service {
			return k
		}
	}
	return nil
}

// decode accepts any JSON object or array, except one that has the form of an error.
func (raw Raw) decode(body []byte) error {
	if !IsJSONDocument(body) {
		return errors.New("it is no JSON object or array")
	}
	var failure struct{ Error, Code, Msg, Message json.RawMessage }
	_ = json.Unmarshal(body, &failure) // An array has none of these.
	isFromGateway := bytes.HasPrefix(failure.Error, []byte(`"`)) && len(failure.Error) > len(`""`)
	if isFromGateway || failure.Code != nil && (failure.Msg != nil || failure.Message != nil) {
		return errors.New("it is an error with the status of a success")
	}
	raw.OnReply(body)
	return nil
}

// IsJSONDocument reports whether text is one JSON object or array.
func IsJSONDocument(text []byte) bool {
	return bytes.IndexAny(bytes.TrimSpace(text), "{[") == 0 && json.Valid(text)
}

// errSomethingNotFound is the absence of a resource in a Raw's path, whose kind is not known.
var errSomethingNotFound = sentinel.Narrow(sentinel.ErrNotFound, "not found")

// sentinelOfUnnamed404 decides about a 404 that names none of the request's Subjects, nor the project.
// missing is what [missingThing] makes of the message, which is in lower case.
func (raw Raw) sentinelOfUnnamed404(req Request, missing error, message string) error {
	count := len(raw.Segments)
	if count < 2 && missing == nil && raw.Method == http.MethodGet {
		return sentinel.ErrProjectUnavailable
	}
	// After an ID there may be a route that the API does not have.
	if count == 0 || count%2 == 1 {
		return sentinel.ErrMissingReference
	}
	noun := strings.TrimSuffix(joiners.Replace(raw.Segments[count-2]), "s")
	// The ID in "volume-attachments" is the volume's.
	noun = strings.TrimSuffix(noun, "attachment")
	isAboutPath := errors.Is(missing, nouns[noun])
	if missing == nil {
		// A body may refer to something of a kind that the library has no noun for.
		isAboutPath = len(raw.Body) == 0 || strings.Contains(message, noun)
	}
	switch {
	case !isAboutPath:
		return sentinel.ErrMissingReference
	case count == 2 && len(req.Subjects) == 1:
		return req.Subjects[0].NotFound
	}
	return errSomethingNotFound
}
