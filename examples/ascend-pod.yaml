# One Ascend chip to look at: kubectl exec npu -- npu-smi info
apiVersion: v1
kind: Pod
metadata:
  name: npu
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: main
      image: drover.local/host
      command: [sleep, infinity]
      resources:
        limits:
          huawei.com/Ascend910: 1
