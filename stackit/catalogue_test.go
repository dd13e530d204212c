package stackit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestMachineTypesAreReadAndOrdered(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.answerWith(http.StatusOK, `{"items": [
			{"name": "n1.28d.g2", "description": "large", "vcpus": 28, "ram": 4096, "disk": 20, "extraSpecs": {"cpu": "intel", "overcommit": 1}},
			{"name": "g1.2", "vcpus": 2, "ram": 512, "disk": 1}]}`)
		types, err := w.client.ListMachineTypes(w.ctx)
		require.NoError(t, err)
		assert.Equal(t, []*stackit.MachineType{
			{Name: "g1.2", VCPUs: 2, RAMMiB: 512, DiskGB: 1, ExtraSpecs: map[string]string{}},
			{
				Name: "n1.28d.g2", Description: "large", VCPUs: 28, RAMMiB: 4096, DiskGB: 20, GPUs: 2,
				ExtraSpecs: map[string]string{"cpu": "intel", "overcommit": "1"},
			},
		}, types)

		for _, foreign := range []string{`{}`, `{"items": [{}]}`} {
			w.answerWith(http.StatusOK, foreign)
			assert.ErrorIs(t, errOf(w.client.ListMachineTypes(w.ctx)), stackit.ErrUnavailable, foreign)
		}
	})
}

func TestAnImageIsRead(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.answerWith(http.StatusOK, `{"id": "`+fake.ImageID+`", "name": "Ubuntu 24.04", "status": "AVAILABLE", "labels": {"linux": ""},
			"scope": "public", "owner": "`+absentID+`", "minDiskSize": 5, "minRam": 512, "createdAt": "2026-01-02T00:00:00Z",
			"config": {"architecture": "arm64", "operatingSystem": "linux", "operatingSystemDistro": "ubuntu", "operatingSystemVersion": null}}`)
		image, err := w.client.GetImage(w.ctx, fake.ImageID)
		require.NoError(t, err)
		assert.Equal(t, &stackit.Image{
			ID: fake.ImageID, Name: "Ubuntu 24.04", Status: "AVAILABLE", Labels: stackit.Labels{"linux": ""}, Scope: "public", OwnerID: absentID,
			Architecture: "arm64", OS: "linux", Distro: "ubuntu", MinDiskGB: 5, MinRAMMiB: 512, CreatedAt: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC),
		}, image)
		assert.True(t, image.Ready())

		w.answerWith(http.StatusNotFound, `{"code": 404, "msg": "resource not found: image"}`)
		assert.ErrorIs(t, errOf(w.client.GetImage(w.ctx, absentID)), stackit.ErrImageNotFound)
	})
}

func TestImagesAreFilteredAndNewestFirst(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		requests := w.answerWith(http.StatusOK, `{"items": [
			{"id": "a-old", "name": "node", "labels": {"team": "a"}, "createdAt": "2025-01-01T00:00:00Z"},
			{"id": "b-new", "name": "node", "labels": {"team": "a"}, "createdAt": "2026-01-01T00:00:00Z"},
			{"id": "deleted", "name": "node", "labels": {"team": "a"}, "status": "DELETED"},
			{"id": "other-name", "name": "node-2", "labels": {"team": "a"}},
			{"id": "other-label", "name": "node", "labels": {"team": "b"}}]}`)
		images, err := w.client.ListImages(w.ctx, stackit.Filter{Name: "node", Labels: stackit.Labels{"team": "a"}})
		require.NoError(t, err)
		require.Len(t, images, 2)
		assert.Equal(t, "b-new", images[0].ID)
		assert.Equal(t, "a-old", images[1].ID)
		assert.Equal(t, "all=true&label_selector=team%3Da", (*requests)[0].URL.RawQuery)
	})
}
