package pacer

import (
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/jitter"
	"github.com/stackit-machinery/machinery/internal/base/speed"
)

// A Yield is the pause that follows each refusal. It is for a limit that other processes use up, which
// no rate of this one can mend. It begins as one gap of the [Pacer], and grows only while more than about
// one request in seven is refused. A process that is alone stays below that, and so hardly pauses.
//
// It is safe for concurrent use.
type Yield struct {
	// Jitter, if set before the first use, spreads the pauses.
	Jitter *jitter.Source
	speed  speed.Factor

	mu        sync.Mutex
	length    time.Duration
	refusedAt time.Time
	resumeAt  time.Time
	// contendedAt is when a request was last served although the pause was long.
	contendedAt time.Time
}

// NewYield returns a Yield that does not pause yet.
func NewYield(f speed.Factor) *Yield { return &Yield{speed: f} }

const (
	pauseGrowth = 4
	pauseDecay  = 0.8
	// minPause is where the decay ends.
	minPause = 10 * time.Millisecond
	// LongPause is the longest gap of the Pacer.
	LongPause = time.Duration(float64(time.Second) / minRate)
	maxPause  = time.Minute
	// maxOutagePause applies while nothing is served at all. That may be an outage, whose end must
	// be noticed within 30 s.
	maxOutagePause = 16 * time.Second
	// contentionMemory is how long a served request shows that the refusals are no outage.
	contentionMemory = 3 * time.Minute
)

// A Pause is the present state of a Yield.
type Pause struct {
	// Length is the last pause without its jitter, less its decay. Left is what remains of it.
	Length, Left time.Duration
	// IsLong is whether others, and not this process, must be using up the limit.
	IsLong bool
}

// Pause returns the present state.
func (y *Yield) Pause() Pause {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.forgetIfOld()
	return Pause{Length: y.speed.Real(y.length), Left: max(0, time.Until(y.resumeAt)), IsLong: y.length > LongPause}
}

// Refused begins a longer pause. It takes the [Pacer.Gap].
func (y *Yield) Refused(gap time.Duration) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.forgetIfOld()
	limit := maxOutagePause
	if time.Since(y.contendedAt) < y.speed.Real(contentionMemory) {
		limit = maxPause
	}
	y.length = min(max(gap, pauseGrowth*y.length), limit)
	y.refusedAt = time.Now()
	if y.length > gap {
		jittered := y.length/2 + y.Jitter.Below(y.length)
		y.resumeAt = time.Now().Add(y.speed.Real(jittered))
	}
}

// Served shortens the next pause.
func (y *Yield) Served() {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.length > LongPause {
		y.contendedAt = time.Now()
	}
	y.length = time.Duration(pauseDecay * float64(y.length))
	if y.length < minPause {
		y.length = 0
	}
}

func (y *Yield) forgetIfOld() {
	if time.Since(y.refusedAt) >= y.speed.Real(Memory) {
		y.length = 0
	}
}
