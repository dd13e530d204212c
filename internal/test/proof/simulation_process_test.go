package proof

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A process is one life of the controller: a client, and all that it remembers.
// It is also the client's transport, so that it sends nothing once it is killed.
type process struct {
	cloud  *fake.Cloud
	client *stackit.Client
	// ctx ends when the process is killed.
	ctx  context.Context
	kill func()

	mu         sync.Mutex
	inFlight   int
	lastCreate time.Time
}

func (w *world) newProcess() *process {
	p := &process{cloud: w.cloud}
	p.ctx, p.kill = context.WithCancel(w.ctx)
	cfg := w.cloud.Config()
	cfg.Transport, cfg.Observer.OperationEnd = p, w.observe
	var err error
	if p.client, err = stackit.New(cfg); err != nil {
		panic(err)
	}
	return p
}

func (w *world) observe(_ context.Context, op stackit.Operation) {
	if *trace {
		w.note("%s %s, after %s: %v", op.Name, op.Resource, op.Duration.Round(time.Millisecond), op.Err)
	}
	if op.Duration > callLimit {
		w.problem("hang: %s of %s took more than %s: %v", op.Name, op.Resource, callLimit, op.Err)
	}
	if op.Err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.succeeded[op.Name] = true
	}
}

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	p.mu.Lock()
	if err := p.ctx.Err(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	p.inFlight++
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.inFlight--; req.Method == http.MethodPost {
			p.lastCreate = time.Now()
		}
	}()
	return p.cloud.RoundTrip(req)
}

// quietFor reports whether no request is in flight, and no create has been for d.
func (p *process) quietFor(d time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inFlight == 0 && time.Since(p.lastCreate) > d
}

// restart kills the process and starts another. The new one starts only when the
// cloud shows all that the old one created: nothing is promised for a restart
// within a lag.
func (w *world) restart() {
	w.mu.Lock()
	old := w.process
	dead := old.ctx.Err() != nil
	old.kill()
	w.restarts++
	w.mu.Unlock()
	if dead {
		return
	}
	w.note("killed")
	for !old.quietFor(maxLate + w.opts.ListLag + w.opts.ReadLag) {
		time.Sleep(time.Second)
	}
	next := w.newProcess()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.process = next
}

// running returns the process, once there is one.
func (w *world) running() *process {
	for {
		w.mu.Lock()
		p := w.process
		w.mu.Unlock()
		if p.ctx.Err() == nil {
			return p
		}
		time.Sleep(time.Second)
	}
}

func (w *world) hasRestarted() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.restarts > 0
}
