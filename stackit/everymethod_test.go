package stackit_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// TestEveryMethod finds the Client's methods by reflection, and holds each to every guarantee. What
// applies to a method follows from the requests of its clean run, so a new one needs only an entry
// in fixture.calls.
func TestEveryMethod(t *testing.T) {
	t.Parallel()
	guarantees := map[string]func(t *testing.T, method string, clean []fake.Call){
		"is one operation":                    isOneOperation,
		"writes nothing if it is read-only":   writesNothingIfReadOnly,
		"writes nothing if it is repeated":    writesNothingIfRepeated,
		"checks a new resource's 404 again":   checksA404Again,
		"reports only its subject as absent":  reportsOnlyItsSubjectAsAbsent,
		"claims what it refers to":            claimsWhatItRefersTo,
		"takes no own refusal for an answer":  takesNoOwnRefusalForAnAnswer,
		"gives up in an outage, all at once":  givesUpInAnOutage,
		"returns at once if it is cancelled":  returnsIfCancelled,
		"names the last state if it runs out": namesTheLastState,
	}
	for method := range reflect.TypeFor[*stackit.Client]().Methods() {
		takesContext := method.Type.NumIn() > 1
		if !takesContext {
			continue
		}
		t.Run(method.Name, func(t *testing.T) {
			clean := cleanRun(t, method.Name)
			require.NotEmpty(t, clean)
			for name, check := range guarantees {
				t.Run(name, func(t *testing.T) { check(t, method.Name, clean) })
			}
		})
	}
}

// cleanRun returns a method's requests. The fake gives the same IDs in each run.
func cleanRun(t *testing.T, method string) (calls []fake.Call) {
	try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
		require.NoError(t, tr.call(tr.ctx))
		calls = tr.Calls()
	})
	return calls
}

func writesOf(calls []fake.Call) (writes []string) {
	for _, call := range calls {
		if call.Committed {
			writes = append(writes, fmt.Sprint(call.Op, " ", call.Resource))
		}
	}
	return writes
}

func opsOf(calls []fake.Call) (ops []fake.Op) {
	for _, call := range calls {
		ops = append(ops, call.Op)
	}
	slices.Sort(ops)
	return slices.Compact(ops)
}

// waits reports whether a method outlasts transient errors.
func waits(method string) bool { return strings.HasPrefix(method, "Wait") }

func isOneOperation(t *testing.T, method string, _ []fake.Call) {
	try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
		recorded := tr.record()
		require.NoError(t, tr.call(tr.ctx))
		require.Len(t, recorded.operations, 1)
		assert.Equal(t, method, recorded.operations[0].Name)
		assert.Len(t, tr.Calls(), recorded.operations[0].Attempts)
	})
}

func writesNothingIfReadOnly(t *testing.T, method string, clean []fake.Call) {
	try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
		tr.reconfigure(func(c *stackit.Config) { c.ReadOnly = true })
		err := tr.call(tr.ctx)
		assert.Empty(t, tr.Writes())
		if len(writesOf(clean)) > 0 {
			assert.ErrorIs(t, err, stackit.ErrReadOnly)
		} else {
			assert.NoError(t, err)
		}
	})
}

func writesNothingIfRepeated(t *testing.T, method string, _ []fake.Call) {
	if method == "UpdateLoadBalancerCredential" {
		t.Skip("a password cannot be read back")
	}
	try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
		// An Advance method may need a second call to finish.
		for range 3 {
			tr.ClearCalls()
			require.NoError(t, tr.call(tr.ctx))
		}
		assert.Empty(t, writesOf(tr.Calls()))
	})
}

// checksA404Again denies, in turn, the first read of each resource that the client has just created.
func checksA404Again(t *testing.T, method string, clean []fake.Call) {
	seen := map[string]bool{}
	for _, call := range clean {
		isFirst := !seen[call.Resource]
		seen[call.Resource] = true
		if !isFirst || call.Write || call.Status != http.StatusOK {
			continue
		}
		try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
			if !slices.Contains(slices.Collect(maps.Values(tr.ids())), call.Resource) {
				return
			}
			tr.Inject(fake.Fault{Op: call.Op, Resource: call.Resource, Count: 1, Effect: fake.APIError(http.StatusNotFound, "")})
			require.NoError(t, tr.call(tr.ctx), call)
			assert.ElementsMatch(t, writesOf(clean), writesOf(tr.Calls()), call)
			isSame := func(c fake.Call) bool {
				return c.Op == call.Op && c.Resource == call.Resource && c.Status == http.StatusOK
			}
			assert.True(t, slices.ContainsFunc(tr.Calls(), isSame), "%v was not repeated", call)
		})
	}
}

// reportsOnlyItsSubjectAsAbsent answers each kind of request with a 404 about each kind of resource.
func reportsOnlyItsSubjectAsAbsent(t *testing.T, method string, clean []fake.Call) {
	for _, op := range opsOf(clean) {
		for _, message := range []string{"", "server not found", "nic not found", "network not found"} {
			try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
				tr.Inject(fake.Fault{Op: op, Effect: fake.APIError(http.StatusNotFound, message)})
				ctx, cancel := context.WithTimeout(tr.ctx, time.Minute)
				defer cancel()
				err := tr.call(ctx)
				if !errors.Is(err, stackit.ErrNotFound) {
					return
				}
				assert.NotRegexp(t, "^(Delete|Detach|Teardown|Advance|Sweep|Plan|Wait.*Deleted)", method, "%s: %v", op, err)
				assert.True(t, tr.isAbout(err), "%s: %v", op, err)
			})
		}
	}
}

// isAbout reports whether a "not found" is of the kind in the method's name, or of one that the
// caller has given by itself as an argument.
func (tr trial) isAbout(err error) bool {
	for notFound, id := range tr.ids() {
		kind := strings.ReplaceAll(strings.TrimSuffix(notFound.Error(), " not found"), " ", "")
		isNamed := strings.Contains(strings.ToLower(tr.method), strings.ToLower(kind))
		isGiven := slices.ContainsFunc(tr.args, func(arg any) bool {
			filter, isFilter := arg.(stackit.NICFilter)
			_, isPool := arg.(stackit.PoolRef)
			text, _ := arg.(string)
			request, _ := arg.(stackit.Request)
			return text == id || strings.HasSuffix(request.Path, id) || isFilter && filter.NetworkID == id || isPool && id == pool.LoadBalancer
		})
		if errors.Is(err, notFound) {
			return isNamed || isGiven
		}
	}
	if errors.Is(err, stackit.ErrImageNotFound) {
		return tr.method == "GetImage"
	}
	return errors.Is(err, stackit.ErrTargetPoolNotFound)
}

// claimsWhatItRefersTo holds up each write, and meanwhile deletes whatever that names.
func claimsWhatItRefersTo(t *testing.T, method string, clean []fake.Call) {
	for _, write := range clean {
		if !write.Write || write.Method == http.MethodDelete {
			continue
		}
		try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
			const hold = 10 * time.Second
			tr.Inject(fake.Fault{Op: write.Op, Count: 1, Effect: fake.Delay(hold)})
			var wg sync.WaitGroup
			wg.Go(func() { assert.NoError(t, tr.call(tr.ctx)) })
			time.Sleep(time.Second)
			for _, remove := range tr.deletesOfWhatIsIn(write.Path + fmt.Sprintf("%s", tr.Bodies(write.Op))) {
				wg.Go(func() { _ = remove() })
			}
			time.Sleep(hold / 2)
			for _, call := range tr.Writes() {
				assert.NotEqual(t, http.MethodDelete, call.Method, "%v during %v", call, write)
			}
			wg.Wait()
		})
	}
}

// deletesOfWhatIsIn returns a delete for each resource that a request refers to. A balancer or a
// server is only ever the subject of a write.
func (tr trial) deletesOfWhatIsIn(request string) (deletes []func() error) {
	c := tr.client
	for _, r := range []struct {
		id, alias string
		remove    func(context.Context, string) error
	}{
		{id: tr.nicID, remove: c.DeleteNIC},
		{id: tr.networkID, remove: c.DeleteNetwork},
		{id: tr.volumeID, remove: c.DeleteVolume},
		{id: tr.groupID, alias: "the-group", remove: c.DeleteSecurityGroup},
		{id: tr.ip.ID, alias: tr.ip.IP.String(), remove: c.DeletePublicIP},
		{id: "the-key", remove: c.DeleteKeyPair},
		{id: tr.credentialID, remove: c.DeleteLoadBalancerCredential},
	} {
		if strings.Contains(request, r.id) || r.alias != "" && strings.Contains(request, r.alias) {
			deletes = append(deletes, func() error { return r.remove(tr.ctx, r.id) })
		}
	}
	return deletes
}

// readerOf names, for each read that some method can do without, a method that makes just that read.
var readerOf = map[fake.Op]string{
	fake.OpGetServer: "GetServer", fake.OpListServers: "ListServers", fake.OpGetProjectNIC: "GetNIC", fake.OpListNics: "ListNICs",
	fake.OpGetVolume: "GetVolume", fake.OpListVolumes: "ListVolumes", fake.OpGetSecurityGroup: "GetSecurityGroup",
	fake.OpListSecurityGroups: "ListSecurityGroups", fake.OpListLoadBalancers: "ListLoadBalancers",
}

// takesNoOwnRefusalForAnAnswer forbids a read until the client stops sending it, and allows it again.
// The method must then make that read, or fail.
func takesNoOwnRefusalForAnAnswer(t *testing.T, method string, clean []fake.Call) {
	for _, op := range opsOf(clean) {
		reader, ok := readerOf[op]
		if !ok {
			continue
		}
		try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
			const calls = 30
			args := tr.calls()[reader].args
			allow := tr.Inject(fake.Fault{Op: op, Effect: fake.APIError(http.StatusForbidden, "")})
			for range calls {
				require.ErrorIs(t, invoke(tr.ctx, tr.client, reader, args), stackit.ErrForbidden)
			}
			require.Less(t, len(tr.Calls(op)), calls)
			allow()
			tr.ClearCalls()
			if tr.call(tr.ctx) == nil {
				assert.NotEmpty(t, tr.Calls(op), op)
			}
		})
	}
}

// givesUpInAnOutage has callers that need the same locks.
func givesUpInAnOutage(t *testing.T, method string, _ []fake.Call) {
	limit := 2 * time.Minute
	if waits(method) {
		limit = 50 * time.Minute
	}
	try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
		tr.Inject(fake.Fault{Effect: fake.GatewayHTML(http.StatusServiceUnavailable)})
		took := elapsed(func() {
			concurrently(10, func(int) {
				err := tr.call(tr.ctx)
				assert.True(t, stackit.IsRetryable(err), err)
				failure, ok := errors.AsType[*stackit.Error](err)
				assert.True(t, ok && failure.Op == method, err)
			})
		})
		assert.LessOrEqual(t, took, limit)
	})
}

// returnsIfCancelled cancels during each kind of request.
func returnsIfCancelled(t *testing.T, method string, clean []fake.Call) {
	for _, op := range opsOf(clean) {
		try(t, fake.Options{}, method, func(t *testing.T, tr trial) {
			ctx, cancel := context.WithCancel(tr.ctx)
			defer cancel()
			var cancelledAt time.Time
			var once sync.Once
			tr.Inject(fake.Fault{Op: op, Effect: fake.Delay(time.Hour)})
			tr.BeforeCall(func(call fake.Call) {
				if call.Op == op {
					once.Do(func() {
						cancelledAt = time.Now()
						cancel()
					})
				}
			})
			assert.ErrorIs(t, tr.call(ctx), context.Canceled, op)
			assert.Zero(t, time.Since(cancelledAt), op)
		})
	}
}

// namesTheLastState runs the method in a cloud that finishes nothing.
func namesTheLastState(t *testing.T, method string, _ []fake.Call) {
	mustBlock := waits(method) || strings.HasPrefix(method, "Teardown") || method == "Sweep" || method == "ProvisionServer"
	if !mustBlock {
		t.Skip("it does not wait")
	}
	const never = 24 * time.Hour
	opts := fake.Options{
		BootTime: never, DeleteTime: never, NetworkTime: never, VolumeTime: never, LoadBalancerTime: never, LoadBalancerDeleteTime: never,
	}
	try(t, opts, method, func(t *testing.T, tr trial) {
		ctx, cancel := context.WithTimeout(tr.ctx, 62*time.Second)
		defer cancel()
		err := tr.call(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Regexp(t, "last seen (CREATING|PENDING|DELETING|TERMINATING)", err.Error())
	})
}
