# Work that has not been submitted: would four more replicas, each with 9 GB of a T4, fit?
apiVersion: apps/v1
kind: Deployment
metadata:
  name: captions
  namespace: serving
spec:
  replicas: 4
  selector:
    matchLabels: {app: captions}
  template:
    metadata:
      labels: {app: captions}
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: captions
          image: registry.example.com/serving/captions:0.1
          resources:
            limits:
              cpu: 2
              memory: 8Gi
              nvidia.com/gpu: 1
              nvidia.com/gpumem: 9000
