package fake

// Op is an API operation. Its value is the operationId in STACKIT's OpenAPI
// files, and its constant keeps that spelling.
type Op string

// OpCreateToken is a request to the token endpoint.
const OpCreateToken Op = "CreateToken"

// The IaaS operations on power, machine types, service accounts, affinity groups
// and request status. The fake serves them for other clients than this module's.
const (
	OpStopServer                     Op = "StopServer"
	OpStartServer                    Op = "StartServer"
	OpDeallocateServer               Op = "DeallocateServer"
	OpRebootServer                   Op = "RebootServer"
	OpResizeServer                   Op = "ResizeServer"
	OpListServerServiceAccounts      Op = "ListServerServiceAccounts"
	OpAddServiceAccountToServer      Op = "AddServiceAccountToServer"
	OpRemoveServiceAccountFromServer Op = "RemoveServiceAccountFromServer"
	OpCreateAffinityGroup            Op = "CreateAffinityGroup"
	OpListAffinityGroups             Op = "ListAffinityGroups"
	OpGetAffinityGroup               Op = "GetAffinityGroup"
	OpDeleteAffinityGroup            Op = "DeleteAffinityGroup"
	OpGetProjectRequest              Op = "GetProjectRequest"
)

// The IaaS operations on key pairs, isolated networks and storage.
const (
	OpCreateKeyPair          Op = "CreateKeyPair"
	OpListKeyPairs           Op = "ListKeyPairs"
	OpGetKeyPair             Op = "GetKeyPair"
	OpUpdateKeyPair          Op = "UpdateKeyPair"
	OpDeleteKeyPair          Op = "DeleteKeyPair"
	OpCreateIsolatedNetwork  Op = "CreateIsolatedNetwork"
	OpResizeVolume           Op = "ResizeVolume"
	OpAddVolumeToServer      Op = "AddVolumeToServer"
	OpListAttachedVolumes    Op = "ListAttachedVolumes"
	OpGetAttachedVolume      Op = "GetAttachedVolume"
	OpUpdateAttachedVolume   Op = "UpdateAttachedVolume"
	OpRemoveVolumeFromServer Op = "RemoveVolumeFromServer"
	OpCreateSnapshot         Op = "CreateSnapshot"
	OpListSnapshotsInProject Op = "ListSnapshotsInProject"
	OpGetSnapshot            Op = "GetSnapshot"
	OpUpdateSnapshot         Op = "UpdateSnapshot"
	OpDeleteSnapshot         Op = "DeleteSnapshot"
	OpCreateBackup           Op = "CreateBackup"
	OpListBackups            Op = "ListBackups"
	OpGetBackup              Op = "GetBackup"
	OpUpdateBackup           Op = "UpdateBackup"
	OpRestoreBackup          Op = "RestoreBackup"
	OpDeleteBackup           Op = "DeleteBackup"
)

// The other IaaS operations that the fake serves.
const (
	OpCreateServer                  Op = "CreateServer"
	OpListServers                   Op = "ListServers"
	OpGetServer                     Op = "GetServer"
	OpUpdateServer                  Op = "UpdateServer"
	OpDeleteServer                  Op = "DeleteServer"
	OpListServerNICs                Op = "ListServerNICs"
	OpAddNicToServer                Op = "AddNicToServer"
	OpRemoveNicFromServer           Op = "RemoveNicFromServer"
	OpAddSecurityGroupToServer      Op = "AddSecurityGroupToServer"
	OpRemoveSecurityGroupFromServer Op = "RemoveSecurityGroupFromServer"
	OpAddPublicIpToServer           Op = "AddPublicIpToServer"      //nolint:revive // the API's spelling
	OpRemovePublicIpFromServer      Op = "RemovePublicIpFromServer" //nolint:revive // the API's spelling
	OpCreateNetwork                 Op = "CreateNetwork"
	OpListNetworks                  Op = "ListNetworks"
	OpGetNetwork                    Op = "GetNetwork"
	OpPartialUpdateNetwork          Op = "PartialUpdateNetwork"
	OpDeleteNetwork                 Op = "DeleteNetwork"
	OpCreateNic                     Op = "CreateNic"
	OpListNics                      Op = "ListNics"
	OpGetNic                        Op = "GetNic"
	OpUpdateNic                     Op = "UpdateNic"
	OpDeleteNic                     Op = "DeleteNic"
	OpListProjectNICs               Op = "ListProjectNICs"
	OpGetProjectNIC                 Op = "GetProjectNIC"
	OpCreateVolume                  Op = "CreateVolume"
	OpListVolumes                   Op = "ListVolumes"
	OpGetVolume                     Op = "GetVolume"
	OpUpdateVolume                  Op = "UpdateVolume"
	OpDeleteVolume                  Op = "DeleteVolume"
	OpCreateSecurityGroup           Op = "CreateSecurityGroup"
	OpListSecurityGroups            Op = "ListSecurityGroups"
	OpGetSecurityGroup              Op = "GetSecurityGroup"
	OpUpdateSecurityGroup           Op = "UpdateSecurityGroup"
	OpDeleteSecurityGroup           Op = "DeleteSecurityGroup"
	OpCreateSecurityGroupRule       Op = "CreateSecurityGroupRule"
	OpListSecurityGroupRules        Op = "ListSecurityGroupRules"
	OpGetSecurityGroupRule          Op = "GetSecurityGroupRule"
	OpDeleteSecurityGroupRule       Op = "DeleteSecurityGroupRule"
	OpCreatePublicIP                Op = "CreatePublicIP"
	OpListPublicIPs                 Op = "ListPublicIPs"
	OpGetPublicIP                   Op = "GetPublicIP"
	OpUpdatePublicIP                Op = "UpdatePublicIP"
	OpDeletePublicIP                Op = "DeletePublicIP"
	OpListQuotas                    Op = "ListQuotas"
	OpListAvailabilityZones         Op = "ListAvailabilityZones"
)

// The load balancer operations that the fake serves.
const (
	OpCreateLoadBalancer Op = "CreateLoadBalancer"
	OpListLoadBalancers  Op = "ListLoadBalancers"
	OpGetLoadBalancer    Op = "GetLoadBalancer"
	OpUpdateLoadBalancer Op = "UpdateLoadBalancer"
	OpDeleteLoadBalancer Op = "DeleteLoadBalancer"
	OpUpdateTargetPool   Op = "UpdateTargetPool"
	OpGetQuota           Op = "GetQuota"
	OpCreateCredentials  Op = "CreateCredentials"
	OpListCredentials    Op = "ListCredentials"
	OpGetCredentials     Op = "GetCredentials"
	OpUpdateCredentials  Op = "UpdateCredentials"
	OpDeleteCredentials  Op = "DeleteCredentials"
)
