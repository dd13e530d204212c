package bench

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
)

var report = flag.Bool("report", false, "print the main tables of docs/performance.md")

var (
	mcmLoad     = load{machines: 500, workers: 50}
	crowdedLoad = load{machines: 500, workers: 50, others: 5000}
	capiLoad    = load{machines: 500, workers: 10}

	mcmRole = []fake.Op{fake.OpCreateServer, fake.OpGetServer, fake.OpListServers, fake.OpDeleteServer, fake.OpListServerNICs, fake.OpUpdateNic}
)

// A server's launch is reported in whole seconds, so a delay is overstated by up to one.
const learnsWithin = 6*time.Second + time.Second

func assertAtMost(t *testing.T, c cost, requests, kb float64) {
	t.Helper()
	assert.LessOrEqual(t, c.requests, requests, "requests a machine")
	assert.LessOrEqual(t, c.kb, kb, "KB a machine")
	assert.Zero(t, c.userDataReads)
}

func TestMCMMeetsItsTargets(t *testing.T) {
	for _, c := range []struct {
		name     string
		load     load
		role     []fake.Op
		createKB float64
	}{{"alone", mcmLoad, nil, 80}, {"in the provider's role", mcmLoad, mcmRole, 80}, {"among 5,000 others", crowdedLoad, nil, 100}} {
		t.Run(c.name, func(t *testing.T) {
			got := runMCM(t, c.load, c.role...)
			assertAtMost(t, got.create, 4.5, c.createKB)
			assertAtMost(t, got.delete, 3.3, 20)
			assert.Less(t, got.slowest, learnsWithin)
		})
	}
}

func TestMigratedMachinesMeetTheirTarget(t *testing.T) {
	assertAtMost(t, runMigrated(t, mcmLoad, false), 9, 60)
}

func TestClusterAPIMeetsItsTargets(t *testing.T) {
	got := runCAPI(t, capiLoad)
	assertAtMost(t, got.create, 3.5, 50)
	assertAtMost(t, got.delete, 4, 20)
	assert.Less(t, got.slowest, learnsWithin)
	assert.LessOrEqual(t, got.idleRequestsAMinute, 3.0)
	assert.LessOrEqual(t, got.noticed, 30*time.Second)
}

func TestOneMachineCostsLittleMoreThanAPlainLoop(t *testing.T) {
	one := load{machines: 1, workers: 1, others: 100}
	ours, theirs := runMCM(t, one), runModel(t, one, model.mcmCreate, model.mcmDelete)
	assert.LessOrEqual(t, ours.create.requests, theirs.create.requests)
	assert.LessOrEqual(t, ours.delete.requests, theirs.delete.requests+1, "it reads the server before it deletes it")
	assertAtMost(t, runMigrated(t, one, false), 17, 100)

	watched := runCAPI(t, one)
	assertAtMost(t, watched.create, 16, 20)
	assertAtMost(t, watched.delete, 4, 20)
	assert.Less(t, watched.slowest, learnsWithin+5*time.Second)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func header(cells ...string) {
	fmt.Println()
	row(cells...)
	fmt.Println(strings.Repeat("| --- ", len(cells)) + "|")
}

func (c cost) String() string { return fmt.Sprintf("%.2f, %.0f KB", c.requests, c.kb) }

func (l load) String() string {
	s := fmt.Sprintf("%d / %d", l.machines, l.workers)
	if l.spread > 0 {
		s += fmt.Sprintf(", over %.0f min", l.spread.Minutes())
	}
	if l.others > 0 {
		s += fmt.Sprintf(", %d others", l.others)
	}
	return s
}

func TestReport(t *testing.T) {
	if !*report {
		t.Skip("make bench runs this")
	}
	header("MCM: machines / workers", "Create", "Model", "Delete", "Model", "Delete, migrated", "Model")
	for _, l := range []load{
		mcmLoad, crowdedLoad, {machines: 500, workers: 10}, {machines: 500, workers: 500}, {machines: 500, workers: 50, spread: time.Hour},
		{machines: 1, workers: 1}, {machines: 5000, workers: 50}, {machines: 5000, workers: 500},
	} {
		ours, theirs := runMCM(t, l), runModel(t, l, model.mcmCreate, model.mcmDelete)
		migratedModel := "not run"
		if l.machines+l.others <= mcmLoad.machines { // It lists the whole project for each machine.
			migratedModel = runMigrated(t, l, true).String()
		}
		row(l.String(), ours.create.String(), theirs.create.String(), ours.delete.String(), theirs.delete.String(), runMigrated(t, l, false).String(), migratedModel)
	}
	header("Cluster API: machines / workers", "Create", "Model", "Delete", "Model", "Idle: requests a minute", "A loss is noticed within")
	for _, l := range []load{
		capiLoad, {machines: 500, workers: 10, others: 5000}, {machines: 500, workers: 1}, {machines: 500, workers: 10, spread: time.Hour},
		{machines: 1, workers: 1}, {machines: 5000, workers: 10},
	} {
		ours, theirs := runCAPI(t, l), runModel(t, l, model.capiCreate, model.capiDelete)
		row(l.String(), ours.create.String(), theirs.create.String(), ours.delete.String(), theirs.delete.String(),
			fmt.Sprintf("%.1f", ours.idleRequestsAMinute), fmt.Sprintf("%.0f s", ours.noticed.Seconds()))
	}
}
