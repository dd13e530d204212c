package stackit_test

import (
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A specEdit changes one field of a spec, and says how to see the result in the cloud.
type specEdit[S any] struct {
	// before, if set, changes the spec from which the resource is made.
	before func(*world, *S)
	edit   func(*world, *S)
	// shows reports whether the cloud has the new value. Only an edit that is applied has it.
	shows func(*world) bool
	// isRefused is for an edit that is ErrSpecMismatch.
	isRefused bool
}

// A specKind has an edit for each field of a spec that does not merely select the resource.
type specKind[S any] struct {
	base  func(*world) S
	edits map[string]specEdit[S]
}

func refused[S any](edit func(*world, *S)) specEdit[S] {
	return specEdit[S]{edit: edit, isRefused: true}
}

func (e specEdit[S]) after(before func(*world, *S)) specEdit[S] {
	e.before = before
	return e
}

func shown[S any](edit func(*world, *S), shows func(*world) bool) specEdit[S] {
	return specEdit[S]{edit: edit, shows: shows}
}

func unseen[S any](edit func(*world, *S)) specEdit[S] { return specEdit[S]{edit: edit} }

var (
	newLabel   = stackit.Labels{"new": "label"}
	nameserver = netip.MustParseAddr("192.0.2.53")
)

const otherPublicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBB"

func (w *world) group() string {
	return w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "added"}).ID
}

func (w *world) bootableVolume() string {
	return w.SeedVolume(stackit.VolumeSpec{ImageID: fake.ImageID}).ID
}

func serverKind() specKind[stackit.ServerSpec] {
	type S = stackit.ServerSpec
	server := func(w *world) *stackit.Server { return w.Servers()[0] }
	fromVolume := func(w *world, s *S) {
		s.ImageID = ""
		s.BootVolume.VolumeID = w.bootableVolume()
	}
	onNIC := func(w *world, s *S) {
		s.NetworkID = ""
		s.NICIDs = append(s.NICIDs, w.nic("", nil))
	}
	return specKind[S]{
		base: func(w *world) S { return w.spec("a") },
		edits: map[string]specEdit[S]{
			"Name":   shown(func(_ *world, s *S) { s.Name = "b" }, func(w *world) bool { return server(w).Name == "b" }),
			"Labels": shown(func(_ *world, s *S) { s.Labels = newLabel }, func(w *world) bool { return server(w).Labels["new"] != "" }),
			"SecurityGroups": shown(
				func(w *world, s *S) { s.SecurityGroups = []string{w.group()} },
				func(w *world) bool { return len(server(w).NICs[0].SecurityGroupIDs) == 1 }),
			"AllowedAddresses": shown(
				func(_ *world, s *S) { s.AllowedAddresses = pods },
				func(w *world) bool { return len(server(w).NICs[0].AllowedAddresses) == 1 }),
			"Metadata": shown(
				func(_ *world, s *S) { s.Metadata = map[string]any{"n": 1, "list": []string{"x"}} },
				func(w *world) bool { return server(w).Metadata["n"] == 1.0 }),
			"UserData": unseen(func(_ *world, s *S) { s.UserData = []byte("other") }),

			"MachineType":                 refused(func(_ *world, s *S) { s.MachineType = "g1.1" }),
			"ImageID":                     refused(func(_ *world, s *S) { s.ImageID = absentID }),
			"BootVolume.SizeGB":           refused(func(_ *world, s *S) { s.BootVolume.SizeGB = 50 }),
			"BootVolume.PerformanceClass": refused(func(_ *world, s *S) { s.BootVolume.PerformanceClass = "storage_premium_perf6" }),
			"BootVolume.VolumeID":         refused(fromVolume).after(fromVolume),
			"BootVolume.DeleteWithServer": refused(func(_ *world, s *S) { s.BootVolume.DeleteWithServer = new(false) }),
			"BootVolume.Ephemeral":        refused(func(_ *world, s *S) { s.BootVolume.Ephemeral = true }),
			"VolumeIDs":                   refused(func(w *world, s *S) { s.VolumeIDs = []string{w.bootableVolume()} }),
			"Zone":                        refused(func(_ *world, s *S) { s.Zone = "eu01-2" }),
			"AffinityGroupID":             refused(func(_ *world, s *S) { s.AffinityGroupID = absentID }),
			"NetworkID":                   refused(func(_ *world, s *S) { s.NetworkID = absentID }),
			"NICIDs":                      refused(onNIC).after(onNIC),
			"ConfigDrive":                 refused(func(_ *world, s *S) { s.ConfigDrive = true }),
			"KeyPairName":                 refused(func(_ *world, s *S) { s.KeyPairName = "replaced" }),
			"ServiceAccountMails":         refused(func(_ *world, s *S) { s.ServiceAccountMails = []string{"sa@example.invalid"} }),
			"ProvisionAgent": refused(func(_ *world, s *S) { s.ProvisionAgent = new(true) }).
				after(func(_ *world, s *S) { s.ProvisionAgent = new(false) }),
		},
	}
}

func nicKind() specKind[stackit.NICSpec] {
	type S = stackit.NICSpec
	nic := func(w *world) *stackit.NIC { return w.NICs()[0] }
	return specKind[S]{
		base: func(w *world) S { return S{Identity: identity("a"), NetworkID: w.network} },
		edits: map[string]specEdit[S]{
			"Name":   shown(func(_ *world, s *S) { s.Name = "b" }, func(w *world) bool { return nic(w).Name == "b" }),
			"Labels": shown(func(_ *world, s *S) { s.Labels = newLabel }, func(w *world) bool { return nic(w).Labels["new"] != "" }),
			"SecurityGroupIDs": shown(
				func(w *world, s *S) { s.SecurityGroupIDs = []string{w.group()} },
				func(w *world) bool { return len(nic(w).SecurityGroupIDs) == 1 }),
			"NetworkID": refused(func(w *world, s *S) {
				s.ID = nic(w).ID
				s.NetworkID = absentID
			}),
			"IP": refused(func(_ *world, s *S) { s.IP = netip.MustParseAddr("10.0.9.9") }),
		},
	}
}

func networkKind() specKind[stackit.NetworkSpec] {
	type S = stackit.NetworkSpec
	network := func(w *world) *stackit.Network { return w.Networks()[1] }
	return specKind[S]{
		base: func(*world) S { return S{Name: "a", Identity: identity("a"), PrefixLength: 24} },
		edits: map[string]specEdit[S]{
			"Name":   shown(func(_ *world, s *S) { s.Name = "b" }, func(w *world) bool { return network(w).Name == "b" }),
			"Labels": shown(func(_ *world, s *S) { s.Labels = newLabel }, func(w *world) bool { return network(w).Labels["new"] != "" }),
			"Nameservers": shown(
				func(_ *world, s *S) { s.Nameservers = []netip.Addr{nameserver} },
				func(w *world) bool { return slices.Contains(network(w).Nameservers, nameserver) }),
			"Prefix": refused(func(_ *world, s *S) {
				s.PrefixLength = 0
				s.Prefix = netip.MustParsePrefix("192.168.77.0/24")
			}),
			"PrefixLength": refused(func(_ *world, s *S) { s.PrefixLength = 20 }),
			"Routed":       refused(func(_ *world, s *S) { s.Routed = new(false) }),
			"Isolated":     unseen(func(_ *world, s *S) { s.Isolated = true }),
		},
	}
}

func volumeKind() specKind[stackit.VolumeSpec] {
	type S = stackit.VolumeSpec
	volume := func(w *world) *stackit.Volume { return w.Volumes()[0] }
	return specKind[S]{
		base: func(*world) S { return S{Identity: identity("a"), Zone: "eu01-1", SizeGB: 10} },
		edits: map[string]specEdit[S]{
			"Name":             shown(func(_ *world, s *S) { s.Name = "b" }, func(w *world) bool { return volume(w).Name == "b" }),
			"Labels":           shown(func(_ *world, s *S) { s.Labels = newLabel }, func(w *world) bool { return volume(w).Labels["new"] != "" }),
			"Zone":             refused(func(_ *world, s *S) { s.Zone = "eu01-2" }),
			"SizeGB":           refused(func(_ *world, s *S) { s.SizeGB = 50 }),
			"PerformanceClass": refused(func(_ *world, s *S) { s.PerformanceClass = "storage_premium_perf6" }),
			"ImageID":          refused(func(_ *world, s *S) { s.ImageID = fake.ImageID }),
		},
	}
}

func groupKind() specKind[stackit.SecurityGroupSpec] {
	type S = stackit.SecurityGroupSpec
	group := func(w *world) *stackit.SecurityGroup { return w.SecurityGroups()[0] }
	return specKind[S]{
		base: func(*world) S { return S{Name: "a", Identity: identity("a")} },
		edits: map[string]specEdit[S]{
			"Name":        shown(func(_ *world, s *S) { s.Name = "b" }, func(w *world) bool { return group(w).Name == "b" }),
			"Labels":      shown(func(_ *world, s *S) { s.Labels = newLabel }, func(w *world) bool { return group(w).Labels["new"] != "" }),
			"Description": shown(func(_ *world, s *S) { s.Description = "b" }, func(w *world) bool { return group(w).Description == "b" }),
		},
	}
}

func publicIPKind() specKind[stackit.PublicIPSpec] {
	type S = stackit.PublicIPSpec
	return specKind[S]{
		base: func(*world) S { return S{Identity: identity("a")} },
		edits: map[string]specEdit[S]{
			"Labels": shown(func(_ *world, s *S) { s.Labels = newLabel }, func(w *world) bool { return w.PublicIPs()[0].Labels["new"] != "" }),
		},
	}
}

func keyPairKind() specKind[stackit.KeyPairSpec] {
	type S = stackit.KeyPairSpec
	return specKind[S]{
		base: func(*world) S { return S{Name: "a", PublicKey: publicKey} },
		edits: map[string]specEdit[S]{
			"Labels":    shown(func(_ *world, s *S) { s.Labels = newLabel }, func(w *world) bool { return w.KeyPairs()[0].Labels["new"] != "" }),
			"PublicKey": refused(func(_ *world, s *S) { s.PublicKey = otherPublicKey }),
		},
	}
}

func credentialKind() specKind[stackit.LoadBalancerCredentialSpec] {
	type S = stackit.LoadBalancerCredentialSpec
	credential := func(w *world) *stackit.LoadBalancerCredential { return w.LoadBalancerCredentials()[0] }
	rename := func(w *world, s *S) {
		s.ID = credential(w).ID
		s.Name = "b"
	}
	return specKind[S]{
		base: func(*world) S { return credentialSpec("a") },
		edits: map[string]specEdit[S]{
			"Name":     shown(rename, func(w *world) bool { return credential(w).Name == "b" }),
			"Username": shown(func(_ *world, s *S) { s.Username = "b" }, func(w *world) bool { return credential(w).Username == "b" }),
			"Password": unseen(func(_ *world, s *S) { s.Password = "another password" }),
		},
	}
}

func balancerKind() specKind[stackit.LoadBalancerSpec] {
	type S = stackit.LoadBalancerSpec
	lb := func(w *world) *stackit.LoadBalancer { return w.LoadBalancers()[0] }
	listener := func(edit func(*stackit.Listener)) specEdit[S] {
		return shown(func(_ *world, s *S) { edit(&s.Listeners[0]) }, func(w *world) bool {
			edited := lb(w).Listeners[0]
			edit(&edited)
			return edited == lb(w).Listeners[0]
		})
	}
	healthCheck := func(edit func(*stackit.HealthCheck)) specEdit[S] {
		return shown(func(_ *world, s *S) { edit(&s.Pools[0].HealthCheck) }, func(w *world) bool {
			edited := lb(w).Pools[0].HealthCheck
			edit(&edited)
			return edited == lb(w).Pools[0].HealthCheck
		})
	}
	endpoint := func(pick func(*stackit.Observability) *stackit.PushEndpoint, edit func(*world, *stackit.PushEndpoint)) specEdit[S] {
		var want stackit.Observability
		editSpec := func(w *world, s *S) {
			edit(w, pick(s.Observability))
			want = *s.Observability
		}
		return shown(editSpec, func(w *world) bool { return lb(w).Observability == want }).after(func(w *world, s *S) {
			push := stackit.PushEndpoint{URL: "https://old.invalid", CredentialID: w.SeedLoadBalancerCredential(credentialSpec("old")).ID}
			s.Observability = &stackit.Observability{Metrics: push, Logs: push}
		})
	}
	metrics := func(o *stackit.Observability) *stackit.PushEndpoint { return &o.Metrics }
	logs := func(o *stackit.Observability) *stackit.PushEndpoint { return &o.Logs }
	otherURL := func(_ *world, e *stackit.PushEndpoint) { e.URL = "https://new.invalid" }
	otherCredential := func(w *world, e *stackit.PushEndpoint) {
		e.CredentialID = w.SeedLoadBalancerCredential(credentialSpec("new")).ID
	}
	addPool := func(_ *world, s *S) { s.Pools = append(s.Pools, stackit.TargetPool{Name: "more", Port: 1}) }
	staticIP := func(w *world, s *S) { s.StaticIP = w.SeedPublicIP(stackit.PublicIPSpec{}).IP }
	hasTarget := func(want stackit.Target) func(*world) bool {
		return func(w *world) bool { return slices.Contains(w.targets(), want) }
	}

	return specKind[S]{
		base: func(w *world) S { return w.balancerSpec(target("a", 1)) },
		edits: map[string]specEdit[S]{
			"Name":                  refused(func(_ *world, s *S) { s.Name = "renamed" }),
			"Identity":              refused(func(_ *world, s *S) { s.Identity = identity("other") }),
			"NetworkID":             refused(func(_ *world, s *S) { s.NetworkID = absentID }),
			"Private":               refused(func(_ *world, s *S) { s.Private = true }),
			"Private to public":     refused(func(_ *world, s *S) { s.Private = false }).after(func(_ *world, s *S) { s.Private = true }),
			"NoTargetSecurityGroup": refused(func(_ *world, s *S) { s.NoTargetSecurityGroup = true }),
			"StaticIP":              refused(staticIP),
			"StaticIP to ephemeral": refused(func(_ *world, s *S) { s.StaticIP = netip.Addr{} }).after(staticIP),
			"StaticIP from ephemeral": shown(
				func(w *world, s *S) { s.StaticIP = lb(w).ExternalIP },
				func(w *world) bool { return !lb(w).EphemeralIP }),

			"Labels": shown(func(_ *world, s *S) { s.Labels = newLabel }, func(w *world) bool { return lb(w).Labels["new"] != "" }),
			"Plan":   shown(func(_ *world, s *S) { s.Plan = "p50" }, func(w *world) bool { return lb(w).Plan == "p50" }),
			"SourceRanges": shown(
				func(_ *world, s *S) { s.SourceRanges = pods },
				func(w *world) bool { return slices.Equal(lb(w).SourceRanges, pods) }),

			"Listeners that the spec lacks": refused(func(_ *world, s *S) { s.Listeners = s.Listeners[:1] }).
				after(func(_ *world, s *S) { s.Listeners = append(s.Listeners, stackit.Listener{Port: 80, Pool: "api"}) }),

			"Listeners.Name":        listener(func(l *stackit.Listener) { l.Name = "b" }),
			"Listeners.Port":        listener(func(l *stackit.Listener) { l.Port = 8443 }),
			"Listeners.Protocol":    listener(func(l *stackit.Listener) { l.Protocol = stackit.ListenerTCPProxy }),
			"Listeners.Pool":        listener(func(l *stackit.Listener) { l.Pool = "more" }).after(addPool),
			"Listeners.IdleTimeout": listener(func(l *stackit.Listener) { l.IdleTimeout = time.Minute }),

			"Pools.Name": shown(addPool, func(w *world) bool { return len(lb(w).Pools) == 2 }),
			"Pools.Port": shown(func(_ *world, s *S) { s.Pools[0].Port = 1 }, func(w *world) bool { return lb(w).Pools[0].Port == 1 }),
			"Pools.SessionPersistence": shown(
				func(_ *world, s *S) { s.Pools[0].SessionPersistence = true },
				func(w *world) bool { return lb(w).Pools[0].SessionPersistence }),
			"Pools.Targets.IP":                 shown(func(_ *world, s *S) { s.Pools[0].Targets[0] = target("a", 2) }, hasTarget(target("a", 2))),
			"Pools.Targets.Name":               shown(func(_ *world, s *S) { s.Pools[0].Targets[0] = target("b", 1) }, hasTarget(target("b", 1))),
			"Pools.HealthCheck.Disabled":       healthCheck(func(h *stackit.HealthCheck) { h.Disabled = true }),
			"Pools.HealthCheck.Interval":       healthCheck(func(h *stackit.HealthCheck) { h.Interval = time.Minute }),
			"Pools.HealthCheck.Timeout":        healthCheck(func(h *stackit.HealthCheck) { h.Timeout = time.Second }),
			"Pools.HealthCheck.HealthyAfter":   healthCheck(func(h *stackit.HealthCheck) { h.HealthyAfter = 7 }),
			"Pools.HealthCheck.UnhealthyAfter": healthCheck(func(h *stackit.HealthCheck) { h.UnhealthyAfter = 7 }),

			"Observability.Metrics.URL":          endpoint(metrics, otherURL),
			"Observability.Metrics.CredentialID": endpoint(metrics, otherCredential),
			"Observability.Logs.URL":             endpoint(logs, otherURL),
			"Observability.Logs.CredentialID":    endpoint(logs, otherCredential),
		},
	}
}
