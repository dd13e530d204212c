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

// maxFleetCreate is the most requests for a create in mcmLoad.
const maxFleetCreate = 4.5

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
			got := runMCM(t, c.load, reference, c.role...)
			assertAtMost(t, got.create, maxFleetCreate, c.createKB)
			assertAtMost(t, got.delete, 3.3, 20)
			assert.Less(t, got.slowest, learnsWithin)
		})
	}
}

func TestMigratedMachinesMeetTheirTarget(t *testing.T) {
	assertAtMost(t, runMigrated(t, mcmLoad, reference), 9, 60)
}

func TestClusterAPIMeetsItsTargets(t *testing.T) {
	got := runCAPI(t, capiLoad)
	assertAtMost(t, got.create, 4.2, 50)
	assertAtMost(t, got.delete, 4, 20)
	assert.Less(t, got.slowest, learnsWithin)
	assert.LessOrEqual(t, got.idleRequestsAMinute, 3.0)
	assert.LessOrEqual(t, got.noticed, 30*time.Second)
}

func TestOneMachineCostsLittleMoreThanAPlainLoop(t *testing.T) {
	one := load{machines: 1, workers: 1, others: 100}
	ours := runMCM(t, one, reference)
	theirs := runMCM(t, one, modelled)
	assert.LessOrEqual(t, ours.create.requests, theirs.create.requests)
	assert.LessOrEqual(t, ours.delete.requests, theirs.delete.requests+1, "it reads the server before it deletes it")
	assertAtMost(t, runMigrated(t, one, reference), 17, 100)

	watched := runCAPI(t, one)
	assertAtMost(t, watched.create, 17, 20)
	assertAtMost(t, watched.delete, 5, 20)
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

func skipUnlessReporting(t *testing.T) {
	t.Helper()
	if !*report {
		t.Skip("make bench runs this")
	}
}

func TestFleetsReport(t *testing.T) {
	skipUnlessReporting(t)
	header("Provider: machines / workers", "Create", "Modelled", "Delete", "Modelled")
	lifeRow := func(work string, ours, theirs life) {
		row(work, ours.create.String(), theirs.create.String(), ours.delete.String(), theirs.delete.String())
	}
	overAnHour := func(l load) load {
		l.spread = time.Hour
		return l
	}
	for _, l := range []load{mcmLoad, crowdedLoad, {machines: 500, workers: 10}, overAnHour(mcmLoad)} {
		lifeRow("MCM: "+l.String(), runMCM(t, l, reference), runMCM(t, l, modelled))
	}
	row("MCM, migrated: "+mcmLoad.String(), "", "", runMigrated(t, mcmLoad, reference).String(), runMigrated(t, mcmLoad, modelled).String())
	for _, l := range []load{capiLoad, overAnHour(capiLoad), {machines: 1, workers: 1}} {
		lifeRow("Cluster API: "+l.String(), runCAPI(t, l).life, runCAPIModel(t, l))
	}
}
