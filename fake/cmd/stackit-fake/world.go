package main

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// A world is the cloud that is served, with what is needed to show it and to reset it.
type world struct {
	cloud *fake.Cloud
	// projects are those of the file, in order, and then the default one unless it is among them.
	projects []*fake.Project
	calls    recentCalls

	config config
	src    *source
	// resetting makes new requests wait, so that they do not see a half-seeded cloud.
	resetting sync.RWMutex
}

// newWorld makes the cloud that the file and the flags describe. configFile may be empty.
func newWorld(configFile string, flags overrides) (*world, error) {
	cfg, src, err := loadConfig(configFile)
	if err != nil {
		return nil, err
	}
	w := &world{config: cfg, src: src}
	if err := catch(func() { w.cloud = fake.New(cfg.options(flags)) }); err != nil {
		if entry, ok := errors.AsType[*sim.EntryError](err); ok {
			return nil, src.errorf(place("/catalogue").key(lowerLeadingCapitals(entry.Field)).index(entry.Index), "%v", entry.Err)
		}
		return nil, src.errorf("", "%v", err)
	}
	if err := w.addProjects(); err != nil {
		return nil, err
	}
	if err := cfg.checkZones(src, mapSlice(w.projects, func(p *fake.Project) string { return sim.ProjectOf(p).Region })); err != nil {
		return nil, err
	}
	w.cloud.BeforeCall(func(fake.Call) {
		w.resetting.RLock()
		defer w.resetting.RUnlock()
	})
	w.cloud.AfterCall(func(call fake.Call) {
		w.cloud.ClearCalls() // the cloud's own record would grow for ever
		w.calls.add(call)
	})
	return w, w.reset()
}

func (w *world) addProjects() error {
	defaults := sim.ProjectOf(w.cloud.Project)
	for i, c := range w.config.Projects {
		at := place("/projects").index(i)
		var project *fake.Project
		err := catch(func() {
			project = w.cloud.AddProject(cmp.Or(string(c.ID), defaults.ID), cmp.Or(c.Region, defaults.Region))
		})
		if err != nil {
			return w.src.errorf(at.key("region"), "%v", err) // decoding has checked the ID
		}
		first := w.indexOf(project)
		if first >= 0 {
			return w.src.errorf(at, "same id and region as projects[%d]", first)
		}
		w.projects = append(w.projects, project)
	}
	if w.indexOf(w.cloud.Project) < 0 {
		w.projects = append(w.projects, w.cloud.Project)
	}
	return nil
}

func (w *world) indexOf(project *fake.Project) int {
	return slices.IndexFunc(w.projects, func(p *fake.Project) bool { return sim.ProjectOf(p) == sim.ProjectOf(project) })
}

// reset returns the cloud to the state that the file described at the start, with the same IDs.
func (w *world) reset() error {
	w.resetting.Lock()
	defer w.resetting.Unlock()
	w.cloud.Reset()
	w.calls.clear()
	for i, c := range w.config.Projects {
		if err := seedProject(w.src, place("/projects").index(i), w.projects[i], c); err != nil {
			return err
		}
	}
	return nil
}
