# A job that ends with the same weights whatever befalls it. While it runs, try:
#
#   drover cluster node stop node2
#   drover node drain node1 --by now
#
# Each batch follows from its step's number, and a checkpoint holds the model, the optimizer and that number. So a
# new attempt repeats the steps since the last checkpoint exactly.
apiVersion: v1
kind: ConfigMap
metadata:
  name: checkpoint-script
data:
  train.py: |
    import hashlib
    import os
    import time
    from pathlib import Path

    import torch
    import torch.distributed as dist
    from torch import nn

    STEPS, SAVE_EVERY, SECONDS_A_STEP = 1000, 10, 0.2
    CHECKPOINT, HEARTBEAT = Path(os.environ["CHECKPOINT"]), Path(os.environ["DROVER_HEARTBEAT_FILE"])

    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1))
    weights = list(model.parameters())
    momenta, first = [torch.zeros_like(each) for each in weights], 0
    if CHECKPOINT.exists():
        first, state, momenta = torch.load(CHECKPOINT)
        model.load_state_dict(state)
    print(f"attempt {os.environ['DROVER_ATTEMPT']} starts at step {first}")

    for step in range(first + 1, STEPS + 1):
        x = torch.randn(64, 4, generator=torch.Generator().manual_seed(step * ranks + rank))
        loss = nn.functional.mse_loss(model(x), x.sin().sum(dim=1, keepdim=True))
        gradients = torch.autograd.grad(loss, weights)
        together = nn.utils.parameters_to_vector(gradients)
        dist.all_reduce(together)  # If a peer hangs, so does this.
        nn.utils.vector_to_parameters(together / ranks, gradients)
        with torch.no_grad():
            for weight, momentum, gradient in zip(weights, momenta, gradients):
                weight -= 0.02 * momentum.mul_(0.9).add_(gradient)
        if rank == 0 and step % SAVE_EVERY == 0:
            # Renamed into place, so that a crash never leaves half of one.
            partial = CHECKPOINT.with_suffix(f".{os.environ['DROVER_ATTEMPT']}")
            torch.save((step, model.state_dict(), momenta), partial)
            partial.replace(CHECKPOINT)
            print(f"saved step {step}, loss {loss.item():.4f}")
        HEARTBEAT.touch()
        time.sleep(SECONDS_A_STEP)  # Stands for a real model's work.

    digest = hashlib.sha256(repr([each.tolist() for each in weights]).encode()).hexdigest()[:16]
    print(f"rank {rank} of {ranks} has weights {digest}")
    dist.barrier()
    dist.destroy_process_group()
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: checkpoint
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: checkpoint
  annotations:
    drover.dev/data: claim:checkpoint:/checkpoint
    drover.dev/stall-timeout: 2m
    drover.dev/heartbeat-file: /heartbeat/step
    drover.dev/on-stall: restart
spec:
  runPolicy:
    backoffLimit: 3 # A stall spends one. A lost node and a drain spend none.
  pytorchReplicaSpecs:
    Master: &replica
      replicas: 1
      restartPolicy: ExitCode
      template:
        spec:
          terminationGracePeriodSeconds: 2
          affinity:
            podAntiAffinity: # On two nodes while there are two.
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm:
                    topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels: {training.kubeflow.org/job-name: checkpoint}
          containers:
            - name: pytorch
              image: drover.local/host
              command: [python, /script/train.py]
              env:
                - {name: CHECKPOINT, value: /checkpoint/latest.pt}
                - {name: OMP_NUM_THREADS, value: "1"}
              resources:
                limits:
                  nvidia.com/gpu: 4
              volumeMounts:
                - {name: script, mountPath: /script}
          volumes:
            - name: script
              configMap: {name: checkpoint-script}
    Worker: *replica
