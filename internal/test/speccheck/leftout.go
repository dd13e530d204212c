package speccheck

// The reasons that several fields share.
const (
	neverReturned = "the schema's description says that no reply has it, and the Terraform provider relies on that"
	onlyInitial   = "it sets the server up, and a reply shows the result in nics"
	noMaintenance = "the fake plans no maintenance"
	immutable     = "it cannot be changed, so an update can only repeat it"
)

// leftOut gives the reason for each field that the fake does not echo or fill in,
// by operation and path. A test fails on an entry that is not needed.
var leftOut = map[string]string{
	"CreateVolume encryptionParameters.kekKeyId":       neverReturned,
	"CreateVolume encryptionParameters.kekKeyVersion":  neverReturned,
	"CreateVolume encryptionParameters.kekKeyringId":   neverReturned,
	"CreateVolume encryptionParameters.kekProjectId":   neverReturned,
	"CreateVolume encryptionParameters.keyPayload":     neverReturned,
	"CreateVolume encryptionParameters.serviceAccount": neverReturned,

	"CreateServer networking.networkId": onlyInitial,
	"CreateServer networking.nicIds[]":  onlyInitial,
	"CreateServer volumes[]":            "it comes back with the boot volume added",

	"GetServer maintenanceWindow.details":  noMaintenance,
	"GetServer maintenanceWindow.endsAt":   noMaintenance,
	"GetServer maintenanceWindow.startsAt": noMaintenance,
	"GetServer maintenanceWindow.status":   noMaintenance,

	"CreateLoadBalancer version": "it must be empty in a create",
	"UpdateLoadBalancer version": "the reply has the next version",

	"UpdateLoadBalancer disableTargetSecurityGroupAssignment": immutable,
	"UpdateLoadBalancer externalAddress":                      immutable,
	"UpdateLoadBalancer name":                                 immutable,
	"UpdateLoadBalancer networks[].networkId":                 immutable,
	"UpdateLoadBalancer options.privateNetworkOnly":           immutable,
	"UpdateLoadBalancer networks[].role":                      "only one role is supported",
	"UpdateTargetPool name":                                   immutable,
}
