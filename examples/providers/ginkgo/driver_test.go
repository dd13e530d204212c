package ginkgo

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	. "github.com/onsi/ginkgo/v2" //nolint:revive // Specs are written this way.
	. "github.com/onsi/gomega"    //nolint:revive // So are their matchers.
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestDriver(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "The MCM driver")
}

var _ = Describe("CreateMachine", func() {
	var (
		cloud   *fake.Cloud
		d       *mcm.Driver
		request *driver.CreateMachineRequest
	)
	create := func(ctx SpecContext) error {
		_, err := d.CreateMachine(ctx, request)
		return err
	}

	BeforeEach(func() {
		opts := fake.Realistic()
		opts.Speed = 500 // A boot of two minutes takes a quarter of a second.
		cloud = fake.New(opts)
		d = mcm.NewDriver(&stackit.ClientCache{Base: cloud.Config()})
		request = &driver.CreateMachineRequest{
			Machine:      &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}},
			MachineClass: &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: "workers"}, Provider: "stackit"},
			Secret:       &corev1.Secret{Data: map[string][]byte{"project-id": []byte(cloud.Config().ProjectID), "userData": []byte("#cloud-config")}},
		}
		request.MachineClass.ProviderSpec.Raw = fmt.Appendf(nil,
			`{"region": "eu01", "availabilityZone": "eu01-2", "machineType": %q, "imageId": %q, "networking": {"networkId": %q}}`,
			fake.MachineType, fake.ImageID, cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	})

	It("asks for the server that the class describes", func(ctx SpecContext) {
		Expect(create(ctx)).To(Succeed())

		spec, err := cloud.ServerSpec(cloud.Servers()[0].ID)
		Expect(err).NotTo(HaveOccurred())
		Expect(spec.Zone).To(Equal("eu01-2"))
		Expect(spec.UserData).To(BeEquivalentTo("#cloud-config"))
		Expect(cloud.Bodies(fake.OpCreateServer)).To(HaveExactElements(Not(ContainSubstring("bootVolume"))))
	})

	It("writes nothing when it is repeated", func(ctx SpecContext) {
		Expect(create(ctx)).To(Succeed())
		Expect(faketest.CheckNoWrites(cloud, func() error { return create(ctx) })).To(Succeed())
	})

	It("reports an outage, and makes one server after it", func(ctx SpecContext) {
		mend := cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.GatewayHTML(http.StatusBadGateway)})
		Expect(create(ctx)).To(MatchError(ContainSubstring("Unavailable")))

		mend()
		// The create may have arrived, so the client waits two minutes of the cloud's time for it.
		Eventually(create, "10s").WithArguments(ctx).Should(Succeed())
		Expect(cloud.Servers()).To(HaveLen(1))
	})
})
