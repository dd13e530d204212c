package transport

import (
	"context"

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
)

func newReplyMemory() *replyMemory {
	return &replyMemory{reading: semaphore.NewWeighted(1), decoding: semaphore.NewWeighted(1)}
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
