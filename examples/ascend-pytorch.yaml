# An AscendJob on two nodes, with a process for each chip. It saves checkpoints, so a chip's fault costs it a few steps.
# It computes on the CPU, over gloo, because the local cluster's chips are simulated. See docs/ascend-jobs.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ascend-script
data:
  train.py: |
    """Fit y = 1a + 2b + 3c + 4d. Each rank's data tells it of only one of the weights."""

    import json
    import os
    import time
    from pathlib import Path

    import torch
    import torch.distributed as dist

    STEPS, CHECKPOINT = 150, Path("/checkpoint/weights.pt")
    TABLE = json.loads(Path("/user/serverid/devindex/config/hccl.json").read_text())


    def say(line):
        print(f"{line}\n", end="", flush=True)  # In one write, since the processes share a log.


    def train(local_rank):
        # In an AscendJob, RANK is the pod's, and WORLD_SIZE counts chips.
        pod_rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        rank = pod_rank * int(os.environ["LOCAL_WORLD_SIZE"]) + local_rank
        dist.init_process_group("gloo", rank=rank, world_size=ranks)  # At MASTER_ADDR and MASTER_PORT.

        first, weights = torch.load(CHECKPOINT) if CHECKPOINT.exists() else (0, torch.zeros(4))
        chip = TABLE["server_list"][pod_rank]["device"][local_rank]
        say(f"rank {chip['rank_id']} starts at step {first} on chip {chip['device_id']} of {os.environ['NODE']}")

        weights.requires_grad_()
        for step in range(first + 1, STEPS + 1):
            x = torch.randn(64, 4) * (torch.arange(4) % ranks == rank)
            loss = (x @ weights - x @ torch.tensor([1.0, 2.0, 3.0, 4.0])).square().mean()
            [gradient] = torch.autograd.grad(loss, weights)
            dist.all_reduce(gradient)
            weights.data -= 0.03 * gradient
            if rank == 0 and step % 10 == 0:
                torch.save((step, weights.detach()), CHECKPOINT.with_suffix(".new"))
                CHECKPOINT.with_suffix(".new").replace(CHECKPOINT)
                say(f"step {step} is saved; loss {loss.item():.5f}")
            time.sleep(0.1)  # So that there is time to break a chip.
        say(f"rank {rank} of {ranks} learned " + " ".join(f"{each:.2f}" for each in weights.tolist()))
        dist.barrier()
        dist.destroy_process_group()


    torch.multiprocessing.start_processes(train, nprocs=int(os.environ["LOCAL_WORLD_SIZE"]), start_method="fork")
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ascend-checkpoint
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: ascend
  labels:
    framework: pytorch
    fault-scheduling: grace # Without this it would stay on a faulty chip.
spec:
  replicaSpecs:
    Master: &replica
      replicas: 1
      template:
        spec:
          terminationGracePeriodSeconds: 1 # The script saves as it goes.
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - labelSelector:
                    matchLabels: {job-name: ascend}
                  topologyKey: kubernetes.io/hostname
          containers:
            - name: ascend
              image: drover.local/host
              command: [python, /script/train.py]
              env:
                - name: NODE
                  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
                - name: OMP_NUM_THREADS
                  value: "1"
              resources:
                limits:
                  huawei.com/Ascend910: 2
              volumeMounts:
                - {name: script, mountPath: /script}
                - {name: checkpoint, mountPath: /checkpoint}
                - {name: rank-table, mountPath: /user/serverid/devindex/config}
          volumes:
            - name: script
              configMap: {name: ascend-script}
            - name: checkpoint
              persistentVolumeClaim: {claimName: ascend-checkpoint}
            - name: rank-table
              configMap: {name: rings-config-ascend} # Drover makes it, and fills it in.
    Worker: *replica
