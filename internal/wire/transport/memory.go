package transport

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"
)

// replyMemory bounds the memory that the replies of a Gate take together, to little more than the
// largest one takes alone. Reading waits for the network and decoding does not, so they have a
// lock each: a reply that trickles in holds up only the other large ones.
type replyMemory struct {
	// reading is held from when a reply grows beyond largeBodyBytes until it has been decoded.
	reading *semaphore.Weighted
	// decoding is held while a reply of more than costlyBodyBytes is decoded, which can take
	// thirty times its size.
	decoding *semaphore.Weighted
}

const (
	largeBodyBytes  = 4 << 20
	costlyBodyBytes = 256 << 10
	hugeBodyBytes   = 12 << 20
)

func newReplyMemory() *replyMemory {
	return &replyMemory{reading: semaphore.NewWeighted(1), decoding: semaphore.NewWeighted(1)}
}

// collectBeforeDecoding runs the garbage collector before a huge reply, such as a list of 15,000
// servers. The collector lets the heap grow to twice what it last found in use, which during the
// previous such reply was hundreds of megabytes. Decoding would cause a collection anyway.
func collectBeforeDecoding(size int) {
	if size > hugeBodyBytes {
		runtime.GC()
	}
}

// A memoryClaim is the part of a replyMemory that one reply holds.
type memoryClaim struct {
	timeout *timeout
	held    []*semaphore.Weighted
}

// take waits for a lock, with the request's timeout paused.
func (c *memoryClaim) take(ctx context.Context, lock *semaphore.Weighted) error {
	resume := c.timeout.pause()
	defer resume()
	if err := lock.Acquire(ctx, 1); err != nil {
		return err
	}
	c.held = append(c.held, lock)
	return nil
}

func (c *memoryClaim) release() {
	for _, lock := range c.held {
		lock.Release(1)
	}
}
