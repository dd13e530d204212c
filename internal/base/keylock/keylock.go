// Package keylock provides a lock for each key, fit to be held across requests.
package keylock

import (
	"context"
	"sync"
)

// A Map holds the locks that are held or awaited. The zero Map is ready.
type Map[K comparable] struct {
	mu    sync.Mutex
	locks map[K]*lock
}

// A lock is a channel and not a mutex. Waiting for a mutex cannot be cancelled, and it stops the virtual
// time of tests.
type lock struct {
	held  chan struct{}
	users int
}

// Lock waits for the key's lock, or returns the context's error.
func (m *Map[K]) Lock(ctx context.Context, key K) (unlock func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := m.enter(key)
	select {
	case l.held <- struct{}{}:
		return func() {
			<-l.held
			m.leave(key, l)
		}, nil
	case <-ctx.Done():
		m.leave(key, l)
		return nil, ctx.Err()
	}
}

func (m *Map[K]) enter(key K) *lock {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.locks[key]
	if l == nil {
		if m.locks == nil {
			m.locks = map[K]*lock{}
		}
		l = &lock{held: make(chan struct{}, 1)}
		m.locks[key] = l
	}
	l.users++
	return l
}

func (m *Map[K]) leave(key K, l *lock) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l.users--
	if l.users == 0 {
		delete(m.locks, key)
	}
}
