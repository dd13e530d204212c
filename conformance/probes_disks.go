package conformance

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
)

const (
	withVolume    = "a volume"
	withoutVolume = "no volume"
)

func diskProbes() []testCase {
	return []testCase{
		probe("disks/image_alone_makes_no_volume", reliedOn, withoutVolume, func(t *scope) string {
			answer := bootFrom(t, func(body object) {
				body["imageId"] = t.ImageID
				delete(body, "bootVolume")
			})
			if answer != withVolume && answer != withoutVolume {
				t.skip(strings.TrimSpace("the image may not fit the machine type's own disk: " + answer + " " + t.note))
			}
			return answer
		}),
		probe("disks/image_source_without_a_size", contested, withVolume, func(t *scope) string {
			return bootFrom(t, func(body object) { delete(body["bootVolume"].(object), "size") })
		}),
		probe("disks/image_beside_a_volume_without_source", contested, withVolume, func(t *scope) string {
			return bootFrom(t, func(body object) {
				body["imageId"] = t.ImageID
				delete(body["bootVolume"].(object), "source")
			})
		}),
		probe("disks/image_of_a_boot_volume_is_not_reported", assumed, "none", func(t *scope) string { return plainServerAnswers(t).image }),
		probe("disks/clone_has_the_size_of_its_source", reliedOn, "the same size", func(t *scope) string { return volumeAnswers(t).cloneSize }),
		probe("disks/volume_reports_encryption", reliedOn, "encrypted", func(t *scope) string { return volumeAnswers(t).encrypted }),
	}
}

// bootFrom creates a server after edit has changed a valid request, and returns
// what it boots from, or how it was refused. It waits for the boot, because a form
// may be accepted and fail later.
func bootFrom(t *scope, edit func(body object)) string {
	t.reserveBoot()
	body := t.serverBody()
	edit(body)
	start := time.Now()
	created := t.create("/servers", body)
	if !created.accepted() {
		return t.outcomeWithNote(created)
	}
	path := "/servers/" + created.id()
	server := t.awaitBoot(path, start)
	volume := server.text("bootVolume", "id")
	if volume != "" {
		// In an undocumented form deleteOnTermination may be ignored. With labels, the
		// volume is swept in any case. A failed boot may have removed it already.
		r := t.patch("/volumes/"+volume, t.labelled(object{}))
		if r.status != http.StatusNotFound {
			r.ok(t)
		}
	}
	status := server.text("status")
	if status != "ACTIVE" {
		t.note = server.text("errorMessage")
		return cmp.Or(status, "no status")
	}
	return ifElse(volume != "", withVolume, withoutVolume)
}

// cloneAnswers are about an empty volume and its clone.
type cloneAnswers struct{ encrypted, cloneSize string }

func volumeAnswers(t *scope) cloneAnswers {
	return fixture(t, "clone", func(t *scope) (a cloneAnswers) {
		// It takes a server's turn, so that its volumes come after the run's peak.
		t.reserveServers(1)
		source, _ := t.createTimed(profile.VolumeTime, "/volumes", object{"name": t.named("source"), "availabilityZone": t.Zone, "size": 1})
		a.encrypted = t.get("/volumes/" + source.id()).ok(t).presentFields("encrypted")

		clone := t.create("/volumes", object{"name": t.named("clone"), "availabilityZone": t.Zone, "source": object{"type": "volume", "id": source.id()}})
		a.cloneSize = clone.outcome()
		if !clone.accepted() {
			return a
		}
		path := "/volumes/" + clone.id()
		t.eventually("the clone is made", func() bool { return t.get(path).ok(t).text("status") != "CREATING" })
		a.cloneSize = ifElse(t.get(path).ok(t).text("size") == "1", "the same size", "another size")
		// A source may be undeletable while it has a clone, and a sweep takes any order.
		t.delete(path).ok(t)
		t.awaitGone(path)
		return a
	})
}
