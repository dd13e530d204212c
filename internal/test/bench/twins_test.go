package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A trial is one seeded run of a situation in which several processes share an identity.
type trial struct {
	t       *testing.T
	random  *rand.Rand
	cloud   *fake.Cloud
	network string
}

// An ending is what a trial has left. The zero value is the right one.
type ending struct {
	// hasExtra is whether more resources are left than should be.
	hasExtra bool
	// hasWrongID is whether a caller got an error, or the ID of a resource that is gone.
	hasWrongID bool
	// isSilent is whether there are extra resources, and no call reports that.
	isSilent bool
}

// A call returns the ID of the resource that it has ensured.
type call func(context.Context, *stackit.Client) (id string, _ error)

func (tr trial) upTo(limit time.Duration) time.Duration {
	return time.Duration(tr.random.Int64N(int64(limit)))
}

// mortal is a transport that kills its process when a create has been answered.
type mortal struct {
	cloud *fake.Cloud
	kill  func()
}

func (m mortal) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	if req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/servers") {
		defer m.kill()
	}
	return m.cloud.RoundTrip(req)
}

// leaky is a transport on which every server reports that its boot volume will go with it.
type leaky struct{ cloud *fake.Cloud }

func (l leaky) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.cloud.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	body = bytes.ReplaceAll(body, []byte(`"deleteOnTermination":false`), []byte(`"deleteOnTermination":true `))
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, err
}

func (tr trial) newClient(transport http.RoundTripper) *stackit.Client {
	config := tr.cloud.Config()
	config.Transport = transport
	client, err := stackit.New(config)
	require.NoError(tr.t, err)
	return client
}

// createAndDie runs a process that is killed right after it has created the server.
func (tr trial) createAndDie() {
	ctx, kill := context.WithCancel(tr.t.Context())
	defer kill()
	_, _ = tr.provision(ctx, tr.newClient(mortal{tr.cloud, kill}))
}

// control runs a new process, which calls again five seconds after a retryable error.
func (tr trial) control(c call) (id string, err error) {
	client := tr.newClient(tr.cloud)
	for range 200 {
		id, err = c(tr.t.Context(), client)
		if !stackit.IsRetryable(err) {
			break
		}
		time.Sleep(5 * time.Second)
	}
	return id, err
}

// startWithin starts n processes at random times, and waits for them.
func (tr trial) startWithin(window time.Duration, n int, process func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		start := tr.upTo(window)
		wg.Go(func() {
			time.Sleep(start)
			process(i)
		})
	}
	wg.Wait()
}

func (tr trial) provision(ctx context.Context, c *stackit.Client) (string, error) {
	server, _, err := c.ProvisionServer(ctx, machine("m", tr.network))
	if err != nil {
		return "", err
	}
	return server.ID, nil
}

func (tr trial) ensureNIC(ctx context.Context, c *stackit.Client) (string, error) {
	nic, _, err := c.EnsureNIC(ctx, stackit.NICSpec{Identity: stackit.Labels{machineLabel: "m"}, NetworkID: tr.network})
	if err != nil {
		return "", err
	}
	return nic.ID, nil
}

// left returns the IDs of the servers and NICs with the identity, once the cloud has settled.
func (tr trial) left() (ids []string) {
	time.Sleep(10 * time.Minute)
	for _, server := range tr.cloud.Servers() {
		ids = append(ids, server.ID)
	}
	for _, nic := range tr.cloud.NICs() {
		if nic.Labels[machineLabel] != "" {
			ids = append(ids, nic.ID)
		}
	}
	return ids
}

// race runs n processes, which should all get the one resource that is left.
func (tr trial) race(window time.Duration, n int, c call) (e ending) {
	ids := make([]string, n)
	tr.startWithin(window, n, func(i int) { ids[i], _ = tr.control(c) })
	left := tr.left()
	e.hasExtra = len(left) > 1
	e.hasWrongID = slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(left, id) })
	if e.hasExtra {
		_, err := tr.control(c)
		e.isSilent = err == nil
	}
	return e
}

const shortLag = 5 * time.Second

var situations = []struct {
	name string
	lag  func(seed int) time.Duration
	run  func(tr trial, seed int, lag time.Duration) ending
}{
	{
		"2 to 4 processes provision one server; lists lag 0 to 10 s",
		func(seed int) time.Duration { return time.Duration(seed%11) * time.Second },
		func(tr trial, seed int, lag time.Duration) ending {
			return tr.race(lag+40*time.Millisecond, 2+seed%3, tr.provision)
		},
	},
	{
		"A process dies after its create, and restarts inside a lag of 5 s",
		func(int) time.Duration { return shortLag },
		func(tr trial, _ int, lag time.Duration) ending {
			tr.createAndDie()
			return tr.race(lag, 1, tr.provision)
		},
	},
	{
		"Three processes ensure a NIC within 100 ms; no lag",
		func(int) time.Duration { return 0 },
		func(tr trial, _ int, _ time.Duration) ending { return tr.race(100*time.Millisecond, 3, tr.ensureNIC) },
	},
	{
		"Two processes ensure a NIC inside a lag of 5 s",
		func(int) time.Duration { return shortLag },
		func(tr trial, _ int, lag time.Duration) ending { return tr.race(lag, 2, tr.ensureNIC) },
	},
	{
		"Two processes die after their creates inside a lag of 5 s, and a third follows",
		func(int) time.Duration { return shortLag },
		func(tr trial, _ int, lag time.Duration) ending {
			tr.startWithin(lag, 2, func(int) { tr.createAndDie() })
			time.Sleep(lag)
			return tr.race(lag, 1, tr.provision)
		},
	},
	{
		"A new process tears down by identity inside a lag of 5 s",
		func(int) time.Duration { return shortLag },
		func(tr trial, _ int, lag time.Duration) ending {
			tr.createAndDie()
			time.Sleep(tr.upTo(lag))
			_, err := tr.control(func(ctx context.Context, c *stackit.Client) (string, error) {
				return "", c.TeardownServer(ctx, stackit.Teardown{Identity: stackit.Labels{machineLabel: "m"}, NetworkID: tr.network})
			})
			hasExtra := len(tr.left()) > 0
			return ending{hasExtra: hasExtra, hasWrongID: err != nil, isSilent: hasExtra && err == nil}
		},
	},
	{
		"One process deletes a NIC and another attaches it, within 1 s",
		func(int) time.Duration { return 0 },
		func(tr trial, _ int, _ time.Duration) ending {
			server := tr.cloud.SeedServer(machine("m", tr.network))
			nic := tr.cloud.SeedNIC(stackit.NICSpec{NetworkID: tr.network})
			errs := make([]error, 2)
			tr.startWithin(time.Second, 2, func(i int) {
				if i == 0 {
					errs[i] = tr.cloud.Client().DeleteNIC(tr.t.Context(), nic.ID)
				} else {
					_, errs[i] = tr.cloud.Client().AttachNIC(tr.t.Context(), server.ID, nic.ID)
				}
			})
			return ending{hasWrongID: errors.Join(errs...) == nil}
		},
	},
	{
		"A process dies during a teardown and is back in 10 s; the cloud leaves the boot volume",
		func(int) time.Duration { return 0 },
		func(tr trial, _ int, _ time.Duration) ending {
			spec := machine("m", tr.network)
			spec.BootVolume = stackit.BootVolume{DeleteWithServer: new(false)}
			teardown := stackit.Teardown{ServerID: tr.cloud.SeedServer(spec).ID}
			ctx, cancel := context.WithTimeout(tr.t.Context(), tr.upTo(20*time.Second))
			defer cancel()
			_ = tr.newClient(leaky{tr.cloud}).TeardownServer(ctx, teardown)
			time.Sleep(10 * time.Second)
			require.NoError(tr.t, tr.newClient(leaky{tr.cloud}).TeardownServer(tr.t.Context(), teardown))
			isLeft := len(tr.cloud.Volumes()) > 0
			return ending{hasExtra: isLeft, isSilent: isLeft}
		},
	},
}

// TestTwinsReport prints how often each situation ends wrong under default settings.
func TestTwinsReport(t *testing.T) {
	if !*report {
		t.Skip("make bench runs this")
	}
	header("Situation, 100 trials", "Created more than once", "Ended wrong", "Too many left", "And not reported", "A caller got an error or a dead ID")
	for _, s := range situations {
		counts := make([]int, 5)
		for seed := range 100 {
			synctest.Test(t, func(t *testing.T) {
				opts := fake.Realistic()
				opts.Seed = uint64(seed)
				opts.ListLag = s.lag(seed)
				tr := trial{t: t, random: rand.New(rand.NewPCG(opts.Seed, 0)), cloud: fake.New(opts)}
				tr.network = tr.cloud.SeedNetwork(stackit.NetworkSpec{}).ID
				// The API's times are whole seconds, so it matters where in one a trial starts.
				time.Sleep(time.Minute + tr.upTo(time.Second))
				e := s.run(tr, seed, opts.ListLag)
				creates := len(tr.cloud.Calls(fake.OpCreateServer)) + len(tr.cloud.Calls(fake.OpCreateNic))
				for i, isSo := range []bool{creates > 1, e != ending{}, e.hasExtra, e.isSilent, e.hasWrongID} {
					if isSo {
						counts[i]++
					}
				}
			})
		}
		cells := []string{s.name}
		for _, n := range counts {
			cells = append(cells, fmt.Sprint(n))
		}
		row(cells...)
	}
}
