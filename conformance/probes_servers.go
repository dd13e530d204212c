package conformance

import (
	"encoding/base64"
	"strings"
)

func serverProbes() []testCase {
	return []testCase{
		probe("servers/same_create_twice_makes_two", observed, "two", func(t *scope) string {
			t.reserveServers(2)
			first := t.create("/servers", t.serverBody()).ok(t)
			second := t.create("/servers", t.serverBody())
			return ifElse(second.accepted() && first.id() != second.id(), "two", "one; the second: "+second.outcome())
		}),
		probe("servers/name_of_64_characters", specified, "400", func(t *scope) string {
			t.reserveServers(1)
			body := t.serverBody()
			body["name"] = t.named(strings.Repeat("x", 64))[:64]
			return t.outcomeWithNote(t.create("/servers", body))
		}),
		probe("servers/user_data_of_65536_bytes", assumed, "accepted", func(t *scope) string { return earlyServerAnswers(t).longUserData }),
		probe("servers/nic_of_a_booting_one", assumed, "409", func(t *scope) string { return earlyServerAnswers(t).sharedNIC }),
		probe("servers/project_label", assumed, "none", func(t *scope) string {
			return t.get("/servers/" + t.sharedServer().ID).ok(t).at("labels").presentFields("stackit_project_id")
		}),
		probe("servers/default_zone", observed, "metro", func(t *scope) string {
			t.reserveServers(1)
			body := t.serverBody()
			delete(body, "availabilityZone")
			path := "/servers/" + t.create("/servers", body).ok(t).id()
			var zone string
			t.eventually("the server has a zone", func() bool {
				zone = t.get(path).text("availabilityZone")
				return zone != ""
			})
			return ifElse(zone == t.client.Region()+"-m", "metro", zone)
		}),
		probe("servers/details_add_nics_and_user_data", specified, "labels; labels, nics, userData", func(t *scope) string {
			path := "/servers/" + t.sharedServer().ID
			fields := []string{"labels", "nics", "userData"}
			return t.get(path).ok(t).presentFields(fields...) + "; " + t.get(path+"?details=true").ok(t).presentFields(fields...)
		}),
		probe("servers/boot_volume_has_no_name_or_labels", observed, "neither", func(t *scope) string {
			volume := t.get("/volumes/" + t.sharedServer().BootVolumeID).ok(t)
			labels, _ := volume.at("labels").v.(object)
			return ifElse(volume.text("name") == "" && len(labels) == 0, "neither", volume.presentFields("name", "labels"))
		}),
		probe("servers/removing_a_service_account_that_it_lacks", assumed, "404", func(t *scope) string {
			return t.outcomeWithNote(t.delete("/servers/" + t.sharedServer().ID + "/service-accounts/nobody@conformance.invalid"))
		}),
		probe("servers/starting_an_active_one", assumed, "409", func(t *scope) string {
			return t.outcomeWithNote(t.post("/servers/"+t.sharedServer().ID+"/start", nil))
		}),

		probe("servers/new_one_is_listed_at_once", assumed, "listed", func(t *scope) string { return plainServerAnswers(t).listedAtOnce }),
		probe("servers/new_one_is_readable_at_once", assumed, "accepted", func(t *scope) string { return plainServerAnswers(t).readAtOnce }),
		probe("servers/no_nic_while_creating", assumed, "no NIC", func(t *scope) string { return plainServerAnswers(t).nicsAtFirst }),
		probe("servers/no_address_while_creating", assumed, "no address", func(t *scope) string { return plainServerAnswers(t).addressAtFirst }),
		probe("servers/no_launch_time_while_creating", assumed, "none", func(t *scope) string { return plainServerAnswers(t).launchedAtFirst }),
		probe("servers/deleting_a_booting_one", assumed, "accepted", func(t *scope) string { return earlyServerAnswers(t).deletion }),
		probe("servers/boot_ends_active", observed, "ACTIVE", func(t *scope) string {
			life := plainServerAnswers(t)
			t.note = "after " + life.bootTime.String()
			return life.booted
		}),
		probe("servers/fields_that_never_come_back", specified, "none", func(t *scope) string { return plainServerAnswers(t).writeOnly }),
		probe("servers/deleting_one_is_listed", observed, "listed", func(t *scope) string {
			life := plainServerAnswers(t)
			t.note = "gone after " + life.deleteTime.String()
			return life.whileDeleting
		}),
		probe("servers/deleted_one_is_404_not_DELETED", assumed, "404", func(t *scope) string { return plainServerAnswers(t).afterDeleting }),
		probe("servers/own_nic_dies_with_it", reliedOn, "gone", func(t *scope) string { return plainServerAnswers(t).ownNIC }),
		probe("servers/boot_volume_dies_if_told_to", observed, "gone", func(t *scope) string { return plainServerAnswers(t).bootVolume }),
		probe("servers/address_can_be_reused", observed, "reused", func(t *scope) string { return plainServerAnswers(t).address }),

		probe("servers/groups_reach_given_nics", assumed, "no", func(t *scope) string { return suppliedServerAnswers(t).groupApplied }),
		probe("servers/duplicate_group_reaches_other_nics", assumed, "yes", func(t *scope) string { return suppliedServerAnswers(t).groupOnOneNIC }),
		probe("servers/deleting_an_attached_nic", assumed, "accepted", func(t *scope) string { return suppliedServerAnswers(t).nicDelete }),
		probe("servers/given_parts_are_free_at_once", assumed, "free", func(t *scope) string { return suppliedServerAnswers(t).released }),
		probe("servers/given_parts_survive", reliedOn, "NIC, volume, public IP", func(t *scope) string { return suppliedServerAnswers(t).survivors }),
	}
}

// earlyAnswers are about a server that is deleted while it boots. Its probes share it,
// because each further server makes the run longer.
type earlyAnswers struct{ longUserData, sharedNIC, deletion string }

func earlyServerAnswers(t *scope) earlyAnswers {
	return fixture(t, "early", func(t *scope) (a earlyAnswers) {
		t.reserveServers(2)
		body := t.labelled(t.serverBody())
		body["networking"] = object{"nicIds": []string{nics.ready(t, "nic").ID}}
		// In base64, this comment is one byte longer than OpenStack allows.
		body["userData"] = []byte(strings.Repeat("#", base64.StdEncoding.DecodedLen(65_536)))
		first := t.post("/servers", body)
		a.longUserData = first.outcome()
		delete(body, "userData")
		if !first.accepted() {
			first = t.post("/servers", body).ok(t)
		}

		second := t.create("/servers", body)
		path := "/servers/" + first.id()
		t.eventually("the server is listed and can be read", func() bool {
			return t.isListed("/servers", first.id()) && t.get(path).accepted()
		})
		if t.get(path).text("status") == "CREATING" {
			a.sharedNIC = second.outcome()
			a.deletion = t.delete(path).outcome()
		}
		return a
	})
}
