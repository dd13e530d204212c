package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackit-machinery/machinery/conformance"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestALostReplyMakesOneServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{BootTime: 2 * time.Minute, ListLag: 30 * time.Second})
		cloud.Inject(fake.Fault{Op: fake.OpCreateServer, AfterCommit: true, Effect: fake.ConnReset()})
		client, network := cloud.Client(), cloud.SeedNetwork(stackit.NetworkSpec{})

		var id string
		for try := 0; id == "" && try < 20; try++ {
			var err error
			if id, err = reconcile(t.Context(), client, "worker-1", network.ID); err != nil && !stackit.IsRetryable(err) {
				t.Fatal(err)
			}
			time.Sleep(10 * time.Second)
		}
		if servers := cloud.Servers(); len(servers) != 1 || id != "stackit://"+servers[0].ID {
			t.Fatalf("got %q, with:\n%s", id, cloud.Dump())
		}
	})
}

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Fake(fake.Realistic()))
}
