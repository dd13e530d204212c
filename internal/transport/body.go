package transport

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

const (
	// maxReplyBytes bounds a reply, user data aside. A list of 10,000 servers
	// with their NICs is about 10 MiB.
	maxReplyBytes = 64 << 20
	// maxReceivedBytes bounds a reply with its user data: 10,000 servers with
	// 64 KiB each fit.
	maxReceivedBytes = 1 << 30
	// maxValues bounds what a reply decodes into, which for a list of empty
	// objects is a hundred times its size. A server has about 40 values.
	maxValues = 2_000_000
	// maxErrorBytes is what is read of an error reply.
	maxErrorBytes = 64 << 10

	// A value is dropped as user data if its length lies between these. Label
	// and metadata values, which could have the same key, are shorter.
	minUserDataBytes = 256
	maxUserDataBytes = 1 << 20
)

var errTooLarge = fmt.Errorf("the reply is larger than %d MiB or %d values", maxReplyBytes>>20, maxValues)

// readBody reads a reply of bounded size. It drops servers' user data as it
// arrives: the client never uses it, and it is nearly all of a detailed list.
// The stated length is negative if unknown, and only saves growing the buffer.
func readBody(r io.Reader, stated int64) (body []byte, received int64, err error) {
	body = make([]byte, 0, min(max(stated+1, 512), 4<<20))
	scanned := 0
	for {
		if len(body) == cap(body) {
			body = slices.Grow(body, min(len(body), maxReplyBytes+1-len(body)))
		}
		n, err := r.Read(body[len(body):cap(body)])
		received += int64(n)
		body, scanned = dropUserData(body[:len(body)+n], scanned)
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

var userDataKey = []byte(`"userData":`)

// dropUserData empties the complete user data values in body[from:], in place.
// It returns the shortened body and where to go on once more has arrived.
func dropUserData(body []byte, from int) (rest []byte, resume int) {
	kept, unread := body[:from], body[from:]
	for {
		i := bytes.Index(unread, userDataKey)
		if i < 0 {
			// The end may be the start of a key.
			return append(kept, unread...), len(kept) + max(0, len(unread)-len(userDataKey))
		}
		after := unread[i+len(userDataKey):]
		value, isString := bytes.CutPrefix(bytes.TrimLeft(after, " "), []byte(`"`))
		end := bytes.IndexByte(value, '"')
		if (len(value) == 0 || isString && end < 0) && len(after) <= maxUserDataBytes {
			return append(kept, unread...), len(kept) + i
		}
		kept = append(kept, unread[:len(unread)-len(value)]...)
		unread = value
		if isString && end >= minUserDataBytes && value[end-1] != '\\' {
			unread = value[end:]
		}
	}
}
