package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/jsonlimit"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A reply is what is known of a response, successful or not.
type reply struct {
	status    int
	requestID string
	traceID   string
	received  int64
}

// exchange calls the RoundTripper directly, so it follows no redirect and the token goes nowhere but
// to the request's own URL.
func (p *Pipeline) exchange(ctx context.Context, req Request) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	limited, allowed := withAllowance(ctx, p.limits(ctx).Exchange)
	defer allowed.stop()
	limited, stop := withoutResend(limited, req)
	defer stop()
	body := newRequestBody(req.Body)
	httpReq, err := p.build(limited, req, body)
	if err != nil {
		return reply{}, &Error{Kinds: []error{sentinel.ErrInvalid}, Cause: err}
	}
	httpReq, broke := p.watch(httpReq)
	resp, err := p.options.Transport.RoundTrip(httpReq)
	if err != nil {
		broke()
		failure := exchangeError(ctx, limited, err)
		failure.mayHaveApplied = !body.withdraw() && !wasNotProcessed(err)
		return reply{}, failure
	}
	if resp.Body == nil { // http.Client tolerates such a RoundTripper too.
		resp.Body = http.NoBody
	}
	defer resp.Body.Close() //nolint:errcheck // The reply has been read.

	r := reply{status: resp.StatusCode, requestID: headerID(resp, "X-Request-Id"), traceID: headerID(resp, "X-Trace-Id")}
	var failure *Error
	if r.status/100 == 2 {
		r.received, failure = p.readSuccess(ctx, limited, allowed, req, resp)
	} else {
		// A body that is cut off is classified as any other that is not the API's own.
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
		r.received = int64(len(body))
		failure = classify(req, r.status, body)
	}
	if failure == nil {
		return r, nil
	}
	if limited.Err() != nil {
		broke()
	}
	failure.Status = r.status
	failure.RequestID = r.requestID
	failure.TraceID = r.traceID
	failure.RetryAfter = parseRetryAfter(resp.Header)
	failure.Message = req.redactReply(failure.Message)
	return r, failure
}

// plainID matches the IDs that are fit to be shown in a log or a status.
var plainID = regexp.MustCompile(`^[[:graph:]]{1,128}$`)

// headerID returns the value of a header that holds an ID, or "" if it holds something else.
func headerID(resp *http.Response, name string) string {
	return plainID.FindString(resp.Header.Get(name))
}

func (p *Pipeline) build(ctx context.Context, req Request, body *requestBody) (*http.Request, error) {
	httpReq, err := http.NewRequestWithContext(ctx, req.Method, req.URL, http.NoBody)
	if err != nil {
		return nil, err
	}
	if len(req.Body) > 0 {
		// GetBody stays nil. With it, net/http would send the request again after an HTTP/2 reset.
		httpReq.Body = io.NopCloser(body)
		httpReq.ContentLength = int64(len(req.Body))
	}
	httpReq.Header.Set("User-Agent", p.options.UserAgent)
	httpReq.Header.Set("Accept", "application/json")
	if req.Service == Token {
		httpReq.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	} else if len(req.Body) > 0 {
		httpReq.Header.Set("Content-Type", "application/json")
	}
	if req.token != "" {
		httpReq.Header.Set("Authorization", "Bearer "+req.token)
	}
	return httpReq, nil
}

// readSuccess reads and checks a 2xx reply, which a gateway can send as well. limited is
// ctx with the request's timeout.
func (p *Pipeline) readSuccess(ctx, limited context.Context, allowed *allowance, req Request, resp *http.Response) (received int64, failure *Error) {
	if resp.ContentLength > maxReceivedBytes {
		return 0, Unusable(errReceivedTooMuch)
	}
	defer allowed.releaseLocks()
	body, received, err := readBody(resp.Body, resp.ContentLength, req.Trim, func() error {
		patient, cancel := context.WithTimeoutCause(ctx, maxTimeoutsWaited*p.options.RequestTimeout, errNoReplyMemory)
		defer cancel()
		return allowed.take(patient, p.tenant.largeReply, p.gate.reading)
	})
	if err == nil && len(body) > costlyBodyBytes {
		err = allowed.take(ctx, p.gate.decoding)
	}
	if err != nil {
		return received, exchangeError(ctx, limited, err)
	}
	return received, decode(req, resp.StatusCode, body)
}

// decode gives the body of a 2xx reply to the request's Decode function.
func decode(req Request, status int, body []byte) *Error {
	if err := jsonlimit.Check(body); err != nil {
		return PastLimit(err)
	}
	var err error
	hasNoContent := status == http.StatusNoContent || status == http.StatusAccepted && isEmpty(body)
	if req.raw != nil && hasNoContent {
		return nil
	}
	if req.Decode != nil {
		err = req.Decode(body)
	} else if !hasNoContent {
		err = errors.New("the API answers this call without content")
	}
	if err == nil {
		return nil
	}
	if TooLarge(err) {
		return Unusable(errors.Unwrap(err))
	}
	failure := Unusable(fmt.Errorf("%w: %w", errForeignReply, err))
	// Only a JSON error is quoted. Whatever else fails to decode may be a token, or a server with its user data.
	if len(body) <= maxErrorBytes {
		parsed := parseErrorBody(req.Service, body)
		if parsed.format != plainText {
			failure.Message = parsed.reason
		}
	}
	return failure
}

func isEmpty(body []byte) bool {
	body = bytes.TrimSpace(body)
	return len(body) == 0 || string(body) == "{}"
}

// exchangeError returns the error for an exchange that did not complete.
func exchangeError(ctx, limited context.Context, err error) *Error {
	if ctx.Err() != nil {
		return &Error{Cause: ctx.Err(), mayHaveApplied: true}
	}
	if limited.Err() != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(limited)
	}
	failure := Unusable(err)
	op, ok := errors.AsType[*net.OpError](err)
	if ok {
		// The local port would make the text differ each time.
		withoutPort := *op
		withoutPort.Source = nil
		failure.Cause = &withoutPort
	}
	return failure
}

// parseRetryAfter reads both forms of the header: seconds, and a date. A date is by the
// sender's clock, which the reply's own Date tells.
func parseRetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, at.Sub(now))
}
