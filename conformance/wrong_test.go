package conformance

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const poolRoute = "PUT /target-pools/*"

var wrongBackends = []struct {
	name   string
	defect defect
	// caughtBy is a case that must fail, with a message that contains the text in
	// because.
	caughtBy, because string
}{
	{"loses labels", editRequest("POST /volumes", func(body object) { delete(body["labels"].(object), "kept") }),
		"volume/life", "UpdateVolume"},
	{"ignores a label update", ignore("PATCH /networks/*"), "network/life", "the change shows"},
	{"replaces labels where it should merge", editRequest("PATCH /security-groups/*", func(body object) { body["labels"].(object)["kept"] = nil }),
		"probe/labels/patch_merges_and_null_removes", `answers "added"`},
	{"ignores the selector", defect{"GET /security-groups", func(x *exchange) {
		x.req = x.req.Clone(x.req.Context())
		x.req.URL.RawQuery = ""
		x.forward()
	}}, "probe/lists/selector_means_and", "of 2"},
	{"creates twice", defect{"POST /public-ips", func(x *exchange) { x.forward(); x.forward() }},
		"publicip/concurrent_ensures_make_one", "several"},
	{"never deletes a public IP", ignore("DELETE /public-ips/*"), "publicip/life", unwantedWrites},
	{"answers 500 for a missing volume", replaceStatus("GET /volumes/*", 404, 500), "volume/absent", "Target error should be in err chain"},
	{"deletes a network in use", replaceStatus("DELETE /networks/*", 409, 202), "network/with_a_nic_is_in_use", "in use"},

	{"keeps a NIC that should die", defect{"POST /servers", giveOwnNIC}, "teardown/removes_targets_server_and_leftovers", "its own NIC and boot volume are gone"},
	{"keeps the boot volume", editRequest("POST /servers", func(body object) { delete(body["bootVolume"].(object), "deleteOnTermination") }),
		"probe/servers/boot_volume_dies_if_told_to", `answers "kept"`},
	{"deletes a volume that the server only booted from", editRequest("POST /servers", func(body object) { body["bootVolume"].(object)["deleteOnTermination"] = true }),
		"server/leaves_what_it_was_given", "volume not found"},
	{"ignores the zone", dropField("POST /servers", "availabilityZone"), "server/concurrent_ensures_make_one", "Zone is eu01-m"},
	{"leaks user data without details", editReply("GET /servers/*", func(reply object) { reply["userData"] = "eA==" }),
		"probe/servers/details_add_nics_and_user_data", `answers "labels, userData;`},

	{"ignores a fixed address", dropField("POST /networks/*/nics", "ipv4"), "nic/fixed_address", "IP is"},
	{"cannot clear allowed addresses", editRequest("PATCH /nics/*", func(body object) {
		if len(value{body}.list("allowedAddresses")) == 0 {
			delete(body, "allowedAddresses")
		}
	}), "nic/allowed_addresses", "the change shows"},
	{"never detaches a NIC", ignore("DELETE /servers/*/nics/*"), "nic/attach_and_detach", "the change shows"},
	{"opens a rule to the world", dropField("POST /rules", "ipRange"), "group/rules_are_an_exact_set", "conflict"},
	{"never revokes a rule", ignore("DELETE /rules/*"), "group/default_egress", "the change shows"},

	{"accepts an empty pool", replaceStatus(poolRoute, 400, 200), "probe/pools/no_targets", `answers "accepted"`},
	{"drops a health check", dropField(poolRoute, "activeHealthCheck"), "targets/set", "Disabled"},
	{"loses a target", editRequest("PUT /load-balancers/*", func(body object) {
		for _, pool := range body["targetPools"].([]any) {
			targets := pool.(object)["targets"].([]any)
			if len(targets) > 5 {
				pool.(object)["targets"] = slices.Delete(targets, 3, 4)
			}
		}
	}), "targets/concurrent_adds_lose_nothing", "Not equal"},
	{"ignores the version", replaceStatus("PUT /load-balancers/*", 409, 200), "probe/balancers/stale_version", `answers "accepted"`},
	{"drops source ranges", editRequest("POST /load-balancers", func(body object) { delete(body["options"].(object), "accessControl") }),
		"balancer/defaults", "Not equal"},
	{"hides balancers from lists", editReply("GET /load-balancers", func(reply object) { clear(reply) }), "balancer/defaults", "should have 1 item"},
	{"drops a new balancer's observability", editRequest("POST /load-balancers", dropObservability), "balancer/observability", "UpdateLoadBalancer"},
	{"drops observability from an update", editRequest("PUT /load-balancers/*", dropObservability), "balancer/life_with_a_static_address", "Not equal"},
	{"deletes a credential in use", replaceStatus("DELETE /credentials/*", 400, 200), "probe/credentials/one_in_use_cannot_be_deleted", `answers "accepted"`},
	{"leaks a password", editReply("GET /credentials/*", func(reply object) { reply["credential"].(object)["password"] = "x" }),
		"probe/credentials/password_never_comes_back", `answers "username, password"`},
	{"takes a key pair twice", replaceStatus("POST /keypairs", 409, 201), "probe/keypairs/duplicate_name", `answers "accepted"`},
	{"hides a NIC's network name", dropFromNICs("networkName"), "server/is_as_specified", "network-shared"},
	{"hides a NIC's public IP", dropFromNICs("publicIp"), "publicip/attach_and_detach", "shows the address"},

	{"drops source ranges from an update", editRequest("PUT /load-balancers/*", func(body object) { delete(body["options"].(object), "accessControl") }),
		"balancer/ensure_applies_source_ranges", "the change shows"},
	{"loses a target in an update", editRequest("PUT /load-balancers/*", func(body object) {
		pool := body["targetPools"].([]any)[0].(object)
		pool["targets"] = pool["targets"].([]any)[:1]
	}), "balancer/ensure_applies_source_ranges", "it keeps the targets"},
	{"never removes a balancer's label", editRequest("PUT /load-balancers/*", func(body object) {
		labels := body["labels"].(object)
		if labels["temporary"] == nil {
			labels["temporary"] = "stale"
		}
	}), "balancer/labels_are_set_and_removed", "the change shows"},
	{"hides the target group", editReply("GET /load-balancers/*", func(reply object) { delete(reply, "targetSecurityGroup") }),
		"balancer/reports_its_target_group", "it reports its target security group"},
	{"never renames a server", dropField("PATCH /servers/*", "name"), "server/gains_a_group_a_name_and_metadata", "the change shows"},
	{"ignores new metadata", dropField("PATCH /servers/*", "metadata"), "server/gains_a_group_a_name_and_metadata", "the change shows"},
	{"never adds a group to a server", dropField("PATCH /nics/*", "securityGroups"), "server/gains_a_group_a_name_and_metadata", "the change shows"},
	{"ignores the key pair", dropField("POST /servers", "keypairName"), "server/leaves_what_it_was_given", "KeyPairName"},
	{"hides the key pair", editReply("GET /servers/*", func(reply object) { delete(reply, "keypairName") }),
		"server/leaves_what_it_was_given", "it reports its key pair"},
	{"hides the config drive", editReply("GET /servers/*", func(reply object) { delete(reply, "configDrive") }),
		"server/is_as_specified", "it reports its config drive"},
	{"hides a volume's size", defect{"GET /volumes(/*)?", hideSizes}, "volume/another_size_is_a_mismatch", "differs from the spec"},
	{"ignores new nameservers", dropField("PATCH /networks/*", "ipv4"), "network/ensure_applies_nameservers", "the change shows"},
	{"never removes a key pair's label", editRequest("PATCH /keypairs/*", func(body object) {
		maps.DeleteFunc(body["labels"].(object), func(_ string, value any) bool { return value == nil })
	}), "named/key_pair", "the change shows"},
	{"keeps a credential's name", defect{"PUT /credentials/*", keepCredentialName}, "named/balancer_credential", "it is updated by its ID"},
}

// hideSizes leaves the size out of a volume, and out of each in a list.
func hideSizes(x *exchange) {
	x.forward()
	delete(x.reply, "size")
	for _, volume := range (value{x.reply}).list("items") {
		delete(volume.v.(object), "size")
	}
}

func keepCredentialName(x *exchange) {
	x.body["displayName"] = x.cloud.LoadBalancerCredentials()[0].Name
	x.forward()
}

func dropObservability(body object) { delete(body["options"].(object), "observability") }

// dropFromNICs is a backend that leaves a field out of a server's NICs.
func dropFromNICs(field string) defect {
	return editReply("GET /servers/*", func(reply object) {
		for _, nic := range (value{reply}).list("nics") {
			delete(nic.v.(object), field)
		}
	})
}

// giveOwnNIC makes a server's NIC separately, so that it outlives the server.
func giveOwnNIC(x *exchange) {
	nic := x.cloud.SeedNIC(stackit.NICSpec{NetworkID: value{x.body}.text("networking", "networkId")})
	x.body["networking"] = object{"nicIds": []string{nic.ID}}
	x.forward()
}

func TestWrongBackendsAreCaught(t *testing.T) {
	for _, wrong := range wrongBackends {
		t.Run(wrong.name, func(t *testing.T) {
			run := func(d defect) (r result) {
				synctest.Test(t, func(t *testing.T) {
					backend, cloud := asReal(fake.Options{})
					backend.Config.Transport = d.in(cloud)
					out := execute(t.Context(), backend, named(t, wrong.caughtBy), time.Time{}, io.Discard)
					require.Len(t, out.Cases, 1)
					r = out.Cases[0]
				})
				return r
			}
			control := run(defect{wrong.defect.route, (*exchange).forward})
			require.Equal(t, passed, control.Verdict, "without the defect: %v", control.Failures)

			caught := run(wrong.defect)
			require.Equal(t, failed, caught.Verdict)
			assert.Contains(t, strings.Join(caught.Failures, "\n"), wrong.because)
		})
	}
}
