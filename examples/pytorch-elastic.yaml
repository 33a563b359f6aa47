# Elastic torchrun on two or three pods. It trains for ten minutes, on the CPU because the local cluster's cards are
# simulated. Meanwhile, try:
#
#   kubectl scale pytorchjob elastic --replicas 3
#   kubectl delete pod elastic-worker-1
#   drover exec elastic -- touch /checkpoint/stop
apiVersion: v1
kind: ConfigMap
metadata:
  name: elastic-script
data:
  train.py: |
    """Fit y = 1a + 2b + 3c + 4d. torchrun starts this anew on every pod whenever one comes or goes."""

    import time
    from pathlib import Path

    import torch
    import torch.distributed as dist

    CHECKPOINT, STOP, STEPS = Path("/checkpoint/latest.pt"), Path("/checkpoint/stop"), 3000

    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    step, weights = torch.load(CHECKPOINT) if CHECKPOINT.exists() else (0, torch.zeros(4))
    print(f"rank {rank} of {ranks} starts at step {step}")

    torch.manual_seed(rank)
    x = torch.randn(256, 4) * (torch.arange(4) % ranks == rank)  # It says nothing of the other ranks' weights.
    y = x @ torch.tensor([1.0, 2.0, 3.0, 4.0])

    stop = torch.tensor(False)
    while step < STEPS and not stop:
        (gradient,) = torch.autograd.grad((x @ weights.requires_grad_() - y).square().mean(), weights)
        dist.all_reduce(gradient)
        step, weights = step + 1, weights.detach() - 0.4 * gradient
        if step % 5 == 0:
            if rank == 0:
                torch.save((step, weights), CHECKPOINT.with_suffix(".new"))
                CHECKPOINT.with_suffix(".new").replace(CHECKPOINT)
            stop = torch.tensor(STOP.exists())
            dist.broadcast(stop, src=0)
            print(f"step {step} on {ranks} ranks")
        time.sleep(0.2)  # Stands for the work of a larger model.

    print(f"rank {rank} of {ranks} learned", *(f"{w:.2f}" for w in weights))
    dist.barrier()
    dist.destroy_process_group()
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: elastic-checkpoint
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: elastic
spec:
  nprocPerNode: "1"
  elasticPolicy: # Drover hands this to torchrun in PET_ variables.
    minReplicas: 2
    maxReplicas: 3
    maxRestarts: 10
    rdzvConf:
      - {key: last_call_timeout, value: "1"} # Seconds to wait for more pods once there are enough; 30 by default.
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: pytorch
              image: drover.local/host
              command: [torchrun, /script/train.py]
              env:
                - {name: OMP_NUM_THREADS, value: "1"}
              resources:
                limits:
                  nvidia.com/gpu: 1
              volumeMounts:
                - {name: script, mountPath: /script}
                - {name: checkpoint, mountPath: /checkpoint}
          volumes:
            - name: script
              configMap: {name: elastic-script}
            - name: checkpoint
              persistentVolumeClaim: {claimName: elastic-checkpoint}
