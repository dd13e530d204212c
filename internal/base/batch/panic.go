package batch

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// Work on a goroutine of the library's runs the user's hooks and transport. A panic there would
// end the process, whatever the callers recover from. So it is caught, and raised again in them.

// A panicError carries a panic to another goroutine.
type panicError struct{ value any }

func (e panicError) Error() string { return fmt.Sprint("panic: ", e.value) }

var errExited = errors.New("a hook or the transport ended its goroutine")

// Catch calls work, and then done however work ended. done gets nil, or an error for [Repanic].
func Catch(work func(), done func(panicked error)) {
	ended := errExited
	defer func() {
		switch value := recover().(type) {
		case nil:
		case runtime.Error:
			// Without its stack, a runtime error would not say where it happened.
			ended = panicError{fmt.Errorf("%w\n\n%s", value, debug.Stack())}
		default:
			ended = panicError{value}
		}
		done(ended)
	}()
	work()
	ended = nil
}

// Repanic panics if err is a panic that [Catch] has caught. Otherwise it returns err.
func Repanic(err error) error {
	p, ok := errors.AsType[panicError](err)
	if ok {
		panic(p.value)
	}
	return err
}

// A WaitGroup is a [sync.WaitGroup] whose Wait panics if one of its functions has.
type WaitGroup struct {
	wg    sync.WaitGroup
	once  sync.Once
	ended error
}

// Go calls f in a new goroutine.
func (g *WaitGroup) Go(f func()) {
	g.wg.Go(func() {
		Catch(f, func(panicked error) {
			if panicked != nil {
				g.once.Do(func() { g.ended = panicked })
			}
		})
	})
}

// Wait blocks until all the functions have ended.
func (g *WaitGroup) Wait() {
	g.wg.Wait()
	if Repanic(g.ended) != nil {
		runtime.Goexit()
	}
}
