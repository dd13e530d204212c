apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stackitmachines.infrastructure.machinery.example
  labels:
    # The version that meets Cluster API's v1beta2 contract.
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: infrastructure.machinery.example
  scope: Namespaced
  names: {kind: StackitMachine, plural: stackitmachines}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [machineType, imageID]
              properties:
                machineType: {type: string}
                imageID: {type: string}
                availabilityZone: {type: string}
                rootVolumeGB: {type: integer, minimum: 1}
                providerID: {type: string}
            status:
              type: object
              properties:
                addresses:
                  type: array
                  items:
                    type: object
                    properties: {type: {type: string}, address: {type: string}}
                initialization:
                  type: object
                  properties: {provisioned: {type: boolean}}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
