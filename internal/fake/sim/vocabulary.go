package sim

import "reflect"

// A Reply describes what the cloud can answer to one read.
type Reply struct {
	// Type is that of the JSON body.
	Type reflect.Type
	// Subject names Type, or the items of a list.
	Subject string
}

func one[T any](subject string) Reply { return Reply{reflect.TypeFor[T](), subject} }

func many[T any](subject string) Reply {
	return one[struct {
		Items []T `json:"items"`
	}](subject)
}

// Replies describes the reply to each operation that the client reads with.
var Replies = map[string]Reply{
	"ListServers": many[Server]("server"), "GetServer": one[Server]("server"),
	"ListProjectNICs": many[NIC]("NIC"), "ListNics": many[NIC]("NIC"), "ListServerNICs": many[NIC]("NIC"), "GetProjectNIC": one[NIC]("NIC"),
	"ListNetworks": many[Network]("network"), "GetNetwork": one[Network]("network"),
	"ListVolumes": many[Volume]("volume"), "GetVolume": one[Volume]("volume"),
	"ListSecurityGroups": many[Group]("security group"), "GetSecurityGroup": one[Group]("security group"),
	"ListPublicIPs": many[PublicIP]("public IP"), "GetPublicIP": one[PublicIP]("public IP"),
	"ListKeyPairs": many[KeyPair]("key pair"), "GetKeyPair": one[KeyPair]("key pair"),
	"ListCredentials": one[credentialsList]("credentials"), "GetCredentials": one[credentialsReply]("credentials"),
	"ListLoadBalancers": one[balancerPage]("load balancer"), "GetLoadBalancer": one[Balancer]("load balancer"),
	"ListImages": many[Image]("image"), "GetImage": one[Image]("image"), "ListMachineTypes": many[MachineType]("machine type"),
	"ListAvailabilityZones": many[string]("zones"), "ListQuotas": one[quotaList]("quotas"), "GetQuota": one[balancerQuota]("load balancer quota"),
}

// States holds the values that are known for each field that tells a state or a type, by the
// subject and the field's path.
var States = map[string][]string{
	"server.status": {
		statusCreating, statusActive, statusError, statusDeleting, statusDeleted,
		statusStopping, statusInactive, statusDeallocating, statusDeallocated, statusStarting, statusRebooting, statusResizing,
	},
	"server.powerStatus":                 {powerStatus[statusActive], powerStatus[statusInactive], powerStatus[statusError]},
	"image.status":                       {statusAvailable},
	"image.scope":                        {"public", "local"},
	"NIC.status":                         {"ACTIVE", "DOWN"},
	"NIC.type":                           {"none", "server", "gateway", "metadata"},
	"network.status":                     {"CREATING", "CREATED", "DELETING"},
	"volume.status":                      {statusCreating, statusAvailable, statusAttaching, statusAttached, statusDetaching, volumeResizing, statusBackingUp, volumeRestoring, statusError, statusDeleting, statusDeleted},
	"security group.rules[].direction":   {"ingress", "egress"},
	"load balancer.listeners[].protocol": {"PROTOCOL_TCP", "PROTOCOL_UDP", "PROTOCOL_TCP_PROXY", "PROTOCOL_TLS_PASSTHROUGH"},
	"load balancer.status":               {balancerPending, balancerReady, balancerError, balancerTerminating},
	"load balancer.errors[].type":        {"TYPE_TARGET_NOT_ACTIVE", "TYPE_IP_EXHAUSTED", "TYPE_FIP_NOT_CONFIGURED", "TYPE_FIP_NOT_FOUND", "TYPE_INTERNAL"},
}
