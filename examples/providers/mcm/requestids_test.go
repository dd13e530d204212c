package mcm_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	utilstrings "github.com/gardener/machine-controller-manager/pkg/util/strings"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// randomIDs gives replies IDs that differ as much as real ones. The fake's own only count up.
type randomIDs struct {
	cloud *fake.Cloud
	// request and trace are those of the latest reply.
	request, trace string
}

func (r *randomIDs) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.cloud.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	r.request = "req-" + rand.Text() + rand.Text()
	r.trace = rand.Text() + rand.Text()
	resp.Header.Set("X-Request-Id", r.request)
	resp.Header.Set("X-Trace-Id", r.trace+"[") // A stray bracket must not cost the code.
	return resp, nil
}

func (f *fixture) useRandomIDs() *randomIDs {
	ids := &randomIDs{cloud: f.cloud}
	config := f.cloud.Config()
	config.Transport = ids
	f.driver = mcm.NewDriver(&stackit.ClientCache{Base: config})
	return ids
}

func (f *fixture) refuseAll(status int, message string) {
	f.cloud.ClearFaults()
	f.cloud.Inject(fake.Fault{Effect: fake.APIError(status, message)})
}

// record writes a description as MCM does, and reports whether the Machine's status has changed.
func record(m *v1alpha1.Machine, description string) bool {
	last := m.Status.LastOperation
	isRecent := time.Since(last.LastUpdateTime.Time) <= 30*time.Minute
	if isRecent && utilstrings.StringSimilarityRatio(last.Description, description) > 0.75 {
		return false
	}
	m.Status.LastOperation = v1alpha1.LastOperation{Description: description, LastUpdateTime: metav1.Now()}
	return true
}

func TestAMachinesStatusHasTheIDsAndARetryDoesNotChangeIt(t *testing.T) {
	const creation = "Cloud provider message - %s"
	const deletion = "VM deletion failed due to - %s. Aborting operation. " + machineutils.InitiateVMDeletion
	for name, tt := range map[string]struct {
		providerID, description string
		call                    func(*fixture, *v1alpha1.Machine) error
	}{
		"create": {"", creation, func(f *fixture, m *v1alpha1.Machine) error {
			_, err := f.create(m)
			return err
		}},
		"status": {absentID, creation, func(f *fixture, m *v1alpha1.Machine) error {
			_, err := f.status(m)
			return err
		}},
		"delete": {absentID, deletion, (*fixture).delete},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				ids := f.useRandomIDs()
				m := machine(tt.providerID)
				changesStatus := func(code codes.Code) bool {
					err := tt.call(f, m)
					f.requireCode(code, err)
					return record(m, fmt.Sprintf(tt.description, err))
				}
				assertShowsLatestIDs := func() {
					f.Helper()
					assert.Contains(f, m.Status.LastOperation.Description, "request ID "+ids.request)
					assert.Contains(f, m.Status.LastOperation.Description, "trace ID "+ids.trace)
					assert.Equal(f, 1, strings.Count(m.Status.LastOperation.Description, "request ID"))
				}

				f.refuseAll(http.StatusBadRequest, "no, at 10:00")
				require.True(f, changesStatus(codes.InvalidArgument))
				assertShowsLatestIDs()
				assert.False(f, changesStatus(codes.InvalidArgument), "the same failure")
				f.refuseAll(http.StatusBadRequest, "no, at 10:03")
				assert.False(f, changesStatus(codes.InvalidArgument), "nearly the same failure")

				time.Sleep(31 * time.Minute)
				assert.True(f, changesStatus(codes.InvalidArgument), "MCM renews an old status")
				assertShowsLatestIDs()

				f.refuseAll(http.StatusBadRequest, "this is quite another reason, which shares little with the first")
				assert.True(f, changesStatus(codes.InvalidArgument), "another failure")
				assertShowsLatestIDs()

				f.refuseAll(http.StatusServiceUnavailable, "this is quite another reason, which shares little with the first")
				assert.True(f, changesStatus(codes.Unavailable), "another code")
				assertShowsLatestIDs()
			})
		})
	}
}

func TestACreateOfUnknownOutcomeAndAFailedListHaveTheirIDs(t *testing.T) {
	run(t, func(f *fixture) {
		f.cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.APIError(http.StatusInternalServerError, "oops")})
		_, err := f.create(machine(""))
		assert.ErrorContains(f, err, "request ID req-")

		f.refuseAll(http.StatusInternalServerError, "oops")
		_, err = f.list()
		assert.ErrorContains(f, err, "request ID req-")
	})
}

func TestAFailureWithoutAReplyMentionsNoIDs(t *testing.T) {
	run(t, func(f *fixture) {
		f.cloud.Inject(fake.Fault{Effect: fake.ConnReset()})
		_, err := f.create(machine(""))
		f.requireCode(codes.Unavailable, err)
		assert.NotContains(f, err.Error(), "first seen")
	})
}

func TestALastingFailureWritesEachStatusOnceAndWithIDs(t *testing.T) {
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusForbidden, http.StatusUnauthorized} {
		run(t, func(f *fixture) {
			f.refuseAll(status, "no")
			var wg sync.WaitGroup
			for i := range 10 {
				wg.Go(func() {
					m := machine("")
					m.Name = fmt.Sprint("worker-", i)
					writes := 0
					for start := time.Now(); time.Since(start) < 20*time.Minute; time.Sleep(time.Minute) {
						_, err := f.create(m)
						if record(m, "Cloud provider message - "+err.Error()) {
							writes++
						}
					}
					assert.Equal(f, 1, writes, status)
					assert.Contains(f, m.Status.LastOperation.Description, "request ID", status)
				})
			}
			wg.Wait()
		})
	}
}
