package faketest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

type startFunc func(context.Context, stackit.Config) (Step, error)

var errCrashed = errors.New("crashed")

// A process is one life of the controller, and its transport. Once it has ended, each of its
// goroutines freezes at its next request, until the run is over. An error instead would let the
// step go on, and store what a real crash loses.
type process struct {
	cloud *fake.Cloud
	// stepCtx ends when the process is released.
	stepCtx context.Context //nolint:containedctx // It is the lifetime of the frozen goroutines.
	release context.CancelFunc
	// lateRequests counts those that were made after the release.
	lateRequests atomic.Int32

	once  sync.Once
	ended chan struct{}
	err   error
}

func newProcess(cloud *fake.Cloud) *process {
	p := &process{cloud: cloud, ended: make(chan struct{})}
	p.stepCtx, p.release = context.WithCancel(context.Background())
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

// run starts the controller and repeats its step, until the process ends.
func (p *process) run(start startFunc, stepEnded func(done bool, err error)) {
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
	config := p.cloud.Config()
	config.Transport = p

	// A controller that cannot start, as when its first request fails, is started again.
	var step Step
	for !p.hasEnded() {
		var done bool
		var err error
		if step == nil {
			step, err = start(ctx, config)
			if err != nil {
				step = nil
				err = fmt.Errorf("in Start: %w", err)
			} else if step == nil {
				p.end(errors.New("the scenario's Start has returned no Step"))
			}
		}
		if step != nil {
			done, err = step(p.stepCtx)
		}
		if p.hasEnded() {
			return
		}
		stepEnded(done, err)
		if done && err == nil {
			p.end(nil)
			return
		}
		select {
		case <-time.After(stepPause):
		case <-p.ended:
		}
	}
}

// RoundTrip implements [http.RoundTripper].
func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	if p.hasEnded() {
		return nil, p.freeze()
	}
	resp, err := p.cloud.RoundTrip(req)
	if p.hasEnded() {
		return nil, p.freeze()
	}
	return resp, err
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
