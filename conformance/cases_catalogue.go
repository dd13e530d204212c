package conformance

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func catalogueCases() []testCase {
	return []testCase{
		{name: "catalogue/has_the_machine_type", run: catalogueHasMachineType},
		{name: "catalogue/has_the_image", run: catalogueHasImage},
	}
}

func catalogueHasMachineType(t *scope) {
	types := must(t.client.ListMachineTypes(t.ctx))
	i := slices.IndexFunc(types, func(m *stackit.MachineType) bool { return m.Name == t.MachineType })
	require.GreaterOrEqual(t, i, 0, "%s is not among the %d machine types", t.MachineType, len(types))
	assert.Positive(t, types[i].VCPUs)
	assert.Positive(t, types[i].RAMMiB)
}

func catalogueHasImage(t *scope) {
	image := must(t.client.GetImage(t.ctx, t.ImageID))
	assert.True(t, image.Ready(), "it is %s", image.Status)
	assert.LessOrEqual(t, image.MinDiskGB, bootGB)

	namesakes := must(t.client.ListImages(t.ctx, stackit.Filter{Name: image.Name}))
	assert.Contains(t, namesakes, image, "it is found by its name")
	assert.Empty(t, must(t.client.ListImages(t.ctx, stackit.Filter{Labels: t.labels()})))
	t.fails(errOf(t.client.GetImage(t.ctx, unusedID())), stackit.ErrImageNotFound)
}
