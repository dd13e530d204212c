package stackit

import (
	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// isComplete reports whether a balancer could be made from the spec. Only then does a spec without
// StaticIP and Private ask for an ephemeral address.
func (s LoadBalancerSpec) isComplete() bool {
	return s.NetworkID != "" && len(s.Listeners) > 0 && len(s.Pools) > 0
}

// otherListeners says what becomes of the listeners that a spec does not name. One may be another
// party's, or one that the caller has taken out of the spec, and nothing tells which.
type otherListeners int

const (
	refuseOtherListeners otherListeners = iota
	removeOtherListeners
)

// otherListenersOnEnsure lets only a spec that removes other pools remove other listeners.
func (s LoadBalancerSpec) otherListenersOnEnsure() otherListeners {
	if s.ExactPools {
		return removeOtherListeners
	}
	return refuseOtherListeners
}

// fields compares a checked spec with a balancer. Applying the table edits w, which is that balancer
// as the API sent it. A pool that is new may be left without targets.
func (s LoadBalancerSpec) fields(lb *LoadBalancer, w *nlb.Balancer, others otherListeners) fieldTable {
	statesAddress := s.isComplete() || s.Private || s.StaticIP.IsValid()
	wantsEphemeral := s.isComplete() && !s.Private && !s.StaticIP.IsValid()
	hasStaticIP := lb.ExternalIP.IsValid() && !lb.EphemeralIP && !lb.Private
	losesStaticIP := comparison{differs: wantsEphemeral && hasStaticIP, have: lb.ExternalIP.String(), want: "an ephemeral address"}
	becomesStatic := comparison{differs: s.StaticIP.IsValid() && lb.EphemeralIP, have: "ephemeral", want: s.StaticIP.String()}
	listeners := compareListeners(lb.Listeners, s.Listeners).onlyIf(s.Listeners != nil)
	refusesListeners := others == refuseOtherListeners && hasOtherListeners(lb.Listeners, s.Listeners)

	editOptions := func(edit func(*nlb.Options)) func() {
		return func() {
			options := w.GetOptions()
			edit(&options)
			w.SetOptions(options)
		}
	}
	setSourceRanges := func(options *nlb.Options) {
		access := options.GetAccessControl()
		access.AllowedSourceRanges = netaddr.Format(s.SourceRanges)
		options.SetAccessControl(access)
	}
	// Without the flag, the address is sent too.
	makeStatic := func(options *nlb.Options) { options.SetEphemeralAddress(false) }
	setObservability := func(options *nlb.Options) { s.Observability.applyTo(options) }

	return fieldTable{
		mustMatch("Identity", compareLabels(lb.Labels, s.Identity)),
		mustMatch("Name", compareValue(lb.Name, s.Name)),
		selects("MustExist"),
		selects("IdentityByName"),
		applied("Labels", compareLabels(lb.Labels, s.Labels), func() { w.SetLabels(labels.Merge(lb.Labels, s.Labels)) }),

		mustMatch("NetworkID", compareReported(lb.NetworkID, s.NetworkID)),
		mustMatch("StaticIP", compareReported(lb.ExternalIP, s.StaticIP)),
		mustMatch("StaticIP", losesStaticIP),
		applied("StaticIP", becomesStatic, editOptions(makeStatic)),
		mustMatch("Private", compareFlag(&lb.Private, &s.Private).onlyIf(statesAddress)),
		mustMatch("NoTargetSecurityGroup", compareFlag(&lb.NoTargetSecurityGroup, &s.NoTargetSecurityGroup).onlyIf(s.NoTargetSecurityGroup)),

		applied("Plan", compareValue(lb.Plan, s.Plan), func() { w.SetPlanId(s.Plan) }),
		applied("SourceRanges", compareSet(lb.SourceRanges, s.SourceRanges).onlyIf(s.SourceRanges != nil), editOptions(setSourceRanges)),
		applied("Observability", differsIf(s.Observability != nil && *s.Observability != lb.Observability), editOptions(setObservability)),
		mustMatch("Listeners", listeners.onlyIf(refusesListeners)),
		applied("Listeners", listeners.onlyIf(!refusesListeners), func() {
			w.Listeners = mergeListeners(w.Listeners, s.Listeners)
		}),
		applied("Pools", differsIf(!s.isMetByPoolsOf(lb)), func() { w.TargetPools = s.mergePools(lb, w.TargetPools) }),
		selects("ExactPools"),
	}
}

// Satisfies reports whether the balancer is [LoadBalancer.Ready], and [Client.UpdateLoadBalancer]
// would neither write to it nor refuse the spec.
func (lb *LoadBalancer) Satisfies(spec LoadBalancerSpec) bool {
	spec, err := spec.checked(false)
	return err == nil && lb.Ready() && len(spec.fields(lb, &nlb.Balancer{}, removeOtherListeners).differences()) == 0
}
