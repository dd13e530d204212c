package conformance

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
)

const (
	balancersPath = "/load-balancers"
	pending       = "STATUS_PENDING"
)

func balancerPath(name string) string { return balancersPath + "/" + name }

func balancerProbes() []testCase {
	return []testCase{
		probe("balancers/duplicate_name", specified, "409", func(t *scope) string { return balancerLifeAnswers(t).duplicate }),
		probe("balancers/new_one_is_PENDING", observed, pending, func(t *scope) string { return balancerLifeAnswers(t).atFirst }),
		probe("balancers/deleted_one_is_TERMINATING", observed, "STATUS_TERMINATING", func(t *scope) string {
			life := balancerLifeAnswers(t)
			t.note = "gone after " + life.deleteTime.String()
			return life.whileDeleting
		}),
		probe("balancers/deleting_a_missing_one", reliedOn, "accepted", func(t *scope) string {
			t.readyBalancer() // Without one, the service may not be enabled.
			return t.outcomeWithNote(t.delete(balancerPath(t.named("absent"))))
		}),
		probe("balancers/has_servers_and_groups_of_its_own", observed, "2 servers, 3 groups", balancerInfrastructure),

		probe("balancers/silent_targets_are_the_only_error", reliedOn, "no other", func(t *scope) string { return writeAnswers(t).errors }),
		probe("balancers/unknown_targets_leave_it_READY", assumed, "STATUS_READY", func(t *scope) string { return writeAnswers(t).settled }),
		probe("balancers/write_returns_it_to_PENDING", reliedOn, pending, func(t *scope) string { return writeAnswers(t).afterWrite }),
		probe("balancers/write_while_PENDING", assumed, "accepted", func(t *scope) string { return writeAnswers(t).whilePending }),

		probe("balancers/stale_version", specified, "409", func(t *scope) string {
			b := t.updatableBalancer()
			stale := t.updateBody(b)
			t.putWhole(b, func(body object) { body["labels"].(object)["version"] = "next" }).ok(t)
			return t.outcomeWithNote(t.put(balancerPath(b.Name), stale))
		}),
		probe("balancers/read_only_field_in_an_update", reliedOn, "400", func(t *scope) string {
			return t.outcomeWithNote(t.putWhole(t.updatableBalancer(), func(body object) { body["status"] = "STATUS_READY" }))
		}),
		probe("balancers/address_with_the_ephemeral_flag", reliedOn, "400", badBalancer(func(t *scope, body object) {
			body["externalAddress"] = publicIPs.ready(t, "ip").IP
			body["options"] = object{"ephemeralAddress": true}
		})),
		probe("balancers/slash_in_a_label_key", reliedOn, "400", badBalancer(func(_ *scope, body object) {
			body["labels"] = object{"example.com/k": "v"}
		})),
		probe("balancers/65_labels", specified, "400", badBalancer(func(t *scope, body object) {
			labels := object{}
			for i := range 65 - len(t.labels()) {
				labels[fmt.Sprint("k", i)] = "v"
			}
			body["labels"] = labels
		})),
		probe("balancers/21_listeners", specified, "400", badBalancer(func(_ *scope, body object) {
			for port := range 20 {
				body["listeners"] = append(body["listeners"].([]object), listenerBody(port+1))
			}
		})),
		probe("balancers/21_pools", specified, "400", badBalancer(func(t *scope, body object) {
			addr := t.freeTargets(1)[0].IP.String()
			for i := range 20 {
				pool := poolBody(addr)
				pool["name"] = fmt.Sprint("pool-", i)
				body["targetPools"] = append(body["targetPools"].([]object), pool)
			}
		})),

		probe("pools/put_replaces_the_whole_pool", specified, "targets", poolReplacement),
		probe("pools/put_cannot_create_one", specified, "refused", func(t *scope) string {
			b := t.sharedBalancer()
			body := poolBody(t.freeTargets(1)[0].IP.String())
			body["name"] = "new"
			r := t.putPool(b, body)
			t.note = r.outcome() + " " + r.message()
			return ifElse(r.status/100 == 4, "refused", r.outcome())
		}),
		probe("pools/no_targets", reliedOn, "400", badPool(func(string) object { return poolBody() })),
		probe("pools/one_address_twice", specified, "400", badPool(func(addr string) object { return poolBody(addr, addr) })),
		probe("pools/dot_in_a_target_name", specified, "400", badPool(func(addr string) object {
			body := poolBody(addr)
			body["targets"].([]object)[0]["displayName"] = "a.b"
			return body
		})),
		probe("pools/251_targets", specified, "400", badPool(func(string) object {
			var addrs []string
			for addr := netip.MustParseAddr("192.0.2.1"); len(addrs) < 251; addr = addr.Next() {
				addrs = append(addrs, addr.String())
			}
			return poolBody(addrs...)
		})),
		probe("pools/target_outlives_its_server", reliedOn, "stays", func(t *scope) string { return plainServerAnswers(t).target }),
		probe("pools/targets_gain_a_group", specified, "added", targetsGainGroup),
	}
}

// poolBody has the client's default health check, so that the shared pool keeps it.
func poolBody(addrs ...string) object {
	targets := []object{}
	for i, addr := range addrs {
		targets = append(targets, object{"displayName": fmt.Sprint("raw-", i), "ip": addr})
	}
	return object{"name": poolName, "targetPort": poolPort, "targets": targets, "activeHealthCheck": object{
		"interval": "5s", "intervalJitter": "1s", "timeout": "3s", "healthyThreshold": 2, "unhealthyThreshold": 2,
	}}
}

func listenerBody(port int) object {
	return object{"port": port, "protocol": "PROTOCOL_TCP", "targetPool": poolName}
}

func (t *scope) balancerBody(networkID string, target netip.Addr) object {
	return object{
		"name": t.named("raw"), "options": object{"privateNetworkOnly": true},
		"networks":  []object{{"networkId": networkID, "role": "ROLE_LISTENERS_AND_TARGETS"}},
		"listeners": []object{listenerBody(poolPort)}, "targetPools": []object{poolBody(target.String())},
	}
}

// badBalancer returns a probe that sends a valid create request after mutate
// has changed it.
func badBalancer(mutate func(*scope, object)) func(*scope) string {
	return func(t *scope) string {
		t.reserveBalancer()
		body := t.balancerBody(t.sharedNetwork().ID, t.freeTargets(1)[0].IP)
		mutate(t, body)
		return t.outcomeWithNote(t.create(balancersPath, body))
	}
}

// badPool probes a write to the shared pool, made from a free address.
func badPool(body func(addr string) object) func(*scope) string {
	return func(t *scope) string {
		b := t.sharedBalancer()
		return t.outcomeWithNote(t.putPool(b, body(t.freeTargets(1)[0].IP.String())))
	}
}

// retryWhilePending repeats a write that may have been refused only because the balancer is busy.
func (t *scope) retryWhilePending(b balancer, send func() reply) (r reply) {
	t.poll(func() bool {
		busy := t.get(balancerPath(b.Name)).ok(t).text("status") == pending
		r = send()
		return r.status != http.StatusConflict || !busy
	})
	return r
}

func poolPath(b balancer, pool object) string {
	return fmt.Sprint(balancerPath(b.Name), "/target-pools/", pool["name"])
}

func (t *scope) putPool(b balancer, pool object) reply {
	return t.retryWhilePending(b, func() reply { return t.put(poolPath(b, pool), pool) })
}

func (t *scope) putWhole(b balancer, edit func(object)) reply {
	return t.retryWhilePending(b, func() reply {
		body := t.updateBody(b)
		edit(body)
		return t.put(balancerPath(b.Name), body)
	})
}

// updateBody reads the shared balancer as the body of an update.
func (t *scope) updateBody(b balancer) object {
	read := t.get(balancerPath(b.Name)).ok(t)
	body := read.v.(object)
	for _, field := range []string{"externalAddress", "privateAddress", "status", "errors", "region", "loadBalancerSecurityGroup", "targetSecurityGroup"} {
		delete(body, field)
	}
	for _, listener := range read.list("listeners") {
		delete(listener.v.(object), "name")
	}
	return body
}

func (t *scope) rawPool(b balancer) value {
	pools := t.get(balancerPath(b.Name)).ok(t).list("targetPools")
	i := slices.IndexFunc(pools, func(p value) bool { return p.text("name") == poolName })
	require.GreaterOrEqual(t, i, 0, "the balancer has lost its pool")
	return pools[i]
}

func targetIPs(pool value) (addrs []string) {
	for _, target := range pool.list("targets") {
		addrs = append(addrs, target.text("ip"))
	}
	return addrs
}

func poolReplacement(t *scope) string {
	b := t.sharedBalancer()
	whole := poolBody(t.freeTargets(1)[0].IP.String())
	t.putPool(b, whole).ok(t)
	t.putPool(b, object{"name": poolName, "targetPort": poolPort, "targets": whole["targets"]}).ok(t)
	left := t.rawPool(b).presentFields("targets", "activeHealthCheck")
	t.putPool(b, whole).ok(t)
	return left
}

func targetsGainGroup(t *scope) string {
	t.readyBalancer() // Wait for it first, so as not to hold the shared server meanwhile.
	nic := t.sharedServer().NICs[0]
	b := t.sharedBalancer()
	t.putPool(b, poolBody(nic.IPv4.String())).ok(t)
	group := t.get(balancerPath(b.Name)).ok(t).text("targetSecurityGroup", "id")
	return ifElse(t.poll(func() bool { return t.nicHasGroup(nic.ID, group) }), "added", "not added")
}

// balancerInfrastructure counts what is in the shared network and is not the
// run's. No other balancer is made in that network.
func balancerInfrastructure(t *scope) string {
	b := t.readyBalancer()
	read := t.get(balancerPath(b.Name)).ok(t)
	servers := map[string]bool{}
	groups := map[string]bool{read.text("loadBalancerSecurityGroup", "id"): true, read.text("targetSecurityGroup", "id"): true}
	for _, nic := range t.get(nicsPath(b.NetworkID)).ok(t).list("items") {
		if nic.text("type") != "server" || nic.text("device") == "" {
			continue
		}
		server := t.get("/servers/" + nic.text("device"))
		if server.accepted() && server.text("labels", runLabel) == "" {
			servers[server.id()] = true
			for _, group := range nic.list("securityGroups") {
				groups[group.text()] = true
			}
		}
	}
	delete(groups, "")
	return fmt.Sprintf("%d servers, %d groups", len(servers), len(groups))
}

// balancerAnswers are about a balancer that is deleted before it is ready.
type balancerAnswers struct {
	atFirst, duplicate, page, defaultPage string
	listenerName, whileDeleting           string
	deleteTime                            time.Duration
}

func balancerLifeAnswers(t *scope) balancerAnswers {
	return fixture(t, "short", func(t *scope) (a balancerAnswers) {
		t.readyBalancer() // Testing pagination needs two balancers.
		t.reserveBalancer()
		network := networks.ready(t, "network")
		body := t.balancerBody(network.ID, t.freeAddresses(network, 1)[0])
		path := balancerPath(t.create(balancersPath, body).ok(t).text("name"))
		read := t.get(path).ok(t)
		require.NotEmpty(t, read.list("listeners"))
		a.atFirst = unlessReady(read)
		a.listenerName = read.list("listeners")[0].presentFields("displayName")
		a.duplicate = t.create(balancersPath, body).outcome()
		page := t.get(balancersPath + "?pageSize=1").ok(t)
		a.page = fmt.Sprint(len(page.list("loadBalancers")), ifElse(page.text("nextPageId") != "", " and a next page", " and no more"))
		page = t.get(balancersPath).ok(t)
		a.defaultPage = ifElse(page.text("nextPageId") == "", "one page", fmt.Sprint("pages of ", len(page.list("loadBalancers"))))

		t.delete(path).ok(t)
		a.whileDeleting = t.get(path).text("status")
		a.deleteTime = t.measure(profile.LoadBalancerDeleteTime, pollTimeout, func() bool { return t.isGone(path) })
		return a
	})
}

// unlessReady returns a balancer's status, or "" if it is already READY and the
// transient state was missed.
func unlessReady(lb reply) string {
	return ifElse(lb.text("status") == "STATUS_READY", "", cmp.Or(lb.text("status"), "no status"))
}

// settlingAnswers are about the shared balancer around a write, with a target
// that is not a server.
type settlingAnswers struct{ afterWrite, whilePending, settled, errors, version string }

func writeAnswers(t *scope) settlingAnswers {
	return fixture(t, "settling", func(t *scope) (a settlingAnswers) {
		b := t.sharedBalancer()
		path := balancerPath(b.Name)
		free := t.freeTargets(3)
		t.putPool(b, poolBody(free[0].IP.String())).ok(t)
		t.eventually("the balancer settles", t.hasSettled(b.Name))
		lb := t.get(path).ok(t)
		others := slices.DeleteFunc(lb.list("errors"), func(e value) bool { return e.text("type") == "TYPE_TARGET_NOT_ACTIVE" })
		a.settled = lb.text("status")
		a.errors = strings.Replace(distinct(others, "type"), "none", "no other", 1)

		t.putPool(b, poolBody(free[1].IP.String())).ok(t)
		status := t.get(path).ok(t).text("status")
		if status != a.settled {
			a.afterWrite = status
		}
		if a.afterWrite == pending {
			pool := poolBody(free[2].IP.String())
			a.whilePending = t.put(poolPath(b, pool), pool).outcome()
		}
		// The version may change only once the write has been applied.
		t.measure(profile.LoadBalancerUpdateTime, pollTimeout, t.hasSettled(b.Name))
		a.version = ifElse(t.get(path).ok(t).text("version") == lb.text("version"), "kept", "changed")
		return a
	})
}

// hasSettled returns a condition that is true when the balancer is not PENDING.
func (t *scope) hasSettled(name string) func() bool {
	return func() bool { return t.get(balancerPath(name)).ok(t).text("status") != pending }
}
