package conformance

import (
	"net/netip"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

// namedCases are about resources that are found by their name. Those that can have labels still
// get the run's, for the clean-up.
func namedCases() []testCase {
	return []testCase{
		{name: "named/isolated_network", run: namedNetwork},
		{name: "named/group_with_several_writers", run: namedGroup},
		{name: "named/namesakes_are_ambiguous", run: namedVolumes},
		{name: "named/key_pair", run: namedKeyPair},
		{name: "named/balancer_credential", run: namedCredential},
	}
}

func namedNetwork(t *scope) {
	t.reserveSmallCase()
	spec := stackit.NetworkSpec{
		Name: t.named("n"), IdentityByName: true, Labels: t.labels(), Isolated: true,
		Prefix: netip.MustParsePrefix("10.252.0.0/26"), Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.53")},
	}
	network := networks.await(t, ensure(t, t.client.EnsureNetwork, spec, stackit.Created))
	assert.Equal(t, spec.Nameservers, network.Nameservers)
	assert.True(t, network.EgressIP.IsValid(), "it has an egress address")

	want := []netip.Addr{netip.MustParseAddr("192.0.2.54"), spec.Nameservers[0]}
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return t.client.SetNameservers(t.ctx, network.ID, want) },
		func() bool { return hasNameservers(networks.read(t, network.ID), want) })
}

func namedGroup(t *scope) {
	t.reserveSmallCase()
	spec := stackit.SecurityGroupSpec{Name: t.named("g"), IdentityByName: true, Labels: t.labels()}
	id := ensure(t, t.client.EnsureSecurityGroup, spec, stackit.Created).ID
	count := func() int { return len(groups.read(t, id).Rules) }
	rules := []stackit.Rule{{Direction: stackit.Ingress, RemoteGroupID: id}}
	before := count()
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return t.client.AddSecurityGroupRules(t.ctx, id, rules) },
		func() bool { return count() == before+1 })
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return t.client.RemoveSecurityGroupRules(t.ctx, id, rules) },
		func() bool { return count() == before })
}

func namedVolumes(t *scope) {
	byName := volumes.spec(t, commonFields{name: t.named("v"), labels: t.labels()})
	byName.IdentityByName = true
	first := volumes.await(t, volumes.create(t, byName))
	second := volumes.await(t, volumes.create(t, volumes.spec(t, commonFields{name: byName.Name, identity: t.identity("second")})))
	volumes.awaitListed(t, stackit.Filter{Name: byName.Name}, first.ID, second.ID)
	_ = ensureFails(t, t.freshClient.EnsureVolume, byName, stackit.ErrAmbiguous)
}

// unusablePublicKey is well formed. Its bytes count upwards, so nobody has its private half.
const unusablePublicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

// newKeyPair makes the scope's one key pair, and returns its spec.
func (t *scope) newKeyPair() stackit.KeyPairSpec {
	spec := stackit.KeyPairSpec{Name: t.named("k"), PublicKey: unusablePublicKey, Labels: t.labels()}
	t.keyPairNames.Store(spec.Name, true)
	ensure(t, t.client.EnsureKeyPair, spec, stackit.Created)
	return spec
}

func namedKeyPair(t *scope) {
	spec := t.newKeyPair()
	assert.NotEmpty(t, must(t.client.GetKeyPair(t.ctx, spec.Name)).Fingerprint)
	t.eventually("it is listed", func() bool { return len(must(t.client.ListKeyPairs(t.ctx, stackit.Filter{Labels: t.labels()}))) == 1 })
	spec.Labels = with(spec.Labels, "added", "later")
	ensure(t, t.client.EnsureKeyPair, spec, stackit.Updated)
	t.setsAndRemovesLabel(stackit.KindKeyPair, spec.Name, func() stackit.Labels { return must(t.client.GetKeyPair(t.ctx, spec.Name)).Labels })

	require.NoError(t, t.client.DeleteKeyPair(t.ctx, spec.Name))
	t.fails(errOf(t.client.GetKeyPair(t.ctx, spec.Name)), stackit.ErrKeyPairNotFound)
	t.keyPairNames.Delete(spec.Name)
	t.writesNothing(func() { require.NoError(t, t.client.DeleteKeyPair(t.ctx, spec.Name)) })
}

// credentialSpec has the name by which the final clean-up finds a credential: see credentialName.
func (t *scope) credentialSpec() stackit.LoadBalancerCredentialSpec {
	t.createSharedBalancer() // The first balancer may be what enables the service.
	return stackit.LoadBalancerCredentialSpec{Name: t.named("c"), Username: "first", Password: unusedID()}
}

// newCredential makes the scope's one credential, and returns its ID.
func (t *scope) newCredential() string {
	return ensure(t, t.client.EnsureLoadBalancerCredential, t.credentialSpec(), stackit.Created).ID
}

// removeCredential deletes a credential once no balancer uses it any more.
func (t *scope) removeCredential(id string) {
	t.retry(func() error { return t.client.DeleteLoadBalancerCredential(t.ctx, id) })
}

func namedCredential(t *scope) {
	spec := t.credentialSpec()
	id := ensure(t, t.client.EnsureLoadBalancerCredential, spec, stackit.Created).ID
	spec.Username = "second"
	must(changeOf(t.client.UpdateLoadBalancerCredential(t.ctx, spec)))
	assert.Equal(t, spec.Username, must(t.client.GetLoadBalancerCredential(t.ctx, id)).Username)
	t.eventually("it is listed", func() bool {
		return len(must(t.client.ListLoadBalancerCredentials(t.ctx, stackit.Filter{Name: spec.Name}))) == 1
	})

	// No credential has this name, so only the ID can find it. The clean-up still knows the name.
	spec.ID = id
	spec.Name = t.named("renamed-c")
	spec.Username = "third"
	must(changeOf(t.client.UpdateLoadBalancerCredential(t.ctx, spec)))
	credential := must(t.client.GetLoadBalancerCredential(t.ctx, id))
	assert.Equal(t, spec.Name, credential.Name, "it is updated by its ID")
	assert.Equal(t, spec.Username, credential.Username)
	ensureUnchanged(t, t.freshClient.EnsureLoadBalancerCredential, spec)

	require.NoError(t, t.client.DeleteLoadBalancerCredential(t.ctx, id))
	t.fails(errOf(t.client.GetLoadBalancerCredential(t.ctx, id)), stackit.ErrLoadBalancerCredentialNotFound)
}
