package transport

import (
	"bytes"
	"errors"
	"net"
	"regexp"
	"strings"
	"sync"
)

// This file holds the proofs that a request which got no reply was not carried out. Without
// one, its outcome is unknown.

// A requestBody knows whether the transport has begun to send it.
type requestBody struct {
	mu          sync.Mutex
	unread      *bytes.Reader
	isWithdrawn bool
}

func newRequestBody(content []byte) *requestBody {
	return &requestBody{unread: bytes.NewReader(content)}
}

var errWithdrawn = errors.New("the request has been withdrawn")

// Read implements io.Reader.
func (b *requestBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isWithdrawn {
		return 0, errWithdrawn
	}
	return b.unread.Read(p)
}

// withdraw reports whether the request has a body of which nothing was sent, as after a failed
// TLS handshake. It makes that final, because a transport may go on reading after it has returned.
func (b *requestBody) withdraw() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := b.unread.Size()
	b.isWithdrawn = size > 0 && int64(b.unread.Len()) == size
	return b.isWithdrawn
}

// notProcessedText is how net/http reports an HTTP/2 server's promise that it has not processed a
// request (RFC 9113, section 8.7). It has no error values for that. The whole text must match,
// because other errors quote the peer.
var notProcessedText = regexp.MustCompile(`^(` +
	`stream error: stream ID \d+; REFUSED_STREAM(; received from peer)?` +
	// net/http gives these two only to a stream that comes after the GOAWAY's last one.
	`|http2: Transport received Server's graceful shutdown GOAWAY` +
	`|http2: Transport received GOAWAY from server ErrCode:[\w ]+` +
	`)$`)

// net/http puts these around the text if it would have sent the request again, but for its body.
const (
	cannotRetryPrefix = "http2: Transport: cannot retry err ["
	cannotRetrySuffix = "] after Request.Body was written; define Request.GetBody to avoid this error"
)

// wasNotProcessed reports whether a transport's error proves that no server has acted on the request.
func wasNotProcessed(err error) bool {
	op, isNetworkError := errors.AsType[*net.OpError](err)
	if isNetworkError && op.Op == "dial" {
		return true
	}
	// A program's own transport may have wrapped the error.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	text := strings.TrimPrefix(err.Error(), cannotRetryPrefix)
	text = strings.TrimSuffix(text, cannotRetrySuffix)
	return notProcessedText.MatchString(text)
}
