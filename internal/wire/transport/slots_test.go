package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTenantsThatHangLeaveASlotToAnother(t *testing.T) {
	lanes := []lane{{service: IaaS}, {service: IaaS, isWrite: true}, {service: LoadBalancer}, {service: LoadBalancer, isWrite: true}}
	for size := 3; size <= 100; size++ {
		for hanging := 1; hanging <= min(4, size/3); hanging++ {
			for used := 1; used <= len(lanes); used++ {
				pool := newSlotPool(size)
				tenants := make([]tenant, hanging)
				for _, lane := range lanes[:used] {
					for i := range size * hanging {
						pool.tryTake(slotKey{tenant: &tenants[i%hanging], lane: lane})
					}
				}
				isServed := pool.tryTake(slotKey{tenant: &tenant{}, lane: lanes[0]})
				assert.True(t, isServed, "%d slots, %d tenants in %d lanes", size, hanging, used)
			}
		}
	}
}

func TestAnAPIThatHangsLeavesASlotToTheOther(t *testing.T) {
	for size := 32; size <= 100; size++ {
		pool := newSlotPool(size)
		only := &tenant{}
		for i := range 2 * size {
			pool.tryTake(slotKey{tenant: only, lane: lane{service: IaaS, isWrite: i >= size}})
		}
		assert.True(t, pool.tryTake(slotKey{tenant: only, lane: lane{service: LoadBalancer}}), "%d slots", size)
	}
}
