package transport

import (
	"bytes"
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
	// maxValues limits what a reply decodes into, which for a list of empty objects
	// is a hundred times its size. A server has about 40 values.
	maxValues = 2_000_000
	// maxErrorBytes is how much is read of an error reply.
	maxErrorBytes = 64 << 10
)

var errTooLarge = fmt.Errorf("the reply is larger than %d MiB or %d values", maxReplyBytes>>20, maxValues)

// A Trimmer removes, in place, what is not needed from body[from:], which is the
// part of a reply that it has not dealt with yet. It returns the shortened body, and
// the offset at which to go on once more has arrived.
type Trimmer func(body []byte, from int) (trimmed []byte, resume int)

// readBody reads a reply of limited size. trim may be nil. The stated length is
// negative if it is unknown, and only saves growing the buffer.
func readBody(r io.Reader, stated int64, trim Trimmer) (body []byte, received int64, err error) {
	body = make([]byte, 0, min(max(stated+1, 512), 4<<20))
	scanned := 0
	for {
		if len(body) == cap(body) {
			body = slices.Grow(body, min(len(body), maxReplyBytes+1-len(body)))
		}
		n, err := r.Read(body[len(body):cap(body)])
		received += int64(n)
		if body = body[:len(body)+n]; trim != nil {
			body, scanned = trim(body, scanned)
		}
		switch {
		case len(body) > maxReplyBytes || received > maxReceivedBytes:
			return nil, received, errTooLarge
		case err == io.EOF && bytes.Count(body, []byte(",")) > maxValues:
			return nil, received, errTooLarge
		case err == io.EOF:
			return body, received, nil
		case err != nil:
			return nil, received, err
		}
	}
}
