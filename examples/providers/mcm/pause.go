package mcm

import (
	"maps"
	"sync"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"k8s.io/apimachinery/pkg/types"
)

// pauses remembers the machines whose last boot failed. The zero value is ready.
type pauses struct {
	mu        sync.Mutex
	byMachine map[pauseKey]pause
}

// A pauseKey includes the class's generation, since an edited class may well fit.
type pauseKey struct {
	machine         types.NamespacedName
	class           string
	classGeneration int64
}

type pause struct {
	until time.Time
	cause error
}

func pauseKeyOf(req *driver.CreateMachineRequest) pauseKey {
	return pauseKey{
		machine:         types.NamespacedName{Namespace: req.Machine.Namespace, Name: req.Machine.Name},
		class:           req.MachineClass.Name,
		classGeneration: req.MachineClass.Generation,
	}
}

func (p *pauses) start(req *driver.CreateMachineRequest, d time.Duration, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byMachine == nil {
		p.byMachine = map[pauseKey]pause{}
	}
	p.byMachine[pauseKeyOf(req)] = pause{time.Now().Add(d), cause}
}

// cause returns why the machine is paused, or nil if it is not.
func (p *pauses) cause(req *driver.CreateMachineRequest) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(p.byMachine, func(_ pauseKey, v pause) bool { return !now.Before(v.until) })
	return p.byMachine[pauseKeyOf(req)].cause
}
