package main

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/jsonlimit"
)

const (
	maxBodyBytes = 4 << 20
	// largeBodyBytes is more than a server with the most user data takes.
	largeBodyBytes = 128 << 10
)

// limitBodies refuses a body that is too large or would decode into too much. It serves only
// one request with a large body at a time, so that concurrent ones cost little more than one.
func limitBodies(next http.Handler) http.Handler {
	largeBody := make(chan struct{}, 1)
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		_, err := body.ReadFrom(io.LimitReader(r.Body, largeBodyBytes+1))
		if err == nil && body.Len() > largeBodyBytes {
			select {
			case largeBody <- struct{}{}:
				defer func() { <-largeBody }()
			case <-r.Context().Done():
				return
			}
			// The wait was not the sender's fault. This fails only where there is no deadline.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
			_, err = body.ReadFrom(r.Body)
		}
		if err == nil {
			err = jsonlimit.Check(body.Bytes())
		}
		if err != nil {
			http.Error(w, "the request is past a limit: "+err.Error(), http.StatusRequestEntityTooLarge)
			return
		}
		r.Body = io.NopCloser(&body)
		next.ServeHTTP(w, r)
	}), maxBodyBytes)
}
