# Uploads the folder beside this file, and shows both ranks' losses in TensorBoard:
#
#   drover submit -f examples/code-and-tensorboard.yaml --follow
#   drover tensorboard fit
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: fit
  annotations:
    drover.dev/code: ./code
    drover.dev/tensorboard: /training_logs
spec:
  pytorchReplicaSpecs:
    Master: &replica
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: pytorch
              image: drover.local/host
              command: [python, code/train.py]
              resources:
                limits:
                  nvidia.com/gpu: 1
    Worker: *replica
