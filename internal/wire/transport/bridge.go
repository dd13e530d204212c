package transport

import (
	"bytes"
	"errors"
	"io"
	"net/http"
)

// A Bridge is an http.RoundTripper for SDK code. It receives the method, URL
// and body of each request, and returns the body of the successful reply.
type Bridge func(Request) (body []byte, err error)

// RoundTrip implements http.RoundTripper.
func (b Bridge) RoundTrip(r *http.Request) (*http.Response, error) {
	req := Request{Method: r.Method, URL: r.URL.String()}
	if r.Body != nil {
		content, readErr := io.ReadAll(r.Body)
		if err := errors.Join(readErr, r.Body.Close()); err != nil {
			return nil, err
		}
		req.Body = content
	}
	body, err := b(req)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(body)),
		Request:    r,
	}, nil
}
