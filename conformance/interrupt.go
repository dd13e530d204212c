package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// parentAtStart is read early, so that a parent that ends before a run begins is
// noticed too.
var parentAtStart = os.Getppid()

const parentPollInterval = 250 * time.Millisecond

var (
	errHangUp   = errors.New("hangup signal received")
	errOrphaned = errors.New("the process that started it has ended")
)

// watchInterrupts turns each event that would end the process, or leave it
// running unattended, into the end of the returned context, so that the run can
// clean up. The run must log to the returned writer, and call release once its
// report is written.
func watchInterrupts(ctx context.Context, log io.Writer) (_ context.Context, _ io.Writer, release func()) {
	ctx, stop := context.WithCancelCause(ctx)

	// Only these two are sent on purpose, so only they end the process when
	// repeated. A run that stopped for another reason still survives the first.
	asked, restoreDefault := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(asked, func() {
		restoreDefault()
		stop(context.Cause(asked))
	})

	hangUps, releaseTerminal := surviveLostTerminal()
	go func() {
		poll := time.NewTicker(parentPollInterval)
		defer poll.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangUps:
				stop(errHangUp)
			case <-poll.C:
				// go test does not pass SIGTERM on to the test binary.
				if os.Getppid() != parentAtStart {
					stop(errOrphaned)
				}
			}
		}
	}()
	return ctx, watchedOutput{log, stop}, func() {
		stop(nil)
		restoreDefault()
		releaseTerminal()
	}
}

// surviveLostTerminal keeps SIGHUP and SIGPIPE from ending the process, however
// often they come, until release is called.
func surviveLostTerminal() (hangUps <-chan os.Signal, release func()) {
	hangUp := make(chan os.Signal, 1)
	brokenPipe := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // Notify would undo nohup.
		signal.Notify(hangUp, syscall.SIGHUP)
	}
	// Nothing reads this channel, because a broken connection to the API raises
	// SIGPIPE too. A closed output shows as a failed write.
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	return hangUp, func() {
		signal.Stop(hangUp)
		signal.Stop(brokenPipe)
	}
}

// A watchedOutput stops the run when a write fails.
type watchedOutput struct {
	io.Writer
	stop context.CancelCauseFunc
}

func (w watchedOutput) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	// EIO is a terminal that has hung up, which a run under nohup outlives.
	if err != nil && !errors.Is(err, syscall.EIO) {
		w.stop(fmt.Errorf("its output is closed: %w", err))
	}
	return n, err
}
