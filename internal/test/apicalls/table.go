package apicalls

import "github.com/stackit-machinery/machinery/fake"

// withdrawal is for the calls that delete a twin which the client has just made.
func withdrawal(ops ...fake.Op) group { return when("To withdraw a twin, if the role allows", ops...) }

// afterLostDelete is for the calls whose spec can give a resource by its name or its address.
func afterLostDelete(op fake.Op) group {
	return when("After a delete without a response, if the role allows", op)
}

// Calls that several rows have in common.
var (
	serverUpdate     = when("For a name, labels or metadata", fake.OpUpdateServer)
	serverComparison = when("To compare a boot volume, or groups by name, if the role allows", fake.OpGetVolume, fake.OpListSecurityGroups)
	nicUpdate        = when("To add addresses or groups to a NIC", fake.OpListServerNICs, fake.OpGetProjectNIC, fake.OpUpdateNic)
	groupAttachment  = when("To add a group if the role forbids `UpdateNic`", fake.OpAddSecurityGroupToServer)
	publicIPList     = when("For the public IP, if the role allows", fake.OpListPublicIPs)
	publicIPReads    = when("For a public IP that is too new for lists, or if the role may not list them", fake.OpGetPublicIP, fake.OpGetServer)
	placeholderReads = when("For a placeholder, all but the first if the role allows",
		fake.OpGetNetwork, fake.OpListNics, fake.OpListServers, fake.OpGetProjectNIC, fake.OpListServerNICs)
	bootVolumeRemoval = when("For a boot volume that was to go with its server, if the role allows",
		fake.OpGetVolume, fake.OpListVolumes, fake.OpDeleteVolume)
	sweptLists = calls(fake.OpListLoadBalancers, fake.OpListServers, fake.OpListProjectNICs, fake.OpListPublicIPs,
		fake.OpListVolumes, fake.OpListSecurityGroups, fake.OpListNetworks)
	planningReads = when("To see what is attached, left by a server, or too new for lists",
		fake.OpGetServer, fake.OpListServerNICs, fake.OpListNics, fake.OpGetProjectNIC, fake.OpGetVolume, fake.OpGetPublicIP,
		fake.OpGetLoadBalancer, fake.OpGetNetwork, fake.OpGetSecurityGroup, fake.OpListSecurityGroupRules)
	planningLists = when("To see what else uses a group or a network that would be deleted, if the role allows",
		fake.OpListProjectNICs, fake.OpListServers, fake.OpListLoadBalancers)
)

var sections = []section{
	{
		title: "Servers and machines",
		rows: []row{
			{
				methods: []string{"EnsureServer"},
				reads:   cell{calls(fake.OpListServers)},
				writes:  cell{calls(fake.OpCreateServer), serverUpdate},
				atTimes: cell{calls(fake.OpGetServer), serverComparison, nicUpdate, groupAttachment, withdrawal(fake.OpDeleteServer), afterLostDelete(fake.OpGetSecurityGroup)},
			},
			{
				methods: []string{"ProvisionServer"},
				reads:   cell{calls(fake.OpListServers, fake.OpGetServer, fake.OpListServerNICs)},
				writes:  cell{calls(fake.OpCreateServer), serverUpdate},
				atTimes: cell{serverComparison, nicUpdate, groupAttachment, withdrawal(fake.OpDeleteServer), afterLostDelete(fake.OpGetSecurityGroup)},
			},
			{
				methods: []string{"DiffServer"},
				reads:   cell{calls(fake.OpListServers, fake.OpGetServer)},
				atTimes: cell{serverComparison},
			},
			{
				methods: []string{"GetServer", "GetServerWithoutNICs"},
				reads:   cell{calls(fake.OpGetServer)},
			},
			{
				methods: []string{"FindServer"},
				reads:   cell{calls(fake.OpListServers)},
				atTimes: cell{calls(fake.OpGetServer)},
			},
			{
				methods: []string{"ListServers"},
				reads:   cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"WatchServers"},
				reads:   cell{calls(fake.OpListServers, fake.OpGetServer)},
			},
			{
				methods: []string{"DeleteServer"},
				writes:  cell{calls(fake.OpDeleteServer)},
				atTimes: cell{calls(fake.OpGetServer)},
			},
			{
				methods: []string{"WaitServerActive"},
				reads:   cell{calls(fake.OpGetServer, fake.OpListServerNICs)},
				atTimes: cell{calls(fake.OpListServers), withdrawal(fake.OpDeleteServer)},
			},
			{
				methods: []string{"StartServer"},
				reads:   cell{calls(fake.OpGetServer)},
				writes:  cell{calls(fake.OpStartServer)},
			},
			{
				methods: []string{"StopServer"},
				reads:   cell{calls(fake.OpGetServer)},
				writes:  cell{calls(fake.OpStopServer)},
			},
			{
				methods: []string{"WaitServerStopped"},
				reads:   cell{calls(fake.OpGetServer)},
				atTimes: cell{calls(fake.OpListServers), withdrawal(fake.OpDeleteServer)},
			},
			{
				methods: []string{"WaitServerDeleted"},
				reads:   cell{calls(fake.OpGetServer)},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"TeardownServer", "AdvanceServerTeardown"},
				reads:   cell{calls(fake.OpGetServer, fake.OpListServers)},
				writes:  cell{calls(fake.OpDeleteServer)},
				atTimes: cell{
					bootVolumeRemoval,
					when("With `Pools`", fake.OpGetLoadBalancer, fake.OpUpdateLoadBalancer),
					when("If `UpdateLoadBalancer` is refused", fake.OpUpdateTargetPool),
					when("With `NetworkID`", fake.OpListNics, fake.OpGetProjectNIC, fake.OpDeleteNic),
					when("With `Migrated`", fake.OpListVolumes, fake.OpGetVolume, fake.OpDeleteVolume),
					when("With `Pools` or `NetworkID`, if the role allows", fake.OpListServerNICs, fake.OpListNics, fake.OpListProjectNICs, fake.OpGetProjectNIC),
				},
			},
		},
	},
	{
		title: "NICs, networks and volumes",
		rows: []row{
			{
				methods: []string{"EnsureNIC"},
				reads:   cell{calls(fake.OpListNics)},
				writes:  cell{calls(fake.OpCreateNic, fake.OpUpdateNic)},
				atTimes: cell{calls(fake.OpGetProjectNIC), withdrawal(fake.OpDeleteNic), publicIPList, publicIPReads},
			},
			{
				methods: []string{"GetNIC"},
				reads:   cell{calls(fake.OpGetProjectNIC), publicIPList},
				atTimes: cell{publicIPReads},
			},
			{
				methods: []string{"ListNICs"},
				reads:   cell{when("One of these, by the filter", fake.OpListServerNICs, fake.OpListNics, fake.OpListProjectNICs), publicIPList},
				atTimes: cell{publicIPReads, when("For the NICs of several servers", fake.OpListServers)},
			},
			{
				methods: []string{"DeleteNIC"},
				reads:   cell{calls(fake.OpGetProjectNIC)},
				writes:  cell{calls(fake.OpDeleteNic)},
				atTimes: cell{calls(fake.OpGetServer)},
			},
			{
				methods: []string{"AttachNIC"},
				reads:   cell{calls(fake.OpGetProjectNIC)},
				writes:  cell{calls(fake.OpAddNicToServer)},
				atTimes: cell{calls(fake.OpGetServer)},
			},
			{
				methods: []string{"DetachNIC"},
				reads:   cell{calls(fake.OpGetProjectNIC, fake.OpGetServer)},
				writes:  cell{calls(fake.OpRemoveNicFromServer)},
			},
			{
				methods: []string{"EnsureAllowedAddresses", "SetAllowedAddresses"},
				reads:   cell{calls(fake.OpGetProjectNIC), publicIPList},
				writes:  cell{calls(fake.OpUpdateNic)},
				atTimes: cell{publicIPReads},
			},
			{
				methods: []string{"EnsureNetwork"},
				reads:   cell{calls(fake.OpListNetworks)},
				writes: cell{
					when("One of these", fake.OpCreateNetwork, fake.OpCreateIsolatedNetwork),
					when("For an edited spec", fake.OpPartialUpdateNetwork),
				},
				atTimes: cell{calls(fake.OpGetNetwork), withdrawal(fake.OpDeleteNetwork)},
			},
			{
				methods: []string{"SetNameservers"},
				reads:   cell{calls(fake.OpGetNetwork)},
				writes:  cell{calls(fake.OpPartialUpdateNetwork)},
			},
			{
				methods: []string{"WaitNetworkReady"},
				reads:   cell{calls(fake.OpGetNetwork)},
				atTimes: cell{calls(fake.OpListNetworks), withdrawal(fake.OpDeleteNetwork)},
			},
			{
				methods: []string{"GetNetwork", "WaitNetworkDeleted"},
				reads:   cell{calls(fake.OpGetNetwork)},
			},
			{
				methods: []string{"ListNetworks"},
				reads:   cell{calls(fake.OpListNetworks)},
			},
			{
				methods: []string{"DeleteNetwork"},
				writes:  cell{calls(fake.OpDeleteNetwork)},
				atTimes: cell{calls(fake.OpGetNetwork), ifAllowed(fake.OpGetServer, fake.OpGetLoadBalancer)},
			},
			{
				methods: []string{"EnsureVolume"},
				reads:   cell{calls(fake.OpListVolumes)},
				writes:  cell{calls(fake.OpCreateVolume), when("For an edited spec", fake.OpUpdateVolume)},
				atTimes: cell{calls(fake.OpGetVolume), withdrawal(fake.OpDeleteVolume)},
			},
			{
				methods: []string{"GetVolume"},
				reads:   cell{calls(fake.OpGetVolume)},
			},
			{
				methods: []string{"WaitVolumeReady"},
				reads:   cell{calls(fake.OpGetVolume)},
				atTimes: cell{calls(fake.OpListVolumes), withdrawal(fake.OpDeleteVolume)},
			},
			{
				methods: []string{"WaitVolumeDeleted"},
				reads:   cell{calls(fake.OpGetVolume)},
				atTimes: cell{calls(fake.OpListVolumes)},
			},
			{
				methods: []string{"ListVolumes"},
				reads:   cell{calls(fake.OpListVolumes)},
			},
			{
				methods: []string{"DeleteVolume"},
				reads:   cell{calls(fake.OpGetVolume)},
				writes:  cell{calls(fake.OpDeleteVolume)},
				atTimes: cell{calls(fake.OpGetServer)},
			},
			{
				methods: []string{"AttachVolume"},
				reads:   cell{calls(fake.OpGetVolume)},
				writes:  cell{calls(fake.OpAddVolumeToServer)},
				atTimes: cell{calls(fake.OpGetServer)},
			},
			{
				methods: []string{"DetachVolume"},
				reads:   cell{calls(fake.OpGetVolume, fake.OpGetServer)},
				writes:  cell{calls(fake.OpRemoveVolumeFromServer)},
			},
			{
				methods: []string{"GrowVolume"},
				reads:   cell{calls(fake.OpGetVolume)},
				writes:  cell{calls(fake.OpResizeVolume)},
			},
		},
	},
	{
		title: "Key pairs",
		rows: []row{
			{
				methods: []string{"EnsureKeyPair"},
				reads:   cell{calls(fake.OpGetKeyPair)},
				writes:  cell{calls(fake.OpCreateKeyPair), when("For an edited spec", fake.OpUpdateKeyPair)},
			},
			{
				methods: []string{"GetKeyPair"},
				reads:   cell{calls(fake.OpGetKeyPair)},
			},
			{
				methods: []string{"ListKeyPairs"},
				reads:   cell{calls(fake.OpListKeyPairs)},
			},
			{
				methods: []string{"DeleteKeyPair"},
				reads:   cell{calls(fake.OpGetKeyPair)},
				writes:  cell{calls(fake.OpDeleteKeyPair)},
				atTimes: cell{ifAllowed(fake.OpGetServer)},
			},
		},
	},
	{
		title: "Security groups and public IPs",
		rows: []row{
			{
				methods: []string{"EnsureSecurityGroup"},
				reads:   cell{calls(fake.OpListSecurityGroups)},
				writes:  cell{calls(fake.OpCreateSecurityGroup), when("For an edited spec", fake.OpUpdateSecurityGroup)},
				atTimes: cell{
					calls(fake.OpListSecurityGroupRules),
					when("With an `ID`, or with `IdentityByName` if the role allows", fake.OpGetSecurityGroup),
					withdrawal(fake.OpDeleteSecurityGroup),
				},
			},
			{
				methods: []string{"GetSecurityGroup"},
				reads:   cell{calls(fake.OpGetSecurityGroup)},
			},
			{
				methods: []string{"ListSecurityGroups"},
				reads:   cell{calls(fake.OpListSecurityGroups)},
			},
			{
				methods: []string{"DeleteSecurityGroup"},
				writes:  cell{calls(fake.OpDeleteSecurityGroup)},
				atTimes: cell{
					ifAllowed(fake.OpGetSecurityGroup, fake.OpListSecurityGroups, fake.OpGetServer),
					when("If it may not get the group", fake.OpListSecurityGroupRules),
				},
			},
			{
				methods: []string{"SetSecurityGroupRules", "AddSecurityGroupRules", "RemoveSecurityGroupRules"},
				reads:   cell{calls(fake.OpListSecurityGroupRules)},
				writes:  cell{calls(fake.OpCreateSecurityGroupRule, fake.OpDeleteSecurityGroupRule)},
			},
			{
				methods: []string{"AttachSecurityGroup"},
				reads:   cell{calls(fake.OpListServerNICs)},
				writes:  cell{calls(fake.OpAddSecurityGroupToServer)},
				atTimes: cell{calls(fake.OpGetServer), when("After a 404, if the role allows it", fake.OpGetSecurityGroup), when("If only some of the server's NICs have the group", fake.OpUpdateNic)},
			},
			{
				methods: []string{"DetachSecurityGroup"},
				reads:   cell{calls(fake.OpListServerNICs)},
				writes:  cell{calls(fake.OpRemoveSecurityGroupFromServer)},
			},
			{
				methods: []string{"EnsurePublicIP"},
				reads:   cell{calls(fake.OpListPublicIPs)},
				writes:  cell{calls(fake.OpCreatePublicIP), when("For an edited spec", fake.OpUpdatePublicIP)},
				atTimes: cell{calls(fake.OpGetPublicIP), withdrawal(fake.OpDeletePublicIP)},
			},
			{
				methods: []string{"GetPublicIP"},
				reads:   cell{calls(fake.OpGetPublicIP)},
			},
			{
				methods: []string{"ListPublicIPs"},
				reads:   cell{calls(fake.OpListPublicIPs)},
			},
			{
				methods: []string{"DeletePublicIP"},
				reads:   cell{calls(fake.OpGetPublicIP)},
				writes:  cell{calls(fake.OpDeletePublicIP)},
				atTimes: cell{calls(fake.OpListPublicIPs), ifAllowed(fake.OpGetLoadBalancer)},
			},
			{
				methods: []string{"AttachPublicIP"},
				reads:   cell{calls(fake.OpGetPublicIP, fake.OpListServerNICs)},
				writes:  cell{calls(fake.OpAddPublicIpToServer)},
				atTimes: cell{calls(fake.OpGetServer)},
			},
			{
				methods: []string{"DetachPublicIP"},
				reads:   cell{calls(fake.OpGetPublicIP, fake.OpListServerNICs)},
				writes:  cell{calls(fake.OpRemovePublicIpFromServer)},
			},
		},
	},
	{
		title: "Load balancers",
		intro: `A project without a balancer may answer "Service not enabled", and so does a wrong project. The client then` +
			"\nconfirms the project with one `ListServers`, which matches nothing, before it reports that there is no balancer.",
		rows: []row{
			{
				methods: []string{"EnsureLoadBalancer"},
				reads:   cell{calls(fake.OpGetLoadBalancer)},
				writes:  cell{calls(fake.OpCreateLoadBalancer), when("For an edited spec", fake.OpUpdateLoadBalancer)},
				atTimes: cell{
					calls(fake.OpListServers),
					when("Before a create", fake.OpListLoadBalancers),
					afterLostDelete(fake.OpGetPublicIP),
					placeholderReads,
				},
			},
			{
				methods: []string{"UpdateLoadBalancer"},
				reads:   cell{calls(fake.OpGetLoadBalancer)},
				writes:  cell{calls(fake.OpUpdateLoadBalancer)},
				atTimes: cell{calls(fake.OpListServers), placeholderReads, afterLostDelete(fake.OpGetPublicIP)},
			},
			{
				methods: []string{"GetLoadBalancer", "GetTargets", "WaitLoadBalancerReady", "WaitLoadBalancerDeleted"},
				reads:   cell{calls(fake.OpGetLoadBalancer)},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"ListLoadBalancers"},
				reads:   cell{calls(fake.OpListLoadBalancers)},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"DeleteLoadBalancer", "TeardownLoadBalancer", "AdvanceLoadBalancerTeardown"},
				reads:   cell{calls(fake.OpGetLoadBalancer)},
				writes:  cell{calls(fake.OpDeleteLoadBalancer)},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"AddTargets", "RemoveTargets", "SetHealthCheck"},
				reads:   cell{calls(fake.OpGetLoadBalancer)},
				writes:  cell{calls(fake.OpUpdateLoadBalancer), when("If `UpdateLoadBalancer` is refused", fake.OpUpdateTargetPool)},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"SetTargets"},
				reads:   cell{calls(fake.OpGetLoadBalancer)},
				writes: cell{
					calls(fake.OpUpdateTargetPool),
					when("With `VersionedTargets`, beside other writes, or if a pool's write keeps the version", fake.OpUpdateLoadBalancer),
				},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"EnsureLoadBalancerCredential"},
				reads:   cell{calls(fake.OpListCredentials)},
				writes:  cell{calls(fake.OpCreateCredentials), when("For an edited spec", fake.OpUpdateCredentials)},
				atTimes: cell{calls(fake.OpGetCredentials, fake.OpListServers), withdrawal(fake.OpListLoadBalancers, fake.OpDeleteCredentials)},
			},
			{
				methods: []string{"UpdateLoadBalancerCredential"},
				reads:   cell{calls(fake.OpListCredentials)},
				writes:  cell{calls(fake.OpUpdateCredentials)},
				atTimes: cell{calls(fake.OpGetCredentials, fake.OpListServers)},
			},
			{
				methods: []string{"GetLoadBalancerCredential"},
				reads:   cell{calls(fake.OpGetCredentials)},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"ListLoadBalancerCredentials"},
				reads:   cell{calls(fake.OpListCredentials)},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"DeleteLoadBalancerCredential"},
				reads:   cell{calls(fake.OpGetCredentials, fake.OpListLoadBalancers)},
				writes:  cell{calls(fake.OpDeleteCredentials)},
				atTimes: cell{calls(fake.OpListServers), ifAllowed(fake.OpGetLoadBalancer)},
			},
			{
				methods: []string{"AuditTargets"},
				reads:   cell{calls(fake.OpGetLoadBalancer, fake.OpListServers)},
				atTimes: cell{
					calls(fake.OpGetServer),
					when("For a booting or failed server, if the role allows", fake.OpListServerNICs, fake.OpListProjectNICs, fake.OpGetProjectNIC),
				},
			},
		},
	},
	{
		title: "The project",
		intro: "A sweep does without `GetSecurityGroup` if the role forbids it. `Do` makes the call that it is given,\n" +
			"whose name in metrics has only the API and the method, as in `Do iaas GET`.",
		rows: []row{
			{
				methods: []string{"ListZones"},
				reads:   cell{calls(fake.OpListAvailabilityZones)},
			},
			{
				methods: []string{"GetQuotas"},
				reads:   cell{calls(fake.OpListQuotas), ifAllowed(fake.OpGetQuota)},
			},
			{
				methods: []string{"ListMachineTypes"},
				reads:   cell{calls(fake.OpListMachineTypes)},
			},
			{
				methods: []string{"GetImage"},
				reads:   cell{calls(fake.OpGetImage)},
			},
			{
				methods: []string{"ListImages"},
				reads:   cell{calls(fake.OpListImages)},
			},
			{
				methods: []string{"Do"},
				atTimes: cell{when(`After "Service not enabled"`, fake.OpListServers)},
			},
			{
				methods: []string{"UpdateLabels"},
				reads: cell{when("One of these, by the kind", fake.OpGetServer, fake.OpGetProjectNIC, fake.OpGetNetwork, fake.OpGetVolume,
					fake.OpGetSecurityGroup, fake.OpGetPublicIP, fake.OpGetKeyPair, fake.OpGetLoadBalancer)},
				writes: cell{when("One of these", fake.OpUpdateServer, fake.OpUpdateNic, fake.OpPartialUpdateNetwork, fake.OpUpdateVolume,
					fake.OpUpdateSecurityGroup, fake.OpUpdatePublicIP, fake.OpUpdateKeyPair, fake.OpUpdateLoadBalancer)},
				atTimes: cell{calls(fake.OpListServers)},
			},
			{
				methods: []string{"PlanSweep"},
				reads:   cell{sweptLists},
				atTimes: cell{planningReads, planningLists},
			},
			{
				methods: []string{"Sweep", "AdvanceSweep"},
				reads:   cell{sweptLists},
				writes: cell{
					calls(
						fake.OpDeleteLoadBalancer, fake.OpDeleteServer, fake.OpDeleteNic, fake.OpDeletePublicIP,
						fake.OpDeleteVolume, fake.OpDeleteSecurityGroup, fake.OpDeleteNetwork,
					),
				},
				atTimes: cell{planningReads, planningLists, bootVolumeRemoval},
			},
		},
	},
}
