// Package jitter draws the random part of a pause, from a seed where a run must repeat exactly.
package jitter

import (
	"math/rand/v2"
	"sync"
	"time"
)

// A Source draws durations. A nil one is unseeded. It is safe for concurrent use.
type Source struct {
	mu     sync.Mutex
	random *rand.Rand
}

// Seeded returns a Source that draws the same durations for the same seed and stream.
func Seeded(seed, stream uint64) *Source {
	return &Source{random: rand.New(rand.NewPCG(seed, stream))}
}

// Below returns a duration from zero up to limit, which must be positive.
func (s *Source) Below(limit time.Duration) time.Duration {
	if s == nil {
		return rand.N(limit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Duration(s.random.Int64N(int64(limit)))
}

// SetOnConfig sets the source of a *stackit.Config. That field is not exported, so package stackit
// installs this function for package faketest to call.
var SetOnConfig func(config any, s *Source)
