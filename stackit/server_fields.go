package stackit

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
)

// serverFacts is what a comparison knows beyond the [Server] itself. The zero value knows nothing.
type serverFacts struct {
	// hasDetails is whether the server was read with the fields that only such a read returns.
	hasDetails bool
	// bootDisk is zero if the boot volume has not been read.
	bootDisk bootDisk
	// groupNames holds the names of security groups by their IDs. It is nil if they are not known.
	groupNames map[string]string
}

// A serverEdit is the writes that a server needs.
type serverEdit struct {
	update iaas.Update
	// addGroups are names or IDs.
	addGroups     []string
	addsAddresses bool
}

// fields compares a checked spec with a server.
func (s ServerSpec) fields(server *Server, facts serverFacts, edit *serverEdit) fieldTable {
	hasIdentity := labels.Contain(server.Labels, s.Identity)
	// What a server does not show while it boots may be yet to come.
	hasBooted := server.hasRun()
	compareShown := func(have, want string) comparison {
		return compareValue(have, want).onlyIf(have != "" || hasBooted)
	}
	showsMails := len(server.ServiceAccountMails) > 0 || facts.hasDetails && hasBooted
	hasBootVolume := server.BootVolumeID != ""
	lackingGroups := s.groupsLackingOn(server, facts.groupNames)

	return slices.Concat(fieldTable{
		selects("ID"),
		selects("Identity"),
		nameField(hasIdentity, &server.Name, s.Name, &edit.update),
		labelsField(hasIdentity, &server.Labels, s.Labels, &edit.update),

		mustMatch("MachineType", compareReported(server.MachineType, s.MachineType)),
	}, facts.bootDisk.fields(server, s), fieldTable{
		mustMatch("BootVolume.VolumeID", compareShown(server.BootVolumeID, s.BootVolume.VolumeID)),
		mustMatch("BootVolume.DeleteWithServer", compareFlag(&server.DeletesBootVolume, s.BootVolume.DeleteWithServer).onlyIf(hasBootVolume)),
		mustMatch("BootVolume.Ephemeral", compareFlag(new(!hasBootVolume), &s.BootVolume.Ephemeral).onlyIf(s.BootVolume.Ephemeral)),
		mustMatch("VolumeIDs", compareAdded(server.VolumeIDs, s.VolumeIDs).onlyIf(hasBooted)),
		mustMatch("Zone", compareReported(server.Zone, s.Zone)),
		mustMatch("AffinityGroupID", compareShown(server.AffinityGroupID, s.AffinityGroupID)),

		mustMatch("NetworkID", s.compareNetwork(server)),
		mustMatch("NICIDs", s.compareNICs(server)),
		applied("SecurityGroups", s.compareGroups(server, lackingGroups), func() { edit.addGroups = lackingGroups }),
		applied("AllowedAddresses", s.compareAddresses(server), func() { edit.addsAddresses = true }),

		// The API returns user data, but it holds a token that differs from call to call.
		unknown("UserData"),
		mustMatch("ConfigDrive", compareFlag(server.ConfigDrive, &s.ConfigDrive).onlyIf(s.ConfigDrive && hasBooted)),
		mustMatch("KeyPairName", compareShown(server.KeyPairName, s.KeyPairName)),
		mustMatch("ServiceAccountMails", compareAdded(lowerCase(server.ServiceAccountMails), lowerCase(s.ServiceAccountMails)).onlyIf(showsMails)),
		mustMatch("ProvisionAgent", compareFlag(server.ProvisionAgent, s.ProvisionAgent).onlyIf(hasBooted)),
		metadataField(server, s.Metadata, &edit.update),
	})
}

// hasRun reports whether the server's first boot is over, whatever has become of it since.
func (s *Server) hasRun() bool {
	return s.hasBooted() || !s.LaunchedAt.IsZero() && !s.summary().Creating
}

// canComplete reports whether the spec names the NIC, and the cloud has set that up.
func (s ServerSpec) canComplete(nic NIC) bool { return s.usesNIC(nic) && len(nic.addresses()) > 0 }

// usesNIC reports whether the spec's NetworkID or NICIDs name the NIC.
func (s ServerSpec) usesNIC(nic NIC) bool {
	return s.NetworkID != "" && nic.NetworkID == s.NetworkID || slices.Contains(s.NICIDs, nic.ID)
}

// hasItsNICs reports whether the server shows the NICs that the spec names, each with an address.
func (s ServerSpec) hasItsNICs(server *Server) bool {
	var ids []string
	for _, nic := range server.NICs {
		if len(nic.addresses()) > 0 && (s.NetworkID == "" || s.usesNIC(nic)) {
			ids = append(ids, nic.ID)
		}
	}
	return len(ids) > 0 && len(missing(ids, s.NICIDs)) == 0
}

// compareNetwork allows for further NICs, which the server may have been given since.
func (s ServerSpec) compareNetwork(server *Server) comparison {
	if len(server.NICs) == 0 || slices.ContainsFunc(server.NICs, s.usesNIC) {
		return comparison{}
	}
	return compareReported(server.NICs[0].NetworkID, s.NetworkID)
}

func (s ServerSpec) compareNICs(server *Server) comparison {
	var ids []string
	for _, nic := range server.NICs {
		if nic.ID != "" {
			ids = append(ids, nic.ID)
		}
	}
	showsAll := server.hasRun() && areFilledIn(server.NICs)
	showsAnother := len(missing(s.NICIDs, ids)) > 0
	return compareAdded(ids, s.NICIDs).onlyIf(showsAll || showsAnother)
}

func (s ServerSpec) compareAddresses(server *Server) comparison {
	for _, nic := range server.NICs {
		c := compareAdded(nic.AllowedAddresses, s.AllowedAddresses)
		if c.differs && s.canComplete(nic) && (server.hasRun() || server.failure() == nil) {
			return c
		}
	}
	return comparison{}
}

// groupsLackingOn returns those of the spec's groups that one of its NICs lacks. A group that is
// given by name counts only if names are known.
func (s ServerSpec) groupsLackingOn(server *Server, names map[string]string) (lacking []string) {
	if !server.hasRun() {
		return nil // The cloud is still adding them.
	}
	for _, group := range s.SecurityGroups {
		isGroup := func(id string) bool { return id == group || names[id] == group }
		lacksGroup := func(nic NIC) bool {
			return s.canComplete(nic) && !slices.ContainsFunc(nic.SecurityGroupIDs, isGroup)
		}
		if (names != nil || check.IsUUID(group)) && slices.ContainsFunc(server.NICs, lacksGroup) {
			lacking = append(lacking, group)
		}
	}
	return lacking
}

func (s ServerSpec) compareGroups(server *Server, lacking []string) comparison {
	if len(lacking) == 0 {
		return comparison{}
	}
	first := slices.IndexFunc(server.NICs, s.usesNIC)
	return comparison{differs: true, have: join(server.NICs[first].SecurityGroupIDs), want: join(s.SecurityGroups)}
}

// metadataField names the keys that differ, but no value, which may be a secret.
func metadataField(server *Server, want map[string]any, update *iaas.Update) field {
	changed := maps.Clone(want)
	maps.DeleteFunc(changed, func(key string, value any) bool { return metadataText(server.Metadata[key]) == metadataText(value) })
	keys := join(slices.Sorted(maps.Keys(changed)))
	c := comparison{differs: len(changed) > 0, have: "other values of " + keys, want: "the spec's"}
	return applied("Metadata", c.onlyIf(server.hasRun() || len(server.Metadata) > 0), func() {
		update.Metadata = changed
		merged := map[string]any{}
		maps.Copy(merged, server.Metadata)
		for key, value := range changed {
			merged[key] = asDecoded(value)
		}
		server.Metadata = merged
	})
}

// metadataText returns a value in a form that is the same after a round trip, even through a
// cloud that stores every value as text.
func metadataText(value any) string {
	decoded := asDecoded(value)
	text, isText := decoded.(string)
	if isText {
		return text
	}
	encoded, _ := json.Marshal(decoded)
	return string(encoded)
}

// asDecoded returns a copy of a value, as a reply would have it.
func asDecoded(value any) (decoded any) {
	// A checked spec and a reply hold only values that JSON can write.
	encoded, _ := json.Marshal(value)
	_ = json.Unmarshal(encoded, &decoded)
	return decoded
}

func lowerCase(texts []string) (lowered []string) {
	for _, text := range texts {
		lowered = append(lowered, strings.ToLower(text))
	}
	return lowered
}
