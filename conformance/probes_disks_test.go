package conformance

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
)

func TestIgnoredDeleteOnTerminationLeavesNoVolume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, cloud := asReal(fake.Options{})
		before := cloud.Dump()
		backend.Config.Transport = editRequest("POST /servers", func(body object) {
			if boot := body["bootVolume"].(object); boot["source"] == nil {
				delete(boot, "deleteOnTermination")
			}
		}).in(cloud)
		requirePassed(t, execute(t.Context(), backend, named(t, "probe/disks/image_beside_a_volume_without_source"), time.Time{}, io.Discard))
		assert.Equal(t, before, cloud.Dump())
	})
}
