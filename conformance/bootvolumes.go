package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/stackit"
)

// A bootVolumeRecorder is a transport that notes the boot volumes of a run's servers. The cloud
// sometimes leaves one behind, and it has no name or label by which a sweep could find it. Cases,
// probes and sweeps all read a server by its ID when they delete it, so those replies are enough.
type bootVolumeRecorder struct {
	next  http.RoundTripper
	runID string

	mu  sync.Mutex
	ids map[string]bool
}

// recordBootVolumes puts a recorder in front of the config's transport.
func recordBootVolumes(config *stackit.Config, runID string) *bootVolumeRecorder {
	r := &bootVolumeRecorder{next: config.Transport, runID: runID, ids: map[string]bool{}}
	if r.next == nil {
		r.next = http.DefaultTransport
	}
	config.Transport = r
	return r
}

// RoundTrip implements http.RoundTripper.
func (r *bootVolumeRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	readsOneServer := req.Method == http.MethodGet && path.Base(path.Dir(req.URL.Path)) == "servers"
	if err != nil || !readsOneServer || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	body, err := readReply(resp)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	r.record(body)
	return resp, nil
}

func (r *bootVolumeRecorder) record(body []byte) {
	var server value
	_ = json.Unmarshal(body, &server.v) // A body that is not JSON has no fields.
	for key, want := range runSelection(r.runID).Labels {
		if server.text("labels", key) != want {
			return
		}
	}
	id := server.text("bootVolume", "id")
	if id == "" || server.text("bootVolume", "deleteOnTermination") != "true" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ids[id] = true
}

// removeLeft deletes those of the volumes that still exist, and names each that may stay.
func (r *bootVolumeRecorder) removeLeft(ctx context.Context, client *stackit.Client, pause time.Duration) error {
	r.mu.Lock()
	ids := slices.Sorted(maps.Keys(r.ids))
	r.mu.Unlock()

	errs := make([]error, len(ids))
	var wg sync.WaitGroup
	for i, id := range ids {
		wg.Go(func() {
			if err := removeVolume(ctx, client, id, pause); err != nil {
				errs[i] = fmt.Errorf("run %s may have left the boot volume %s: %w", r.runID, id, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// releasePolls is for how many poll intervals a volume may stay attached to a server that has gone.
const releasePolls = 15

// removeVolume keeps trying, because a volume may be released a while after its server has gone.
func removeVolume(ctx context.Context, client *stackit.Client, id string, pause time.Duration) (err error) {
	for range releasePolls {
		err = client.DeleteVolume(ctx, id)
		if err == nil {
			return client.WaitVolumeDeleted(ctx, id)
		}
		if !errors.Is(err, stackit.ErrInUse) || batch.Sleep(ctx, pause) != nil {
			break
		}
	}
	return err
}
