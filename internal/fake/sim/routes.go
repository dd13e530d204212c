package sim

import "net/http"

// OpToken names the token endpoint, which no OpenAPI file describes.
const OpToken = "CreateToken"

// TokenPath is where the token endpoint is served.
const TokenPath = "/token"

const inProject = "/v2/projects/{project}/regions/{region}"

// routes is everything that the cloud serves. In a pattern, {id} is the subject
// of the call and {other} is a second resource, such as its parent.
var routes = []route{
	newRoute(tokenAPI, OpToken, "POST "+TokenPath, http.StatusOK, func(r *request) (any, error) { return r.cloud.grantToken(r.body) }),

	iaas("CreateServer", "POST /servers", http.StatusCreated, create((*Project).CreateServer)),
	iaas("ListServers", "GET /servers", http.StatusOK, listServers),
	iaas("GetServer", "GET /servers/{id}", http.StatusOK, getServer),
	iaas("UpdateServer", "PATCH /servers/{id}", http.StatusOK, update((*Project).updateServer)),
	iaas("DeleteServer", "DELETE /servers/{id}", http.StatusNoContent, act((*Project).deleteServer)),
	iaas("ListServerNICs", "GET /servers/{id}/nics", http.StatusOK, func(r *request) (any, error) { return items(r.project.listServerNICs(r.id)) }),
	iaas("AddNicToServer", "PUT /servers/{id}/nics/{other}", http.StatusAccepted, link((*Project).attachNIC)),
	iaas("RemoveNicFromServer", "DELETE /servers/{id}/nics/{other}", http.StatusNoContent, link((*Project).detachNIC)),
	iaas("AddSecurityGroupToServer", "PUT /servers/{id}/security-groups/{other}", http.StatusAccepted, link((*Project).addGroupToServer)),
	iaas("RemoveSecurityGroupFromServer", "DELETE /servers/{id}/security-groups/{other}", http.StatusNoContent, link((*Project).removeGroupFromServer)),
	iaas("AddPublicIpToServer", "PUT /servers/{id}/public-ips/{other}", http.StatusAccepted, link((*Project).addPublicIPToServer)),
	iaas("RemovePublicIpFromServer", "DELETE /servers/{id}/public-ips/{other}", http.StatusNoContent, link((*Project).removePublicIPFromServer)),

	iaas("StopServer", "POST /servers/{id}/stop", http.StatusAccepted, act((*Project).stopServer)),
	iaas("StartServer", "POST /servers/{id}/start", http.StatusAccepted, act((*Project).startServer)),
	iaas("DeallocateServer", "POST /servers/{id}/deallocate", http.StatusAccepted, act((*Project).deallocateServer)),
	iaas("RebootServer", "POST /servers/{id}/reboot", http.StatusAccepted, func(r *request) (any, error) {
		return nil, r.project.rebootServer(r.id, r.query.Get("action"))
	}),
	iaas("ResizeServer", "POST /servers/{id}/resize", http.StatusAccepted, withBody(func(r *request, body serverResize) (any, error) {
		return nil, r.project.resizeServer(r.id, body)
	})),
	iaas("ListServerServiceAccounts", "GET /servers/{id}/service-accounts", http.StatusOK, func(r *request) (any, error) {
		return items(r.project.listServiceAccounts(r.id))
	}),
	iaas("AddServiceAccountToServer", "PUT /servers/{id}/service-accounts/{other}", http.StatusCreated, func(r *request) (any, error) {
		return items(r.project.addServiceAccount(r.id, r.other))
	}),
	iaas("RemoveServiceAccountFromServer", "DELETE /servers/{id}/service-accounts/{other}", http.StatusOK, func(r *request) (any, error) {
		return items(r.project.removeServiceAccount(r.id, r.other))
	}),

	iaas("CreateAffinityGroup", "POST /affinity-groups", http.StatusCreated, create((*Project).createAffinityGroup)),
	iaas("ListAffinityGroups", "GET /affinity-groups", http.StatusOK, func(r *request) (any, error) {
		return list(r, &r.project.affinityGroups, r.project.viewAffinityGroup)
	}),
	iaas("GetAffinityGroup", "GET /affinity-groups/{id}", http.StatusOK, func(r *request) (any, error) {
		return viewOne(&r.project.affinityGroups, r.id, r.project.viewAffinityGroup)
	}),
	iaas("DeleteAffinityGroup", "DELETE /affinity-groups/{id}", http.StatusNoContent, act((*Project).deleteAffinityGroup)),

	iaas("GetProjectRequest", "GET /requests/{id}", http.StatusOK, func(r *request) (any, error) { return r.project.getRequest(r.id) }),

	iaas("CreateNetwork", "POST /networks", http.StatusAccepted, create((*Project).CreateNetwork)),
	iaas("CreateIsolatedNetwork", "POST /isolated-network", http.StatusAccepted, create((*Project).CreateIsolatedNetwork)),
	iaas("ListNetworks", "GET /networks", http.StatusOK, func(r *request) (any, error) { return list(r, &r.project.networks, r.project.viewNetwork) }),
	iaas("GetNetwork", "GET /networks/{id}", http.StatusOK, func(r *request) (any, error) { return r.project.Network(r.id) }),
	iaas("PartialUpdateNetwork", "PATCH /networks/{id}", http.StatusAccepted, withBody(func(r *request, body NetworkRequest) (any, error) {
		return nil, r.project.updateNetwork(r.id, body)
	})),
	iaas("DeleteNetwork", "DELETE /networks/{id}", http.StatusAccepted, act((*Project).deleteNetwork)),

	iaas("CreateNic", "POST /networks/{other}/nics", http.StatusCreated, withBody(func(r *request, body NICRequest) (any, error) {
		return r.project.CreateNIC(r.other, body)
	})),
	iaas("ListNics", "GET /networks/{id}/nics", http.StatusOK, listNICsIn),
	iaas("GetNic", "GET /networks/{other}/nics/{id}", http.StatusOK, getNICIn),
	iaas("UpdateNic", "PATCH /networks/{other}/nics/{id}", http.StatusOK, withBody(func(r *request, body NICRequest) (any, error) {
		return r.project.updateNIC(r.other, r.id, body)
	})),
	iaas("DeleteNic", "DELETE /networks/{other}/nics/{id}", http.StatusNoContent, func(r *request) (any, error) { return nil, r.project.deleteNIC(r.other, r.id) }),
	iaas("ListProjectNICs", "GET /nics", http.StatusOK, func(r *request) (any, error) { return list(r, &r.project.nics, viewNIC) }),
	iaas("GetProjectNIC", "GET /nics/{id}", http.StatusOK, func(r *request) (any, error) { return r.project.NIC(r.id) }),

	iaas("CreateVolume", "POST /volumes", http.StatusCreated, create((*Project).CreateVolume)),
	iaas("ListVolumes", "GET /volumes", http.StatusOK, func(r *request) (any, error) { return list(r, &r.project.volumes, r.project.viewVolume) }),
	iaas("GetVolume", "GET /volumes/{id}", http.StatusOK, func(r *request) (any, error) { return r.project.Volume(r.id) }),
	iaas("UpdateVolume", "PATCH /volumes/{id}", http.StatusOK, update((*Project).updateVolume)),
	iaas("DeleteVolume", "DELETE /volumes/{id}", http.StatusNoContent, actWithFlag("cascade", (*Project).deleteVolume)),
	iaas("ResizeVolume", "POST /volumes/{id}/resize", http.StatusAccepted, withBody(func(r *request, body resizeRequest) (any, error) {
		return nil, r.project.resizeVolume(r.id, body.Size)
	})),

	iaas("AddVolumeToServer", "PUT /servers/{id}/volume-attachments/{other}", http.StatusAccepted, addVolumeToServer),
	iaas("ListAttachedVolumes", "GET /servers/{id}/volume-attachments", http.StatusOK, func(r *request) (any, error) { return items(r.project.listAttachments(r.id)) }),
	iaas("GetAttachedVolume", "GET /servers/{id}/volume-attachments/{other}", http.StatusOK, func(r *request) (any, error) { return r.project.getAttachment(r.id, r.other) }),
	iaas("UpdateAttachedVolume", "PATCH /servers/{id}/volume-attachments/{other}", http.StatusOK, withBody(func(r *request, body attachmentRequest) (any, error) {
		return r.project.updateAttachment(r.id, r.other, body)
	})),
	iaas("RemoveVolumeFromServer", "DELETE /servers/{id}/volume-attachments/{other}", http.StatusNoContent, link((*Project).detachVolume)),

	iaas("CreateSnapshot", "POST /snapshots", http.StatusCreated, create((*Project).createSnapshot)),
	iaas("ListSnapshotsInProject", "GET /snapshots", http.StatusOK, func(r *request) (any, error) { return list(r, &r.project.snapshots, r.project.viewSnapshot) }),
	iaas("GetSnapshot", "GET /snapshots/{id}", http.StatusOK, func(r *request) (any, error) { return viewOne(&r.project.snapshots, r.id, r.project.viewSnapshot) }),
	iaas("UpdateSnapshot", "PATCH /snapshots/{id}", http.StatusOK, update((*Project).updateSnapshot)),
	iaas("DeleteSnapshot", "DELETE /snapshots/{id}", http.StatusNoContent, act((*Project).deleteSnapshot)),

	iaas("CreateBackup", "POST /backups", http.StatusCreated, create((*Project).createBackup)),
	iaas("ListBackups", "GET /backups", http.StatusOK, func(r *request) (any, error) { return list(r, &r.project.backups, r.project.viewBackup) }),
	iaas("GetBackup", "GET /backups/{id}", http.StatusOK, func(r *request) (any, error) { return viewOne(&r.project.backups, r.id, r.project.viewBackup) }),
	iaas("UpdateBackup", "PATCH /backups/{id}", http.StatusOK, update((*Project).updateBackup)),
	iaas("RestoreBackup", "POST /backups/{id}/restore", http.StatusAccepted, act((*Project).restoreBackup)),
	iaas("DeleteBackup", "DELETE /backups/{id}", http.StatusNoContent, actWithFlag("force", (*Project).deleteBackup)),

	newRoute(iaasAPI, "CreateKeyPair", "POST /v2/keypairs", http.StatusCreated, withBody(func(r *request, body KeyPairRequest) (any, error) {
		return r.cloud.createKeyPair(body)
	})),
	newRoute(iaasAPI, "ListKeyPairs", "GET /v2/keypairs", http.StatusOK, func(r *request) (any, error) { return list(r, &r.cloud.keyPairs, r.cloud.viewKeyPair) }),
	newRoute(iaasAPI, "GetKeyPair", "GET /v2/keypairs/{id}", http.StatusOK, func(r *request) (any, error) { return r.cloud.getKeyPair(r.id) }),
	newRoute(iaasAPI, "UpdateKeyPair", "PATCH /v2/keypairs/{id}", http.StatusOK, withBody(func(r *request, body KeyPairRequest) (any, error) {
		return r.cloud.updateKeyPair(r.id, body)
	})),
	newRoute(iaasAPI, "DeleteKeyPair", "DELETE /v2/keypairs/{id}", http.StatusNoContent, func(r *request) (any, error) { return nil, r.cloud.deleteKeyPair(r.id) }),

	iaas("CreateSecurityGroup", "POST /security-groups", http.StatusCreated, create((*Project).CreateGroup)),
	iaas("ListSecurityGroups", "GET /security-groups", http.StatusOK, func(r *request) (any, error) { return list(r, &r.project.groups, r.project.viewGroup) }),
	iaas("GetSecurityGroup", "GET /security-groups/{id}", http.StatusOK, func(r *request) (any, error) { return viewOne(&r.project.groups, r.id, r.project.viewGroup) }),
	iaas("UpdateSecurityGroup", "PATCH /security-groups/{id}", http.StatusOK, update((*Project).updateGroup)),
	iaas("DeleteSecurityGroup", "DELETE /security-groups/{id}", http.StatusNoContent, act((*Project).deleteGroup)),
	iaas("CreateSecurityGroupRule", "POST /security-groups/{other}/rules", http.StatusCreated, withBody(func(r *request, body Rule) (any, error) {
		return r.project.createRule(r.other, body)
	})),
	iaas("ListSecurityGroupRules", "GET /security-groups/{id}/rules", http.StatusOK, func(r *request) (any, error) { return items(r.project.listRules(r.id)) }),
	iaas("GetSecurityGroupRule", "GET /security-groups/{other}/rules/{id}", http.StatusOK, func(r *request) (any, error) { return r.project.getRule(r.other, r.id) }),
	iaas("DeleteSecurityGroupRule", "DELETE /security-groups/{other}/rules/{id}", http.StatusNoContent, func(r *request) (any, error) {
		return nil, r.project.deleteRule(r.other, r.id)
	}),

	iaas("CreatePublicIP", "POST /public-ips", http.StatusCreated, create((*Project).CreatePublicIP)),
	iaas("ListPublicIPs", "GET /public-ips", http.StatusOK, func(r *request) (any, error) { return list(r, &r.project.publicIPs, viewPublicIP) }),
	iaas("GetPublicIP", "GET /public-ips/{id}", http.StatusOK, func(r *request) (any, error) { return viewOne(&r.project.publicIPs, r.id, viewPublicIP) }),
	iaas("UpdatePublicIP", "PATCH /public-ips/{id}", http.StatusOK, update((*Project).updatePublicIP)),
	iaas("DeletePublicIP", "DELETE /public-ips/{id}", http.StatusNoContent, act((*Project).deletePublicIP)),

	iaas("ListMachineTypes", "GET /machine-types", http.StatusOK, listMachineTypes),
	iaas("GetMachineType", "GET /machine-types/{id}", http.StatusOK, getMachineType),
	iaas("ListImages", "GET /images", http.StatusOK, listImages),
	iaas("GetImage", "GET /images/{id}", http.StatusOK, getImage),

	newRoute(iaasAPI, "GetProjectDetails", "GET /v2/projects/{id}", http.StatusOK, getProjectDetails),
	iaas("ListQuotas", "GET /quotas", http.StatusOK, func(r *request) (any, error) { return r.project.listQuotas(), nil }),
	newRoute(iaasAPI, "ListAvailabilityZones", "GET /v2/regions/{region}/availability-zones", http.StatusOK, listZones),

	nlb("CreateLoadBalancer", "POST /load-balancers", create((*Project).CreateBalancer)),
	nlb("ListLoadBalancers", "GET /load-balancers", func(r *request) (any, error) {
		return r.project.listBalancers(r.query.Get("pageSize"), r.query.Get("pageId"))
	}),
	nlb("GetLoadBalancer", "GET /load-balancers/{id}", getBalancer),
	nlb("UpdateLoadBalancer", "PUT /load-balancers/{id}", update((*Project).updateBalancer)),
	nlb("DeleteLoadBalancer", "DELETE /load-balancers/{id}", func(r *request) (any, error) { return struct{}{}, r.project.deleteBalancer(r.id) }),
	nlb("UpdateTargetPool", "PUT /load-balancers/{id}/target-pools/{other}", withBody(func(r *request, body Pool) (any, error) {
		return r.project.replacePool(r.id, r.other, body)
	})),
	nlb("GetQuota", "GET /quota", func(r *request) (any, error) { return r.project.balancerQuota(), nil }),

	nlb("CreateCredentials", "POST /credentials", withBody(func(r *request, body CredentialsRequest) (any, error) {
		return wrapCredentials(r.project.CreateCredentials(body))
	})),
	nlb("ListCredentials", "GET /credentials", func(r *request) (any, error) { return r.project.listCredentials(), nil }),
	nlb("GetCredentials", "GET /credentials/{id}", func(r *request) (any, error) { return wrapCredentials(r.project.getCredentials(r.id)) }),
	nlb("UpdateCredentials", "PUT /credentials/{id}", withBody(func(r *request, body CredentialsRequest) (any, error) {
		return wrapCredentials(r.project.updateCredentials(r.id, body))
	})),
	nlb("DeleteCredentials", "DELETE /credentials/{id}", func(r *request) (any, error) { return struct{}{}, r.project.deleteCredentials(r.id) }),
}

// Ops returns the name of every operation that the cloud serves.
func Ops() []string {
	return mapSlice(routes, func(r route) string { return r.op })
}
