package sim

import (
	"fmt"
	"reflect"
)

// kinds registers every kind of resource. The truth, the entries, the dump and Remove go by this
// list. What holds a resource comes before it.
var kinds = []kind{
	define("server", InProject, func(p *Project) *table[*server] { return &p.servers }, (*Project).deleteServer),
	define("nic", InProject, func(p *Project) *table[*nic] { return &p.nics }, (*Project).deleteNICAnywhere),
	define("volume", InProject, func(p *Project) *table[*volume] { return &p.volumes }, forced((*Project).deleteVolume)),
	define("snapshot", InProject, func(p *Project) *table[*snapshot] { return &p.snapshots }, (*Project).deleteSnapshot),
	define("backup", InProject, func(p *Project) *table[*backup] { return &p.backups }, forced((*Project).deleteBackup)),
	define("public ip", InProject, func(p *Project) *table[*publicIP] { return &p.publicIPs }, (*Project).deletePublicIP),
	define("security group", InProject, func(p *Project) *table[*group] { return &p.groups }, (*Project).deleteGroup),
	define("affinity group", InProject, func(p *Project) *table[*affinityGroup] { return &p.affinityGroups }, (*Project).deleteAffinityGroup),
	define("network", InProject, func(p *Project) *table[*network] { return &p.networks }, (*Project).deleteNetwork),
	define("load balancer", InProject, func(p *Project) *table[*balancer] { return &p.balancers }, (*Project).deleteBalancer),
	define("credentials", InProject, func(p *Project) *table[*credentials] { return &p.credentials }, (*Project).deleteCredentials),
	define("keypair", InAccount, func(p *Project) *table[*keyPair] { return &p.cloud.keyPairs }, (*Project).deleteKeyPair),
	define("machine type", InCatalogue, func(p *Project) *table[*machineType] { return &p.cloud.machineTypes }, (*Project).removeMachineType),
	define("image", InCatalogue, func(p *Project) *table[*image] { return &p.cloud.images }, (*Project).removeImage),
}

// A Scope says whose the resources of a kind are.
type Scope int

// The scopes. All projects share the resources of the last two.
const (
	InProject Scope = iota
	InAccount
	InCatalogue
)

// A model is one resource of any kind.
type model interface {
	row
	// describe adds what is particular to the kind.
	describe(*Project, *Entry)
	// fillFact does the same for the referee, and reports whether the resource exists.
	fillFact(*Fact) bool
}

type kind struct {
	name  string
	scope Scope
	clear func(*Project)
	has   func(p *Project, id string) bool
	// all returns the resources, oldest first.
	all    func(*Project) []model
	remove func(p *Project, id string) error
}

func define[T model](name string, scope Scope, tableOf func(*Project) *table[T], remove func(*Project, string) error) kind {
	return kind{
		name:   name,
		scope:  scope,
		clear:  func(p *Project) { *tableOf(p) = newTable[T](name) },
		has:    func(p *Project, id string) bool { return tableOf(p).has(id) },
		all:    func(p *Project) []model { return mapSlice(tableOf(p).all(), func(v T) model { return v }) },
		remove: remove,
	}
}

// forced adapts a delete that has a flag to override what would block it.
func forced(remove func(*Project, string, bool) error) func(*Project, string) error {
	return func(p *Project, id string) error { return remove(p, id, true) }
}

// Remove deletes the resource of any kind that has this ID, or this name if the kind has no IDs.
func (p *Project) Remove(id string) error {
	for _, k := range kinds {
		if k.has(p, id) {
			return k.remove(p, id)
		}
	}
	for groupID := range p.groups.byID {
		if p.deleteRule(groupID, id) == nil {
			return nil
		}
	}
	return fmt.Errorf("project %s in %s holds no such resource", p.ID, p.Region)
}

// createdID returns the ID in a create's reply. That is its field ID or else Name, unless it has a method for it.
func createdID(reply any) string {
	if wrapper, ok := reply.(interface{ createdID() string }); ok {
		return wrapper.createdID()
	}
	value := reflect.ValueOf(reply)
	if value.Kind() != reflect.Struct {
		return ""
	}
	for _, name := range []string{"ID", "Name"} {
		field := value.FieldByName(name)
		if field.IsValid() {
			return field.String()
		}
	}
	return ""
}
