//go:build unix

package conformance

import (
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// hangLimit only ends a test that would hang. Each step waits for an event.
const hangLimit = time.Minute

// A checkpoint holds the fake's requests of one kind until it is opened.
type checkpoint struct {
	reached chan struct{}
	open    func()
}

func holdAt(t *testing.T, cloud *fake.Cloud, op fake.Op) checkpoint {
	reached, opened := make(chan struct{}), make(chan struct{})
	reach, open := sync.OnceFunc(func() { close(reached) }), sync.OnceFunc(func() { close(opened) })
	t.Cleanup(open)
	cloud.BeforeCall(func(call fake.Call) {
		if call.Op == op {
			reach()
			<-opened
		}
	})
	return checkpoint{reached, open}
}

// A liveRun is a process that runs two cases: one waits for a server that never
// boots, and the other ends once group is opened.
type liveRun struct {
	command
	t              *testing.T
	cloud          *fake.Cloud
	before, report string
	server, group  checkpoint
	// sweep holds the final sweep, which is the first to delete a server.
	sweep checkpoint
	ended chan struct{}
	err   error
}

func newLiveRun(t *testing.T) *liveRun {
	cloud, report := fake.New(fake.Options{BootTime: time.Hour}), filepath.Join(t.TempDir(), "report.json")
	return &liveRun{
		command: realCommand(t, cloud, "-test.run=TestReal/^(server|group)$/^life$", "-report", report),
		t:       t, cloud: cloud, before: cloud.Dump(), report: report, ended: make(chan struct{}),
		server: holdAt(t, cloud, fake.OpCreateServer), group: holdAt(t, cloud, fake.OpCreateSecurityGroup),
		sweep: holdAt(t, cloud, fake.OpDeleteServer),
	}
}

// inShell makes a shell script start the run, which is its "$@".
func (r *liveRun) inShell(script string) {
	r.Path, r.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, r.Args...)
}

func (r *liveRun) launch() {
	r.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(r.t, r.Start())
	go func() {
		defer close(r.ended)
		r.err = r.Wait() // It waits for the end of the output, and so for an orphan too.
	}()
	r.t.Cleanup(func() {
		select {
		case <-r.ended:
		default:
			_ = syscall.Kill(-r.Process.Pid, syscall.SIGKILL) // It may just have ended.
		}
	})
}

// start returns once the run's first server is on its way.
func (r *liveRun) start() {
	r.launch()
	r.await(r.server.reached, "create a server")
	r.server.open()
	r.await(r.group.reached, "create a group")
}

func (r *liveRun) await(event <-chan struct{}, what string) {
	select {
	case <-event:
	case <-r.ended:
		if event != r.ended {
			r.t.Fatalf("the run ended (%v), and did not %s:\n%s", r.err, what, r.output)
		}
	case <-time.After(hangLimit):
		r.t.Fatalf("the run did not %s", what)
	}
}

func (r *liveRun) send(s os.Signal) { require.NoError(r.t, r.Process.Signal(s)) }

// awaitSweep returns once the run has stopped, and is held in its sweep.
func (r *liveRun) awaitSweep() {
	r.group.open()
	r.await(r.sweep.reached, "sweep")
}

func (r *liveRun) requireSweptAndReported(cause string) {
	r.awaitSweep()
	r.sweep.open()
	r.await(r.ended, "end")
	assert.Error(r.t, r.err)
	assert.Equal(r.t, r.before, r.cloud.Dump())

	var report struct {
		Cases []result
		Error string
	}
	require.NoError(r.t, json.Unmarshal(must(os.ReadFile(r.report)), &report), r.output)
	assert.Contains(r.t, report.Error, "the run was stopped: "+cause)
	assert.Contains(r.t, report.Cases, result{Name: "server/life", Verdict: notRun})
	assert.NotContains(r.t, r.output.String(), "--- FAIL: TestReal/")
}

func TestCommandSweepsWithItsOutputClosed(t *testing.T) {
	cloud := fake.New(fake.Options{})
	cloud.SeedPublicIP(stackit.PublicIPSpec{Labels: runSelection(everyRun).Labels})
	c, listing := realCommand(t, cloud, "-sweep", everyRun), holdAt(t, cloud, fake.OpListPublicIPs)
	output, writer, err := os.Pipe()
	require.NoError(t, err)
	c.Stdout = writer
	r := &liveRun{command: c, t: t, ended: make(chan struct{})}
	r.launch()
	r.await(listing.reached, "list")
	require.NoError(t, errors.Join(output.Close(), writer.Close()))
	listing.open()
	r.await(r.ended, "end")
	assert.Empty(t, cloud.PublicIPs())
}

func TestCommandIsInterrupted(t *testing.T) {
	// If these tests run under nohup, their processes must not inherit that.
	hangUps := make(chan os.Signal, 1)
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangUps, syscall.SIGHUP)
		defer signal.Stop(hangUps)
	}

	var wg sync.WaitGroup
	defer wg.Wait()
	for name, scenario := range map[string]func(*liveRun){
		"by SIGINT": func(r *liveRun) {
			r.start()
			r.send(os.Interrupt)
			r.requireSweptAndReported("interrupt")
		},
		"by SIGTERM": func(r *liveRun) {
			r.start()
			r.send(syscall.SIGTERM)
			r.requireSweptAndReported("terminated")
		},
		"by SIGHUP twice and then SIGTERM, as at a logout": func(r *liveRun) {
			r.start()
			r.send(syscall.SIGHUP)
			r.awaitSweep()
			r.send(syscall.SIGHUP)
			r.send(syscall.SIGTERM)
			r.requireSweptAndReported("hangup")
		},
		"by a closed output": func(r *liveRun) {
			reader, writer, err := os.Pipe()
			require.NoError(r.t, err)
			r.Stdout = writer
			r.start()
			require.NoError(r.t, writer.Close())
			require.NoError(r.t, reader.Close())
			r.requireSweptAndReported("its output is closed")
		},
		"by SIGTERM to its parent alone": func(r *liveRun) {
			r.inShell(`"$@"; exit`) // Like go test, the shell passes no signal on.
			r.start()
			r.send(syscall.SIGTERM)
			r.requireSweptAndReported(errOrphaned.Error())
		},
		"not by SIGHUP under nohup, nor by a connection's SIGPIPE": func(r *liveRun) {
			r.inShell(`trap "" HUP; exec "$@"`)
			r.start()
			r.send(syscall.SIGHUP)
			r.send(syscall.SIGPIPE)
			goesOn := holdAt(r.t, r.cloud, fake.OpUpdateSecurityGroup)
			r.group.open()
			r.await(goesOn.reached, "go on")
			goesOn.open()
			r.send(syscall.SIGTERM)
			r.requireSweptAndReported("terminated")
		},
		"for good by a second SIGTERM": func(r *liveRun) {
			r.start()
			r.send(syscall.SIGTERM)
			r.awaitSweep()
			r.send(syscall.SIGTERM)
			r.await(r.ended, "end")
			assert.EqualError(r.t, r.err, "signal: terminated")
		},
	} {
		// They mostly wait, so they are not limited by -parallel.
		wg.Go(func() { t.Run(name, func(t *testing.T) { scenario(newLiveRun(t)) }) })
	}
}
