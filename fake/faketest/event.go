package faketest

import (
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// An Event changes the world under the controller: it edits the spec in the state, marks the object
// as deleted, or tampers with the cloud. If it cannot happen yet, or any more, it must change nothing
// and return false.
//
// It is called once in a run, on the goroutine of a request that is about to be handled, or while
// no controller runs. A step that began before it does not count as done.
type Event[State any] func(cloud *fake.Cloud, state State) (happened bool)

// ServerVanishes returns an event in which someone else deletes the server with this name.
func ServerVanishes[State any](name string) Event[State] {
	return func(cloud *fake.Cloud, _ State) bool {
		for _, server := range cloud.Servers() {
			if server.Name == name && cloud.Remove(server.ID) == nil {
				return true
			}
		}
		return false
	}
}

// BootFails returns an event in which the server with this name, while it boots, ends in ERROR for
// lack of a host. That cannot happen after the clean run, so the controller must replace the server.
func BootFails[State any](name string) Event[State] {
	return func(cloud *fake.Cloud, _ State) bool {
		for _, server := range cloud.Servers() {
			if server.Name == name && server.Status == stackit.ServerStatusCreating {
				return cloud.SetServerStatus(server.ID, stackit.ServerStatusError, noValidHost) == nil
			}
		}
		return false
	}
}
