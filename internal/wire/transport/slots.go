package transport

import (
	"container/list"
	"context"
	"sync"
)

// A slotPool bounds the requests in flight. Any request may hang, so the last few slots are kept from
// a tenant that already holds some, and from an API or a lane that holds half. It is safe for concurrent use.
type slotPool struct {
	size int

	mu   sync.Mutex
	used int
	// held counts the slots of each slotKey, *tenant, Service and lane. It has no zeros.
	held map[any]int
	// queues has no empty list. Each holds *slotWaiter, oldest first.
	queues   map[slotKey]*list.List
	arrivals int
}

// A slotKey says whom a slot is counted against.
type slotKey struct {
	tenant *tenant
	lane
}

type slotWaiter struct {
	key     slotKey
	arrival int
	// granted is closed once the waiter holds a slot.
	granted chan struct{}
}

// These many of every 32 slots are kept from a request for what its tenant, API or lane holds. They add
// up. The tenant's part exceeds the other two together, so that a tenant which hangs in several lanes
// still leaves a slot to other tenants in each.
const (
	keptFromTenant  = 3
	keptFromService = 1
	keptFromLane    = 1
)

func newSlotPool(size int) *slotPool {
	return &slotPool{size: size, held: map[any]int{}, queues: map[slotKey]*list.List{}}
}

func (p *slotPool) tryTake(key slotKey) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.hasRoomFor(key) {
		return false
	}
	p.count(key, 1)
	return true
}

func (p *slotPool) take(ctx context.Context, key slotKey) error {
	p.mu.Lock()
	p.arrivals++
	w := &slotWaiter{key: key, arrival: p.arrivals, granted: make(chan struct{})}
	if key.tenant.isOwedSlot.Swap(false) {
		w.arrival = 0
	}
	if p.queues[key] == nil {
		p.queues[key] = list.New()
	}
	place := p.queues[key].PushBack(w)
	p.grant()
	p.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-w.granted:
		p.count(key, -1)
		p.grant()
	default:
		p.dequeue(key, place)
	}
	return ctx.Err()
}

func (p *slotPool) release(key slotKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count(key, -1)
	p.grant()
}

func (p *slotPool) hasRoomFor(key slotKey) bool {
	kept := 0
	if 2*p.held[key.service] >= p.size {
		kept += keptFromService
	}
	if 2*p.held[key.lane] >= p.size {
		kept += keptFromLane
	}
	return p.size-p.used > kept*p.size/32+p.keptForOtherTenants(key)
}

// keptForOtherTenants is zero for the first request in a lane of a tenant that holds few slots. It
// rounds up, but two slots are too few to keep one.
func (p *slotPool) keptForOtherTenants(key slotKey) int {
	holdsFew := 8*p.held[key.tenant] < p.size
	if p.size <= 2 || holdsFew && p.held[key] == 0 {
		return 0
	}
	return (keptFromTenant*p.size + 31) / 32
}

func (p *slotPool) count(key slotKey, n int) {
	p.used += n
	for _, holder := range []any{key, key.tenant, key.service, key.lane} {
		p.held[holder] += n
		if p.held[holder] == 0 {
			delete(p.held, holder)
		}
	}
}

// grant hands out slots until there is room for no waiter.
func (p *slotPool) grant() {
	for w := p.next(); w != nil; w = p.next() {
		p.dequeue(w.key, p.queues[w.key].Front())
		p.count(w.key, 1)
		close(w.granted)
	}
}

// next returns the waiter to serve, or nil: the oldest of the tenants that hold the fewest slots.
func (p *slotPool) next() *slotWaiter {
	var best *slotWaiter
	for key, queue := range p.queues {
		w := queue.Front().Value.(*slotWaiter)
		if p.hasRoomFor(key) && (best == nil || p.precedes(w, best)) {
			best = w
		}
	}
	return best
}

func (p *slotPool) precedes(a, b *slotWaiter) bool {
	if p.held[a.key.tenant] != p.held[b.key.tenant] {
		return p.held[a.key.tenant] < p.held[b.key.tenant]
	}
	return a.arrival < b.arrival
}

func (p *slotPool) dequeue(key slotKey, place *list.Element) {
	p.queues[key].Remove(place)
	if p.queues[key].Len() == 0 {
		delete(p.queues, key)
	}
}
