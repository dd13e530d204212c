package conformance

import "strings"

func errorProbes() []testCase {
	missing := func(collection string) func(*scope) string {
		return func(t *scope) string { return t.outcomeWithNote(t.get(collection + "/" + unusedID())) }
	}
	return []testCase{
		probe("errors/iaas_body", specified, "code, msg", func(t *scope) string {
			return t.get("/servers/"+unusedID()).presentFields("code", "msg", "message")
		}),
		probe("errors/balancer_body", specified, "code, message", func(t *scope) string {
			t.readyBalancer() // Without one, the service may not be enabled.
			return t.get(balancerPath(t.named("absent"))).presentFields("code", "msg", "message")
		}),
		probe("errors/replies_carry_ids", observed, "request and trace", func(t *scope) string {
			header := t.get("/servers/" + unusedID()).header
			return ifElse(header.Get("X-Request-Id") != "", "request", "no request") + " and " +
				ifElse(header.Get("X-Trace-Id") != "", "trace", "no trace")
		}),
		probe("errors/missing_server", reliedOn, "404", missing("/servers")),
		probe("errors/missing_nic", reliedOn, "404", missing("/nics")),
		probe("errors/missing_volume", reliedOn, "404", missing("/volumes")),
		probe("errors/malformed_id", specified, "400 invalid uuid", func(t *scope) string {
			return t.get("/servers/not-an-id").outcomeWithMessage("invalid uuid")
		}),
		probe("errors/upper_case_id", specified, "400", func(t *scope) string {
			return t.outcomeWithNote(t.get("/networks/" + strings.ToUpper(t.sharedNetwork().ID)))
		}),
		probe("errors/unknown_key_pair_message", observed, "resource not found: keypair", func(t *scope) string {
			return unknownKeyPair(t).matchMessage("resource not found: keypair")
		}),
		probe("errors/unknown_key_pair_status", assumed, "404", func(t *scope) string { return unknownKeyPair(t).outcome() }),
		probe("errors/group_before_the_first_port", observed, "404 "+noPortsYet, func(t *scope) string { return plainServerAnswers(t).earlyGroup }),
		probe("errors/group_added_twice", observed, "400 duplicate items in the list", groupAddedTwice),
		probe("errors/public_ip_without_a_route", observed, "404 is not reachable from subnet", func(t *scope) string {
			network, _ := t.isolatedNetwork()
			nic := nics.create(t, t.nicSpecIn(network, "nic"))
			return t.attachPublicIP(publicIPs.ready(t, "ip").ID, nic.ID).outcomeWithMessage("is not reachable from subnet")
		}),
		probe("errors/address_taken", reliedOn, "409", func(t *scope) string {
			nic := nics.ready(t, "first")
			return t.outcomeWithNote(t.create(nicsPath(nic.NetworkID), object{"ipv4": nic.IPv4}))
		}),
		probe("errors/duplicate_rule", reliedOn, "409", func(t *scope) string {
			rules := rulesPath(groups.ready(t, "group").ID)
			t.post(rules, ruleBody()).ok(t)
			return t.outcomeWithNote(t.post(rules, ruleBody()))
		}),
		probe("errors/network_in_use", reliedOn, "409", func(t *scope) string {
			network, _ := t.isolatedNetwork()
			nics.create(t, t.nicSpecIn(network, "nic"))
			return t.outcomeWithNote(t.delete("/networks/" + network.ID))
		}),
		probe("errors/group_in_use", specified, "409", func(t *scope) string {
			spec := nics.spec(t, t.fields("nic"))
			spec.SecurityGroupIDs = []string{groups.ready(t, "group").ID}
			nics.create(t, spec)
			return t.outcomeWithNote(t.delete("/security-groups/" + spec.SecurityGroupIDs[0]))
		}),
		probe("errors/volume_in_use", assumed, "409", func(t *scope) string { return suppliedServerAnswers(t).volumeDelete }),
	}
}

// outcomeWithNote returns a reply's outcome, and records its message for the
// report.
func (t *scope) outcomeWithNote(r reply) string {
	t.note = r.message()
	return r.outcome()
}

func unknownKeyPair(t *scope) reply {
	r := fixture(t, "key-pair", func(t *scope) reply {
		t.reserveServers(1)
		body := t.serverBody()
		body["keypairName"] = t.named("absent")
		return t.create("/servers", body)
	})
	if r.accepted() {
		t.skip("the backend takes any key pair, as the fake does without a catalogue")
	}
	return r
}

func groupAddedTwice(t *scope) string {
	server := t.sharedServer()
	id := groups.ready(t, "group").ID
	path := "/servers/" + server.ID + "/security-groups/" + id
	t.put(path, nil).ok(t)
	t.eventually("the group is on the NIC", func() bool { return t.nicHasGroup(server.NICs[0].ID, id) })
	again := t.put(path, nil)
	t.delete(path).ok(t)
	return again.outcomeWithMessage("duplicate items in the list")
}
