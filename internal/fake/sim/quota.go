package sim

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// The quotas that the model enforces.
const (
	QuotaVCPU      Quota = "vcpu"
	QuotaRAM       Quota = "ram"
	QuotaNetworks  Quota = "networks"
	QuotaNICs      Quota = "nics"
	QuotaVolumes   Quota = "volumes"
	QuotaGigabytes Quota = "gigabytes"
	QuotaPublicIPs Quota = "publicIps"
	QuotaGroups    Quota = "securityGroups"
	QuotaRules     Quota = "securityGroupRules"
	QuotaBalancers Quota = "loadBalancers"

	QuotaCredentials     Quota = "credentials"
	QuotaSnapshots       Quota = "snapshots"
	QuotaBackups         Quota = "backups"
	QuotaBackupGigabytes Quota = "backupGigabytes"
)

var iaasQuotas = []Quota{
	QuotaVCPU, QuotaRAM, QuotaNetworks, QuotaNICs, QuotaVolumes,
	QuotaGigabytes, QuotaPublicIPs, QuotaGroups, QuotaRules,
	QuotaSnapshots, QuotaBackups, QuotaBackupGigabytes,
}

// The limits that are reported when none is set. noBalancerLimit is the largest
// that the load balancer API allows.
const (
	noLimit         = math.MaxInt32
	noBalancerLimit = 1_000_000
)

// Quotas returns the name of each quota that the model enforces.
func Quotas() []string {
	all := slices.Concat(iaasQuotas, []Quota{QuotaBalancers, QuotaCredentials})
	return mapSlice(all, func(q Quota) string { return string(q) })
}

// Check returns an error unless q is a quota that the model enforces.
func (q Quota) Check() error {
	if !slices.Contains(Quotas(), string(q)) {
		return fmt.Errorf("unknown quota %q", q)
	}
	return nil
}

// SetQuota changes a limit. A negative value removes the limit.
func (p *Project) SetQuota(q Quota, limit int) { p.limits[q] = limit }

func (p *Project) limit(q Quota, unlimited int) int {
	limit, ok := p.limits[q]
	if ok && limit >= 0 {
		return min(limit, unlimited)
	}
	return unlimited
}

// quotaDemand is how much of each quota a create would use.
type quotaDemand map[Quota]int

// checkQuota returns an error with the given status if d would exceed a quota.
func (p *Project) checkQuota(status int, d quotaDemand) error {
	if p.cloud.direct {
		return nil
	}
	for _, q := range iaasQuotas {
		limit := p.limit(q, noLimit)
		if d[q] > 0 && p.usage[q]+d[q] > limit {
			return newAPIError(cmp.Or(p.cloud.opts.Assume.QuotaStatus, status),
				"Quota exceeded for %s: requested %d, used %d of %d", q, d[q], p.usage[q], limit)
		}
	}
	return nil
}

type quotaUse struct {
	Limit int `json:"limit"`
	Usage int `json:"usage"`
}

type quotaList struct {
	Quotas map[Quota]quotaUse `json:"quotas"`
}

func (p *Project) listQuotas() quotaList {
	quotas := map[Quota]quotaUse{}
	for _, q := range iaasQuotas {
		quotas[q] = quotaUse{Limit: p.limit(q, noLimit), Usage: p.usage[q]}
	}
	return quotaList{quotas}
}

type balancerQuota struct {
	ProjectID string `json:"projectId"`
	Region    string `json:"region"`
	Max       int    `json:"maxLoadBalancers"`
	Used      int    `json:"usedLoadBalancers"`

	MaxCredentials  int `json:"maxCredentials"`
	UsedCredentials int `json:"usedCredentials"`
}

func (p *Project) balancerQuota() balancerQuota {
	return balancerQuota{
		ProjectID: p.ID, Region: p.Region, Max: p.limit(QuotaBalancers, noBalancerLimit), Used: len(p.balancers.byID),
		MaxCredentials: p.limit(QuotaCredentials, noBalancerLimit), UsedCredentials: len(p.credentials.byID),
	}
}
