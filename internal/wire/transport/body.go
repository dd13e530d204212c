package transport

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// maxReplyBytes limits a reply after trimming. A list of 10,000 servers with
	// their NICs is about 10 MiB.
	maxReplyBytes = 64 << 20
	// maxReceivedBytes limits a reply before trimming: 10,000 servers with 64 KiB of
	// user data each fit.
	maxReceivedBytes = 1 << 30
	// maxErrorBytes is how much is read of an error reply.
	maxErrorBytes = 64 << 10
)

var errTooLarge = errors.New("the reply is past a limit")

// PastLimit returns the error for a reply that is refused for the given limit. It is not retried.
func PastLimit(limit error) *Error { return Unusable(fmt.Errorf("%w: %w", errTooLarge, limit)) }

var (
	errKeptTooMuch     = fmt.Errorf("%w: larger than %d MiB", errTooLarge, maxReplyBytes>>20)
	errReceivedTooMuch = fmt.Errorf("%w: larger than %d MiB, or %d MiB with user data", errTooLarge, maxReplyBytes>>20, maxReceivedBytes>>20)
)

// A Trimmer removes, in place, what is not needed from body[from:], which is the
// part of a reply that it has not dealt with yet. It returns the shortened body, and
// the offset at which to go on once more has arrived.
type Trimmer func(body []byte, from int) (trimmed []byte, resume int)

// readBody reads a reply of limited size. trim may be nil. The stated length is
// negative if it is unknown, and only saves growing the buffer. beforeLarge is called
// once, before the body grows beyond largeBodyBytes.
func readBody(r io.Reader, stated int64, trim Trimmer, beforeLarge func() error) (body []byte, received int64, err error) {
	body = make([]byte, 0, min(max(stated+1, 512), largeBodyBytes))
	scanned := 0
	isLarge := false
	for {
		switch {
		case len(body) < cap(body):
		case len(body) < largeBodyBytes:
			// slices.Grow could round the size up, beyond largeBodyBytes.
			body = append(make([]byte, 0, min(2*len(body), largeBodyBytes)), body...)
		default:
			if !isLarge {
				isLarge = true
				if err := beforeLarge(); err != nil {
					return nil, received, err
				}
			}
			body = slices.Grow(body, min(len(body), maxReplyBytes+1-len(body)))
		}
		n, err := r.Read(body[len(body):cap(body)])
		received += int64(n)
		body = body[:len(body)+n]
		if trim != nil {
			body, scanned = trim(body, scanned)
		}
		switch {
		case len(body) > maxReplyBytes:
			return nil, received, errKeptTooMuch
		case received > maxReceivedBytes:
			return nil, received, errReceivedTooMuch
		case err == io.EOF:
			return body, received, nil
		case err != nil:
			return nil, received, err
		}
	}
}
