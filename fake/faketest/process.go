package faketest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/jitter"
	"github.com/stackit-machinery/machinery/stackit"
)

type startFunc func(context.Context, stackit.Config) (Step, error)

// The ends of a process after which the run goes on.
var (
	errCrashed  = errors.New("crashed")
	errReplaced = errors.New("replaced")
)

// processKey finds the process in the contexts that it hands out.
type processKey struct{}

// A process is one life of the controller, and its transport. Once it has ended, each of its
// goroutines freezes at its next point, until the run is over. An error instead would let the
// step go on, and store what a real crash loses.
type process struct {
	runner *runner
	// number counts the processes of the run, from zero.
	number int
	// stepCtx ends when the process is released.
	stepCtx context.Context //nolint:containedctx // It is the lifetime of the frozen goroutines.
	release context.CancelFunc
	// lateRequests counts those that were made after the release.
	lateRequests atomic.Int32
	// reads holds the last result of each [Read], by its name.
	reads sync.Map
	// stepHasPoints is whether the goroutine of a step has itself reached a point.
	stepHasPoints atomic.Bool

	once  sync.Once
	ended chan struct{}
	err   error
}

func newProcess(r *runner, number int) *process {
	p := &process{runner: r, number: number, ended: make(chan struct{})}
	p.stepCtx, p.release = context.WithCancel(context.WithValue(context.Background(), processKey{}, p))
	return p
}

// end ends the process, with nil if it is done. Only the first call counts.
func (p *process) end(cause error) {
	p.once.Do(func() {
		p.err = cause
		close(p.ended)
	})
}

// cause returns why the process has ended, once it has.
func (p *process) cause() error {
	<-p.ended
	return p.err
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// mayGoOn is called before each point, and reports whether the process is still alive.
func (p *process) mayGoOn() bool {
	if !p.stepHasPoints.Load() && isInStep() {
		p.stepHasPoints.Store(true)
	}
	if p.canBeHeld() {
		p.endIfOverdue()
	}
	return !p.hasEnded()
}

func (p *process) endIfOverdue() {
	if p.runner.turns.isOverdue(p) {
		p.end(errReplaced)
	}
}

// canBeHeld reports whether there is an overlap, and the calling goroutine can be held for it. A helper
// of the step cannot: the step could stop waiting for it at a deadline, and run out of turn. If the step
// reaches no point itself, the work is done by other goroutines, as with a work queue.
func (p *process) canBeHeld() bool {
	old, _ := p.runner.turns.state()
	return old != nil && (!p.stepHasPoints.Load() || isInStep())
}

// callStep marks the stack of the step's goroutine for isInStep.
func (p *process) callStep(step Step) (done bool, err error) { return step(p.stepCtx) }

func isInStep() bool {
	const maxDepth = 512
	callers := make([]uintptr, maxDepth)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, hasMore := frames.Next()
		if strings.HasSuffix(frame.Function, "faketest.(*process).callStep") {
			return true
		}
		if !hasMore {
			return false
		}
	}
}

// yield is called after each point, and lets the other controller run, if there is one. It
// reports whether the process is still alive.
func (p *process) yield() bool {
	if !p.hasEnded() && p.canBeHeld() {
		p.runner.turns.release(p)
		p.runner.turns.take(p)
	}
	return !p.hasEnded()
}

// run starts the controller and repeats its step, until the process ends.
func (p *process) run() {
	defer func() {
		value := recover()
		if value != nil {
			p.end(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
		}
		p.end(errors.New("the step has ended its goroutine, as t.Fatal does"))
	}()
	ctx, cancel := context.WithCancel(p.stepCtx)
	go func() {
		<-p.ended
		cancel()
	}()
	r := p.runner
	config := r.cloud.Config()
	config.Transport = p
	jitter.SetOnConfig(&config, jitter.Seeded(r.seed, uint64(p.number)))

	// A controller that cannot start, as when its first request fails, is started again.
	var step Step
	r.turns.take(p)
	for !p.hasEnded() {
		changes := r.changes.Load()
		var done bool
		var err error
		if step == nil {
			step, err = r.start(ctx, config)
			if err != nil {
				step = nil
				err = fmt.Errorf("in Start: %w", err)
			} else if step == nil {
				p.end(errors.New("the scenario's Start has returned no Step"))
			}
		}
		if step != nil {
			done, err = p.callStep(step)
		}
		if p.hasEnded() {
			return
		}
		r.stepEnded(p, done, err)
		if done && err == nil {
			r.stepDone(p, changes)
		}
		p.pause()
	}
}

// pause waits for the next step.
func (p *process) pause() {
	if p.hasEnded() {
		return
	}
	p.runner.turns.release(p)
	select {
	case <-time.After(stepPause):
		p.runner.turns.take(p)
		p.endIfOverdue()
	case <-p.ended:
	}
}

// RoundTrip implements [http.RoundTripper].
func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	if !p.mayGoOn() {
		return nil, p.freeze()
	}
	resp, err := p.runner.cloud.RoundTrip(req)
	if err == nil && req.Method == http.MethodGet && !p.hasEnded() {
		p.runner.history.recordReply(copyBody(resp))
	}
	if !p.yield() {
		return nil, p.freeze()
	}
	return resp, err
}

// copyBody returns the body of one of the fake's responses, and leaves it to be read.
func copyBody(resp *http.Response) []byte {
	body := make([]byte, resp.ContentLength)
	n, _ := io.ReadFull(resp.Body, body) // A body that is cut off fails again when it is read on.
	resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body[:n]), resp.Body))
	return body[:n]
}

// maxLateRequests ends a goroutine that retries for ever, whatever its context says.
const maxLateRequests = 100

func (p *process) freeze() error {
	<-p.stepCtx.Done()
	if p.lateRequests.Add(1) > maxLateRequests {
		runtime.Goexit()
	}
	return context.Canceled
}
