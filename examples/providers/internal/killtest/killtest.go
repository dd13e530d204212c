// Package killtest kills and restarts a provider's processes, and deletes their machine, at each
// moment of its life. Time is virtual, and lists lag by 5 s.
package killtest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Machine is one machine's objects in Kubernetes. It must be safe for concurrent use.
type Machine interface {
	// Run is a process of the provider. It returns when ctx ends.
	Run(ctx context.Context, config stackit.Config)
	// ServerID returns the ID that is stored, or "".
	ServerID() string
	// Delete begins the machine's deletion.
	Delete()
	// IsGone reports whether the deletion has ended.
	IsGone() bool
}

// A Provider is what [Explore] tests.
type Provider struct {
	// Seed prepares a new cloud, and returns a machine that has no server yet.
	Seed func(*testing.T, *fake.Cloud) Machine
}

// A story is one life of a machine. A moment is when the cloud has acted on a request and not yet
// replied, unless that is a poll which finds nothing new. They are counted from one, over all processes.
type story struct {
	bootTime time.Duration
	replicas int
	// fatalCreates is how many creates kill their process, before it gets the reply.
	fatalCreates int32
	// killAt is the moment that kills its process, or zero.
	killAt int32
	// deleteAt is the moment at which the deletion begins. If it is zero or never comes, the
	// machine is deleted after it has come up.
	deleteAt int32
}

// Explore requires of every story that the machine gets one server, that its stored ID is
// never taken back, and that nothing is left after its deletion.
func Explore(t *testing.T, provider Provider) {
	var plots []story
	// The shorter boot ends before lists show the server.
	for _, bootTime := range []time.Duration{75 * time.Second, time.Second} {
		for replicas := 1; replicas <= 2; replicas++ {
			for fatalCreates := range int32(3) {
				plots = append(plots, story{bootTime: bootTime, replicas: replicas, fatalCreates: fatalCreates})
			}
		}
	}
	for _, plot := range plots {
		name := fmt.Sprintf("boot %v, %d replicas, %d fatal creates", plot.bootTime, plot.replicas, plot.fatalCreates)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			moments := plot.run(t, provider)
			for moment := int32(1); moment <= moments; moment++ {
				killed := plot
				killed.killAt = moment
				deleted := plot
				deleted.deleteAt = moment
				both := killed
				both.deleteAt = moment
				for _, s := range []story{killed, deleted, both} {
					s.run(t, provider)
				}
			}
		})
	}
}

// A life is the state of a story that is being run.
type life struct {
	story
	cloud   *fake.Cloud
	machine Machine

	moments, creates atomic.Int32
	isDeleted        atomic.Bool
	// seen holds each request that has been made, together with the servers' states at the time.
	seen sync.Map
}

// run returns the number of moments until the machine was gone.
func (s story) run(t *testing.T, provider Provider) (moments int32) {
	synctest.Test(t, func(t *testing.T) {
		options := fake.Realistic()
		options.ListLag = 5 * time.Second
		options.BootTime = s.bootTime
		options.BootSpread = 0
		l := &life{story: s, cloud: fake.New(options)}
		l.machine = provider.Seed(t, l.cloud)
		referee := faketest.NewReferee(l.cloud.Project)
		ctx, stop := context.WithCancel(t.Context())
		var replicas sync.WaitGroup
		defer replicas.Wait()
		defer stop()
		for range s.replicas {
			replicas.Go(func() { l.keepRunning(ctx) })
		}

		var stored string
		l.await(t, "one server with the stored ID", func() bool {
			id := l.machine.ServerID()
			if l.isDeleted.Load() {
				return true
			}
			if stored != "" {
				require.Equal(t, stored, id, "%+v", s)
			}
			stored = id
			servers := l.cloud.Servers()
			for _, server := range servers {
				require.True(t, server.ID != id || server.Ready(), "%+v: the stored server is %s", s, server.Status)
			}
			return len(servers) == 1 && servers[0].ID == id
		})
		l.delete()
		l.await(t, "the deletion", l.machine.IsGone)
		moments = l.moments.Load()
		for range 2 {
			require.NoError(t, faketest.CheckNothingLeft(l.cloud.Project, l.cloud.Networks()[0].ID), "%+v", s)
			time.Sleep(time.Minute)
		}
		assert.NoError(t, referee.Err(), "%+v", s)
	})
	return moments
}

func (l *life) await(t *testing.T, what string, isDone func() bool) {
	for start := time.Now(); ; time.Sleep(3 * time.Second) {
		synctest.Wait()
		if isDone() {
			return
		}
		if time.Since(start) > 15*time.Minute {
			require.FailNow(t, "waiting for "+what, "%+v\n%s", l.story, l.cloud.Dump())
		}
	}
}

func (l *life) delete() {
	if !l.isDeleted.Swap(true) {
		l.machine.Delete()
	}
}

// keepRunning is a replica, which is restarted a second after each kill.
func (l *life) keepRunning(ctx context.Context) {
	for ctx.Err() == nil {
		alive, kill := context.WithCancel(ctx)
		config := l.cloud.Config()
		config.Transport = &process{life: l, err: alive.Err, kill: kill}
		l.machine.Run(alive, config)
		kill()
		time.Sleep(time.Second)
	}
}

// A process is the transport of one process. Nothing passes once that has been killed.
type process struct {
	*life
	err  func() error
	kill func()
}

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := p.err(); err != nil {
		return nil, err
	}
	resp, err := p.cloud.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if req.Method == http.MethodPost && p.creates.Add(1) <= p.fatalCreates {
		p.kill()
	}
	if p.isNews(req) {
		p.passMoment()
	}
	if err := p.err(); err != nil {
		_ = resp.Body.Close() // Nobody is there to be told.
		return nil, err
	}
	return resp, nil
}

func (l *life) isNews(req *http.Request) bool {
	key := []string{req.Method, req.URL.String()}
	for _, server := range l.cloud.Servers() {
		key = append(key, server.ID, string(server.Status))
	}
	_, wasSeen := l.seen.LoadOrStore(strings.Join(key, " "), true)
	return !wasSeen
}

func (p *process) passMoment() {
	if p.machine.IsGone() {
		return
	}
	moment := p.moments.Add(1)
	if moment == p.deleteAt {
		p.delete()
	}
	if moment == p.killAt {
		p.kill()
	}
}
