package transport

import (
	"context"
	"errors"
	"time"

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
	// maxTimeoutsWaited is for how many times the request's timeout a reply waits to be read on.
	maxTimeoutsWaited = 4
)

var errNoReplyMemory = errors.New("the reply has waited too long for other large replies")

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

// takeInTurn waits for each lock in order, for at most maxWait in all.
func (c *memoryClaim) takeInTurn(ctx context.Context, maxWait time.Duration, locks ...*semaphore.Weighted) error {
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, errNoReplyMemory)
	defer cancel()
	for _, lock := range locks {
		if err := c.take(ctx, lock); err != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (c *memoryClaim) release() {
	for _, lock := range c.held {
		lock.Release(1)
	}
}
