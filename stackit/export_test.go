package stackit

import (
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// A Fate is a fate, for the tests that import the fake.
type Fate = fate

const (
	FateSelects  = fateSelects
	FateApplied  = fateApplied
	FateMismatch = fateMismatch
	FateUnknown  = fateUnknown
)

// FatesOf returns the table for a spec's kind, by field. A field may have several rows.
func FatesOf(spec any) map[string][]Fate {
	var table fieldTable
	switch s := spec.(type) {
	case ServerSpec:
		table = s.fields(&Server{}, serverFacts{}, &serverEdit{})
	case NICSpec:
		table = s.fields(&NIC{}, &iaas.Update{}, &nicEdit{})
	case NetworkSpec:
		table = s.fields(&Network{}, &iaas.Update{})
	case VolumeSpec:
		table = s.fields(&Volume{}, &iaas.Update{})
	case SecurityGroupSpec:
		table = s.fields(&SecurityGroup{}, &iaas.Update{})
	case PublicIPSpec:
		table = s.fields(&PublicIP{}, &iaas.Update{})
	case KeyPairSpec:
		table = s.fields(&KeyPair{}, &iaas.Update{})
	case LoadBalancerSpec:
		table = s.fields(&LoadBalancer{}, &nlb.Balancer{}, refuseOtherListeners)
	case LoadBalancerCredentialSpec:
		table = s.fields(&LoadBalancerCredential{})
	}
	fates := map[string][]Fate{}
	for _, f := range table {
		fates[f.name] = append(fates[f.name], f.fate)
	}
	return fates
}
