package speccheck

import (
	"fmt"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
)

// The samples set every field that the OpenAPI files let a request set. Their
// values differ from the fake's defaults, and each update's from its create's.

const (
	otherUUID = "00000000-0000-4000-8000-000000000002"

	named   = `"name": "first", "labels": {"k": "first"}`
	renamed = `"name": "second", "labels": {"k": "second"}`

	described   = named + `, "description": "first"`
	redescribed = renamed + `, "description": "second"`
)

func (s *sampler) sampleAll() {
	network := s.sampleNetworks()
	group := s.sampleGroups()
	s.sampleNICs(network, group)
	s.sampleVolumes()
	s.sampleServers(group)
	s.sampleBalancers()
}

func (s *sampler) sampleNetworks() (dualStackID string) {
	id := s.create("/networks", `{`+named+`, "dhcp": false, "routed": false, "routingTableId": "`+uuid+`", "vpcId": "`+uuid+`",
		"ipv4": {"prefix": "10.1.0.0/24", "gateway": "10.1.0.200", "nameservers": ["192.0.2.1"]},
		"ipv6": {"prefix": "fd00:1::/64", "gateway": "fd00:1::200", "nameservers": ["2001:db8::1"]}}`)
	s.patch("/networks/"+id, `{`+renamed+`, "dhcp": true, "routed": true, "routingTableId": "`+otherUUID+`",
		"ipv4": {"gateway": "10.1.0.201", "nameservers": ["192.0.2.2"]}, "ipv6": {"gateway": "fd00:1::201", "nameservers": ["2001:db8::2"]}}`)
	s.create("/networks", `{"name": "ranged", "dhcp": true, "routed": true, "vpcId": "`+uuid+`",
		"ipv4": {"prefixLength": 24, "vpcNetworkRangeId": "`+uuid+`"}, "ipv6": {"prefixLength": 64, "vpcNetworkRangeId": "`+otherUUID+`"}}`)
	for _, body := range []string{
		`{` + named + `, "dhcp": false, "ipv4": {"prefix": "10.2.0.0/24", "gateway": "10.2.0.200", "nameservers": ["192.0.2.1"]}}`,
		`{"name": "ranged", "dhcp": true, "ipv4": {"prefixLength": 24, "vpcNetworkRangeId": "` + uuid + `"}}`,
	} {
		write := s.send("POST /isolated-network", body)
		s.add(write, nil, "/networks/"+write.text("id"), "")
	}
	return id
}

func (s *sampler) sampleGroups() (id string) {
	s.create("/security-groups", `{"name": "stateless", "stateful": false}`)
	id = s.create("/security-groups", `{`+described+`, "stateful": true}`)
	rules := "/security-groups/" + id + "/rules"
	s.create(rules, `{"description": "ssh", "direction": "ingress", "ethertype": "IPv6", "ipRange": "2001:db8::/32",
		"protocol": "tcp", "portRange": {"min": 22, "max": 23}}`)
	s.create(rules, `{"direction": "egress", "protocol": "icmp", "icmpParameters": {"type": 3, "code": 4}, "remoteSecurityGroupId": "`+id+`"}`)
	s.patch("/security-groups/"+id, `{`+redescribed+`}`)
	return id
}

func (s *sampler) sampleNICs(network, group string) {
	nics := "/networks/" + network + "/nics"
	full := s.create(nics, `{`+described+`, "ipv4": "10.1.0.50", "ipv6": "fd00:1::50", "nicSecurity": true,
		"allowedAddresses": ["10.8.0.0/16"], "securityGroups": ["`+group+`"]}`)
	bare := s.create(nics, `{"nicSecurity": false}`)
	ip := s.create("/public-ips", `{"labels": {"k": "first"}, "networkInterface": "`+full+`"}`)
	s.patch("/public-ips/"+ip, `{"labels": {"k": "second"}, "networkInterface": "`+bare+`"}`)

	server := s.send("POST /servers", `{"name": "node", "machineType": "c2i.2", "imageId": "`+uuid+`", "networking": {"nicIds": ["`+bare+`"]}}`)
	s.patch(nics+"/"+bare, `{`+redescribed+`, "nicSecurity": true, "allowedAddresses": ["10.9.0.0/16"], "securityGroups": ["`+group+`"]}`)
	s.add(server, nil, "/servers/"+server.text("id")+"?details=true", "")
}

func (s *sampler) sampleVolumes() {
	s.create("/volumes", `{"availabilityZone": "eu01-1", "size": 5, "bootable": false, "encryptionParameters": {"kekKeyId": "`+uuid+`",
		"kekKeyringId": "`+otherUUID+`", "kekProjectId": "`+uuid+`", "kekKeyVersion": 2, "serviceAccount": "robot@sa.example.com", "keyPayload": "a2V5"}}`)
	id := s.create("/volumes", `{`+described+`, "availabilityZone": "eu01-1", "size": 7, "bootable": true,
		"performanceClass": "storage_premium_perf4", "source": {"type": "image", "id": "`+uuid+`"}}`)
	volume := "/volumes/" + id
	s.patch(volume, `{`+redescribed+`, "bootable": false, "imageConfig": {"architecture": "arm64", "bootMenu": true, "cdromBus": "sata",
		"diskBus": "scsi", "nicModel": "e1000", "operatingSystem": "linux", "operatingSystemDistro": "debian", "operatingSystemVersion": "13",
		"rescueBus": "usb", "rescueDevice": "disk", "secureBoot": true, "uefi": true, "videoModel": "vga", "virtioScsi": true}}`)

	snapshot := s.create("/snapshots", `{`+described+`, "volumeId": "`+id+`"}`)
	s.patch("/snapshots/"+snapshot, `{`+redescribed+`}`)
	backup := s.create("/backups", `{`+described+`, "source": {"type": "snapshot", "id": "`+snapshot+`"}}`)
	s.patch("/backups/"+backup, `{`+redescribed+`}`)

	attachment := "/servers/" + s.newServer(s.newNetwork()) + "/volume-attachments/" + id
	s.add(s.send("PUT "+attachment, `{"deleteOnTermination": true}`), nil, attachment, "")
	s.send("DELETE " + attachment)
	s.add(s.send("PUT "+attachment, `{"deleteOnTermination": false}`), nil, attachment, "")
	s.patch(attachment, `{"deleteOnTermination": true}`)
	s.change("POST "+volume+"/resize", `{"size": 9}`, volume, "")
}

func (s *sampler) sampleServers(group string) {
	const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	s.add(s.send("POST /v2/keypairs", `{`+named+`, "publicKey": "`+publicKey+`"}`), nil, "/v2/keypairs/first", "")
	s.patch("/v2/keypairs/first", `{"labels": {"k": "second"}}`)
	affinity := s.send("POST /affinity-groups", `{"name": "spread", "policy": "soft-anti-affinity"}`)

	network := s.newNetwork()
	create := func(zone string, flags bool) string {
		data := s.newID("/volumes", `{"availabilityZone": "`+zone+`", "size": 1}`)
		write := s.send("POST /servers", fmt.Sprintf(`{`+named+`, "machineType": "c2i.2", "availabilityZone": %[1]q, "keypairName": "first",
			"agent": {"provisioned": %[2]t}, "configDrive": %[2]t, "metadata": {"k": "first"}, "userData": "ZGF0YQ==",
			"bootVolume": {"deleteOnTermination": %[2]t, "size": 30, "source": {"type": "image", "id": "`+fake.ImageID+`"}},
			"affinityGroup": %[3]q, "networking": {"networkId": %[4]q}, "securityGroups": [%[5]q], "volumes": [%[6]q],
			"serviceAccountMails": ["robot@sa.example.com"]}`, zone, flags, affinity.text("id"), network, group, data))
		s.add(write, nil, "/servers/"+write.text("id")+"?details=true", "")
		return "/servers/" + write.text("id")
	}
	s.cloud.SetZoneCapacity("eu01-3", 0)
	create("eu01-3", false) // fails, and so has an error message
	server := create("eu01-2", true)
	s.add(affinity, nil, "/affinity-groups/"+affinity.text("id"), "")
	s.patch(server, `{`+renamed+`, "metadata": {"k": "second"}}`)
	s.change("POST "+server+"/resize", `{"machineType": "c2i.4"}`, server, "")
}

func (s *sampler) sampleBalancers() {
	var refs [2]string
	for i := range refs {
		write := s.send("POST /credentials", `{"displayName": "first", "username": "first", "password": "first"}`)
		refs[i] = write.text("credential.credentialsRef")
		s.add(write, nil, "/credentials/"+refs[i], "credential.")
	}
	path := "/credentials/" + refs[1]
	s.change("PUT "+path, `{"displayName": "second", "username": "second", "password": "second"}`, path, "credential.")

	network := s.newNetwork()
	// balancer returns a body in which each value that can change depends on n, which is 1 or 2.
	balancer := func(name string, n int, tls, members, options string) string {
		return numbered(n, `{"name": "`+name+`", `+members+`, "labels": {"k": "v#"}, "planId": "`+[]string{"p50", "p250"}[n-1]+`",
			"networks": [{"networkId": "`+network+`", "role": "ROLE_LISTENERS_AND_TARGETS"}], "targetPools": [`+samplePool("pool#", tls)+`],
			"listeners": [{"displayName": "l#", "port": 8#, "protocol": "`+[]string{"PROTOCOL_TCP", "PROTOCOL_UDP"}[n-1]+`", "targetPool": "pool#",
				"serverNameIndicators": [{"name": "s#.example.com"}], "tcp": {"idleTimeout": "#s"}, "udp": {"idleTimeout": "#s"}}],
			"options": {`+options+`, "accessControl": {"allowedSourceRanges": ["10.#.0.0/16"]}, "observability": {
				"logs": {"credentialsRef": "`+refs[n-1]+`", "pushUrl": "https://logs#.example.com"},
				"metrics": {"credentialsRef": "`+refs[n-1]+`", "pushUrl": "https://metrics#.example.com"}}}}`)
	}
	create := func(name string, n int, tls, members, options string) result {
		write := s.send("POST /load-balancers", balancer(name, n, tls, members, options))
		s.add(write, nil, "/load-balancers/"+name, "")
		return write
	}
	create("private", 2, tlsOff, `"disableTargetSecurityGroupAssignment": true`, `"privateNetworkOnly": true, "ephemeralAddress": false`)
	create("failed", 1, tlsWithCA, `"externalAddress": "192.0.2.1"`, `"privateNetworkOnly": false`)
	address := create("lb", 1, tlsUnchecked, `"disableTargetSecurityGroupAssignment": false`, `"ephemeralAddress": true`).text("externalAddress")

	const lb = "/load-balancers/lb"
	const pool = "PUT " + lb + "/target-pools/pool1"
	s.change(pool, numbered(2, samplePool("pool1", tlsWithCA)), lb, "targetPools[].")
	s.change(pool, numbered(1, samplePool("pool1", tlsOff)), lb, "targetPools[].")
	s.change(pool, numbered(1, samplePool("pool1", tlsUnchecked)), lb, "targetPools[].")
	update := func(n int, tls string) {
		members := `"version": "` + s.send("GET "+lb).text("version") + `", "externalAddress": "` + address + `"`
		s.change("PUT "+lb, balancer("lb", n, tls, members, `"ephemeralAddress": false`), lb, "")
	}
	update(2, tlsWithCA)
	update(1, tlsOff)
}

// numbered replaces each # with n, and each ? with whether n is 1.
func numbered(n int, body string) string {
	return strings.NewReplacer("#", fmt.Sprint(n), "?", fmt.Sprint(n == 1)).Replace(body)
}

// The settings of a health check's TLS exclude each other, so each takes a sample of its own.
const (
	tlsUnchecked = `{"customCa": "", "enabled": true, "skipCertificateValidation": true}`
	tlsWithCA    = `{"customCa": "ca", "enabled": true, "skipCertificateValidation": false}`
	tlsOff       = `{"customCa": "", "enabled": false, "skipCertificateValidation": false}`
)

func samplePool(name, tls string) string {
	return `{"name": "` + name + `", "targetPort": 9#, "targets": [{"displayName": "t#", "ip": "10.200.0.#"}],
		"sessionPersistence": {"useSourceIpAddress": ?},
		"activeHealthCheck": {"altPort": 7#, "healthyThreshold": #, "unhealthyThreshold": #, "interval": "#s", "intervalJitter": "#s", "timeout": "#s",
			"httpHealthChecks": {"okStatuses": ["20#"], "path": "/#", "tls": ` + tls + `}}}`
}
