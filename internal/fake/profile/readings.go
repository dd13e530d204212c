package profile

import (
	"net/http"
	"strconv"
	"strings"
)

// An interpreter returns the value of a switch for a probe's answer, or nil if
// the answer shows neither reading.
type interpreter func(answer string) any

// switches says which probe shows each switch of the fake. Reports of version 1
// are read through it too, so the names and answers of their probes must stay.
var switches = []struct {
	key, probe string
	interpret  interpreter
}{
	{"refuseAttachedNICDelete", "servers/deleting_an_attached_nic", offOn("accepted", "409", "400")},
	{"applyGroupsToGivenNICs", "servers/groups_reach_given_nics", offOn("no", "yes")},
	{"duplicateGroupConflicts", "errors/group_added_twice", offOn("400", "409")},
	{"duplicateGroupStopsAttach", "servers/duplicate_group_reaches_other_nics", offOn("yes", "no")},
	{"refuseWritesWhilePending", "balancers/write_while_PENDING", offOn("accepted", "409", "400")},
	{"unknownTargetsInactive", "balancers/unknown_targets_leave_it_READY", offOn("STATUS_READY", "STATUS_ERROR")},
	{"quotaStatus", "errors/volume_quota_status", quotaStatus},
	{"requireBootVolumeSize", "disks/image_source_without_a_size", offOn("a volume", "400", "422")},
	{"requireBootVolumeSource", "disks/image_beside_a_volume_without_source", offOn("a volume", "400", "422")},
	{"refuseEphemeralAddressUpdate", "balancers/update_with_an_ephemeral_address", offOn("accepted", "400", "409", "422")},
	{"poolWriteKeepsVersion", "pools/put_changes_the_version", offOn("changed", "kept")},
	{"acceptNICOfBootingServer", "servers/nic_of_a_booting_one", offOn("409", "accepted")},
	{"limitUserData", "servers/user_data_of_65536_bytes", offOn("accepted", "400", "413", "422")},
	{"labelServersWithProject", "servers/project_label", offOn("none", "stackit_project_id")},
	{"reserveVolumes", "volumes/first_status_of_an_attach", offOn("ATTACHING", "RESERVED")},
	{"blockedVolumeDeleteIsInvalid", "errors/volume_in_use", offOn("409", "400")},
	{"lateNetworkUpdates", "networks/right_after_an_update", offOn("new values", "UPDATING", "old values")},
	{"reorderNameservers", "networks/order_of_nameservers", offOn("kept", "changed")},
	{"unfilledNICs", "servers/no_nic_while_creating", offOn("no NIC", "a NIC")},
	{"loadBalancerServiceOnDemand", "balancers/list_before_the_first_one", offOn("accepted", "403")},
	{"pageSize", "lists/balancers_fit_one_page", pageSize},
}

// Readings returns the value of each switch that the answers show. The keys of
// answers are the names of cases.
func Readings(answers map[string]string) map[string]any {
	readings := map[string]any{}
	for _, s := range switches {
		reading := s.interpret(answers["probe/"+s.probe])
		if reading != nil {
			readings[s.key] = reading
		}
	}
	return readings
}

// offOn interprets an answer by its first words, since a message may follow them.
func offOn(off string, on ...string) interpreter {
	return func(answer string) any {
		for i, words := range append([]string{off}, on...) {
			if strings.HasPrefix(answer+" ", words+" ") {
				return i > 0
			}
		}
		return nil
	}
}

func quotaStatus(answer string) any {
	status, _ := strconv.Atoi(answer)
	switch {
	case status == http.StatusRequestEntityTooLarge:
		return 0 // The fake's default, under which each kind has a status of its own.
	case status >= 400 && status <= 599:
		return status
	}
	return nil
}

// pageSize has no reading for a list that fits one page: a longer one might not.
func pageSize(answer string) any {
	size, err := strconv.Atoi(strings.TrimPrefix(answer, "pages of "))
	if err == nil && size > 0 {
		return size
	}
	return nil
}
