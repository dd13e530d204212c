package conformance

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
)

// timingTolerance is one poll, and the requests around it.
const timingTolerance = 3 * time.Second

// notInAProfile are the options that belong to a project or a test, or that no run
// can measure without harm.
var notInAProfile = []string{
	"Seed", "Speed", "RequestsPerSecond", "RequestBurst", "RequireAuth", "TokenLifetime", "Catalogue", "Quotas", "ZoneCapacity",
	"MachineTypeCapacity", "NoCapacityTime",
}

// notMeasurable gives the reason for each assumption that no probe reads.
var notMeasurable = map[string]string{
	"HealthCheckCutsOffUDP":  "it would take a target that answers on UDP, and a third balancer",
	"KeepBootVolumes":        "it happens now and then, and one run cannot tell how often",
	"LateEphemeralAddress":   "it happens now and then, and one run cannot tell how often",
	"RevokedKeyIsBadRequest": "it would take revoking the run's own key",
}

// flipped returns options that differ from fake.Realistic in all that a profile holds.
func flipped(t *testing.T) fake.Options {
	opts := fake.Options{
		BootTime: 50 * time.Second, BootSpread: 30 * time.Second, DeleteTime: 31 * time.Second,
		NetworkTime: 11 * time.Second, VolumeTime: 17 * time.Second, Latency: 120 * time.Millisecond,
		LoadBalancerTime: 93 * time.Second, LoadBalancerUpdateTime: 7 * time.Second, LoadBalancerDeleteTime: 25 * time.Second,
		ListLag: 9 * time.Second, ReadLag: 4 * time.Second, ReleaseLag: 13 * time.Second, DeletedLag: 21 * time.Second,
		UnfilledNICs: true, LoadBalancerServiceOnDemand: true, PageSize: 1,
		Assume: fake.Assumptions{QuotaStatus: http.StatusConflict},
	}
	for field, value := range reflect.ValueOf(&opts.Assume).Elem().Fields() {
		if notMeasurable[field.Name] != "" {
			continue
		}
		if value.Kind() == reflect.Bool {
			value.SetBool(true)
		}
		require.False(t, value.IsZero(), "give Assume.%s another value here", field.Name)
	}
	for field, value := range reflect.ValueOf(opts).Fields() {
		if !slices.Contains(notInAProfile, field.Name) {
			require.NotEqual(t, reflect.ValueOf(fake.Realistic()).FieldByIndex(field.Index).Interface(), value.Interface(),
				"give %s another value here, or list it in notInAProfile", field.Name)
		}
	}
	return opts
}

// runAndLoad runs every case as on a real project that is empty, and loads the report.
func runAndLoad(t *testing.T, opts fake.Options) (out runResult, loaded fake.Options) {
	opts.Quotas, opts.Catalogue.KeyPairs = map[fake.Quota]int{fake.QuotaVolumeGB: 4096}, []string{}
	synctest.Test(t, func(t *testing.T) {
		backend := Fake(opts).Connect()
		backend.Cloud = nil
		out = execute(t.Context(), backend, allCases(), time.Time{}, io.Discard)
	})
	require.NoError(t, out.err)
	var report bytes.Buffer
	require.NoError(t, out.writeJSON(&report))
	loaded, err := fake.LoadProfile(report.Bytes())
	require.NoError(t, err)
	return out, loaded
}

func assertLoadedAs(t *testing.T, want, got fake.Options) {
	t.Helper()
	// A handful of boots shows a part of the range.
	assert.GreaterOrEqual(t, got.BootTime, want.BootTime)
	assert.LessOrEqual(t, got.BootTime+got.BootSpread, want.BootTime+want.BootSpread+timingTolerance)
	assert.Equal(t, want.BootSpread > 0, got.BootSpread > 0)
	assert.Equal(t, want.Latency, got.Latency)
	got.BootTime, got.BootSpread = want.BootTime, want.BootSpread

	for field, value := range reflect.ValueOf(got).Fields() {
		wanted := reflect.ValueOf(want).FieldByIndex(field.Index)
		if field.Type == reflect.TypeFor[time.Duration]() && !wanted.IsZero() {
			assert.InDelta(t, wanted.Int(), value.Int(), float64(timingTolerance), "%s is %v, not %v", field.Name, value, wanted)
		} else {
			assert.Equal(t, wanted.Interface(), value.Interface(), field.Name)
		}
	}
}

func TestProfileRoundTrip(t *testing.T) {
	backend := flipped(t)
	first, loaded := runAndLoad(t, backend)
	assertLoadedAs(t, backend, loaded)
	for _, r := range first.Cases {
		// That switch departs from what has been observed, so its probe is strict.
		if r.Name != "probe/errors/group_added_twice" {
			assert.NotEqual(t, failed, r.Verdict, "%s: %v", r.Name, r.Failures)
		}
	}

	second, _ := runAndLoad(t, loaded)
	assert.Equal(t, first.answers(), second.answers())
	t.Logf("%d of %d answers differ from the default fake's; timings: %v", first.count(differs)+first.count(failed), len(first.answers()), first.Timings)
}

func TestProfileOfTheDefaultsFlipsNothing(t *testing.T) {
	for name, opts := range map[string]fake.Options{"instant": {}, "realistic": fake.Realistic()} {
		t.Run(name, func(t *testing.T) {
			out, loaded := runAndLoad(t, opts)
			requirePassed(t, out)
			assertLoadedAs(t, opts, loaded)
		})
	}
}

// Flipping all at once would not notice two switches that read each other's probe.
func TestEachAssumptionIsReadAlone(t *testing.T) {
	for field, value := range reflect.ValueOf(flipped(t).Assume).Fields() {
		t.Run(field.Name, func(t *testing.T) {
			reason := notMeasurable[field.Name]
			if reason != "" {
				t.Skip(reason)
			}
			if testing.Short() && field.Index[0]%4 != 0 {
				t.Skip("each takes a run of the whole suite, so -short tries every fourth")
			}
			opts := fake.Options{BootTime: time.Second, NetworkTime: time.Second, VolumeTime: time.Second, LoadBalancerUpdateTime: time.Second}
			reflect.ValueOf(&opts.Assume).Elem().FieldByIndex(field.Index).Set(value)
			_, loaded := runAndLoad(t, opts)
			assert.Equal(t, opts.Assume, loaded.Assume)
		})
	}
}
