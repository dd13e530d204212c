package conformance_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stackit-machinery/machinery/conformance"
	"github.com/stackit-machinery/machinery/fake"
)

func TestInstant(t *testing.T) {
	conformance.Run(t, conformance.Fake(fake.Options{}))
}

func TestRealistic(t *testing.T) {
	conformance.Run(t, conformance.Fake(fake.Realistic()))
}

// The real cloud may differ from the fake wherever evidence is lacking, and a
// first run on it should not fail for that. ReadLag is left out: together with
// ListLag it is beyond what the client promises.
func TestOtherAssumptions(t *testing.T) {
	opts := fake.Realistic()
	opts.ListLag, opts.ReleaseLag, opts.DeletedLag = 10*time.Second, 10*time.Second, 30*time.Second
	opts.RequireAuth, opts.TokenLifetime, opts.PageSize = true, 3*time.Minute, 1
	opts.Assume = fake.Assumptions{
		RefuseAttachedNICDelete: true, ApplyGroupsToGivenNICs: true, RefuseWritesWhilePending: true,
		UnknownTargetsInactive: true, QuotaStatus: http.StatusConflict,
	}
	conformance.Run(t, conformance.Fake(opts))
}
