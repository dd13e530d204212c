package proof

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"sync"
	"testing/iotest"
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

	mu       sync.Mutex
	inFlight int
	creates  []*post
	// deleted holds the IDs for which it has sent a delete.
	deleted []string
}

// A post is a request that creates something.
type post struct {
	body   []byte
	sentAt time.Time
	// endedAt is zero while it is in flight.
	endedAt time.Time
	// id is from its reply, if it had a good one.
	id string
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
	if op.Duration > callLimit && op.Duration > callLimit+w.pausesSince(time.Now().Add(-op.Duration)) {
		w.problem("hang: %s of %s took more than %s: %v", op.Name, op.Resource, callLimit, op.Err)
	}
	if op.Err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.succeeded[op.Name] = true
	}
}

// longestPause is the most that the client may pause after one 429.
const longestPause = 90 * time.Second

// pausesSince returns for how long a rate limit may have held up a call that blocks.
func (w *world) pausesSince(start time.Time) (total time.Duration) {
	for _, call := range w.cloud.Calls() {
		if call.Status == http.StatusTooManyRequests && call.Time.After(start) {
			total += longestPause
		}
	}
	return total
}

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPost {
		return p.send(req, nil)
	}
	req = req.Clone(req.Context())
	sent := &post{body: peek(&req.Body), sentAt: time.Now()}
	resp, err := p.send(req, sent)
	if err == nil && resp.StatusCode < http.StatusMultipleChoices {
		var made struct{ ID string }
		_ = json.Unmarshal(peek(&resp.Body), &made) // A spoiled reply names nothing.
		p.mu.Lock()
		defer p.mu.Unlock()
		sent.id = made.ID
	}
	return resp, err
}

// send records a create, unless that is nil.
func (p *process) send(req *http.Request, sent *post) (*http.Response, error) {
	p.mu.Lock()
	if err := p.ctx.Err(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	p.inFlight++
	if req.Method == http.MethodDelete {
		p.deleted = append(p.deleted, path.Base(req.URL.Path))
	}
	if sent != nil {
		p.creates = append(p.creates, sent)
	}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.inFlight--
		if sent != nil {
			sent.endedAt = time.Now()
		}
	}()
	return p.cloud.RoundTrip(req)
}

// peek reads a body, and replaces it with one that gives the same bytes and the same error.
func peek(body *io.ReadCloser) []byte {
	if *body == nil {
		return nil
	}
	data, err := io.ReadAll(*body)
	_ = (*body).Close()
	*body = io.NopCloser(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(cmp.Or(err, io.EOF))))
	return data
}

// hasMade reports whether the reply to one of its creates has named the resource.
func (p *process) hasMade(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.creates, func(c *post) bool { return c.id == id })
}

// deletedFromOthers returns the IDs for which it has sent a delete, although it has not made them.
func (p *process) deletedFromOthers() []string {
	p.mu.Lock()
	ids := slices.Clone(p.deleted)
	p.mu.Unlock()
	return slices.DeleteFunc(ids, p.hasMade)
}

// createsWithin returns those that were in flight within the last d.
func (p *process) createsWithin(d time.Duration) (recent []post) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.creates {
		endedAt := cmp.Or(c.endedAt, time.Now())
		if time.Since(endedAt) <= d {
			recent = append(recent, post{body: c.body, endedAt: endedAt})
		}
	}
	return recent
}

// unansweredCreates returns those that have ended without naming a resource.
func (p *process) unansweredCreates() (unanswered []post) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.creates {
		if c.id == "" && !c.endedAt.IsZero() {
			unanswered = append(unanswered, *c)
		}
	}
	return unanswered
}

func (p *process) isIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inFlight == 0
}

// A host runs one process at a time.
type host struct {
	mu       sync.Mutex
	process  *process
	restarts int
}

// stop kills the process. It returns nil if that has been done already.
func (h *host) stop() *process {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.restarts++
	if h.process.ctx.Err() != nil {
		return nil
	}
	h.process.kill()
	return h.process
}

func (h *host) start(p *process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.process = p
}

// current returns the latest process, which may have been killed.
func (h *host) current() *process {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.process
}

// running returns the process, once there is one.
func (h *host) running() *process {
	for {
		p := h.current()
		if p.ctx.Err() == nil {
			return p
		}
		time.Sleep(time.Second)
	}
}

func (h *host) hasRestarted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.restarts > 0
}

// createLag is the longest time between a create's end and the cloud's showing its resource.
func (w *world) createLag() time.Duration { return maxLate + w.opts.ListLag + w.opts.ReadLag }

// restart kills the main process and starts another: at once, or else when the cloud
// shows all that the old one has created.
func (w *world) restart() {
	old := w.main.stop()
	if old == nil {
		return
	}
	w.note("killed")
	if w.restartsAtOnce {
		w.referee.Forget()
		w.mu.Lock()
		w.forgotten = append(w.forgotten, old.createsWithin(w.createLag())...)
		w.mu.Unlock()
	} else {
		for !old.isIdle() || len(old.createsWithin(w.createLag())) > 0 {
			time.Sleep(time.Second)
		}
	}
	w.main.start(w.newProcess())
}

// blindUntil returns when the cloud shows all that a killed process has created for the story. It is
// zero unless a restart came before that. Until then the new process may miss those resources.
// It may also take one for the result of its own create that had no reply, and then miss that result.
func (a *actor) blindUntil() (until time.Time) {
	extend := func(c post) {
		shownAt := c.endedAt.Add(a.createLag())
		if bytes.Contains(c.body, []byte(a.name)) && shownAt.After(until) {
			until = shownAt
		}
	}
	unanswered := a.main.current().unansweredCreates()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.forgotten {
		extend(c)
	}
	forgottenShownAt := until
	for _, c := range unanswered {
		if c.sentAt.Before(forgottenShownAt) {
			extend(c)
		}
	}
	return until
}
