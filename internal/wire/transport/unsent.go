package transport

import (
	"bytes"
	"errors"
	"net"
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

// notProcessedTexts are how net/http reports the two ways in which an HTTP/2 server promises that
// it has not processed a request (RFC 9113, section 8.7). It has no error values for them.
var notProcessedTexts = []string{"received Server's graceful shutdown GOAWAY", "; REFUSED_STREAM"}

// wasNotProcessed reports whether a transport's error proves that no server has acted on the request.
func wasNotProcessed(err error) bool {
	op, isNetworkError := errors.AsType[*net.OpError](err)
	if isNetworkError && op.Op == "dial" {
		return true
	}
	for _, text := range notProcessedTexts {
		if strings.Contains(err.Error(), text) {
			return true
		}
	}
	return false
}
