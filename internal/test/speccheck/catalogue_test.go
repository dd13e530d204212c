package speccheck

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
)

// The default catalogue leaves the optional fields empty, so this one sets them all.
func TestCatalogueAndProjectDetails(t *testing.T) {
	s := newSession(t)
	s.cloud = fake.New(fake.Options{Catalogue: fake.Catalogue{
		MachineSizes: []fake.MachineSize{{Name: "n1.14d.g1", Description: "one GPU", ExtraSpecs: map[string]string{"overcommit": "1"}}},
		Images: []fake.CatalogueImage{
			{ID: fake.ImageID, Name: "node", Labels: map[string]string{"k": "v"}, Architecture: "arm64", MinDiskGB: 4, MinRAMMiB: 512, Private: true},
		},
	}})
	s.transport = s.recorder.tap(s.cloud)

	assert.Equal(t, "n1.14d.g1", s.send("GET /machine-types").text("items[].name"))
	assert.Equal(t, "14", s.send("GET /machine-types/n1.14d.g1").text("vcpus"))
	assert.Equal(t, fake.ImageID, s.send("GET /images?all=true&label_selector=k%3Dv").text("items[].id"))
	assert.Equal(t, "arm64", s.send("GET /images/"+fake.ImageID).text("config.architecture"))
	project := s.cloud.Config().ProjectID
	assert.Equal(t, project, s.send("GET /v2/projects/"+project).text("id"))
}
