package sim

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
)

const maxEncodedUserData = 65_535

// serverParts are the existing resources that a create refers to.
type serverParts struct {
	network *network
	nics    []*nic
	// contestedNICs were given to another server that has not set them up yet.
	contestedNICs []*nic
	groups        []*group
	// volumes starts with the boot volume, if that exists already.
	volumes []*volume
}

// CreateServer makes a server. Like the real API it does so on every call,
// whatever exists already.
func (p *Project) CreateServer(req ServerRequest) (Server, error) {
	if err := cmp.Or(req.check(), p.checkBootForm(req), p.checkUserData(req.UserData), p.checkMachineType(req.MachineType), p.checkCatalogue(req), p.checkAffinityGroup(req.AffinityGroup)); err != nil {
		return Server{}, err
	}
	parts, err := p.findParts(req)
	if err != nil {
		return Server{}, err
	}
	asked := req
	if req.AvailabilityZone == "" && len(parts.volumes) > 0 {
		req.AvailabilityZone = parts.volumes[0].zone
	}
	req.AvailabilityZone = cmp.Or(req.AvailabilityZone, metroZone(p.Region))
	if err := cmp.Or(p.checkZone(req.AvailabilityZone), p.checkQuota(http.StatusForbidden, req.quotaDemand(p.cloud.sizeOf(req.MachineType)))); err != nil {
		return Server{}, err
	}

	c := p.cloud
	labels := req.Labels.apply(nil)
	if c.opts.Assume.LabelServersWithProject {
		labels[projectLabel] = p.ID
	}
	s := p.addServer(p.newRequestedResource(req.Name, labels), req, parts)
	s.request = asked
	s.readableAt = c.now.Add(c.effectiveDuration(c.opts.ReadLag))
	p.place(s)
	p.boot(s)
	// Only an instant boot has NICs by now. An ACTIVE server without them would be
	// a state that the real cloud never shows.
	view := p.viewServer(s, false)
	view.NICs = mapSlice(p.shuffledNICs(s), viewServerNIC)
	return view, nil
}

// checkBootForm refuses the forms of a boot volume that the configuration rules
// out. Seeding is exempt, like from every other limit.
func (p *Project) checkBootForm(req ServerRequest) error {
	c := p.cloud
	switch {
	case c.direct || !req.makesBootVolume():
		return nil
	case c.opts.Assume.RequireBootVolumeSource && req.BootVolume.Source == nil:
		return invalid("bootVolume.source is required")
	case c.opts.Assume.RequireBootVolumeSize && req.BootVolume.Size == nil:
		return invalid("bootVolume.size is required for a volume made from an image")
	}
	return nil
}

func (p *Project) checkUserData(data []byte) error {
	isLimited := p.cloud.opts.Assume.LimitUserData && !p.cloud.direct
	if isLimited && base64.StdEncoding.EncodedLen(len(data)) > maxEncodedUserData {
		return invalid("userData is longer than %d bytes in base64", maxEncodedUserData)
	}
	return nil
}

func (p *Project) checkCatalogue(req ServerRequest) error {
	c := p.cloud
	source := req.bootSource()
	if req.KeypairName != "" && !c.hasKeyPair(req.KeypairName) {
		return notFound("keypair")
	}
	return p.checkSource(&source)
}

func (p *Project) findParts(req ServerRequest) (parts serverParts, err error) {
	id := req.Networking.NetworkID
	if id != "" {
		parts.network, err = p.usableNetwork(id)
		if err != nil {
			return parts, err
		}
	}
	nics, err := p.nics.getAll(req.Networking.NICIDs)
	if err != nil {
		return parts, err
	}
	for _, n := range nics {
		if p.canContest(n) {
			parts.contestedNICs = append(parts.contestedNICs, n)
			continue
		}
		if err := n.checkAttachable(); err != nil {
			return parts, err
		}
		parts.nics = append(parts.nics, n)
	}
	for _, ref := range req.SecurityGroups {
		g, err := p.groupByIDOrName(ref)
		if err != nil {
			return parts, err
		}
		parts.groups = with(parts.groups, g)
	}
	volumeIDs := req.Volumes
	source := req.bootSource()
	if source.Type == SourceVolume {
		volumeIDs = slices.Concat([]string{source.ID}, volumeIDs)
	}
	for _, id := range volumeIDs {
		v, err := p.attachableVolume(id)
		if err != nil {
			return parts, err
		}
		parts.volumes = with(parts.volumes, v)
	}
	return parts, nil
}

// canContest reports whether a create may name a NIC although another server has it.
func (p *Project) canContest(n *nic) bool {
	isEarly := n.server != nil && n.server.status == statusCreating && !n.server.nicsReady
	return isEarly && p.cloud.opts.Assume.AcceptNICOfBootingServer && !p.cloud.direct
}

func (r ServerRequest) quotaDemand(size MachineSize) quotaDemand {
	d := quotaDemand{QuotaVCPU: size.VCPUs, QuotaRAM: size.RAMMiB}
	if r.Networking.NetworkID != "" {
		d[QuotaNICs] = 1
	}
	if r.makesBootVolume() {
		d[QuotaVolumes] = 1
		d[QuotaGigabytes] = valueOr(r.BootVolume.Size, defaultVolumeSize)
	}
	return d
}

// addServer stores a server whose request has passed every check, and creates
// its boot volume.
func (p *Project) addServer(r resource, req ServerRequest, parts serverParts) *server {
	s := &server{
		resource: r, status: statusCreating,
		machineType: req.MachineType, size: p.cloud.sizeOf(req.MachineType), zone: req.AvailabilityZone, imageID: req.ImageID,
		keypair: req.KeypairName, affinityGroup: req.AffinityGroup, agent: req.Agent, configDrive: req.ConfigDrive,
		metadata: merge(map[string]json.RawMessage{}, req.Metadata), userData: req.UserData, mails: req.ServiceAccountMails,
		volumes: parts.volumes, ephemeral: req.BootVolume == nil, deleteBootDisk: req.boot().DeleteOnTermination,
		pendingNetwork: parts.network, pendingGroups: parts.groups, contestedNICs: parts.contestedNICs,
	}
	if req.makesBootVolume() {
		boot := &volume{
			resource: p.newResource("", nil), status: statusAvailable, source: new(req.bootSource()),
			disk: disk{
				zone: s.zone, bootable: true,
				class: valueOr(req.BootVolume.PerformanceClass, defaultPerformanceClass),
				size:  valueOr(req.BootVolume.Size, defaultVolumeSize),
			},
		}
		boot.internal = s.internal
		p.addVolume(boot)
		s.volumes = slices.Insert(s.volumes, 0, boot)
	}
	for _, v := range s.volumes {
		v.server = s
	}
	for _, n := range parts.nics {
		n.attach(s)
	}
	if s.pendingNetwork != nil {
		s.pendingNetwork.users++
	}
	p.servers.add(s)
	p.addComputeUsage(s, 1)
	return s
}

func (p *Project) addComputeUsage(s *server, sign int) {
	p.usage[QuotaVCPU] += sign * s.size.VCPUs
	p.usage[QuotaRAM] += sign * s.size.RAMMiB
}
