package transport

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// A slotPool bounds the requests in flight. The load balancer API can take only half of
// the slots, so that machines can be replaced while it is slow.
type slotPool struct{ all, balancer *semaphore.Weighted }

func newSlotPool(size int) slotPool {
	return slotPool{semaphore.NewWeighted(int64(size)), semaphore.NewWeighted(int64(max(1, size/2)))}
}

// slots are the semaphores that one request must hold, in order.
type slots []*semaphore.Weighted

func (p slotPool) of(service Service) slots {
	if service == LoadBalancer {
		return slots{p.balancer, p.all}
	}
	return slots{p.all}
}

func (s slots) acquire(ctx context.Context) error {
	for i, sem := range s {
		if err := sem.Acquire(ctx, 1); err != nil {
			s[:i].release()
			return err
		}
	}
	return nil
}

func (s slots) tryAcquire() bool {
	for i, sem := range s {
		if !sem.TryAcquire(1) {
			s[:i].release()
			return false
		}
	}
	return true
}

func (s slots) release() {
	for _, sem := range s {
		sem.Release(1)
	}
}
