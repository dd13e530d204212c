apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stackitclusters.infrastructure.machinery.example
  labels:
    # The version that meets Cluster API's v1beta2 contract.
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: infrastructure.machinery.example
  scope: Namespaced
  names: {kind: StackitCluster, plural: stackitclusters}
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
              required: [credentialsSecretName, region, networkID]
              properties:
                credentialsSecretName: {type: string}
                # A change of either would lose sight of the cluster's servers.
                region:
                  type: string
                  x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
                networkID:
                  type: string
                  pattern: ^[0-9a-f-]{36}$
                  x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
                controlPlaneEndpoint:
                  type: object
                  properties: {host: {type: string}, port: {type: integer}}
            status:
              type: object
              properties:
                failureDomains:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, controlPlane: {type: boolean}}
                initialization:
                  type: object
                  properties: {provisioned: {type: boolean}}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
